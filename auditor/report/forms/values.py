"""For programs: the report as JSON, and a table as a frame."""

from typing import Any

import msgspec
import pandas as pd

from auditor.report.cells import Cell, Shaded, Share, Table, cell_text
from auditor.report.document import Report


def document(report: Report) -> dict[str, Any]:
    first_screen = {
        "title": report.title,
        "headlines": [str(headline) for headline in report.headlines],
        "answers": report.answers,
        "next": report.steps,
        "caveats": list(report.caveats),
    }
    return first_screen | {
        key: value for each in report.sections for key, value in msgspec.to_builtins(each.data).items()
    }


def frame(table: Table) -> pd.DataFrame:
    """Numbers stay numbers: an estimate becomes three columns. Caveats go on every row, so no filter loses them."""
    columns: list[tuple[str, list[object]]] = []
    for at, heading in enumerate(table.columns):
        cells = table.column(at)
        columns.append((heading, [_value(cell) for cell in cells]))
        if any(isinstance(cell, Share) for cell in cells):
            bounds = [cell.value if isinstance(cell, Share) else None for cell in cells]
            columns += [(f"{heading} {end}", [getattr(each, end, None) for each in bounds]) for end in ("low", "high")]
    if table.caveats:
        columns.append(("Caveat", [" ".join(table.caveats)] * len(table.rows)))
    return pd.DataFrame({cell_text(heading): pd.array(cells) for heading, cells in columns})


def _value(cell: Cell) -> object:
    if isinstance(cell, Share):
        return cell.value and cell.value.estimate
    if isinstance(cell, Shaded):
        return cell.value
    return (
        float(cell) if isinstance(cell, float) else cell if cell is None or isinstance(cell, int) else cell_text(cell)
    )
