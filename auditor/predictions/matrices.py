"""A matrix of probabilities as a table of predictions: which example each row is, and which label each column."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.formats.columns import headings
from auditor.corpus.snapshots import open_copy
from auditor.corpus.splits import with_conventions
from auditor.errors import AuditorError, some
from auditor.files.columnar import Columnar
from auditor.files.tables import cell_text
from auditor.store.folder import Store
from auditor.store.given import given_frame

BETTER_FIT = 0.05  # of the labels' mean probability, by which another order of the columns shows that ours is wrong


def probability_table(store: Store, probabilities: Any, labels: Sequence[Any] | None) -> pd.DataFrame:
    """The rows are in order, or indexed by id or like the loaded DataFrame. `labels` names the columns."""
    if np.ndim(probabilities) != 2:
        raise AuditorError("The probabilities must be a matrix with a column for each label, as predict_proba gives.")
    table = probabilities if isinstance(probabilities, pd.DataFrame) else pd.DataFrame(np.asarray(probabilities))
    table = _by_id(store, table)
    if labels is not None and len(labels) != table.shape[1]:
        raise AuditorError(
            f"`labels` names the {table.shape[1]:,} columns of the probabilities, and has {len(labels):,} names."
        )
    names = [cell_text(name) for name in (table.columns if labels is None else labels)]
    own = store.examples.set_index("id")["label"]
    if labels is None and isinstance(table.columns, pd.RangeIndex):
        names = _usual_order(store, table.to_numpy(), own.reindex(table.index.map(cell_text)))
    elif classes := named_classes(store, names):
        names = [*classes]
    return table.set_axis([f"prob_{name}" for name in names], axis=1).reset_index()


def named_classes(store: Store, labels: Iterable[Any]) -> dict[str, str]:
    """Each class's name by its number, if the dataset's labels are integers and `labels` are words."""
    names = [cell_text(name) for name in labels]
    if any(map(str.isdecimal, names)) or not store.examples["label"].str.isdecimal().all():
        return {}
    return {str(number): name for number, name in enumerate(names)}


def listed_examples(store: Store) -> pd.DataFrame:
    """Each example that the split lists, in order: the `place` of its record, its `id`, and whether it `is_skipped`."""
    if not store.dataset.has_text:
        return store.examples[["id"]].assign(place=np.arange(len(store.examples)), is_skipped=False)
    split = open_copy(store.data.folder, store.dataset)
    if split.format.is_table and not (split.part.section or store.dataset.skipped):
        return store.examples[["id"]].assign(place=np.arange(len(store.examples)), is_skipped=False)
    skipped = set(store.data.part("skipped")[["id", "file", "row"]].itertuples(index=False, name=None))
    numbers = ((file.source, number) for file in split.files for number, _ in file.records())
    places = {number: place for place, number in enumerate(numbers)}
    listed = [
        (id, places[row.file.source, row.number], (id, row.file.source.name, row.number) in skipped)
        for row in with_conventions(split).rows()
        for id, _ in row.pairs
    ]
    return pd.DataFrame(listed, columns=["id", "place", "is_skipped"])


def class_names(store: Store) -> list[str]:
    """The names of the label column's Hugging Face classes, by number, if it has any."""
    if not store.dataset.has_text:
        return []
    split = open_copy(store.data.folder, store.dataset)
    if not isinstance(table := split.files[0].container, Columnar) or not isinstance(table.classes, dict):
        return []
    names = table.classes.get(headings(tuple(table.schema.names), split.reading.columns).get("label", ""))
    return names if isinstance(names, list) else []


def _by_id(store: Store, table: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that are no examples."""
    frame, index = given_frame(store), table.index
    if frame is not None and not isinstance(index, pd.RangeIndex) and index.names == frame.index.names:
        if index.equals(frame.index):
            table = table.reset_index(drop=True)
        elif index.is_unique and len(index) == len(frame) and frame.index.isin(index).all():
            table = table.reindex(frame.index).reset_index(drop=True)
    if table.index.name == "id" or not pd.api.types.is_integer_dtype(table.index):
        return table.rename_axis("id")
    if len(table) == len(store.examples):
        return table.set_axis(pd.Index(store.examples["id"]))
    listed = listed_examples(store)
    kept = listed[~listed["is_skipped"]]
    if len(table) == len(listed):
        return table.iloc[kept.index].set_axis(pd.Index(kept["id"]))
    if frame is not None and len(table) == len(frame) and listed["place"].is_unique:  # with its other splits
        return table.iloc[kept["place"]].set_axis(pd.Index(kept["id"]))
    also = f", or of the {len(listed):,} with those that were skipped" if len(kept) < len(listed) else ""
    raise AuditorError(
        f"The probabilities have {len(table):,} rows, and need one for each of the {len(kept):,} examples{also}."
    )


def _usual_order(store: Store, matrix: np.ndarray, own: pd.Series) -> list[str]:
    """The labels of a bare matrix's columns: of the usual orders, the one that fits the examples' `own` labels best.

    Raises if none has the right length, or if some other order fits far better.
    """
    from scipy.optimize import linear_sum_assignment

    known, width = {*own.dropna().unique()}, matrix.shape[1]
    orders = [order for order in _orders(store, width) if len(order) == width and known <= {*order}]
    sums = pd.DataFrame(matrix).apply(pd.to_numeric, errors="coerce").groupby(own.to_numpy()).sum()
    fits = [sums.reindex(order, fill_value=0).to_numpy().trace() for order in orders]
    best = sums.to_numpy()[linear_sum_assignment(sums, maximize=True)].sum()
    if not orders or best - max(fits) > BETTER_FIT * len(own) + np.sqrt(len(own)):
        raise AuditorError(
            f"The {width:,} columns of the probabilities do not fit the dataset's {len(known):,} labels in their usual "
            f"order ({some(_sorted(known))}). Name a label for each column with `labels`, as in labels=model.classes_."
        )
    return orders[int(np.argmax(fits))]


def _orders(store: Store, width: int) -> list[list[str]]:
    """As the classes or categories are declared, as integer classes, and sorted, which is scikit-learn's order."""
    labels = _sorted(store.examples["label"].unique())
    declared, frame = class_names(store), given_frame(store)
    if frame is not None:
        frame, given = frame.rename(columns=str), tuple(store.audited.origin.options.columns.items())
        if label := headings(tuple(frame.columns), given).get("label"):
            with suppress(TypeError):  # a label may be a list
                declared = [cell_text(each) for each in frame[label].astype("category").cat.categories]
    used = [name for name in declared if name in labels]
    return [declared, used, [str(number) for number in range(width)], labels, sorted(declared)]


def _sorted(labels: Collection[str]) -> list[str]:
    with suppress(ValueError):
        return sorted(labels, key=int)
    return sorted(labels)
