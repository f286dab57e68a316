"""Of triples by name: how many their texts state, and how many name something that their texts do not."""

import pandas as pd

from auditor.corpus.examples import ABSENT_COLUMNS, by_name
from auditor.presentation.tables import Cell, Count, Percent, Table
from auditor.presentation.words import about
from auditor.report.document import Section
from auditor.report.examples import example_table
from auditor.report.findings import Findings
from auditor.stats.intervals import Interval

TITLE = "How many triples do the texts state?"
LISTED, EXAMPLES = 10, 5
SPELLING = (
    "A name is in the text if only its case, accents, spacing or punctuation differ. One that is not may still be "
    "meant, as a date in another form is, so this count is no error rate."
)


def section(found: Findings) -> Section:
    examples = found.store.examples
    if not by_name(examples):
        return Section("triples", TITLE, {"triples": None})
    triples = examples[examples["label"] != found.dataset.negative]
    is_absent = (triples[ABSENT_COLUMNS] != "").any(axis=1)
    total, absent, stated = len(triples), int(is_absent.sum()), None
    answer = f"{absent:,} of {total:,} name something that is not in their text."
    # With pairs that have no relation, the sample's rate is not that of the triples.
    if total == len(examples) and (rate := found.rate):
        stated = Interval(*(total * (1 - share) for share in (rate.estimate, rate.high, rate.low)))
        answer += f" The texts state about {about(stated.estimate)} ({stated.low:,.0f} to {stated.high:,.0f})."
    rows: list[list[Cell]] = [
        ["Triples", total],
        ["Stated by their text (95% interval)", Count(stated, "not measured")],
        ["With a name that is not in their text", absent],
    ]
    blocks = [Table("Triples", ["", "Count"], rows, SPELLING, "triples"), _by_predicate(found, triples[is_absent])]
    counts = {"count": total, "predicates": triples["label"].nunique(), "stated": stated, "name_not_in_text": absent}
    return Section("triples", TITLE, {"triples": counts}, blocks, {"Triples": answer})


def _by_predicate(found: Findings, absent: pd.DataFrame) -> Table:
    most, sizes = absent["label"].value_counts()[:LISTED], found.label_counts
    rows: list[list[Cell]] = [
        [found.relations.title(str(label)), count, int(sizes[label]), Percent(count / sizes[label])]
        for label, count in zip(most.index, most.tolist(), strict=True)
    ]
    return Table(
        "The predicates that most often name something that is not in the text",
        ["Predicate", "With such a name", "Triples", "Share"],
        rows,
        name="absent-names",
        opens={
            at: example_table(found, "Some of them.", absent.index[absent["label"] == label][:EXAMPLES].tolist())
            for at, label in enumerate(most.index)
        },
    )
