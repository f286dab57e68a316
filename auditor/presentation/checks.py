"""The tables of what `check` found."""

from collections.abc import Mapping
from typing import Any

from auditor.model.settings import PAPER
from auditor.presentation.sentences import Sentence
from auditor.presentation.tables import Cell, Percent, Table

COUNTS = {
    "split": "Split",
    "documents": "Documents",
    "sentences": "Sentences",
    "entities": "Entities",
    "facts": "Facts",
    "examples": "Examples",
    "skipped": "Skipped",
    "relations": "Relations",
    "entity_types": "Entity types",
}


def statistics_table(check: Mapping[str, Any]) -> Table:
    rows = [[*(split.get(name) for name in COUNTS), Percent(split["negative_share"])] for split in check["splits"]]
    table = Table("The dataset", [*COUNTS.values(), "No relation"], rows, f"As Table 1 of {PAPER}.", "table1")
    return table.without_empty_columns()


def checks_table(check: Mapping[str, Any]) -> Table:
    rows: list[list[Cell]] = [
        [
            each["title"],
            each["split"],
            "fault" if each["fault"] else "note",
            each["count"],
            Sentence.from_marks("\n".join(f"{one['id']}  {one['detail']}" for one in each["examples"][:2])),
        ]
        for each in check["findings"]
    ]
    note = "Faults make `auditor check --strict` fail, and notes do not. `--findings CSV` lists all their examples."
    columns = ["Finding", "Split", "Level", "Count", "For example"]
    return Table("Structural checks", columns, rows, note, "checks", folded=True)
