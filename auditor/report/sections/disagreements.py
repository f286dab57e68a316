"""The paper's Tables 6 to 8."""

import msgspec
import pandas as pd

from auditor.errors import counted
from auditor.estimates.category_rates import (
    Category,
    CategoryGroup,
    category_samples,
    example_rows,
    judged_by_category,
    listed_categories,
)
from auditor.experiments.running import current_credit
from auditor.model.settings import PAPER
from auditor.predictions.categories import CONFUSED_GROUP, MISSING_GROUP, UNSUPPORTED_GROUP
from auditor.presentation.tables import Cell, Share, Table
from auditor.presentation.words import joined, removal_test, sentences
from auditor.report.document import Block, Section
from auditor.report.examples import example_table, shown
from auditor.report.findings import Findings

TITLE = "Where do the model and the labels disagree?"
WRONG = "Label is wrong"
COUNT_COLUMNS = ["Label-prediction", "Relations", "Count", "Mirror"]
RATE_COLUMNS = ["Reviewed", "Undecided", "P* holds", WRONG]
COUNT_NOTE = "Mirror is the count with label and prediction swapped."
SOURCE = f"The layout follows Table {{}} of {PAPER}."
SHADING = "Green shades the words that a prediction rests on."
RATE_NOTE = (
    "P* is the row's relation. If the row has two, it is the predicted one. Rates come from a random sample of the "
    "row, with 95% intervals in brackets. An All row averages its sampled categories, weighted by size, and its "
    "interval allows for any rate in the others."
)


def section(found: Findings) -> Section:
    categories, groups = found.categories
    data = {"categories": categories, "groups": groups, "category_examples": [], "disagreements": None, "credit": None}
    if not found.predictions:
        return Section("disagreements", TITLE, data)
    total, credit = sum(group.count for group in groups), current_credit(found.store)
    examples = found.listing.rows(example_rows(found.store))
    data |= {"category_examples": shown(found, examples), "disagreements": total, "credit": credit}
    if not total:
        return Section("disagreements", TITLE, data, ["The predictions agree with every label."])
    differs = (
        f"The {found.ensemble or 'model'} disagrees with "
        f"{counted(total, 'label')}, {total / found.dataset.examples:.1%} of all. This is not the error rate."
    )
    blocks: list[Block] = [
        f"{differs} The model can be wrong itself, and it can agree with a wrong label.",
        "" if any(group.error_rate for group in groups) else f"No row is measured yet. {found.reviewing('sample')}",
        _table6(found, examples),
    ]
    if found.dataset.has_text:
        blocks += [
            f"{SHADING} {removal_test(msgspec.structs.asdict(credit))}" if credit else "",
            _random_examples(found, examples, "table7", "a relation against none"),
            _random_examples(found, examples, "table8", "one relation against another"),
        ]
    return Section("disagreements", TITLE, data, blocks, {"The model": "" if found.rate else differs})


def _table6(found: Findings, examples: pd.DataFrame) -> Table:
    """Until there is a rate to show, it has the counts alone."""
    (categories, groups), negative = found.categories, found.dataset.negative
    names = {MISSING_GROUP: f"{negative}-All", UNSUPPORTED_GROUP: f"All-{negative}", CONFUSED_GROUP: "All-All"}
    rows: list[list[Cell]] = []
    totals, listed = [], {}
    for group in (each for each in groups if each.count):
        members = [each for each in categories if each.group == group.group]
        for each in listed_categories(members):
            listed[len(rows)] = each
            rows.append(_category_row(found, each))
        coverage = counted(group.categories, "category", "categories")
        if group.sampled_categories:
            coverage = f"{group.sampled_categories:,} of {coverage}, with {group.sampled_share:.0%} of the examples"
        totals.append(len(rows))
        rows.append([names[group.group], coverage, group.count, None, *_rates(group, "not measured")])
    totals.append(len(rows))
    count, reviewed, undecided = (
        sum(getattr(each, name) for each in groups) for name in ("count", "reviewed", "undecided")
    )
    rows.append(["label ≠ prediction", "", count, None, reviewed, undecided or None, None, None])
    has_rates = any(each.reviewed or each.undecided for each in listed.values())
    columns = COUNT_COLUMNS + RATE_COLUMNS if has_rates else COUNT_COLUMNS
    return Table(
        "The largest categories of disagreement",
        columns,
        [row[: len(columns)] for row in rows],
        sentences(COUNT_NOTE, has_rates and RATE_NOTE, SOURCE.format(6)),
        "table6",
        totals=tuple(totals),
        charted=WRONG,
        aside="Relations",
        opens=_openings(found, listed, examples),
    )


def _category_row(found: Findings, category: Category) -> list[Cell]:
    outside = category.with_verdicts - category.reviewed - category.undecided
    remarks = joined(
        "; ",
        found.pair_names(category.label, category.prediction),
        category.note,
        category.counted < category.reviewed and f"only {category.counted} count, since earlier rows were skipped",
        outside and f"{outside:,} reviewed outside its sample",
    )
    if category.reviewed:
        absent = "unknown"
    elif category.undecided:
        absent = "undecided"
    else:
        absent = "not measured" if outside else "unreviewed"
    name = f"{category.label}-{category.prediction}"
    return [name, remarks, category.count, category.mirror, *_rates(category, absent)]


def _rates(row: Category | CategoryGroup, absent: str) -> list[Cell]:
    return [row.reviewed, row.undecided or None, Share(row.relation_holds, absent), Share(row.error_rate, absent)]


def _openings(found: Findings, listed: dict[int, Category], examples: pd.DataFrame) -> dict[int, Table]:
    """All of a category's reviewed examples, the random ones first. With none, a few that are drawn at random."""
    decisions, samples, judged = found.decisions, category_samples(found.store), judged_by_category(found.decisions)
    openings = {}
    for at, category in listed.items():
        pair = category.label, category.prediction
        own, drawn = judged.get(pair, []), {id for order, _ in samples.get(pair, []) for id in order}
        if category.reviewed + category.undecided == category.count:
            drawn = set(own)
        if own:
            own = sorted(own, key=lambda id: id not in drawn)
            title = sentences(
                f"Its {counted(len(own), 'reviewed example')}.",
                not drawn.issuperset(own) and "The rates count only those in its random sample.",
            )
            sample = ["" if id in drawn else "not in it" for id in own]
            openings[at] = example_table(found, title, [decisions[id].row for id in own], {"Sample": sample})
        elif rows := [each.Index for each in examples.itertuples() if (each.label, each.prediction) == pair]:
            openings[at] = example_table(found, "Drawn at random. Their labels have no verdict yet.", rows)
    return openings


def _random_examples(found: Findings, examples: pd.DataFrame, name: str, subject: str) -> Table:
    own = examples[(examples[["label", "prediction"]] == found.dataset.negative).any(axis=1) == (name == "table7")]
    first = {
        "Label-prediction": list(own["label"] + "-" + own["prediction"]),
        "Relations": list(map(found.pair_names, own["label"], own["prediction"])),
        "Wikidata now": list(own.get("wikidata", [""] * len(own))),
    }
    title, source = f"Random examples of {subject}", SOURCE.format(name.removeprefix("table"))
    return example_table(found, title, own.index.to_numpy(), first, note=source, name=name)
