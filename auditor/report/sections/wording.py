"""Labels whose wording may have misled the reader and the reviewers."""

from auditor.errors import counted
from auditor.presentation.tables import Cell, Percent, Table
from auditor.report.document import Block, Section
from auditor.report.findings import Findings
from auditor.signals.relation_table import relation_table

TITLE = "Is each label put into the right words?"


def section(found: Findings) -> Section:
    if not found.dataset.has_text or (table := relation_table(found.store).query("flag != ''")).empty:
        return Section("wording", TITLE, {"flagged_wording": []})
    table = table[["id", "examples", "wording", "source", "support", "flag"]].rename(columns={"id": "label"})
    flagged = table.astype(object).where(table.notna(), None)
    columns: dict[str, list[Cell]] = {
        "Label": list(map(found.relations.title, flagged["label"])),
        "Wording": list(flagged["wording"]),
        "Doubt": list(flagged["flag"]),
        "Examples": list(flagged["examples"]),
        "Sentences that state it": [None if share is None else Percent(share) for share in flagged["support"]],
    }
    note = ""
    if table["support"].notna().any():
        note = "The last column is the reader's estimate. If it is low, the wording or the labels are wrong."
    blocks: list[Block] = [
        f"The reader and the reviewers see each label as a phrase. For {counted(len(flagged), 'label')}, that phrase "
        "was guessed, or few sentences state it. To change it, use the page's step Wording, or `--relations`.",
        Table.of("Wording to check", columns, note=note, name="wording-flags", folded=True),
    ]
    return Section("wording", TITLE, {"flagged_wording": flagged.to_dict("records")}, blocks, rests_on_verdicts=False)
