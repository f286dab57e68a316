"""Which relations are the worst."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from auditor.estimates.relations import NOT_NAMED, RelationNoise, missing_relations, noise_by_relation
from auditor.presentation.tables import Cell, Count, Share, Table
from auditor.presentation.words import about, sentences
from auditor.report.document import Block, Section
from auditor.report.examples import example_table
from auditor.report.findings import Findings
from auditor.review import policy
from auditor.stats.intervals import Interval

CHARTED, NAMED, EXAMPLES = 10, 3, 5
RARE = 20  # examples, below which a label that is always wrong is no large problem
WRONG_COLUMN, MISSING_COLUMN = "Wrong (95% interval)", "Missing (95% interval)"
BORROWED = (
    "The random sample gives the total, and the ranking shares it out, with what it has learned from all the reviews. "
    "Rows are ordered by the low end of the interval."
)
LACKING_FACTS = "Missing counts facts. Over all relations, it adds up to the missing facts on the first screen."
LACKING_EXAMPLES = (
    "Missing counts examples that are labelled as having no relation. One that lacks two relations "
    "counts as a half for each, so all relations add up to the row Missing relation on the first screen."
)
UNNAMED = f"The row {NOT_NAMED} counts the verdicts that say a relation is missing, but not which."
EVERY_LABEL = (
    "The estimated counts add up to those of the whole dataset. A label with no reviews is estimated from the ranking. "
    "Reviewers are shown suspects first, so do not divide Found wrong by Reviewed."
)
Ranked = list[tuple[RelationNoise, Interval]]


def section(found: Findings) -> Section:
    relations, title = noise_by_relation(found.decisions), "Which relations are the worst?"
    labels = {*(each.label for each in relations), *(found.predictions.run.labels if found.predictions else ())}
    names = {label: found.relations[label].name for label in sorted({*labels, found.dataset.negative})}
    data = {"relations": relations, "names": names}
    wrong = _found_wrong(found, lambda each: [each.label])
    missed = _found_wrong(found, missing_relations)
    # Only a relation in which reviews found errors is called bad.
    flawed = [each for each in relations if each.wrong and each.label != found.dataset.negative]
    worst = [
        *_surest((each, each.error_rate) for each in flawed if each.examples >= RARE),
        *_surest((each, each.error_rate) for each in flawed if each.examples < RARE),
    ][:CHARTED]
    lacking = _surest((each, each.missing_count) for each in relations if each.missing)
    most_found = sorted((each for each in relations if each.missing), key=lambda each: -each.missing)[:CHARTED]
    nothing = "This is not known until a random sample is reviewed."
    if found.rate and not flawed:
        nothing = "Reviews found no wrong label among those that name a relation."
    blocks: list[Block] = [
        "" if worst else nothing,
        _worst_table(found, worst, wrong),
        _lacking_table(found, [each for each, _ in lacking] or most_found, missed),
        _all_table(found, relations),
    ]
    return Section("by-relation", title, data, blocks, {"Worst relations": _answer(found, worst, lacking)})


def _surest(estimates: Iterable[tuple[RelationNoise, Interval | None]]) -> Ranked:
    known = [(relation, interval) for relation, interval in estimates if interval]
    return sorted(known, key=lambda pair: (-pair[1].low, -pair[1].estimate))[:CHARTED]


def _found_wrong(found: Findings, keys: Callable[[policy.Decision], Iterable[str]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for decision in found.decisions.values():
        for key in keys(decision) if decision.wrong else ():
            rows[key].append(decision.row)
    return rows


def _answer(found: Findings, worst: Ranked, lacking: Ranked) -> str:
    title, usual = found.relations.title, found.rate.estimate if found.rate else 0.0
    bad = [(each, rate) for each, rate in worst if rate.low > usual and each.examples >= RARE]
    rates = [f"{title(each.label)}, {rate.estimate:.1%} wrong" for each, rate in bad]
    return sentences(
        "; ".join(rates[:NAMED]) + "." if rates else worst and "No common relation is clearly worse than the rest.",
        *(
            f"Most often missing: {title(each.label)}, about {about(count.estimate)} times."
            for each, count in lacking[:1]
            if each.label != NOT_NAMED
        ),
    )


def _what_is_missing(found: Findings) -> str:
    return LACKING_FACTS if found.dataset.has_documents else LACKING_EXAMPLES


def _openings(found: Findings, listed: Iterable[RelationNoise], rows: dict[str, list[int]]) -> dict[int, Table]:
    return {
        at: example_table(found, "Examples that reviews found.", some)
        for at, each in enumerate(listed)
        if (some := rows[each.label][:EXAMPLES])
    }


def _worst_table(found: Findings, worst: Ranked, wrong: dict[str, list[int]]) -> Table:
    rows: list[list[Cell]] = [
        [found.relations.title(each.label), Share(rate), Count(each.wrong_count), each.examples, each.reviewed]
        for each, rate in worst
    ]
    return Table(
        "The labels that are most often wrong",
        ["Label", WRONG_COLUMN, "Wrong examples", "Examples", "Reviewed"],
        rows,
        f"{BORROWED} Labels with fewer than {RARE} examples come last.",
        name="worst-relations",
        charted=WRONG_COLUMN,
        opens=_openings(found, (each for each, _ in worst), wrong),
    )


def _lacking_table(found: Findings, lacking: list[RelationNoise], missed: dict[str, list[int]]) -> Table:
    """Where the missing relations cannot be estimated, it has only those that reviews found."""
    rows: list[list[Cell]] = [
        [found.relations.title(each.label), Count(each.missing_count), each.examples, round(each.missing)]
        for each in lacking
    ]
    title, note = "The relations that reviews most often found missing", "More may be missing."
    if any(each.missing_count for each in lacking):
        title, note = "The relations that are most often missing", f"{_what_is_missing(found)} {BORROWED}"
    return Table(
        title,
        ["Relation", MISSING_COLUMN, "Labelled", "Found by reviews"],
        rows,
        sentences(note, any(each.label == NOT_NAMED for each in lacking) and UNNAMED),
        name="missing-relations",
        charted=MISSING_COLUMN,
        opens=_openings(found, lacking, missed),
    )


def _all_table(found: Findings, relations: list[RelationNoise]) -> Table:
    rows: list[list[Cell]] = [
        [
            found.relations.title(each.label),
            each.examples,
            each.reviewed,
            each.wrong,
            Share(each.error_rate),
            Count(each.wrong_count),
            Count(each.missing_count),
        ]
        for each in relations
    ]
    return Table(
        "Every label",
        ["Label", "Examples", "Reviewed", "Found wrong", WRONG_COLUMN, "Wrong examples", MISSING_COLUMN],
        rows,
        sentences(EVERY_LABEL, any(each.missing_count for each in relations) and _what_is_missing(found)),
        name="relation-noise",
        folded=True,
    )
