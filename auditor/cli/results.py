"""Commands that give an audit's results."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from auditor.cli import display
from auditor.cli import options as o

REPORTS = Path("reports")


def demo(
    output: Annotated[Path, Option(metavar="PATH", help="Where to write the report.")] = REPORTS / "demo.html",
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Audit a small synthetic corpus from start to end."""
    from auditor.demo.run import holds_real_audit, run_demo

    display.notice("The demo's corpus is synthetic, with planted noise, and its verdicts are simulated.")
    if audit == o.DEFAULT_AUDIT and holds_real_audit(display.open_audit(audit)):
        audit = Path("demo-audit")
    opened = display.open_audit(audit, device)
    planted = run_demo(opened, output)
    display.notice(f"{opened!r}\n  planted: {planted:.1%}")
    display.say(str(output))
    display.hint(audit, "open the report in a browser, or try `auditor review`.")


def report(
    output: Annotated[
        Path | None,
        Option(metavar="PATH", help="A .html, .json, .md, .tex or .csv file. Default: HTML under reports/."),
    ] = None,
    tables: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each table here as CSV, Markdown and LaTeX.")
    ] = None,
    machine_verdicts: o.MachineVerdicts = False,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Write the report."""
    opened = display.open_audit(audit)
    about = opened.overview.dataset
    name = re.sub(r"[^\w-]+", "-", f"{about.name.split('.')[0]}-{about.split}".removesuffix("-all")) if about else ""
    if output is None and not as_json:
        output = REPORTS / f"{name}.html"
    elif output and output.is_dir():
        output /= f"{name}.{'json' if as_json else 'html'}"
    found = opened.report(output, tables=tables, machine_verdicts=machine_verdicts)
    display.say_json(found) if as_json else display.say(str(output))
    if found.get("error_rate_note"):
        display.hint(audit, f"`auditor review`. {found['error_rate_note']}")
    elif not found["run"]:
        display.hint(audit, "`auditor disagreements` adds a model's predictions.")
    elif found["error_rate"]:
        display.hint(
            audit,
            "`auditor evaluate --corrected` re-scores, and `auditor export --output FILE` writes the corrected data.",
        )
    else:
        display.hint(audit, "`auditor sample --estimate 400` and `auditor review` measure the share of wrong labels.")


def evaluate(
    corrected: Annotated[
        bool, Option("--corrected", help="Score against the labels as the verdicts correct them.")
    ] = False,
    machine_verdicts: o.MachineVerdicts = False,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Score the audit's predictions."""
    from auditor.report.tables import models_table, scores_table

    scores = display.open_audit(audit).evaluate(corrected=corrected, machine_verdicts=machine_verdicts)
    if as_json:
        display.say_json(scores)
    else:
        for table in (scores_table(scores), models_table(scores)):
            if table.rows:
                display.show(table)
    display.hint(audit, "`auditor report` includes these scores.")
