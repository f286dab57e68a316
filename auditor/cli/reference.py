"""Prints docs/commands.md from the commands' own help. An option that several commands share stands once."""

import textwrap
from collections import Counter
from typing import Any

import typer

from auditor.cli.main import COMMANDS, app

INTRODUCTION = """# Commands

`make docs` writes this page from `--help`. Results go to standard output, and progress and notices to standard error.
A mistake gives a short message and a non-zero exit. An option marked *Remembered* holds until you give it again.
"""
WIDTH = 110

Entry = tuple[str, str]  # an argument or an option as it is typed, and its help


def reference() -> str:
    group: Any = typer.main.get_command(app)
    contexts = {name: typer.Context(group.commands[name], info_name=name, terminal_width=WIDTH) for name in COMMANDS}
    uses = Counter(entry for context in contexts.values() for entry in _entries(context))
    shared = [entry for entry, count in uses.items() if count > 1]
    sections = [_section(context, shared) for context in contexts.values()]
    return "\n".join([INTRODUCTION, *sections, "## Shared options\n", _listed(contexts["clean"], sorted(shared))])


def _section(context: typer.Context, shared: list[Entry]) -> str:
    entries = _entries(context)
    own = [entry for entry in entries if entry not in shared]
    names = ", ".join(f"`{typed.split()[0]}`" for typed, text in entries if (typed, text) in shared)
    also = textwrap.fill(f"[Shared](#shared-options): {names}", WIDTH, break_on_hyphens=False)
    parts = [
        f"## {context.info_name}\n",
        f"{context.command.help}\n",
        _listed(context, own) if own else "",
        f"{also}\n",
    ]
    return "\n".join(filter(None, parts))


def _entries(context: typer.Context) -> list[Entry]:
    return [entry for parameter in context.command.params if (entry := parameter.get_help_record(context))]


def _listed(context: typer.Context, entries: list[Entry]) -> str:
    formatter = context.make_formatter()
    formatter.write_dl(entries)
    return f"```text\n{formatter.getvalue()}```\n"


if __name__ == "__main__":
    typer.echo(reference(), nl=False)
