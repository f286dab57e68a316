"""Tables as CSV, Markdown and LaTeX. Whatever a sentence contains stays text."""

import re
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from auditor.files.outputs import table_bytes
from auditor.report.cells import Sentence, Share, Table, cell_text

LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "→": r"$\rightarrow$",
    "≠": r"$\neq$",
    "–": "--",
    "…": r"\dots{}",
}


def table_files(tables: dict[str, Table]) -> dict[str, bytes]:
    files = {}
    for name, table in tables.items():
        files[f"{name}.csv"] = table_bytes(as_frame(table), Path(f"{name}.csv"))
        files |= {f"{name}.md": as_markdown(table).encode(), f"{name}.tex": as_latex(table).encode()}
    return files


def as_frame(table: Table) -> pd.DataFrame:
    """Numbers stay numbers: a share becomes three columns of fractions."""
    columns: dict[str, Any] = {}
    for heading, cells in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        if any(isinstance(cell, Share) for cell in cells):
            for part, suffix in (("estimate", ""), ("low", " low"), ("high", " high")):
                columns[heading + suffix] = [cell.value[part] if cell.value else None for cell in cells]
        else:
            columns[heading] = pd.array(
                [
                    float(cell) if isinstance(cell, float) else str(cell) if isinstance(cell, Sentence) else cell
                    for cell in cells
                ]
            )
    return pd.DataFrame(columns)


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        text = re.sub(r"\s+", " ", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", text)

    marks = {"head": "**{}**", "tail": "*{}*", "head tail": "***{}***"}
    lines = [_cells(row, escape, marks) for row in [table.columns, *table.rows]]
    lines.insert(1, ["---:" if table.is_numeric(at) else "---" for at in range(len(table.columns))])
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"### {escape(table.title)}\n\n{body}" + (f"\n{escape(table.note)}\n" if table.note else "")


def as_latex(table: Table) -> str:
    def escape(text: str) -> str:
        return "".join(LATEX.get(character, character) for character in re.sub(r"[\s\x00-\x1f]+", " ", text))

    marks = {"head": r"\textbf{{{}}}", "tail": r"\underline{{{}}}", "head tail": r"\textbf{{\underline{{{}}}}}"}
    heading, *rows = (" & ".join(_cells(row, escape, marks)) + r" \\" for row in [table.columns, *table.rows])
    widest = [max(len(cell_text(row[at])) for row in table.rows) for at in range(len(table.columns))]
    layout = "".join("r" if table.is_numeric(at) else "X" if width > 25 else "l" for at, width in enumerate(widest))
    environment, width = ("tabularx", r"{\linewidth}") if "X" in layout else ("tabular", "")
    lines = [r"% Needs \usepackage{booktabs,tabularx}", r"\begin{table}", r"\centering\footnotesize"]
    lines += [
        rf"\begin{{{environment}}}{width}{{{layout}}}",
        r"\toprule",
        heading,
        r"\midrule",
        *rows,
        r"\bottomrule",
        rf"\end{{{environment}}}",
    ]
    return "\n".join([*lines, rf"\caption{{{escape(f'{table.title}. {table.note}'.strip())}}}", r"\end{table}", ""])


def _cells(row: list[Any], escape: Callable[[str], str], marks: dict[str, str]) -> list[str]:
    def sentence(cell: Sentence) -> str:
        runs = (
            (role, "".join(piece["text"] for piece in run))
            for role, run in groupby(cell.pieces, lambda piece: piece["role"])
        )
        return "".join(marks.get(role, "{}").format(escape(text)) for role, text in runs)

    return [sentence(cell) if isinstance(cell, Sentence) else escape(cell_text(cell)) for cell in row]
