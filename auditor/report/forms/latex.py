"""The report and its tables as LaTeX, set to fit the page."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt

from rich.cells import cell_len

from auditor.report.cells import Cell, Table, cell_text
from auditor.report.document import LISTED, Report
from auditor.report.forms.prose import Markup
from auditor.report.sentences import Sentence

LINE, PAGE = 80, 44  # in small type, the characters of a line, and the lines of a page that has a caption too
QUEUED = 10  # the floats that may wait for a place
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
# The first line is true inside a document, so the file compiles alone and can be \input as well.
OPENING = r"""\expandafter\ifx\csname @nodocument\endcsname\relax\def\auditorend{}\else
\documentclass[a4paper]{article}
\usepackage[margin=25mm]{geometry}
\usepackage{booktabs,tabularx,graphicx,float,parskip}
\ifdefined\Umathcode
\usepackage{fontspec}
\IfFontExistsTF{Noto Serif CJK KR}{\newfontfamily\otherscripts{Noto Serif CJK KR}\def\nonlatin#1{{\otherscripts#1}}}{}
\else\usepackage[T1]{fontenc}\usepackage{lmodern}\fi
\floatplacement{table}{H}\sloppy\def\auditorend{\end{document}}
\begin{document}\fi"""


def _escape(text: str) -> str:
    def word(found: re.Match[str]) -> str:
        """A long one, such as a checksum or a label, may break."""
        parts = re.findall(r"[^_:/]{1,12}[_:/]?|.", found[0]) if len(found[0]) > 1.5 * UNBROKEN else [found[0]]
        return r"\allowbreak{}".join(part.replace("--", "-\0-").translate(SPECIAL) for part in parts)

    escaped = re.sub(r"\S+", word, text)
    return re.sub(f"{BEYOND_PDFLATEX}+(?: {BEYOND_PDFLATEX}+)*", r"\\nonlatin{\g<0>}", escaped)


MARKUP = Markup(
    _escape,
    lambda command: rf"\texttt{{{_escape(command)}}}",
    {"title": r"\section*{@}", "heading": r"\subsection*{@}", "strong": r"\textbf{@}"}
    | {"head": r"\textbf{@}", "tail": r"\emph{@}", "head tail": r"\textbf{\emph{@}}"},
)


def document(report: Report) -> str:
    return "\n\n".join([OPENING, *FALLBACKS.values(), *MARKUP.parts(report, _floats), r"\auditorend"]) + "\n"


def table(whole: Table) -> str:
    body = _floats(whole)
    needs = r"% Needs \usepackage{booktabs,tabularx}, and with pdfLaTeX \usepackage[T1]{fontenc}"
    return "\n".join([needs, *(line for command, line in FALLBACKS.items() if command in body), body, ""])


@dataclass(frozen=True)
class Layout:
    """Columns of long words share the `room` that the others leave. A table that needs over a line is scaled down."""

    heads: list[list[str]]  # each heading's lines
    shares: dict[int, float]
    room: float
    lines: float

    @classmethod
    def of(cls, shown: Table) -> "Layout":
        heads, widths, weights = [], [], {}
        for at, name in enumerate(shown.columns):
            width = shown.width(at)
            heads.append(textwrap.wrap(name, max(width, 8), break_long_words=False))
            widths.append(max([width, *map(cell_len, heads[at])]))
            if width > UNBROKEN and not shown.is_numeric(at):
                weights[at] = sqrt(UNBROKEN + width)
        fixed = sum(2 + width * (at not in weights) for at, width in enumerate(widths))
        room = max(LINE - fixed, UNBROKEN * max(2.5, len(weights)))
        if room >= (natural := sum(widths[at] for at in weights)):
            weights, room = {}, natural
        shares = {at: weight / sum(weights.values()) for at, weight in weights.items()}
        return cls(heads, shares, room, max(1, (fixed + room) / LINE))

    def height(self, row: Sequence[Cell]) -> int:
        return max([1, *(ceil(cell_len(cell_text(row[at])) / share / self.room) for at, share in self.shares.items())])


def _floats(whole: Table) -> str:
    """A float cannot break, so a long table is several."""
    shown = whole.first(LISTED)
    asides: list[Cell] = [None] * len(shown.rows)
    if shown.aside in shown.columns:
        asides, rows = shown.column(1), [[first, *rest] for first, _, *rest in shown.rows]
        shown = replace(shown, columns=[shown.columns[0], *shown.columns[2:]], rows=rows)
    layout, lines = Layout.of(shown), []
    for number, page in enumerate(_pages(shown, asides, layout)):
        caption = f"{MARKUP.paragraph(shown.title)}{', continued' if number else ''}. {MARKUP.remarks(shown)}".strip()
        if number and not number % QUEUED:
            lines.append(r"\clearpage")
        lines += [r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"]
        lines += [_tabular(shown, layout, page), rf"\caption{{{caption}}}", r"\end{table}"]
    return "\n".join(lines)


def _pages(shown: Table, asides: list[Cell], layout: Layout) -> Iterator[list[str]]:
    lines: list[str] = []
    used, is_spaced = 0, shown.holds(Sentence)
    for number, (row, aside) in enumerate(zip(shown.rows, asides, strict=True)):
        under = textwrap.wrap(cell_text(aside), LINE)
        height = layout.height(row) + len(under)
        if lines and used + height > PAGE:
            yield lines
            lines, used = [], 0
        if lines and (is_spaced or number - 1 in shown.totals):
            lines.append(r"\addlinespace")
        cells = [rf"\textbf{{{text}}}" if text and number in shown.totals else text for text in map(MARKUP.cell, row)]
        lines.append(" & ".join(cells) + r" \\")
        lines += [rf"\multicolumn{{{len(row)}}}{{l}}{{\quad\scriptsize {MARKUP.cell(line)}}} \\" for line in under]
        used += height
    yield lines


def _tabular(shown: Table, layout: Layout, rows: list[str]) -> str:
    columns, headings = "", []
    for at, head in enumerate(layout.heads):
        side, lines = "r" if shown.is_numeric(at) else "l", list(map(MARKUP.cell, head))
        if at in layout.shares:
            side = rf">{{\raggedright\arraybackslash\hsize={layout.shares[at] * len(layout.shares):.3f}\hsize}}X"
        elif lines[1:]:
            lines = [rf"\shortstack[{side}]{{" + r"\\".join(lines) + "}"]
        columns += side
        headings.append(" ".join(lines))
    kind, width = ("tabularx", rf"{{{layout.lines:.2f}\linewidth}}") if layout.shares else ("tabular", "")
    opening = [rf"\begin{{{kind}}}{width}{{{columns}}}", r"\toprule", " & ".join(headings) + r" \\", r"\midrule"]
    tabular = "\n".join([*opening, *rows, r"\bottomrule", rf"\end{{{kind}}}"])
    return rf"\resizebox{{\linewidth}}{{!}}{{{tabular}}}" if layout.lines > 1 else tabular
