"""What an audit was told or has fetched: typed records and tables, all inside the database."""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import ClassVar, TypeVar

import msgspec
import pandas as pd

from auditor.store.database import Database

Change = Callable[[sqlite3.Connection], object]


class Record(msgspec.Struct, frozen=True):
    """An audit holds at most one of each kind. A field that is added later needs a default."""

    entry: ClassVar[str]


R = TypeVar("R", bound=Record)


class State:
    """Read once and kept, so open a new one to see what other commands have written since."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._pending: list[Change] | None = None
        self._decoded: dict[str, Record] = {}
        self._tables: dict[str, pd.DataFrame] = {}

    def get(self, kind: type[R]) -> R | None:
        if kind.entry not in self._entries:
            return None
        if not isinstance(record := self._decoded.get(kind.entry), kind):
            record = self._decoded[kind.entry] = msgspec.json.decode(self._entries[kind.entry], type=kind)
        return record

    def put(self, record: Record) -> None:
        row = record.entry, msgspec.json.encode(record).decode()
        self.change(lambda connection: connection.execute("REPLACE INTO state VALUES (?, ?)", row))
        self._entries[record.entry], self._decoded[record.entry] = row[1], record

    def table(self, name: str) -> pd.DataFrame | None:
        if name not in self._entries:
            return None
        if name not in self._tables:
            with self.database.reading() as connection:
                content = connection.execute("SELECT content FROM tables WHERE name = ?", (name,)).fetchone()[0]
            self._tables[name] = pd.read_parquet(io.BytesIO(content))
        return self._tables[name]

    def put_table(self, name: str, table: pd.DataFrame) -> None:
        content = table.to_parquet(index=False, compression="zstd")
        row = name, hashlib.sha256(content).hexdigest(), content
        self.change(lambda connection: connection.execute("REPLACE INTO tables VALUES (?, ?, ?)", row))
        self._entries[name], self._tables[name] = row[1], table.reset_index(drop=True)

    def identities(self, *names: str) -> list[str | None]:
        """Of these records and tables, for an artifact's inputs."""
        return [self._entries.get(name) for name in names]

    def names(self) -> set[str]:
        return set(self._entries)

    def drop(self, names: Collection[str]) -> None:
        rows = [(name,) for name in names]
        for table in ("state", "tables"):
            self.change(_deleting(table, rows))
        for (name,) in rows:
            self._entries.pop(name, None)

    def change(self, change: Change) -> None:
        """Made at once, or with the others at the end of `together`."""
        with self.together():
            assert self._pending is not None
            self._pending.append(change)

    @contextmanager
    def together(self) -> Iterator[None]:
        """The block's changes are one transaction at its end. Until then this object alone sees them."""
        if self._pending is not None:
            yield
            return
        self._pending = []
        try:
            yield
            self.commit()
        except BaseException:
            self.forget()
            raise
        finally:
            self._pending = None

    def commit(self) -> None:
        """Makes the changes so far lasting, whatever happens to the rest of the block."""
        if changes := self.abandon():
            self.database.path.parent.mkdir(parents=True, exist_ok=True)
            with self.database.transaction() as connection:
                for change in changes:
                    change(connection)

    def abandon(self) -> list[Change]:
        """The changes so far, which will now not be made."""
        changes, self._pending = self._pending or [], []
        return changes

    def forget(self) -> None:
        vars(self).pop("_entries", None)
        self._decoded, self._tables = {}, {}

    @cached_property
    def _entries(self) -> dict[str, str]:
        """Each record's JSON, and each table's digest."""
        if not self.database.path.is_file():
            return {}
        with self.database.reading() as connection:
            return dict(connection.execute("SELECT * FROM state UNION ALL SELECT name, digest FROM tables").fetchall())


def _deleting(table: str, rows: list[tuple[str]]) -> Change:
    return lambda connection: connection.executemany(f"DELETE FROM {table} WHERE name = ?", rows)
