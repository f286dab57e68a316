"""Reading and writing the database's records and tables, which `contents` lists."""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import msgspec
import pandas as pd

from auditor.store.contents import StoredRecord
from auditor.store.database import Database

Write = Callable[[sqlite3.Connection], object]
Entries = dict[str, str | None]  # by name: a record's JSON, a table's digest, or None for one that is dropped


R = TypeVar("R", bound=StoredRecord)


@dataclass(frozen=True)
class Pending:
    """A write that waits for the end of `State.together`, or something to do after it."""

    write: Write | None = None
    entries: Entries = field(default_factory=dict)
    tidy: Callable[[], None] | None = None


class State:
    """Read once and kept, so open a new one to see what other commands have written since."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._pending: list[Pending] = []
        self._open_blocks = 0
        self._decoded: dict[str, StoredRecord] = {}
        self._tables: dict[str, pd.DataFrame] = {}  # by digest

    def get(self, kind: type[R]) -> R | None:
        if (stored := self._entries.get(kind.entry)) is None:
            return None
        if not isinstance(record := self._decoded.get(kind.entry), kind):
            record = self._decoded[kind.entry] = msgspec.json.decode(stored, type=kind)
        return record

    def or_default(self, kind: type[R]) -> R:
        """The stored record, or else one whose fields all have their defaults."""
        return self.get(kind) or kind()

    def put(self, record: StoredRecord) -> None:
        row = record.entry, msgspec.json.encode(record).decode()
        self.change(lambda connection: connection.execute("REPLACE INTO state VALUES (?, ?)", row), dict([row]))
        self._decoded[record.entry] = record

    def table(self, name: str) -> pd.DataFrame | None:
        if (digest := self._entries.get(name)) is None:
            return None
        if digest not in self._tables:
            with self.database.reading() as connection:
                content = connection.execute("SELECT content FROM tables WHERE name = ?", (name,)).fetchone()[0]
            self._tables[digest] = pd.read_parquet(io.BytesIO(content))
        return self._tables[digest]

    def put_table(self, name: str, table: pd.DataFrame) -> None:
        content = table.to_parquet(index=False, compression="zstd")
        digest = hashlib.sha256(content).hexdigest()
        row = name, digest, content
        self.change(lambda connection: connection.execute("REPLACE INTO tables VALUES (?, ?, ?)", row), {name: digest})
        self._tables[digest] = table.reset_index(drop=True)

    def identities(self, *names: str) -> list[str | None]:
        """For each named record or table, a text that changes whenever it does, or None if it is not stored."""
        return [self._entries.get(name) for name in names]

    def names(self) -> set[str]:
        return {name for name, stored in self._entries.items() if stored is not None}

    def drop(self, names: Collection[str]) -> None:
        rows = [(name,) for name in names]

        def delete(connection: sqlite3.Connection) -> None:
            for table in ("state", "tables"):
                connection.executemany(f"DELETE FROM {table} WHERE name = ?", rows)

        self.change(delete, dict.fromkeys(names))

    def change(self, write: Write, entries: Entries | None = None) -> None:
        """Runs `write` at once, or at the end of `together`. `entries` are the records and tables that it alters."""
        with self.together():
            self._entries.update(entries or {})
            self._pending.append(Pending(write, entries or {}))

    def afterwards(self, tidy: Callable[[], None]) -> None:
        """Runs `tidy` once the changes are on disk, and not at all if they fail."""
        with self.together():
            self._pending.append(Pending(tidy=tidy))

    @contextmanager
    def together(self) -> Iterator[None]:
        """The block's changes are one transaction at its end. Until then this object alone sees them.

        A block that fails leaves none of its changes, even if a block around it goes on.
        """
        earlier = len(self._pending)
        self._open_blocks += 1
        try:
            yield
            if self._open_blocks == 1:
                self._commit()
        except BaseException:
            del self._pending[earlier:]
            self.forget()
            raise
        finally:
            self._open_blocks -= 1

    def abandon(self) -> None:
        """The changes so far will not be written, though this object still sees them."""
        self._pending = []

    def forget(self) -> None:
        """Reads the database again."""
        vars(self).pop("_entries", None)
        self._decoded = {}

    def _commit(self) -> None:
        changes, self._pending = self._pending, []
        if writes := [change.write for change in changes if change.write]:
            self.database.path.parent.mkdir(parents=True, exist_ok=True)
            with self.database.transaction() as connection:
                for write in writes:
                    write(connection)
        for change in changes:
            if change.tidy:
                change.tidy()

    @cached_property
    def _entries(self) -> Entries:
        entries: Entries = {}
        if self.database.path.is_file():
            with self.database.reading() as connection:
                entries.update(connection.execute("SELECT * FROM state UNION ALL SELECT name, digest FROM tables"))
        for change in self._pending:
            entries.update(change.entries)
        return entries
