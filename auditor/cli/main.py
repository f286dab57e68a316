"""The `auditor` command. Each command imports the library itself, so that --help answers at once."""

import errno
import gc
import io
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from auditor import __version__
from auditor.cli import data, fixing, judging, models, results, reviewing
from auditor.cli.options import with_groups
from auditor.errors import AuditorError, plain

GROUPS: dict[str, list[Callable[..., None]]] = {
    "Start here": [reviewing.clean, results.demo, data.resolve_types, models.disagreements, reviewing.sample],
    "Look at the data": [data.check, data.relations, reviewing.suspects, data.statements],
    "Review": [reviewing.review, reviewing.verdicts, judging.judge],
    "Fix and release": [fixing.fix, fixing.export, results.report, data.apply_patch, data.revise],
    "Models": [models.train, results.evaluate, models.experiment, models.explain],
}
COMMANDS = {command.__name__.replace("_", "-"): command for group in GROUPS.values() for command in group}


class GroupedCommands(TyperGroup):
    def format_commands(self, context: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, group in GROUPS.items():
            names = [name for name, command in COMMANDS.items() if command in group]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].help) for name in names])


app = typer.Typer(
    cls=GroupedCommands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, command in COMMANDS.items():
    app.command(name)(with_groups(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"auditor {__version__}")
        raise typer.Exit


@app.callback()
def auditor(version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version.")) -> None:
    """Find, measure and fix label noise in relation extraction datasets. `auditor clean DATASET` does it all."""


def main() -> None:
    gc.set_threshold(100_000)  # by default, Python spends a second searching the libraries for garbage as they load
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")  # Windows would pipe in a code page that lacks most letters
    try:
        app(prog_name="auditor")
    except (AuditorError, OSError) as error:
        advice = ""
        if isinstance(error, OSError):
            full = error.errno == errno.ENOSPC
            advice = (
                ". Free some space; the same command resumes."
                if full
                else ". Check the path, its permissions and the free space."
            )
        typer.echo(f"Error: {plain(str(error))}{advice}", err=True)
        sys.exit(1)
