"""Prints docs/commands.md from the commands' own help."""

import typer
from typer.testing import CliRunner

from auditor.cli.main import COMMANDS, app

INTRODUCTION = """# Commands

`make docs` writes this page from `--help`. Results go to standard output, and progress and notices to standard error.
A mistake gives a short message and a non-zero exit. An option marked *Remembered* is stored in the audit,
and holds until you give it again.
"""


def reference() -> str:
    sections = [INTRODUCTION]
    for name in COMMANDS:
        text = CliRunner().invoke(app, [name, "--help"], prog_name="auditor", terminal_width=110).output
        sections.append(f"## {name}\n\n```text\n{text}```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    typer.echo(reference(), nl=False)
