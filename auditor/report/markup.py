"""The report and its tables as Markdown and as LaTeX. Whatever a dataset or a reviewer wrote stays text in both."""

import html
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, sqrt

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.cells import cell_len

from auditor.errors import plain
from auditor.presentation.sentences import Sentence
from auditor.presentation.tables import Cell, Table, cell_text
from auditor.presentation.words import COMMAND, sentences
from auditor.report.document import LISTED, PRINTED, Report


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

    def key(self, table: Table) -> str:
        if not table.holds(Sentence):
            return ""
        return f"The {self.styled('head', 'head')} and the {self.styled('tail', 'tail')} are marked."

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


# Markdown


def _escape_markdown(text: str) -> str:
    # The last two would let GitHub make a link of an address.
    return re.sub(r"[\\`*_\[\]|~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", html.escape(text, quote=False))


MARKDOWN = Markup(
    _escape_markdown,
    "`{}`".format,
    {"title": "# @", "heading": "## @", "caption": "### @", "strong": "**@**"}
    | {"head": "**@**", "tail": "*@*", "head tail": "***@***"},
)


def markdown_report(report: Report) -> str:
    return "\n\n".join(part.rstrip() for part in MARKDOWN.parts(report, markdown_table)) + "\n"


def markdown_table(whole: Table) -> str:
    shown = whole.first(LISTED)
    lines = [list(map(MARKDOWN.cell, row)) for row in [shown.columns, *shown.rows]]
    lines.insert(1, ["---:" if shown.is_numeric(at) else "---" for at in range(len(shown.columns))])
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    parts = [MARKDOWN.styled("caption", shown.title), MARKDOWN.key(shown), body, MARKDOWN.paragraph(shown.remarks)]
    return "\n\n".join(filter(None, parts)) + "\n"


# LaTeX

LINE, PAGE = 80, 36  # in small type, the characters of a line, and the lines of a float
SPARE = 6  # further lines that a float takes, to save starting another
UNBROKEN = 12  # the characters up to which a column is not wrapped
_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "→": r"$\rightarrow$",
    "≠": r"$\neq$",
    "±": r"$\pm$",
    "–": "--",
    "…": r"\dots{}",
    "\0": "{}",  # keeps two hyphens from becoming a dash
}
SPECIAL = str.maketrans(_SPECIAL)
BEYOND_PDFLATEX = "[^ -~\xa1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e—‘’“”€]"
FALLBACKS = {
    r"\nonlatin": r"\providecommand{\nonlatin}[1]{\ifdefined\Umathcode#1\else{[?]}\fi}% pdfLaTeX lacks other scripts",
    r"\resizebox": r"\providecommand{\resizebox}[3]{#3}% with \usepackage{graphicx}, a wide table is scaled to fit",
}


def _escape_latex(text: str) -> str:
    def word(found: re.Match[str]) -> str:
        """A long label may break at its separators. An id stays whole, and a checksum may break once."""
        parts = re.findall(r"[^_:/]{1,40}[_:/]?|.", found[0]) if len(found[0]) > UNBROKEN else [found[0]]
        return r"\allowbreak{}".join(part.replace("--", "-\0-").translate(SPECIAL) for part in parts)

    escaped = re.sub(r"\S+", word, text)
    return re.sub(f"{BEYOND_PDFLATEX}+(?: {BEYOND_PDFLATEX}+)*", r"\\nonlatin{\g<0>}", escaped)


LATEX = Markup(
    _escape_latex,
    lambda command: rf"\texttt{{{_escape_latex(command)}}}",
    {"title": r"\section*{@}", "heading": r"\subsection*{@}", "strong": r"\textbf{@}"}
    | {"head": r"\textbf{@}", "tail": r"\emph{@}", "head tail": r"\textbf{\emph{@}}"},
)


def _latex_cell(cell: Cell, *, bold: bool = False) -> str:
    text = LATEX.cell(cell)
    return rf"\textbf{{{text}}}" if bold and text else text


# Jinja's usual delimiters are braces, which LaTeX is full of.
TEMPLATES = Environment(
    "((*",
    "*))",
    "(((",
    ")))",
    "((#",
    "#))",
    loader=PackageLoader("auditor.report"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.filters["cell"] = _latex_cell


def latex_report(report: Report) -> str:
    return TEMPLATES.get_template("report.tex").render(fallbacks=FALLBACKS.values(), parts=LATEX.parts(report, _floats))


def latex_table(table: Table) -> str:
    floats = _floats(table)
    needs = r"% Needs \usepackage{booktabs,tabularx}, and with pdfLaTeX \usepackage[T1]{fontenc}"
    return "\n".join([needs, *(line for command, line in FALLBACKS.items() if command in floats), floats])


def _floats(whole: Table) -> str:
    """Columns of long text wrap, and share the room that the others leave. A table that is still too wide is scaled."""
    table = whole.first(LISTED)
    widths = [table.width(at) for at in range(len(table.columns))]
    headings = [
        textwrap.wrap(name, max(width, 8), break_long_words=False)
        for name, width in zip(table.columns, widths, strict=True)
    ]
    long = {at: sqrt(UNBROKEN + width) for at, width in enumerate(widths) if _wraps(table, at)}
    shares = {at: weight / sum(long.values()) for at, weight in long.items()}
    fixed = 2 * len(widths) + sum(
        max([width, *map(cell_len, headings[at])]) for at, width in enumerate(widths) if at not in long
    )
    room = max(LINE - fixed, UNBROKEN * max(2.5, len(long))) if long else 0

    heights = [
        max([1, *(ceil(cell_len(cell_text(row[at])) / share / room) for at, share in shares.items())])
        for row in table.rows
    ]
    return TEMPLATES.get_template("floats.tex").render(
        table=table,
        title=LATEX.paragraph(table.title),
        remarks=sentences(LATEX.key(table), LATEX.paragraph(table.remarks)),
        headings=headings,
        weights={at: share * len(shares) for at, share in shares.items()},
        scale=max(1, (fixed + room) / LINE),
        pages=_in_even_parts(heights),
        is_spaced=table.holds(Sentence),
    )


def _in_even_parts(heights: list[int]) -> list[list[int]]:
    """The rows of each float, given each row's lines."""
    total, parts = sum(heights), defaultdict(list)
    count = max(1, ceil((total - SPARE) / PAGE))
    for row, above in enumerate(list(accumulate(heights, initial=0))[:-1]):
        parts[above * count // total].append(row)
    return list(parts.values())


def _wraps(table: Table, at: int) -> bool:
    if table.is_numeric(at) or table.width(at) <= UNBROKEN:
        return False
    return any(re.search(r"[\s_:/]", cell_text(cell)) for cell in table.column(at))
