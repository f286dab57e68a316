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
    from auditor.demo.run import RELEASE, holds_real_audit, run_demo

    display.notice("The demo's corpus is synthetic, with planted noise, and its verdicts are simulated.")
    if audit == o.DEFAULT_AUDIT and holds_real_audit(display.open_audit(audit)):
        audit = Path("demo-audit")
    opened = display.open_audit(audit, device)
    planted = run_demo(opened, output)
    display.notice(f"{opened!r}\n  planted: {planted:.1%}")
    display.say(str(output))
    display.hint(
        audit,
        "open the report in a browser, or try `auditor review`. "
        f"The corrected corpus, its changes and its data card are in {audit / RELEASE.parent}.",
    )


def report(
    output: Annotated[
        Path | None,
        Option(metavar="PATH", help="A .html, .json, .md, .tex or .csv file. Default: HTML under reports/."),
    ] = None,
    tables: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write each table here as CSV, Markdown and LaTeX, and charts as SVG."),
    ] = None,
    machine_verdicts: o.MachineVerdicts = False,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Write the report."""
    opened = display.open_audit(audit)
    about = opened.overview.dataset
    name = (
        f"{about.name.split('.')[0]}-{about.split}".removesuffix("-all") if about and about.has_text else "predictions"
    )
    name = re.sub(r"[^\w-]+", "-", name)
    if output is None and not as_json:
        output = REPORTS / f"{name}.html"
    elif output and output.is_dir():
        output /= f"{name}.{'json' if as_json else 'html'}"
    found = opened.report(output, tables=tables, machine_verdicts=machine_verdicts)
    if as_json:
        display.say_json(found)
    else:
        display.say(str(output))
    for line in (*found["headlines"], *found["caveats"]):
        display.notice(line)
    display.hint(audit, " ".join(found["next"][:2]) or "`auditor report --tables DIR` writes the tables for a paper.")


def evaluate(
    corrected: Annotated[bool, Option("--corrected", help="Correct the labels by the verdicts first.")] = False,
    machine_verdicts: o.MachineVerdicts = False,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Score the audit's predictions."""
    from auditor.presentation.scores import score_tables

    scores = display.open_audit(audit).evaluate(corrected=corrected, machine_verdicts=machine_verdicts)
    if as_json:
        display.say_json(scores)
    else:
        for table in score_tables(scores):
            display.show(table)
    display.hint(audit, "`auditor report` includes these scores.")
