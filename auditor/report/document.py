"""What a report is made of. Every form is a view of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
from rich.cells import cell_len

from auditor.errors import plain
from auditor.report.sentences import Sentence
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


LISTED = 500  # the rows of a table that are shown. Its CSV file has all.
PRINTED = 50  # of a folded table, in a document that cannot fold


@dataclass(frozen=True)
class Headline:
    """One sentence, whose `figure` is set large."""

    figure: str
    words: str
    detail: str

    def __str__(self) -> str:
        return f"{self.figure} {self.words}".strip() + f". {self.detail}"


Block = str | Headline | Table  # a string is a paragraph, in which `auditor …` is a command


@dataclass(frozen=True)
class Section:
    name: str  # its anchor on the page
    title: str
    data: msgspec.Struct  # its keys in the JSON report
    blocks: Sequence[Block] = ()  # with none, it is left out of the documents
    answers: Mapping[str, str] = field(default_factory=dict)  # its lines on the first screen, by heading
    steps: Sequence[str] = ()  # what to do next
    caveats: tuple[str, ...] = ()
    rests_on_verdicts: bool = True

    def tables(self) -> list[Table]:
        """Each with the section's caveats, for use apart from it."""
        return [
            replace(table, caveats=(*table.caveats, *(each for each in self.caveats if each not in table.remarks)))
            for table in self.blocks
            if isinstance(table, Table)
        ]


@dataclass(frozen=True)
class Report:
    """The first section is the first screen."""

    subject: str
    size: str
    caveats: tuple[str, ...]
    sections: list[Section]

    @property
    def title(self) -> str:
        return f"Label audit of {self.subject}"

    @property
    def answers(self) -> dict[str, str]:
        return {heading: text for section in self.sections for heading, text in section.answers.items() if text}

    @property
    def steps(self) -> list[str]:
        return [step for section in self.sections for step in section.steps][:3]

    @property
    def headlines(self) -> list[Headline]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Headline)]

    def tables(self) -> dict[str, Table]:
        return {table.name: table for section in self.sections for table in section.tables()}
