"""What to check first."""

import msgspec

from auditor.corpus.examples import Directed
from auditor.report.cells import Cell, Table
from auditor.report.document import Block, Section
from auditor.report.examples import Shown, shown
from auditor.report.findings import Findings

TITLE = "What should be checked next?"
PER_KIND = 8
KINDS = {"missing": "Relations that may be missing", "unsupported": "Relations that may be unsupported or wrong"}
UNCHECKED = "These are the ranking's guesses. No review has checked them, and no rate rests on them."


class Data(msgspec.Struct, frozen=True):
    suspects: list[Shown] = []


def section(found: Findings) -> Section:
    if not found.predictions:
        return Section("suspects", TITLE, Data())
    taught = found.decisions.taught()
    by_kind = {kind: shown(found, found.listing.suspects(taught, PER_KIND, kind)) for kind in KINDS}
    suspects = [each for own in by_kind.values() for each in own]
    tables = [_table(found, kind, own) for kind, own in by_kind.items() if own]
    blocks: list[Block] = [
        "The unreviewed labels that are likeliest to be wrong. `auditor suspects` lists more.",
        *tables,
    ]
    return Section("suspects", TITLE, Data(suspects), blocks if tables else [], caveats=(UNCHECKED,))


def _table(found: Findings, kind: str, suspects: list[Shown]) -> Table:
    title = found.relations.title
    rows: list[list[Cell]] = [
        [
            each.cell,
            title(each.label),
            each.suggestion and title(_directed(each.suggestion)),
            each.reason,
            each.wikidata,
            each.id,
        ]
        for each in suspects
    ]
    columns = ["Sentence", "Label", "Suggested", "Reason", "Wikidata now", "Id"]
    return Table(KINDS[kind], columns, rows, name=f"suspects-{kind}", folded=bool(found.rate)).without_empty_columns()


def _directed(written: str) -> Directed:
    label = written.removesuffix(":reversed")
    return Directed(label, label != written)
