"""Computing the report once, and writing it in the forms that are asked for."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.errors import AuditorError, counted
from auditor.files.outputs import allowed_suffix, table_bytes
from auditor.files.writing import json_bytes
from auditor.presentation.tables import Cell, Shaded, Share, Table, cell_text
from auditor.presentation.words import joined
from auditor.report.document import Report, Section
from auditor.report.findings import Findings
from auditor.report.markup import latex_report, latex_table, markdown_report, markdown_table
from auditor.report.sections import SECTIONS
from auditor.report.webpage import html_report, svg_chart
from auditor.review.outputs import outputs
from auditor.review.policy import Decisions

DOCUMENTS = {"": html_report, ".html": html_report, ".htm": html_report, ".md": markdown_report, ".tex": latex_report}
SYNTHETIC = "This is a demonstration, on a synthetic corpus with planted noise."


def write_report(
    decisions: Decisions, output: Path | None, tables: Path | None, steps: list[str] | None = None
) -> dict[str, Any]:
    """Returns the JSON report. `steps` say what to do next, in place of the commands that it would name."""
    door, report = outputs(decisions.store), replace(build_report(decisions), own_steps=steps)
    if output:
        door.write({output: rendered(report, output)})
    if tables:
        door.write_set(tables, _table_files(report))
    return _json_report(report)


def build_report(decisions: Decisions) -> Report:
    found = Findings(decisions)
    general = (SYNTHETIC,) if found.store.is_demo else ()
    with_verdicts = (*general, decisions.caveat) if decisions.caveat else general

    def finished(section: Section) -> Section:
        blocks = [block for block in section.blocks if (block.rows if isinstance(block, Table) else block)]
        return replace(
            section,
            blocks=[block.without_empty_columns() if isinstance(block, Table) else block for block in blocks],
            caveats=(*section.caveats, *(with_verdicts if section.rests_on_verdicts else general)),
        )

    return Report(_subject(found), _size(found), with_verdicts, [finished(section(found)) for section in SECTIONS])


def _subject(found: Findings) -> str:
    models = len(found.predictions.run.models) if found.predictions else 0
    return f"the predictions of {models} models" if models > 1 and not found.dataset.has_text else found.dataset.name


def _size(found: Findings) -> str:
    about = found.dataset
    size = counted(about.examples, "example")
    if found.facts:
        size = f"{counted(found.facts.given, 'fact')} in {counted(found.facts.documents, 'document')}, {size}"
    elif about.sentences:
        size += f" in {counted(about.sentences, 'sentence')}"
    return joined(
        ", ",
        size,
        counted(len(found.label_counts.drop(about.negative, errors="ignore")), "relation"),
        about.split != "all" and f"{about.split} split",
        about.skipped and f"{about.skipped:,} skipped",
    )


def rendered(report: Report, path: Path) -> bytes:
    """The ending chooses the form. A .csv holds Table 6 alone."""
    ending = allowed_suffix(path, [*DOCUMENTS, ".json", ".csv"])
    if ending == ".json":
        return json_bytes(_json_report(report))
    if ending != ".csv":
        return DOCUMENTS[ending](report).encode()
    if (table := report.tables().get("table6")) is None:
        raise AuditorError("There are no disagreements to put in a CSV file. Use --tables DIR for the other tables.")
    return table_bytes(_frame(table), path)


def _table_files(report: Report) -> dict[str, bytes]:
    files = {}
    for name, table in report.tables().items():
        files[f"{name}.csv"] = table_bytes(_frame(table), Path(f"{name}.csv"))
        files |= {f"{name}.md": markdown_table(table).encode(), f"{name}.tex": latex_table(table).encode()}
        if chart := svg_chart(table):
            files[f"{name}.svg"] = chart.encode()
    return files


def _json_report(report: Report) -> dict[str, Any]:
    first_screen = {
        "title": report.title,
        "headlines": [str(headline) for headline in report.headlines],
        "answers": report.answers,
        "next": report.steps,
        "caveats": list(report.caveats),
    }
    data = {key: value for section in report.sections for key, value in section.data.items()}
    return first_screen | msgspec.to_builtins(data)


def _frame(table: Table) -> pd.DataFrame:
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
    if isinstance(cell, float):
        return float(cell)
    if cell is None or isinstance(cell, int):
        return cell
    return cell_text(cell)
