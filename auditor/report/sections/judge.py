"""How a language model's answers agree with people's verdicts."""

from dataclasses import replace

import msgspec

from auditor.errors import counted
from auditor.report.document import Block, Cell, Section, Share, Table
from auditor.report.findings import Findings, example_table
from auditor.report.words import between, sentences, tallied
from auditor.review.judge.agreement import Agreeing, JudgeAgreement, judge_agreement

TITLE = "Does the language model agree with people?"
AGREEMENT = "Agreement (95% interval)"
CHARTED = 8


class Data(msgspec.Struct, frozen=True):
    judge: JudgeAgreement | None


def section(found: Findings) -> Section:
    if (judge := judge_agreement(found.decisions)) is None:
        return Section("judge", TITLE, Data(None))
    overall = judge.overall
    agrees = (
        f"It agrees with people on {overall.rate.estimate:.1%} ({between(overall.rate)}) "
        f"of the {counted(overall.compared, 'example')} that both judged."
        if overall.rate
        else "No example has been decided by both it and a person, so its agreement is not known."
    )
    differing = example_table(found, "Where it and people differ", found.store.rows_of(judge.differing))
    blocks: list[Block] = [
        sentences(
            judge.models and f"Answers came from {tallied(judge.models)}.",
            judge.unanswered and f"Refusals and replies that could not be read: {judge.unanswered:,}.",
            agrees,
        ),
        replace(_table(found, [overall, *judge.by_relation[:CHARTED]]), name="judge", totals=(0,)),
        replace(
            _table(found, judge.by_relation), title="Agreement on every label", name="judge-by-relation", folded=True
        )
        if judge.by_relation[CHARTED:]
        else "",
        replace(differing, name="judge-differs", note="The model's surest first. They deserve a second look."),
    ]
    return Section("judge", TITLE, Data(judge), blocks, caveats=(judge.caveat,))


def _table(found: Findings, labels: list[Agreeing]) -> Table:
    rows: list[list[Cell]] = [
        [
            found.relations.title(each.label) if each.label else "All labels",
            Share(each.rate),
            each.compared,
            each.agreed,
        ]
        for each in labels
        if each.compared
    ]
    columns = ["Label", AGREEMENT, "Compared", "Agreed"]
    return Table("Agreement, overall and where they differ most", columns, rows, charted=AGREEMENT)
