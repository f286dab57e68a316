"""How a language model's answers agree with people's verdicts."""

from dataclasses import replace

from auditor.errors import counted
from auditor.presentation.tables import Cell, Share, Table
from auditor.presentation.words import between, sentences, tallied
from auditor.report.document import Block, Section
from auditor.report.examples import example_table
from auditor.report.findings import Findings
from auditor.review.judge.agreement import Agreeing, judge_agreement

TITLE = "Does the language model agree with people?"
AGREEMENT = "Agreement (95% interval)"
CHARTED = 8


def section(found: Findings) -> Section:
    if (judge := judge_agreement(found.decisions)) is None:
        return Section("judge", TITLE, {"judge": None})
    overall = judge.overall
    agrees = (
        f"It agrees with people on {overall.rate.estimate:.1%} ({between(overall.rate)}) "
        f"of the {counted(overall.compared, 'example')} that both judged."
        if overall.rate
        else "Its agreement is not known yet, since no person has judged an example that it answered."
    )
    first = _table(found, "Agreement, overall and where they differ most", [overall, *judge.by_relation[:CHARTED]])
    every = _table(found, "Agreement on every label", judge.by_relation if judge.by_relation[CHARTED:] else [])
    differing, note = found.store.rows_of(judge.differing), "These deserve a second look. Its surest answers are first."
    blocks: list[Block] = [
        sentences(
            judge.models and f"Answers came from {tallied(judge.models)}.",
            judge.unanswered and f"Refusals and replies that could not be read: {judge.unanswered:,}.",
            agrees,
        ),
        replace(first, name="judge", totals=(0,)),
        replace(every, name="judge-by-relation", folded=True),
        example_table(found, "Where the model and people differ", differing, name="judge-differs", note=note),
    ]
    return Section("judge", TITLE, {"judge": judge}, blocks, caveats=(judge.caveat,))


def _table(found: Findings, title: str, labels: list[Agreeing]) -> Table:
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
    return Table(title, ["Label", AGREEMENT, "Compared", "Agreed"], rows, charted=AGREEMENT)
