"""A table and its kinds of cell, for the page, the files and the terminal alike."""

from dataclasses import dataclass, replace
from typing import Any


class Percent(float):
    def __str__(self) -> str:
        return f"{self:.1%}"


@dataclass(frozen=True)
class Share:
    """An estimate with its 95% interval, or the reason that there is none."""

    value: dict[str, float] | None
    absent: str = "unreviewed"

    def __str__(self) -> str:
        if self.value is None:
            return self.absent
        return f"{self.value['estimate']:.1%} ({100 * self.value['low']:.1f}–{100 * self.value['high']:.1f})"


@dataclass(frozen=True)
class Sentence:
    marked: str
    pieces: list[dict[str, Any]]

    def __str__(self) -> str:
        return self.marked


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Any]]
    note: str = ""
    totals: tuple[int, ...] = ()  # rows that sum others up

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], int | float | Share) for row in self.rows)

    def without_empty_columns(self) -> "Table":
        used = [at for at in range(len(self.columns)) if any(cell_text(row[at]) for row in self.rows)]
        return replace(
            self, columns=[self.columns[at] for at in used], rows=[[row[at] for at in used] for row in self.rows]
        )


def cell_text(cell: Any) -> str:
    return "" if cell is None else f"{cell:,}" if type(cell) is int else str(cell)
