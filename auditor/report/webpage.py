"""The report as one HTML file that needs nothing else, and a table's chart as SVG."""

import re
import textwrap
from dataclasses import dataclass
from functools import cache
from math import ceil, floor, log10

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich.cells import cell_len, chop_cells

from auditor.errors import plain
from auditor.presentation.sentences import Sentence
from auditor.presentation.tables import Count, Shaded, Share, Table, cell_text
from auditor.presentation.words import COMMAND
from auditor.report.document import LISTED, PRINTED, Headline, Report

LETTER, PADDING, PLOT = 0.48, 1.0, 6.5  # rem
WRAPPED = 16  # the characters that a column of words keeps on one line
LINE_BREAK = re.compile(r"\s|(?<=-)(?=\D)")  # where every browser may wrap
BLOCK_TYPES = {"table": Table, "headline": Headline, "sentence": Sentence, "share": Share, "shaded": Shaded}


@dataclass(frozen=True)
class Axis:
    """From 0 to a round number, for the intervals in a table's `column`."""

    column: int
    top: float
    ticks: list[tuple[float, str]]  # how far along, in percent, and the label

    def place(self, value: float) -> str:
        return f"{100 * value / self.top:.2f}%"


def axis_of(table: Table) -> Axis | None:
    if table.charted not in table.columns:
        return None
    column = table.columns.index(table.charted)
    cells = [cell for cell in table.column(column) if isinstance(cell, Share)]
    if not (highs := [cell.value.high for cell in cells if cell.value]):
        return None
    is_count = isinstance(cells[0], Count)
    half = max(*highs, 2 if is_count else 0.002) / 2
    unit = 10 ** floor(log10(half))
    half = ceil(round(half / unit, 6)) * unit
    labels = [f"{step * half:,.0f}" if is_count else f"{100 * step * half:g}%" for step in range(3)]
    return Axis(column, 2 * half, list(zip((0, 50, 100), labels, strict=True)))


def html_report(report: Report) -> str:
    return _templates().get_template("report.html").render(report=report)


def svg_chart(table: Table) -> str:
    """Empty for a table that has no chart."""
    axis = axis_of(table)
    return _templates().get_template("chart.svg").render(table=table, axis=axis) if axis else ""


def _needed_width(table: Table) -> float:
    """In rem. With less room than this, the page sets each row as a block, so that no word is cut."""
    total = PLOT if axis_of(table) else 0.0
    for at, heading in enumerate(table.columns):
        width = table.width(at)
        if not table.is_numeric(at):
            words = (word for cell in table.column(at) for word in LINE_BREAK.split(cell_text(cell)))
            width = max([min(width, WRAPPED), *map(cell_len, words)])
        if table.aside in table.columns:  # its rows have two lines, and so intervals go under their estimates
            lines = (len(cell.interval or cell.absent) for cell in table.column(at) if isinstance(cell, Share))
            width = max(lines, default=width)
        longest_word = 3 if table.holds(Shaded) else max(map(cell_len, heading.split()), default=0)
        if heading != table.aside:
            total += PADDING + LETTER * max(width, longest_word)
    return round(total, 1)


def _prose(text: str) -> Markup:
    parts = COMMAND.split(plain(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


def _lines(text: str, width: int) -> list[str]:
    """For SVG, which does not wrap, and as XML has no place for two more characters."""
    lines = textwrap.wrap(re.sub("[\ufffe\uffff]", " ", plain(text)), width)
    return [part for line in lines for part in chop_cells(line, width)]


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=ChoiceLoader([PackageLoader("auditor.report"), PackageLoader("auditor.presentation", ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"text": cell_text, "prose": _prose, "lines": _lines}
    templates.tests |= {name: lambda value, kind=kind: isinstance(value, kind) for name, kind in BLOCK_TYPES.items()}
    templates.globals |= {"axis_of": axis_of, "needed_width": _needed_width, "LISTED": LISTED, "PRINTED": PRINTED}
    templates.globals |= {"Sentence": Sentence, "Shaded": Shaded, "int": int}
    return templates
