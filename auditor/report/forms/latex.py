"""The report and its tables as LaTeX, set to fit the page."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from math import ceil, sqrt

from rich.cells import cell_len

from auditor.report.cells import Table, cell_text
from auditor.report.document import LISTED, Report
from auditor.report.forms.prose import Markup
from auditor.report.sentences import Sentence

LINE, PAGE = 90, 40  # in small type, the characters of a line, and the lines of a page that has a caption too
UNBROKEN = 12  # the characters up to which a column is not wrapped
SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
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
}
BEYOND_PDFLATEX = "[^ -~\xa1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e—‘’“”€]"
NONLATIN = r"\providecommand{\nonlatin}[1]{\ifdefined\Umathcode#1\else{[?]}\fi}% other scripts need XeLaTeX or LuaLaTeX"
# The first line is true inside a document, so the file compiles alone and can be \input as well.
OPENING = r"""\expandafter\ifx\csname @nodocument\endcsname\relax\def\auditorend{}\else
\documentclass[a4paper]{article}
\usepackage[margin=25mm]{geometry}
\usepackage{booktabs,tabularx,graphicx,parskip}
\ifdefined\Umathcode
\usepackage{fontspec}
\IfFontExistsTF{Noto Serif CJK KR}{\newfontfamily\otherscripts{Noto Serif CJK KR}\def\nonlatin##1{{\otherscripts##1}}}{}
\else\usepackage[T1]{fontenc}\usepackage{lmodern}\fi
\extrafloats{200}\sloppy\def\auditorend{\end{document}}
\begin{document}\fi"""


def _escape(text: str) -> str:
    def word(found: re.Match[str]) -> str:
        """A long one, such as a checksum or a label, may break."""
        parts = re.findall(r"[^_:/]{1,12}[_:/]?|.", found[0]) if len(found[0]) > 2 * UNBROKEN else [found[0]]
        return r"\allowbreak{}".join("".join(SPECIAL.get(each, each) for each in part) for part in parts)

    escaped = re.sub(r"\S+", word, text)
    return re.sub(f"{BEYOND_PDFLATEX}+(?: {BEYOND_PDFLATEX}+)*", r"\\nonlatin{\g<0>}", escaped)


MARKUP = Markup(
    _escape,
    lambda command: rf"\texttt{{{_escape(command).replace('--', '-{}-')}}}",
    {"title": r"\section*{@}", "heading": r"\subsection*{@}", "strong": r"\textbf{@}"}
    | {"head": r"\textbf{@}", "tail": r"\emph{@}", "head tail": r"\textbf{\emph{@}}"},
)


def document(report: Report) -> str:
    return "\n\n".join([OPENING, NONLATIN, *MARKUP.parts(report, _floats), r"\auditorend"]) + "\n"


def table(whole: Table) -> str:
    body = _floats(whole)
    packages = "booktabs,tabularx" + ",graphicx" * (r"\resizebox" in body)
    needs = rf"% Needs \usepackage{{{packages}}}, and with pdfLaTeX \usepackage[T1]{{fontenc}}"
    return "\n".join([needs, *[NONLATIN] * (r"\nonlatin" in body), body, ""])


def _floats(whole: Table) -> str:
    """A float cannot break, so a long table is several."""
    shown = _with_aside_merged(whole.first(LISTED))
    widths = [shown.width(at) for at in range(len(shown.columns))]
    wraps = {at: sqrt(width) for at, width in enumerate(widths) if width > UNBROKEN and not shown.is_numeric(at)}
    heads = [
        textwrap.wrap(name, max(width, 8), break_long_words=False)
        for name, width in zip(shown.columns, widths, strict=True)
    ]
    widths = [max([width, *map(cell_len, head)]) for width, head in zip(widths, heads, strict=True)]
    room = LINE - sum(2 + width * (at not in wraps) for at, width in enumerate(widths))
    is_too_wide = room < UNBROKEN * len(wraps)
    if is_too_wide or room >= sum(widths[at] for at in wraps):
        wraps = {}
    shares = {at: weight / sum(wraps.values()) for at, weight in wraps.items()}
    layout = "".join(
        rf">{{\raggedright\arraybackslash\hsize={shares[at] * len(shares):.3f}\hsize}}X"
        if at in shares
        else "r"
        if shown.is_numeric(at)
        else "l"
        for at in range(len(widths))
    )
    heading = " & ".join(
        MARKUP.cell(name) if at in shares or len(head) < 2 else _stacked(head, "r" if shown.is_numeric(at) else "l")
        for at, (name, head) in enumerate(zip(shown.columns, heads, strict=True))
    )
    if shares:
        opening, closing = rf"\begin{{tabularx}}{{\linewidth}}{{{layout}}}", r"\end{tabularx}"
    else:
        opening, closing = rf"\begin{{tabular}}{{{layout}}}", r"\end{tabular}"
    if is_too_wide:
        opening, closing = rf"\resizebox{{\linewidth}}{{!}}{{{opening}", closing + "}"
    floats = []
    for number, lines in enumerate(_pages(shown, {at: share * room for at, share in shares.items()})):
        caption = f"{MARKUP.paragraph(shown.title)}{', continued' * bool(number)}. {MARKUP.remarks(shown)}".strip()
        start = [r"\begin{table}[!htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}", opening, r"\toprule"]
        end = [r"\bottomrule", closing, rf"\caption{{{caption}}}", r"\end{table}"]
        floats.append("\n".join([*start, rf"{heading} \\", r"\midrule", *lines, *end]))
    return "\n".join(floats)


def _with_aside_merged(shown: Table) -> Table:
    if shown.aside not in shown.columns:
        return shown
    rows = [[f"{first} ({aside})" if aside else first, *rest] for first, aside, *rest in shown.rows]
    return replace(shown, columns=[shown.columns[0], *shown.columns[2:]], rows=rows)


def _stacked(lines: list[str], side: str) -> str:
    return rf"\shortstack[{side}]{{" + r"\\".join(map(MARKUP.cell, lines)) + "}"


def _pages(shown: Table, wrapped: dict[int, float]) -> Iterator[list[str]]:
    """`wrapped` has the characters that fit a line of each wrapped column."""
    lines: list[str] = []
    used = 0
    for number, row in enumerate(shown.rows):
        texts = [
            "".join(run.text for run in cell.pieces) if isinstance(cell, Sentence) else cell_text(cell) for cell in row
        ]
        height = max([1, *(ceil(cell_len(texts[at]) / width) for at, width in wrapped.items())])
        if lines and used + height > PAGE:
            yield lines
            lines, used = [], 0
        if lines and (number - 1 in shown.totals or shown.holds(Sentence)):
            lines.append(r"\addlinespace")
        cells = [rf"\textbf{{{text}}}" if text and number in shown.totals else text for text in map(MARKUP.cell, row)]
        lines.append(" & ".join(cells) + r" \\")
        used += height + (height > 1)
    yield lines
