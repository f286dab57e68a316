"""The audit's SQLite file, which holds all that cannot be computed again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from auditor.errors import AuditorError
from auditor.store.migrations import FORMAT_VERSION, format_version, migrate


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    """A rollback journal rather than a write-ahead log, so that the one file is always whole to copy."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """An empty or older database is brought up to date first."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as connection:
                connection.row_factory = sqlite3.Row
                connection.execute("PRAGMA synchronous = EXTRA")
                if format_version(connection) < FORMAT_VERSION:
                    migrate(connection, self.path.parent)
                if format_version(connection) > FORMAT_VERSION:
                    raise AuditorError(f"{self.path.parent} was made by a newer auditor. Upgrade to open it.")
                yield connection
        except sqlite3.DatabaseError as error:
            raise AuditorError(
                f"{self.path} cannot be used: {error}. Check the disk and its permissions, or restore your backup."
            ) from None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of the block's changes are on disk when it ends, or none are."""
        with self.reading() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")
