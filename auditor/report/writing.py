"""Computing the report once, and writing it in the forms that are asked for."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor.errors import AuditorError
from auditor.files.outputs import suffix_of, table_bytes
from auditor.files.writing import json_bytes
from auditor.report.cells import Table
from auditor.report.document import Report, Section
from auditor.report.findings import Findings
from auditor.report.forms import latex, markdown, page, values
from auditor.report.sections import SECTIONS
from auditor.report.words import counted, joined
from auditor.review.outputs import outputs
from auditor.review.policy import Decisions

DOCUMENTS = {"": page, ".html": page, ".htm": page, ".md": markdown, ".tex": latex}
SYNTHETIC = "This is a demonstration, on a synthetic corpus with planted noise."


def write_report(decisions: Decisions, output: Path | None, tables: Path | None) -> dict[str, Any]:
    """Returns the JSON report."""
    door, report = outputs(decisions.store), build_report(decisions)
    if output:
        door.write({output: rendered(report, output)})
    if tables:
        door.write_set(tables, _table_files(report))
    return values.document(report)


def build_report(decisions: Decisions) -> Report:
    found = Findings(decisions)
    general = (SYNTHETIC,) if found.store.is_demo else ()
    with_verdicts = (*general, decisions.caveat) if decisions.caveat else general

    def finished(section: Section) -> Section:
        return replace(
            section,
            blocks=[block for block in section.blocks if (block.rows if isinstance(block, Table) else block)],
            caveats=(*section.caveats, *(with_verdicts if section.rests_on_verdicts else general)),
        )

    return Report(_subject(found), _size(found), with_verdicts, [finished(section(found)) for section in SECTIONS])


def _subject(found: Findings) -> str:
    models = len(found.predictions.run.models) if found.predictions else 0
    return f"the predictions of {models} models" if models > 1 and not found.dataset.has_text else found.dataset.name


def _size(found: Findings) -> str:
    about = found.dataset
    return joined(
        ", ",
        counted(about.examples, "example") + (f" in {counted(about.sentences, 'sentence')}" if about.sentences else ""),
        counted(len(found.label_counts.drop(about.negative, errors="ignore")), "relation"),
        about.split != "all" and f"{about.split} split",
        about.skipped and f"{about.skipped:,} skipped",
    )


def rendered(report: Report, path: Path) -> bytes:
    """The ending chooses the form. A .csv holds Table 6 alone."""
    ending = suffix_of(path, [*DOCUMENTS, ".json", ".csv"])
    if ending == ".json":
        return json_bytes(values.document(report))
    if ending != ".csv":
        return DOCUMENTS[ending].document(report).encode()
    if (table := report.tables().get("table6")) is None:
        raise AuditorError("There are no disagreements to put in a CSV file. Use --tables DIR for the other tables.")
    return table_bytes(values.frame(table), path)


def _table_files(report: Report) -> dict[str, bytes]:
    files = {}
    for name, table in report.tables().items():
        files[f"{name}.csv"] = table_bytes(values.frame(table), Path(f"{name}.csv"))
        files |= {f"{name}.md": markdown.table(table).encode(), f"{name}.tex": latex.table(table).encode()}
        if chart := page.chart(table):
            files[f"{name}.svg"] = chart.encode()
    return files
