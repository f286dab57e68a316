"""The report, as one HTML file that needs nothing else."""

from math import log1p
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from auditor.errors import AuditorError
from auditor.files.tables import write_csv
from auditor.files.writing import write_json, write_text
from auditor.predictions.categories import CONFUSED, MISSING
from auditor.report.cells import Sentence, Share, cell_text
from auditor.report.table_files import as_frame, as_latex, as_markdown
from auditor.report.tables import Findings, report_tables

FOLDER = Path(__file__).parent
MIRRORED_PAIRS = 12


def write_report(found: Findings, path: Path) -> None:
    """The ending chooses the form: .json, .md and .tex; .csv for Table 6 alone; otherwise HTML."""
    tables, ending = report_tables(found), path.suffix.casefold()
    if ending == ".json":
        write_json(path, found)
    elif ending == ".csv":
        if "table6" not in tables:
            raise AuditorError(
                "There are no disagreements to put in a CSV file. Use --tables DIR for the other tables."
            )
        write_csv(as_frame(tables["table6"]), path)
    elif ending in (".md", ".tex"):
        write_text(path, "\n".join(map(as_markdown if ending == ".md" else as_latex, tables.values())))
    else:
        templates = Environment(
            loader=FileSystemLoader(FOLDER / "templates"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {"cell": cell_text, "share": Share, "percent": "{:.1%}".format, "log": log1p}
        templates.tests["sentence"] = lambda cell: isinstance(cell, Sentence)
        write_text(
            path, templates.get_template("report.html").render(found=found, tables=tables, mirrors=_mirrors(found))
        )


def _mirrors(found: Findings) -> list[dict[str, Any]]:
    pairs = {}
    for row in found["categories"]:
        if row["group"] != CONFUSED:
            is_missing = row["group"] == MISSING
            relation = row["prediction"] if is_missing else row["label"]
            missing, unsupported = (row["count"], row["mirror"]) if is_missing else (row["mirror"], row["count"])
            pairs[relation] = {"relation": relation, "missing": missing, "unsupported": unsupported}
    return sorted(pairs.values(), key=lambda pair: -pair["missing"] - pair["unsupported"])[:MIRRORED_PAIRS]
