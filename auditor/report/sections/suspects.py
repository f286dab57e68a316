"""What to check first."""

import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes.batches import taught_for_suspects
from auditor.presentation.tables import Table
from auditor.report.document import Block, Section
from auditor.report.examples import example_table, shown
from auditor.report.findings import Findings
from auditor.signals.signal import MISSING, UNSUPPORTED

TITLE = "What should be checked next?"
PER_KIND = 8
KIND_TITLES = {MISSING: "Relations that may be missing", UNSUPPORTED: "Relations that may be unsupported or wrong"}
UNCHECKED = "These are the ranking's guesses. No review has checked them, and no rate rests on them."


def section(found: Findings) -> Section:
    if not found.has_ranking:
        return Section("suspects", TITLE, {"suspects": []})
    taught = taught_for_suspects(found.decisions)
    tops = {kind: found.listing.suspects(taught, PER_KIND, kind) for kind in KIND_TITLES}
    suspects = [each for top in tops.values() for each in shown(found, top)]
    blocks: list[Block] = [
        "Of the unreviewed labels, these are the likeliest to be wrong. `auditor suspects` lists more.",
        *(_table(found, kind, top) for kind, top in tops.items()),
    ]
    return Section("suspects", TITLE, {"suspects": suspects}, blocks if suspects else [], caveats=(UNCHECKED,))


def _table(found: Findings, kind: str, top: pd.DataFrame) -> Table:
    title, rows = found.relations.title, top.index.to_numpy()

    def advice(suggestion: Directed | None, adds: bool) -> str:
        if suggestion is None:  # a wrong relation with no other to take its place can only go
            return "remove it" if kind == UNSUPPORTED else ""
        return f"also {title(suggestion)}" if adds else title(suggestion)

    first = {
        "Label": list(map(title, top["label"])),
        "Suggested": [advice(*each) for each in found.listing.suggestions(rows).itertuples(index=False)],
        "Reason": list(top["reason"]),
        "Wikidata now": list(top.get("wikidata", [""] * len(top))),
    }
    return example_table(found, KIND_TITLES[kind], rows, first, name=f"suspects-{kind}", folded=bool(found.rate))
