"""The audit's SQLite file, which holds all that cannot be computed again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from auditor.errors import AuditorError

# What each format version adds to the one before.
SCHEMAS = [
    """
    CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE samples (
        id INTEGER PRIMARY KEY,
        kind TEXT NOT NULL CHECK (kind IN ('category', 'estimate')),
        label TEXT NOT NULL,
        prediction TEXT NOT NULL,
        seed INTEGER NOT NULL,
        run TEXT NOT NULL,
        design TEXT NOT NULL,
        strata BLOB NOT NULL,
        created TEXT NOT NULL,
        UNIQUE (kind, label, prediction, seed, run)
    );
    CREATE TABLE sampled (
        sample INTEGER NOT NULL REFERENCES samples,
        position INTEGER NOT NULL,
        example TEXT NOT NULL,
        PRIMARY KEY (sample, position)
    );
    CREATE TABLE verdicts (
        id INTEGER PRIMARY KEY,
        example TEXT NOT NULL,
        reviewer TEXT NOT NULL,
        status TEXT NOT NULL,
        holds TEXT NOT NULL,
        rejected TEXT NOT NULL,
        complete INTEGER NOT NULL,
        note TEXT NOT NULL,
        through TEXT NOT NULL,
        adjudicates INTEGER NOT NULL,
        source TEXT NOT NULL,
        created TEXT NOT NULL,
        withdrawn TEXT
    );
    CREATE INDEX verdicts_by_example ON verdicts (example)
    """,
    """
    CREATE TABLE tables (name TEXT PRIMARY KEY, digest TEXT NOT NULL, content BLOB NOT NULL);
    ALTER TABLE samples ADD sizes TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE verdicts ADD origin TEXT NOT NULL DEFAULT '';
    ALTER TABLE verdicts ADD recording TEXT NOT NULL DEFAULT '';
    ALTER TABLE verdicts ADD doubt REAL;
    ALTER TABLE verdicts ADD version TEXT NOT NULL DEFAULT '';
    ALTER TABLE verdicts ADD sentence TEXT NOT NULL DEFAULT '';
    ALTER TABLE verdicts ADD label TEXT NOT NULL DEFAULT ''
    """,
]
FORMAT_VERSION = len(SCHEMAS)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def format_version(connection: sqlite3.Connection) -> int:
    """0 for an empty file."""
    return connection.execute("PRAGMA user_version").fetchone()[0]


def extend_schema(connection: sqlite3.Connection) -> None:
    for schema in SCHEMAS[format_version(connection) :]:
        for statement in schema.split(";"):
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


class Database:
    """A rollback journal rather than a write-ahead log, so that the one file is always whole to copy."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as connection:
                connection.row_factory = sqlite3.Row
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
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")
