"""What a report is made of. Every form is a view of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from auditor.presentation.tables import Table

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
    data: Mapping[str, object]  # its part of the JSON report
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
    own_steps: list[str] | None = None  # in place of the sections'

    @property
    def title(self) -> str:
        return f"Label audit of {self.subject}"

    @property
    def answers(self) -> dict[str, str]:
        return {heading: text for section in self.sections for heading, text in section.answers.items() if text}

    @property
    def steps(self) -> list[str]:
        if self.own_steps is not None:
            return self.own_steps
        return [step for section in self.sections for step in section.steps][:3]

    @property
    def headlines(self) -> list[Headline]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Headline)]

    def tables(self) -> dict[str, Table]:
        return {table.name: table for section in self.sections for table in section.tables()}
