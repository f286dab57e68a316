"""Reading other models' predictions."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import NEGATIVE_NAMES
from auditor.errors import AuditorError, some
from auditor.files import limits
from auditor.files.records import column_name
from auditor.files.sources import Source, list_sources
from auditor.files.tables import canonical_label, table_batches, text_column

PREDICTED = ("prediction", "label_pred")
GOLD = ("label", "label_true")
NESTED = ("probabilities", "probs")
PREFIX = re.compile(r"(?:probabilities|probability|probs|prob|p)[_.: ](.+)", re.IGNORECASE)
TABLE_ENDINGS = (".csv", ".tsv", ".json", ".jsonl", ".txt", ".parquet", ".xlsx")


@dataclass
class Imported:
    """One model's output. `rows` has id, prediction and label, indexed by row number."""

    name: str
    origin: str
    rows: pd.DataFrame
    probabilities: list[pd.DataFrame]  # in consecutive pieces, a column per label; empty without probabilities


class Spelling:
    """Maps a label in any letter case, and any usual name for no relation, to the dataset's own spelling."""

    def __init__(self, labels: Sequence[str] = (), negative: str | None = None) -> None:
        self.known = {label.casefold(): label for label in labels}
        self.negative = negative

    def __call__(self, label: str) -> str:
        if self.negative and label.casefold() not in self.known and label.casefold() in NEGATIVE_NAMES:
            label = self.negative
        return self.known.setdefault(label.casefold(), canonical_label(label))

    def column(self, labels: pd.Series) -> pd.Series:
        return labels.map({label: self(label) if label else "" for label in labels.value_counts().index}).astype("str")


def prediction_sources(paths: Sequence[Path]) -> dict[str, Source]:
    """By model name."""
    sources = []
    for path in paths:
        listed = list_sources(path)
        tables = [
            each
            for each in listed
            if each.path == path and not each.member or each.name.casefold().removesuffix(".gz").endswith(TABLE_ENDINGS)
        ]
        if not tables:
            raise AuditorError(f"{path} holds no predictions. They are tables with the columns id and prediction.")
        sources += tables
    sources = list(dict.fromkeys(sources))
    stems = [source.stem for source in sources]
    return {source.stem if stems.count(source.stem) == 1 else str(source): source for source in sources}


def read_predictions(name: str, source: Source, spelling: Spelling) -> Imported:
    labels = map(column_name, [*spelling.known, "p0", "no_relation"])
    label_columns = [prefix + label for label in labels for prefix in ("", "p_", "prob_", "probability_")]
    pieces = [
        from_table(name, str(source), batch, spelling)
        for batch in table_batches(source, [["id"], [*PREDICTED, *NESTED, *label_columns]])
    ]
    if not pieces:
        raise AuditorError(f"{source} has no rows of predictions.")
    probabilities = [part for piece in pieces for part in piece.probabilities]
    if 0 < len(probabilities) < len(pieces):
        raise AuditorError(f"{source} has probabilities on some rows only. Give them on all rows or none.")
    rows = pd.concat([piece.rows for piece in pieces])
    return Imported(name, str(source), rows, probabilities)


def from_table(name: str, origin: str, table: pd.DataFrame, spelling: Spelling) -> Imported:
    plain = table.rename(columns=column_name)
    plain = plain.loc[:, ~plain.columns.duplicated()]
    predicted, gold = (
        spelling.column(text_column(plain, next((name for name in names if name in plain), names[0])))
        for names in (PREDICTED, GOLD)
    )
    probabilities = _probabilities(origin, table, plain, spelling)
    if probabilities is not None:
        predicted = predicted.where(predicted != "", probabilities.idxmax(axis=1)).astype("str")
    rows = pd.DataFrame({"id": text_column(plain, "id"), "prediction": predicted, "label": gold})
    for column in ("id", "prediction"):
        if (empty := rows.index[rows[column] == ""]).size:
            raise AuditorError(f"{origin}, row {some(empty)}: the {column} is empty. Fill it in.")
    if len(spelling.known) > limits.LABELS:
        raise AuditorError(f"{origin} has over {limits.LABELS:,} labels, the limit. Check its prediction column.")
    return Imported(name, origin, rows, [] if probabilities is None else [probabilities])


def _probabilities(origin: str, table: pd.DataFrame, plain: pd.DataFrame, spelling: Spelling) -> pd.DataFrame | None:
    """From an object per row, or from columns named `P17` or `prob_P17`."""
    if nested := next((name for name in NESTED if name in plain), None):
        objects = [_object(origin, row, value) for row, value in plain[nested].items()]
        values = pd.DataFrame(objects, index=table.index).fillna(0)
    else:
        named = {}
        for heading in map(str, table.columns):
            if heading.casefold() in (*spelling.known, "no_relation") or re.fullmatch(r"[Pp]\d+", heading):
                named[heading] = heading
            elif prefixed := PREFIX.fullmatch(heading.strip()):
                named[heading] = prefixed[1]
        if len(named) < 2:
            return None
        values = table[list(named)].rename(columns=named)
    matrix = _numbers(values)
    totals = matrix.sum(1)
    # Less than 1 is a model's top few; rounding allows a little more.
    bad = ~((matrix >= 0).all(1) & (totals > 0) & (totals < 1.05))
    if bad.any():
        raise AuditorError(
            f"{origin}, row {some(table.index[bad])}: the probabilities must be numbers from 0 to 1 that sum to 1. "
            "If they are logits, apply softmax first."
        )
    return pd.DataFrame(
        matrix, index=table.index, columns=[spelling(str(label)) for label in values.columns], copy=False
    )


def _numbers(values: pd.DataFrame) -> np.ndarray:
    if not all(map(pd.api.types.is_numeric_dtype, values.dtypes)):
        values = values.astype("str").apply(lambda column: pd.to_numeric(column.str.replace(",", "."), errors="coerce"))
    return values.to_numpy(np.float32)


def _object(origin: str, row: object, value: Any) -> dict[str, float]:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise AuditorError(
            f'{origin}, row {row}: the probabilities must name their labels, as in {{"P17": 0.9, "P0": 0.1}}.'
        )
    return parsed


def probability_table(
    probabilities: np.ndarray | pd.DataFrame, labels: Sequence[str] | None, ids: pd.Series
) -> pd.DataFrame:
    """A matrix as a table of predictions. Its rows are in the order of `ids`, or indexed by id."""
    table = pd.DataFrame(probabilities)
    names = list(table.columns if labels is None else labels)
    if table.shape != (len(ids), len(names)) or (labels is None and not isinstance(probabilities, pd.DataFrame)):
        raise AuditorError(
            f"The probabilities need a row for each of the {len(ids):,} examples, and a label for each column."
        )
    by_id = table.index.name == "id" or not pd.api.types.is_integer_dtype(table.index)
    return table.set_axis([f"prob_{name}" for name in names], axis=1).assign(
        id=table.index if by_id else ids.to_numpy()
    )
