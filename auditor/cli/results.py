"""Commands that give an audit's results."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from auditor.cli import options as o

REPORTS = Path("reports")


def demo(
    output: Annotated[Path, Option(metavar="PATH", help="Where to write the report.")] = REPORTS / "demo.html",
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Audit a small synthetic corpus from start to end."""
    from auditor.cli import display
    from auditor.demo.run import holds_real_audit, run_demo
    from auditor.report.cells import Share

    display.notice("The demo's corpus is synthetic, with planted noise, and its verdicts are simulated.")
    if audit == o.DEFAULT_AUDIT and holds_real_audit(audit):
        audit = Path("demo-audit")
    opened = display.open_audit(audit, device)
    planted = run_demo(opened, output)
    display.notice(f"Estimated share of wrong labels: {Share(opened.error_rate())}. Planted: {planted:.1%}.")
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
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Write the report."""
    from auditor.cli import display
    from auditor.store.folder import Store

    dataset = Store(audit).dataset
    name = re.sub(r"[^\w-]+", "-", f"{dataset['name'].split('.')[0]}-{dataset['split']}".removesuffix("-all"))
    if output is None and not as_json:
        output = REPORTS / f"{name}.html"
    elif output and output.is_dir():
        output /= f"{name}.{'json' if as_json else 'html'}"
    found = display.open_audit(audit).report(output, tables=tables)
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
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Score the audit's predictions."""
    from auditor.cli import display
    from auditor.report.tables import models_table, scores_table

    scores = display.open_audit(audit).evaluate(corrected=corrected)
    if as_json:
        display.say_json(scores)
    else:
        for table in (scores_table(scores), models_table(scores)):
            if table.rows:
                display.show(table)
    display.hint(audit, "`auditor report` includes these scores.")


def export(
    output: Annotated[Path, Option(metavar="PATH", help="The file to write. It is gzipped if it ends in .gz.")],
    patch: Annotated[bool, Option("--patch", help="Write only the changes, with no text.")] = False,
    machine_verdicts: Annotated[
        bool, Option("--machine-verdicts", help="Apply model and simulated verdicts too.")
    ] = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Write the corrected dataset, or its patch."""
    import shlex

    from auditor.cli import display
    from auditor.errors import some
    from auditor.fixes.release import unresolved_path

    done = display.open_audit(audit).export(output, patch=patch, machine_verdicts=machine_verdicts)
    display.say(f"Wrote {'the patch ' if done.is_patch else ''}{output}, with {done.changed:,} labels corrected.")
    if len(done.unresolved):
        display.say(
            f"{len(done.unresolved):,} rejected or disputed labels have no replacement, and stay: "
            f"{some(done.unresolved['id'])}. {unresolved_path(output)} lists them."
        )
    if done.not_human:
        display.notice(
            f"{done.not_human:,} corrections are not from people, and were left out. --machine-verdicts applies them."
        )
    name = shlex.quote(str(output))
    display.hint(
        audit,
        f"`auditor apply-patch DATASET {name} --output FILE` applies it."
        if done.is_patch
        else f"`auditor check {name}` checks it.",
    )
