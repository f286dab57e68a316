"""What to check first."""

import msgspec
import numpy as np

from auditor.corpus.examples import Directed
from auditor.fixes.batches import taught_for_suspects
from auditor.presentation.tables import Cell, Table
from auditor.report.document import Block, Section
from auditor.report.examples import ShownExample, shown
from auditor.report.findings import Findings
from auditor.signals.signal import MISSING, UNSUPPORTED

TITLE = "What should be checked next?"
PER_KIND = 8
KIND_TITLES = {MISSING: "Relations that may be missing", UNSUPPORTED: "Relations that may be unsupported or wrong"}
UNCHECKED = "These are the ranking's guesses. No review has checked them, and no rate rests on them."


class Data(msgspec.Struct, frozen=True):
    suspects: list[ShownExample] = []


def section(found: Findings) -> Section:
    if not found.has_ranking:
        return Section("suspects", TITLE, Data())
    taught, suspects, tables = taught_for_suspects(found.decisions), [], []
    for kind in KIND_TITLES:
        top = found.listing.suspects(taught, PER_KIND, kind)
        suspects += (own := shown(found, top))
        tables.append(_table(found, kind, own, top.index.to_numpy()))
    blocks: list[Block] = [
        "Of the unreviewed labels, these are the likeliest to be wrong. `auditor suspects` lists more."
    ]
    return Section("suspects", TITLE, Data(suspects), [*blocks, *tables] if suspects else [], caveats=(UNCHECKED,))


def _table(found: Findings, kind: str, suspects: list[ShownExample], positions: np.ndarray) -> Table:
    suggestions = found.listing.suggestions(positions).itertuples(index=False)
    rows: list[list[Cell]] = [
        [
            each.cell,
            found.relations.title(each.label),
            f"also {found.relations.title(relation)}" if adds else _advice(found, kind, relation),
            each.reason,
            each.wikidata,
            each.document,
            each.id,
        ]
        for each, (relation, adds) in zip(suspects, suggestions, strict=True)
    ]
    columns = [found.dataset.unit.capitalize(), "Label", "Suggested", "Reason", "Wikidata now", "Document", "Id"]
    return Table(KIND_TITLES[kind], columns, rows, name=f"suspects-{kind}", folded=bool(found.rate))


def _advice(found: Findings, kind: str, suggestion: Directed | None) -> str:
    """A wrong relation with no other to take its place can only go."""
    if suggestion is None:
        return "remove it" if kind == UNSUPPORTED else ""
    return found.relations.title(suggestion)
