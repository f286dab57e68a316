"""The `auditor` command. Each command imports the library itself, so that --help answers at once."""

import errno
import io
import sys
from collections.abc import Callable

import typer

from auditor import __version__
from auditor.cli import data, fixing, judging, models, results, reviewing
from auditor.cli.options import with_groups
from auditor.errors import AuditorError, plain

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
COMMANDS: list[Callable[..., None]] = [
    results.demo,
    data.check,
    data.resolve_types,
    models.train,
    models.disagreements,
    data.relations,
    reviewing.sample,
    reviewing.suspects,
    data.statements,
    reviewing.review,
    reviewing.verdicts,
    judging.judge,
    results.report,
    results.evaluate,
    fixing.fix,
    fixing.export,
    data.apply_patch,
    data.revise,
    models.experiment,
    models.explain,
]
for command in COMMANDS:
    app.command()(with_groups(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"auditor {__version__}")
        raise typer.Exit


@app.callback()
def auditor(version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version.")) -> None:
    """Find, measure and fix label noise in relation extraction datasets. Try `auditor demo`."""


def main() -> None:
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
