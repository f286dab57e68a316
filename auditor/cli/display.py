"""Results on standard output; progress, notices and hints on standard error."""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich import box, progress, table
from rich.console import Console
from rich.text import Text

import auditor
from auditor.cli.options import DEFAULT_AUDIT
from auditor.errors import plain
from auditor.progress import Advance, Progress, is_main_process

if TYPE_CHECKING:
    import pandas as pd

    from auditor.presentation.tables import Cell, Table

LOG_SECONDS = 20
ENTITY_STYLES = {"head": "bold blue", "tail": "underline dark_orange3", "head tail": "bold underline magenta"}


def say(text: str) -> None:
    if is_main_process():
        typer.echo(plain(text))


def notice(text: str) -> None:
    if is_main_process():
        typer.echo(plain(text), err=True)


def say_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=1, allow_nan=False))


def hint(folder: Path, text: str) -> None:
    """Says what to run next, with --audit added to each command that needs it."""
    if folder != Path(os.environ.get("AUDITOR_AUDIT", DEFAULT_AUDIT)):
        text = re.sub(r"(`auditor [^`]*)`", lambda command: f"{command[1]} --audit {shlex.quote(str(folder))}`", text)
    notice(f"Next: {text}")


def show_frame(title: str, frame: "pd.DataFrame", note: str = "") -> None:
    from auditor.presentation.sentences import Sentence
    from auditor.presentation.tables import Table

    rows = [
        [Sentence.from_marks(cell) if name == "sentence" else cell for name, cell in row.items()]
        for row in frame.round(3).to_dict("records")
    ]
    show(Table(title, [name.replace("_", " ").capitalize() for name in frame], rows, note))


def show(shown: "Table") -> None:
    """Entities are coloured where colour shows, and otherwise keep their marks."""
    from auditor.presentation.sentences import Sentence
    from auditor.presentation.tables import cell_text

    shown, console = shown.without_empty_columns(), Console(highlight=False)
    if not console.is_terminal:
        console.width = 160

    def text(cell: "Cell") -> Text:
        if isinstance(cell, Sentence) and console.color_system and not console.no_color:
            return Text.assemble(*((plain(piece.text), ENTITY_STYLES.get(piece.role, "")) for piece in cell.pieces))
        return Text(cell_text(cell))

    drawn = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for at, heading in enumerate(shown.columns):
        drawn.add_column(text(heading), justify="right" if shown.is_numeric(at) else "left", overflow="fold")
    for number, row in enumerate(shown.rows):
        drawn.add_row(*map(text, row), style="bold" if number in shown.totals else "")
    legend = Sentence.from_marks("Sentences mark the [H]head[/H] and the [T]tail[/T].")
    remarks = [text(part) + "\n" for part in (legend if shown.holds(Sentence) else "", shown.remarks) if part]
    console.print(Text(plain(shown.title), "bold"), drawn, Text().join(remarks), sep="")


class Terminal(Progress):
    """Bars on a terminal, and otherwise a line now and then."""

    def __init__(self) -> None:
        self.console = Console(stderr=True)
        self.logs = not (self.console.is_terminal and is_main_process())
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=self.console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=300,
        )

    def notice(self, message: str) -> None:
        notice(message)

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        task = self.bars.add_task(plain(description), total=total, completed=int(done))
        timing, logged = self.bars.tasks[-1], time.monotonic()

        def advance(amount: float) -> None:
            nonlocal logged
            self.bars.advance(task, amount)
            if self.logs and time.monotonic() - logged > LOG_SECONDS and (left := timing.time_remaining):
                logged = time.monotonic()
                notice(f"{description}: {timing.percentage:.0f}%, about {timedelta(seconds=left)} left")

        if not self.logs:
            self.bars.start()
        elif total != 0:
            notice(f"{description}...")
        try:
            yield advance
        finally:
            self.bars.remove_task(task)
            if not (self.logs or self.bars.tasks):
                self.bars.stop()


def open_audit(folder: Path, device: str | None = None) -> "auditor.Audit":
    return auditor.Audit(folder, progress=Terminal(), device=device)
