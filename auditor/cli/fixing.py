"""Commands that clean a dataset."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from auditor.cli import display
from auditor.cli import options as o
from auditor.errors import some


def export(
    output: Annotated[Path, Option(metavar="PATH", help="The file to write. It is gzipped if it ends in .gz.")],
    patch: Annotated[bool, Option("--patch", help="Write only the changes, with no text.")] = False,
    machine_verdicts: o.MachineVerdicts = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Write the corrected dataset, or its patch."""
    done = display.open_audit(audit).export(output, patch=patch, machine_verdicts=machine_verdicts)
    display.say(f"Wrote {'the patch ' if done.is_patch else ''}{output}, with {done.changed:,} labels corrected.")
    if done.caveat:
        display.say(done.caveat)
    if len(done.unresolved):
        display.say(
            f"{len(done.unresolved):,} rejected or disputed labels have no replacement, and stay: "
            f"{some(done.unresolved['id'])}. {done.unresolved_path} lists them."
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


COMMANDS = [export]
