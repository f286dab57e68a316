"""The report, as one HTML file that needs nothing else."""

from math import log1p
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from auditor.errors import AuditorError
from auditor.files.outputs import suffix_of, table_bytes
from auditor.files.writing import json_bytes
from auditor.predictions.categories import CONFUSED, MISSING
from auditor.report.cells import Sentence, Share, cell_text
from auditor.report.findings import findings
from auditor.report.table_files import as_frame, as_latex, as_markdown, table_files
from auditor.report.tables import Findings, report_tables
from auditor.review.outputs import outputs
from auditor.review.policy import Decisions

FOLDER = Path(__file__).parent
MIRRORED_PAIRS = 12


def write_report(decisions: Decisions, output: Path | None, tables: Path | None) -> Findings:
    door, found = outputs(decisions.store), findings(decisions)
    if output:
        door.write({output: _rendered(found, output)})
    if tables:
        door.write_set(tables, table_files(report_tables(found)))
    return found


def _rendered(found: Findings, path: Path) -> bytes:
    """The ending chooses the form. A .csv holds Table 6 alone."""
    tables, ending = report_tables(found), suffix_of(path, (".html", ".htm", ".json", ".md", ".tex", ".csv", ""))
    if ending == ".json":
        return json_bytes(found)
    if ending == ".csv":
        if "table6" not in tables:
            raise AuditorError(
                "There are no disagreements to put in a CSV file. Use --tables DIR for the other tables."
            )
        return table_bytes(as_frame(tables["table6"]), path)
    if ending in (".md", ".tex"):
        return "\n".join(map(as_markdown if ending == ".md" else as_latex, tables.values())).encode()
    templates = Environment(
        loader=FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": cell_text, "share": Share, "percent": "{:.1%}".format, "log": log1p}
    templates.tests["sentence"] = lambda cell: isinstance(cell, Sentence)
    return templates.get_template("report.html").render(found=found, tables=tables, mirrors=_mirrors(found)).encode()


def _mirrors(found: Findings) -> list[dict[str, Any]]:
    pairs = {}
    for row in found["categories"]:
        if row["group"] != CONFUSED:
            is_missing = row["group"] == MISSING
            relation = row["prediction"] if is_missing else row["label"]
            missing, unsupported = (row["count"], row["mirror"]) if is_missing else (row["mirror"], row["count"])
            pairs[relation] = {"relation": relation, "missing": missing, "unsupported": unsupported}
    return sorted(pairs.values(), key=lambda pair: -pair["missing"] - pair["unsupported"])[:MIRRORED_PAIRS]
