"""The paper's Tables 6 to 8."""

from collections import defaultdict

import msgspec

from auditor.experiments.running import Credit, current_credit
from auditor.predictions.categories import CONFUSED, MISSING, TOP_PER_GROUP, UNSUPPORTED
from auditor.report.cells import Cell, Share, Table
from auditor.report.document import Block, Section
from auditor.report.examples import Shown, example_table, outcome, shown, verdicts
from auditor.report.findings import Findings
from auditor.report.words import PAPER, counted, joined, sentences
from auditor.review.category_rates import Category, Group, category_samples, example_rows

TITLE = "Where do the model and the labels disagree?"
WRONG = "Label is wrong"
COLUMNS = ["Label-prediction", "Relations", "Count", "Mirror", "Reviewed", "Undecided", "P* holds", WRONG]
NOTE = (
    "Mirror counts the examples with label and prediction the other way round. P* is the row's relation, or of two "
    "relations the predicted one. Reviewed and the rates count randomly drawn examples only, and brackets hold 95% "
    f"intervals. An All row weights its sampled categories by size, and speaks for those alone. After {PAPER}."
)
Pair = tuple[str, str]


class Data(msgspec.Struct, frozen=True):
    disagreements: int | None = None
    categories: list[Category] = []
    groups: list[Group] = []
    category_examples: list[Shown] = []
    credit: Credit | None = None


def section(found: Findings) -> Section:
    if not found.predictions:
        return Section("disagreements", TITLE, Data())
    categories, groups = found.categories
    total, credit = sum(group.count for group in groups), current_credit(found.store)
    examples = shown(found, found.listing.rows(example_rows(found.store)))
    data = Data(total, categories, groups, examples, credit)
    if not total:
        return Section("disagreements", TITLE, data, ["The predictions agree with every label."])
    differs = (
        f"The {found.ensemble or 'model'} disagrees with "
        f"{counted(total, 'label')}, {total / found.dataset.examples:.1%} of all. That is no error rate."
    )
    blocks: list[Block] = [
        f"{differs} The model may be the one that is wrong, and it may agree with wrong labels. "
        f"The tables follow the paper by {PAPER}.",
        "" if any(group.reviewed for group in groups) else f"No row is measured yet. {found.reviewing('sample')}",
        _table6(found, examples),
        _about_credit(credit) if credit else "",
        _random_examples(found, examples, "table7", "a relation against none (the paper's Table 7)"),
        _random_examples(found, examples, "table8", "one relation against another (the paper's Table 8)"),
    ]
    return Section("disagreements", TITLE, data, blocks, {"The model": "" if found.rate else differs})


def _about_credit(credit: Credit) -> str:
    return (
        "Green shades the words that a prediction rests on. Removing the three most credited lowers its probability "
        f"by {credit.fall_without_credited_words:.3f} on average, and removing three at random "
        f"by {credit.fall_without_random_words:.3f}."
    )


def _table6(found: Findings, examples: list[Shown]) -> Table:
    (categories, groups), negative = found.categories, found.dataset.negative
    names = {MISSING: f"{negative}-All", UNSUPPORTED: f"All-{negative}", CONFUSED: "All-All"}
    rows: list[list[Cell]] = []
    totals, pairs = [], {}
    for group in (each for each in groups if each.count):
        members = [each for each in categories if each.group == group.group]
        for place, each in enumerate(members):
            if place < TOP_PER_GROUP or each.reviewed or each.undecided:
                pairs[len(rows)] = each.label, each.prediction
                rows.append(_category_row(found, each))
        coverage = f"{group.sampled_categories:,} of {counted(group.categories, 'category', 'categories')} sampled"
        if group.sampled_categories:
            coverage += f", with {group.sampled_share:.0%} of the examples"
        totals.append(len(rows))
        rows.append([names[group.group], coverage, group.count, None, *_rates(group)])
    totals.append(len(rows))
    count, reviewed, undecided = (
        sum(getattr(each, name) for each in groups) for name in ("count", "reviewed", "undecided")
    )
    rows.append(["label ≠ prediction", "", count, None, reviewed, undecided or None, None, None])
    return Table(
        "The largest categories of disagreement (the paper's Table 6)",
        COLUMNS,
        rows,
        NOTE,
        "table6",
        totals=tuple(totals),
        charted=WRONG,
        aside="Relations",
        opens=_openings(found, pairs, examples),
    ).without_empty_columns()


def _category_row(found: Findings, category: Category) -> list[Cell]:
    remarks = joined(
        "; ",
        found.pair_names(category.label, category.prediction),
        category.note,
        category.counted < category.reviewed and f"{category.counted} counted, as rows before the rest were skipped",
    )
    return [f"{category.label}-{category.prediction}", remarks, category.count, category.mirror, *_rates(category)]


def _rates(row: Category | Group) -> list[Cell]:
    absent = "unknown" if row.reviewed else "undecided" if row.undecided else "unreviewed"
    return [row.reviewed, row.undecided or None, Share(row.relation_holds, absent), Share(row.error_rate, absent)]


def _openings(found: Findings, pairs: dict[int, Pair], examples: list[Shown]) -> dict[int, Table]:
    """All of a category's reviewed examples, the random ones first. With none, a few that are drawn at random."""
    assert found.predictions
    decisions, samples = found.decisions, category_samples(found.store)
    predicted = found.predictions.table["prediction"].iloc[[each.row for each in decisions.values()]].tolist()
    reviewed: dict[Pair, list[str]] = defaultdict(list)
    for (id, decision), prediction in zip(decisions.items(), predicted, strict=True):
        reviewed[decision.label, prediction].append(id)
    row_of = dict(zip(ids := [each.id for each in examples], found.store.rows_of(ids).tolist(), strict=True))
    openings = {}
    for at, pair in pairs.items():
        drawn = {id for order, _ in samples.get(pair, []) for id in order}
        if own := sorted(reviewed[pair], key=lambda id: id not in drawn):
            title = sentences(
                f"All {counted(len(own), 'reviewed example')}.",
                not drawn.issuperset(own) and "Those from outside this row's random sample are not in its rates.",
            )
            sample = ["" if id in drawn else "not in it" for id in own]
            openings[at] = example_table(found, title, [decisions[id].row for id in own], sample=sample)
        elif rows := [row_of[each.id] for each in examples if (each.label, each.prediction) == pair]:
            openings[at] = example_table(found, "Drawn at random, and not reviewed yet.", rows)
    return openings


def _random_examples(found: Findings, examples: list[Shown], name: str, subject: str) -> Table:
    rows: list[list[Cell]] = [
        [
            f"{each.label}-{each.prediction}",
            found.pair_names(each.label, each.prediction),
            each.cell,
            each.wikidata,
            outcome(found, each.id),
            verdicts(found, each.id),
            each.id,
        ]
        for each in examples
        if (found.dataset.negative in (each.label, each.prediction)) == (name == "table7")
    ]
    columns = ["Label-prediction", "Relations", "Sentence", "Wikidata now", "Label is", "Verdicts", "Id"]
    table = Table(
        f"Random examples of {subject}", columns, rows, f"After {PAPER}.", name, aside="Relations", folded=True
    )
    return table.without_empty_columns()
