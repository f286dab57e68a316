"""The caller's own DataFrame or records, kept with their index and types, so that a release can be made of them.

They are not pickled, since an audit folder may come from someone else.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from auditor.corpus.in_memory import file_stem, is_hugging_face
from auditor.files.columnar import columnar_bytes
from auditor.store.contents import GIVEN
from auditor.store.folder import Store

FRAME, RECORDS, HUGGING_FACE, ARROW = "frame", "records", "hugging face", "arrow"
TUPLE, ARRAY, LONG_INTEGER = 1, 2, 3  # which MessagePack lacks


class Given(NamedTuple):
    """Records are the cells of a `table` with one column. The other kinds need none, as the audit's copy is exact."""

    kind: str
    table: pd.DataFrame | None = None


def remember_given(store: Store, dataset: Any) -> None:
    """Call it once `dataset` is the audit's."""
    if isinstance(dataset, str | Path):
        store.state.drop([GIVEN] if GIVEN in store.state.names() else [])
        return
    if isinstance(dataset, Mapping):
        dataset = {file_stem(split): table for split, table in dataset.items()}[Path(store.dataset.file).stem]
    stored: dict[str, Any] = {"kind": HUGGING_FACE if is_hugging_face(dataset) else ARROW}
    if isinstance(dataset, pd.DataFrame):
        stored = {"kind": FRAME, **_packed(dataset)}
    elif isinstance(dataset, list):
        stored = {"kind": RECORDS, **_packed(pd.Series(dataset, dtype=object).to_frame())}
    store.state.put_table(GIVEN, pd.DataFrame([stored]))


def given_of(store: Store) -> Given | None:
    """None if the dataset was read from files."""
    if (table := store.state.table(GIVEN)) is None:
        return None
    stored = table.iloc[0]
    return Given(stored["kind"], _unpacked(stored["arrow"], stored["rest"]) if "arrow" in stored else None)


def given_frame(store: Store) -> pd.DataFrame | None:
    given = given_of(store)
    return given.table if given and given.kind == FRAME else None


def _packed(frame: pd.DataFrame) -> dict[str, bytes]:
    """Arrow keeps pandas' own types. Python's objects, which it would coerce, go into MessagePack."""
    levels = [frame.index.get_level_values(level).to_series() for level in range(frame.index.nlevels)]
    every = [*levels, *(cells for _, cells in frame.items())]
    columns = {str(at): cells.reset_index(drop=True) for at, cells in enumerate(every)}
    objects = {at: cells.tolist() for at, cells in columns.items() if _is_loose(cells)}
    typed = pd.DataFrame({at: cells for at, cells in columns.items() if at not in objects})
    rest = list(frame.index.names), list(frame.columns), frame.columns.name, objects
    return {"arrow": columnar_bytes(pa.Table.from_pandas(typed), ".arrow"), "rest": _encode(rest)}


def _is_loose(cells: pd.Series) -> bool:
    if cells.dtype == object and pd.api.types.infer_dtype(cells) not in ("date", "datetime", "time", "decimal"):
        return True
    try:
        pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError):
        return True
    return False


def _unpacked(arrow: bytes, rest: bytes) -> pd.DataFrame:
    levels, names, title, objects = _decode(rest)
    frame = pa.ipc.open_stream(arrow).read_pandas()
    frame = frame.assign(**{at: pd.Series(cells, dtype=object) for at, cells in objects.items()})
    order = sorted(frame.columns, key=int)
    frame = frame[order].set_index(order[: len(levels)])
    frame.index.names = levels
    return frame.set_axis(pd.Index(names, name=title), axis=1)


def _encode(value: Any) -> bytes:
    return msgspec.msgpack.encode(_marked(value), enc_hook=_plain)


def _marked(value: Any) -> Any:
    if isinstance(value, tuple):
        return msgspec.msgpack.Ext(TUPLE, _encode(list(value)))
    if isinstance(value, int) and value.bit_length() > 63:
        return msgspec.msgpack.Ext(LONG_INTEGER, _encode(str(value)))
    if isinstance(value, dict):
        return {key: _marked(each) for key, each in value.items()}
    if isinstance(value, list) and set(map(type, value)) - {str, float}:
        return list(map(_marked, value))
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return msgspec.msgpack.Ext(ARRAY, _encode([value.tolist(), value.dtype.str]))
    if isinstance(value, np.generic):
        return value.item()
    return None if value is pd.NA or value is pd.NaT else str(value)


def _decode(data: bytes | memoryview) -> Any:
    def extension(code: int, data: memoryview) -> Any:
        value = _decode(data)
        return np.array(*value) if code == ARRAY else tuple(value) if code == TUPLE else int(value)

    return msgspec.msgpack.decode(data, ext_hook=extension)
