"""Labels whose wording may have misled the reader and the reviewers."""

import msgspec
import pandas as pd

from auditor.errors import counted
from auditor.presentation.tables import Cell, Percent, Table
from auditor.report.document import Block, Section
from auditor.report.findings import Findings
from auditor.signals.relation_table import relation_table

TITLE = "Is each label put into the right words?"


class Flagged(msgspec.Struct, frozen=True):
    label: str
    examples: int
    wording: str
    source: str
    support: float | None  # the share of its sentences that seem to state it
    flag: str


class Data(msgspec.Struct, frozen=True):
    flagged_wording: list[Flagged] = []


def section(found: Findings) -> Section:
    if not found.dataset.has_text or (table := relation_table(found.store).query("flag != ''")).empty:
        return Section("wording", TITLE, Data())
    flagged = [
        Flagged(row.id, row.examples, row.wording, row.source, None if pd.isna(row.support) else row.support, row.flag)
        for row in table.itertuples()
    ]
    rows: list[list[Cell]] = [
        [
            found.relations.title(each.label),
            each.wording,
            each.flag,
            each.examples,
            None if each.support is None else Percent(each.support),
        ]
        for each in flagged
    ]
    columns = ["Label", "Wording", "Doubt", "Examples", "Sentences that state it"]
    note = ""
    if any(each.support is not None for each in flagged):
        note = "The last column is the reader's estimate. If it is low, the wording or the labels are wrong."
    blocks: list[Block] = [
        f"The reader and the reviewers see each label as a phrase. For {counted(len(flagged), 'label')}, that phrase "
        "was guessed, or few sentences state it. To change it, use the page's step Wording, or `--relations`.",
        Table("Wording to check", columns, rows, note, "wording-flags", folded=True),
    ]
    return Section("wording", TITLE, Data(flagged), blocks, rests_on_verdicts=False)
