"""What Markdown and LaTeX share: the order of a document, and text with its commands and entities marked."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from auditor.errors import plain
from auditor.report.cells import Cell, Table, cell_text
from auditor.report.document import PRINTED, Report
from auditor.report.sentences import Sentence
from auditor.report.words import COMMAND, sentences


@dataclass(frozen=True)
class Markup:
    """Each of `styles` has an @ where its text goes."""

    escape: Callable[[str], str]
    code: Callable[[str], str]
    styles: Mapping[str, str]

    def styled(self, style: str, text: str) -> str:
        return self.styles.get(style, "@").replace("@", self.escape(_one_line(text)), 1)

    def paragraph(self, text: str) -> str:
        parts = COMMAND.split(_one_line(text))
        return "".join(self.code(part) if at % 2 else self.escape(part) for at, part in enumerate(parts))

    def cell(self, cell: Cell) -> str:
        if isinstance(cell, Sentence):
            return "".join(self.styled(run.role, run.text) for run in cell.runs())
        return "; ".join(self.styled("", line) for line in cell_text(cell).splitlines())

    def remarks(self, table: Table) -> str:
        legend = f"The {self.styled('head', 'head')} and the {self.styled('tail', 'tail')} are marked."
        return sentences(table.holds(Sentence) and legend, self.paragraph(table.remarks))

    def parts(self, report: Report, table: Callable[[Table], str]) -> Iterator[str]:
        yield self.styled("title", report.title)
        yield self.paragraph(f"{report.size}.")
        yield from (self.styled("strong", caveat) for caveat in report.caveats)
        for section in (each for each in report.sections if each.blocks):
            yield self.styled("heading", section.title)
            tables = (each.first(PRINTED) if each.folded else each for each in section.tables())
            for block in section.blocks:
                yield table(next(tables)) if isinstance(block, Table) else self.paragraph(str(block))
            if section is report.sections[0]:
                lines = [*report.answers.items(), *(("Next", step) for step in report.steps)]
                yield from (f"{self.styled('strong', f'{heading}:')} {self.paragraph(text)}" for heading, text in lines)


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", plain(text))
