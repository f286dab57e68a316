"""The report and its tables as Markdown."""

import html
import re

from auditor.report.cells import Table
from auditor.report.document import LISTED, Report
from auditor.report.forms.prose import Markup


def _escape(text: str) -> str:
    # The last two would let GitHub make a link of an address.
    return re.sub(r"[\\`*_\[\]|~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", html.escape(text, quote=False))


MARKUP = Markup(
    _escape,
    "`{}`".format,
    {"title": "# @", "heading": "## @", "caption": "### @", "strong": "**@**"}
    | {"head": "**@**", "tail": "*@*", "head tail": "***@***"},
)


def document(report: Report) -> str:
    return "\n\n".join(part.rstrip() for part in MARKUP.parts(report, table)) + "\n"


def table(whole: Table) -> str:
    shown = whole.first(LISTED)
    lines = [list(map(MARKUP.cell, row)) for row in [shown.columns, *shown.rows]]
    lines.insert(1, ["---:" if shown.is_numeric(at) else "---" for at in range(len(shown.columns))])
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(filter(None, [MARKUP.styled("caption", shown.title), body, MARKUP.remarks(shown)])) + "\n"
