"""A table and its kinds of cell. The terminal and each form of the report draw these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rich.cells import cell_len

from auditor.errors import plain
from auditor.presentation.sentences import Sentence
from auditor.stats.intervals import Interval, Rate


class Percent(float):
    def __str__(self) -> str:
        return f"{self:.1%}"


@dataclass(frozen=True)
class Share:
    """An estimate with its 95% interval, or the reason that there is none."""

    value: Interval | Rate | None
    absent: str = ""

    def number(self, value: float) -> str:
        return f"{value:.1%}"

    @property
    def estimate(self) -> str:
        return self.number(self.value.estimate) if self.value else self.absent

    @property
    def interval(self) -> str:
        if self.value is None:
            return ""
        low, high = (self.number(end).removesuffix("%") for end in (self.value.low, self.value.high))
        return "(exact)" if self.value.low == self.value.high else f"({low}–{high})"

    def __str__(self) -> str:
        return f"{self.estimate} {self.interval}".strip()


class Count(Share):
    """An estimated number of examples."""

    def number(self, value: float) -> str:
        return f"{value:,.0f}"


class Gap(Share):
    """Between two shares, in points."""

    def number(self, value: float) -> str:
        return f"{100 * value:+.1f}"

    @property
    def interval(self) -> str:
        return super().interval.replace("–", " to ")


@dataclass(frozen=True)
class Shaded:
    """A number in a heatmap, with a `strength` from 0 to 1."""

    value: float
    strength: float

    def __str__(self) -> str:
        return cell_text(self.value)


Cell = str | int | float | Share | Shaded | Sentence | None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    name: str = ""  # of its files, and its anchor on the page
    caveats: tuple[str, ...] = ()
    totals: tuple[int, ...] = ()  # rows that sum others up
    charted: str = ""  # the column whose intervals are drawn
    aside: str = ""  # a column that explains the first, and goes under it where room is short
    opens: Mapping[int, "Table"] = field(default_factory=dict)  # on the page, what these rows open onto
    folded: bool = False

    @classmethod
    def of(cls, title: str, columns: Mapping[str, Sequence[Cell]], **options: Any) -> "Table":
        """From each heading's cells. Columns that are empty are left out."""
        return cls(title, list(columns), list(zip(*columns.values(), strict=True)), **options).without_empty_columns()

    def column(self, at: int) -> list[Cell]:
        return [row[at] for row in self.rows]

    def is_numeric(self, at: int) -> bool:
        return any(isinstance(cell, int | float | Share | Shaded) for cell in self.column(at))

    def width(self, at: int) -> int:
        """Of the column's longest line, in characters."""
        return max((cell_len(line) for cell in self.column(at) for line in cell_text(cell).splitlines()), default=0)

    def holds(self, kind: type) -> bool:
        return any(isinstance(cell, kind) for row in self.rows for cell in row)

    @property
    def remarks(self) -> str:
        return " ".join(filter(None, [self.note, *self.caveats]))

    def first(self, count: int) -> "Table":
        if len(self.rows) <= count:
            return self
        rest = f"These are the first {count:,} of {len(self.rows):,}. `auditor report --tables DIR` writes them all."
        return replace(self, rows=self.rows[:count], note=f"{self.note} {rest}".strip())

    def without_empty_columns(self) -> "Table":
        used = [at for at in range(len(self.columns)) if any(map(cell_text, self.column(at)))]
        return replace(
            self, columns=[self.columns[at] for at in used], rows=[[row[at] for at in used] for row in self.rows]
        )


def cell_text(cell: Cell) -> str:
    return "" if cell is None else f"{cell:,}" if type(cell) is int else plain(str(cell))
