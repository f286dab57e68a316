"""The first screen: how noisy the dataset is, how sure that is, and who judged."""

from dataclasses import replace

from auditor.errors import counted
from auditor.estimates.error_rate import ErrorRate, provisional, waiting_for
from auditor.estimates.fact_counts import FactCounts
from auditor.estimates.reviewed import reviewed_estimate
from auditor.presentation.tables import Cell, Count, Share, Table
from auditor.presentation.words import COMMAND, about, between, sentences, tallied
from auditor.report.document import Block, Headline, Section
from auditor.report.findings import Findings
from auditor.review.policy import MISSING, UNSUPPORTED, WRONG_RELATION

KIND_TITLES = {
    MISSING: ("Missing relation", "Missing: a relation holds, and the label says none."),
    UNSUPPORTED: ("Unsupported relation", "Unsupported: the text does not state the label."),
    WRONG_RELATION: ("Wrong relation", "Wrong: the text states another relation."),
}
SHARE = "Share of all labels (95% interval)"
AT_LEAST = "For a full count of the missing facts, list all that holds for each row in the sample's sheet."


def section(found: Findings) -> Section:
    rate, waiting = found.rate, waiting_for(found.decisions)
    blocks = [*_in_facts(found.facts), *(_measured(found, rate) if rate else [_unmeasured(found, waiting)])]
    if caveat := provisional(found.decisions):  # a table may be printed alone
        blocks = [replace(each, caveats=(caveat,)) if isinstance(each, Table) else each for each in blocks]
    return Section(
        "noise",
        "How noisy is this dataset?",
        {"error_rate": rate, "error_rate_note": waiting, "verdicts": found.reviews, "facts": found.facts},
        blocks,
        {"How sure": _how_sure(found, rate) if rate else "", "Who judged": _who_judged(found)},
        _steps(found, waiting),
    )


def _in_facts(facts: FactCounts | None) -> list[Block]:
    """Most pairs of a document have no relation, so a share of the labels understates what is missing."""
    if facts is None:
        return []
    least, grounds = facts.least_missing
    rows: list[list[Cell]] = [
        ["Given", facts.given, None],
        ["Given, and wrong", facts.found_wrong, Count(facts.wrong)],
        ["Missing", facts.found_missing, Count(facts.missing, least if facts.missing_at_least else "")],
    ]
    note = (
        f"The dataset has {counted(facts.pairs, 'pair')} of entities. Each fact is one label, and so is each pair with "
        "no fact. Missing facts make a label wrong only in such a pair, where several count as one. So adding facts "
        "may hardly change the share of wrong labels."
    )
    table = Table("Facts", ["Facts", "Known", "Estimated (95% interval)"], rows, note, "facts")
    if missing := facts.missing:
        count, grounds = about(missing.estimate), f"95% interval {missing.low:,.0f} to {missing.high:,.0f}."
    elif facts.missing_at_least is None:
        return [table]
    else:
        count, table = least.capitalize(), replace(table, note=f"{note} {AT_LEAST}")
    return [Headline(count, "facts are missing", f"{grounds} The dataset gives {facts.given:,}."), table]


def _measured(found: Findings, rate: ErrorRate) -> list[Block]:
    examples, after = found.dataset.examples, found.outcome.left
    count = rate.estimate * examples
    detail = sentences(f"95% interval {between(rate)}.", count and f"That is about {about(count)} of {examples:,}.")
    if rate.low == rate.high:
        detail = f"That is {count:,.0f} of {examples:,}, and exact, since every label was reviewed."
    blocks: list[Block] = [Headline(f"{rate.estimate:.1%}", "of the labels are wrong", detail)]
    if after and len(found.outcome.changes):
        detail = f"95% interval {between(after)}. The fixes: {found.outcome.counts}."
        blocks.append(Headline(f"{after.estimate:.1%}", "are wrong after the fixes", detail))
    return [*blocks, _by_kind(rate, examples)]


def _by_kind(rate: ErrorRate, examples: int) -> Table:
    """A kind that this dataset cannot have is left out."""
    possible = {KIND_TITLES[kind]: share for kind, share in rate.kinds.items() if not share or share.high}
    rows: list[list[Cell]] = [
        [title, Share(share, "not measured"), round(share.estimate * examples) if share else None]
        for (title, _), share in [*possible.items(), (("All wrong labels", ""), rate)]
    ]
    columns, note = ["Kind", SHARE, "Examples, about"], " ".join(meaning for _, meaning in possible)
    return Table("Wrong labels, by kind", columns, rows, note, "error-rate", totals=(len(possible),), charted=SHARE)


def _unmeasured(found: Findings, waiting: str) -> Headline:
    if waiting:
        return Headline("Not measured yet", "", "A random sample is drawn, but too few of its examples are decided.")
    detail = sentences(
        "To measure the share of wrong labels, review a random sample of the whole dataset.",
        "The verdicts so far are not such a sample."
        if found.decisions
        else "A model cannot measure it, since it learns the noise in its training data.",
    )
    return Headline("Not measured yet", "", detail)


def _how_sure(found: Findings, rate: ErrorRate) -> str:
    return sentences(
        f"The estimates rest on {rate.basis}.",
        provisional(found.decisions),
        rate.undecided
        and f"The interval allows for {counted(rate.undecided, 'undecided or skipped example')}, "
        f"which could make the rate {rate.best_case:.1%} to {rate.worst_case:.1%}.",
        *(
            f"About {goal.more:,} more reviews would narrow the share of wrong labels to ±{100 * goal.margin:g}%."
            for goal in rate.narrower[:1]
        ),
    )


def _who_judged(found: Findings) -> str:
    judged = found.reviews
    own = counted(judged.seen, "example")
    names = judged.reviewers or judged.rulings
    who = f"one reviewer ({min(names)})" if len(names) == 1 else tallied(names)
    return sentences(
        f"Verdicts on {own}, by {who}." if names else "Nobody yet.",
        judged.duplicates and f"They also decide {counted(judged.duplicates, 'other example')} of the same pairs.",
        judged.agreement_in_words,
        judged.rulings and f"Disputes were ruled on by {tallied(judged.rulings)}.",
        judged.conflicts and f"Disputes that await a ruling: {judged.conflicts:,}.",
        judged.models and f"The model-labelled answers of {tallied(judged.models)} are evidence, and decide nothing.",
        judged.set_aside and f"A revision of the dataset set {counted(judged.set_aside, 'verdict')} aside.",
    )


def _steps(found: Findings, waiting: str) -> list[str]:
    steps, reviewed = [], reviewed_estimate(found.decisions)
    if not found.has_ranking:
        steps.append("Run `auditor suspects`. Samples and fixes follow its ranking.")
    if reviewed is None:
        steps.append(f"Measure the noise. {found.reviewing('sample --estimate 400')}")
    elif waiting:
        size, seed = len(reviewed.sample.examples), reviewed.sample.seed
        again = found.reviewing(f"sample --estimate {size} --seed {seed}")
        how = "Go on with `auditor review`." if found.dataset.has_text else again
        steps.append(waiting if COMMAND.search(waiting) else f"{waiting} {how}")
    if found.reviews.conflicts:
        where = "`auditor review`" if found.dataset.has_text else "`auditor verdicts sheet.csv --adjudicate`"
        steps.append(f"Rule on the disputes, with {where}.")
    return steps
