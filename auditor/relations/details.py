"""A user's own names and wording for the labels."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from auditor.errors import AuditorError
from auditor.files.records import column_name
from auditor.files.sources import Source
from auditor.files.tables import read_table, text_column
from auditor.relations.catalogue import Relations
from auditor.relations.relation import PROPERTY, canonical_label

FIELDS = ("name", "description", "wording", "symmetric", "guideline")
LONGEST_GUIDELINE = 1000
TOO_LONG = f"A guideline has at most {LONGEST_GUIDELINE:,} characters."
TRUTHS = dict.fromkeys(["true", "yes", "y", "1"], "True") | dict.fromkeys(["false", "no", "n", "0"], "False")


def read_relation_details(
    table: Path | pd.DataFrame, labels: Collection[str] | None = None, present: Relations | None = None
) -> dict[str, dict[str, str]]:
    """A table with `id`, and any of `name` (or `label`), `description`, `wording`, `symmetric` and `guideline`.

    `labels` and `present` are the audit's. In a table that `auditor relations` wrote, a wording that still equals
    `offered` is not the user's own, unless they have set its `source` to `user`. Nor is an unchanged `symmetric`.
    """
    if isinstance(table, pd.DataFrame):
        where, table = "The table of relations", table.rename(columns=lambda name: column_name(str(name)))
        if "id" not in table:
            raise AuditorError(f"{where} has no column `id`. Add or rename it.")
    else:
        where, table = str(table), read_table(Source(table), "id")
    present = present or Relations("")
    ids = _as_labels(text_column(table, "id"), labels, where)
    name, description, wording, symmetric, guideline = (text_column(table, field) for field in FIELDS)
    name = name.where(name != "", text_column(table, "label"))
    unedited = (wording == text_column(table, "offered")) & (text_column(table, "source").str.lower() != "user")
    details: dict[str, dict[str, str]] = {}
    for row, id, *values in zip(
        table.index, ids, name, description, wording.mask(unedited, ""), symmetric, guideline, strict=True
    ):
        given = {field: value for field, value in zip(FIELDS, values, strict=True) if value}
        if len(given.get("guideline", "")) > LONGEST_GUIDELINE:
            raise AuditorError(f"{where}, row {row}: {TOO_LONG}")
        if given.get("name") == id:
            del given["name"]
        if typed := given.pop("symmetric", ""):
            if typed.casefold() not in TRUTHS:
                raise AuditorError(f"{where}, row {row}: `symmetric` is {typed!r}. Write yes or no.")
            is_own = "symmetric" in present.known.get(id, {})
            if is_own or TRUTHS[typed.casefold()] != str(present[id].symmetric):
                given["symmetric"] = TRUTHS[typed.casefold()]
        if not all(slot in given.get("wording", slot) for slot in ("{head}", "{tail}")):
            raise AuditorError(f"{where}, row {row}: the wording needs both {{head}} and {{tail}}.")
        if id and given and details.setdefault(id, given) != given:
            raise AuditorError(f"{where}, row {row}: {id} is described twice, differently. Keep one of the rows.")
    return details


def _as_labels(ids: pd.Series, labels: Collection[str] | None, where: str) -> list[str]:
    """Any Wikidata property may be described beside labels that are properties, since reviewers can name it."""
    spelling = {label.casefold(): label for label in labels or ()}
    found = [spelling.get(id.casefold(), canonical_label(id)) for id in ids]
    takes_properties = any(map(PROPERTY.fullmatch, spelling.values()))
    for row, id in zip(ids.index, found, strict=True):
        if spelling and id and id.casefold() not in spelling and not (takes_properties and PROPERTY.fullmatch(id)):
            close = get_close_matches(id.casefold(), spelling, n=1)
            fix = f"Did you mean {spelling[close[0]]!r}?" if close else "`auditor relations` lists the labels."
            raise AuditorError(f"{where}, row {row}: {id!r} is not a label of this dataset. {fix}")
    return found
