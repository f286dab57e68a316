"""Verdicts, kept as facts about an example. They are only ever added, or marked as withdrawn."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from auditor.store.database import Database, now
from auditor.store.folder import Store

REVERSED = ":reversed"
HUMAN = "human"


@dataclass(frozen=True)
class Facts:
    """Relations known to hold and known not to. With `complete`, no other relation holds."""

    status: str = "decided"  # or unsure, bad-span, or conflict among reviewers
    holds: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    complete: bool = False

    def truth_of(self, relation: str, negative: str) -> bool | None:
        """None if these facts do not say."""
        if relation in self.holds:
            return True
        if relation in self.rejected or self.complete:
            return False
        if self.holds and (relation == negative or negative in self.holds):
            return None if relation.endswith(REVERSED) else False
        return None


@dataclass(frozen=True)
class Verdict:
    example: str
    reviewer: str
    facts: Facts
    note: str = ""
    through: tuple[str, ...] = ()  # the kinds of random sample that brought the example up for review
    adjudicates: bool = False
    source: str = HUMAN  # or model, or simulated


def add_verdicts(store: Store, verdicts: Iterable[Verdict]) -> list[int]:
    with store.adding() as connection:
        return [_insert(connection, verdict) for verdict in verdicts]


def withdraw_verdict(database: Database, id: int, reviewer: str) -> str | None:
    """Returns its example, or None if the reviewer has no such verdict."""
    with database.transaction() as connection:
        found = connection.execute(
            "UPDATE verdicts SET withdrawn = ? WHERE id = ? AND reviewer = ? AND withdrawn IS NULL RETURNING example",
            (now(), id, reviewer),
        ).fetchall()
    return found[0][0] if found else None


def read_verdicts(database: Database, *, after: int = 0) -> dict[int, Verdict]:
    """By id, oldest first, without the withdrawn ones."""
    with database.reading() as connection:
        rows = connection.execute("SELECT * FROM verdicts WHERE withdrawn IS NULL AND id > ? ORDER BY id", (after,))
        return {row["id"]: _verdict(row) for row in rows}


def _verdict(row: sqlite3.Row) -> Verdict:
    holds, rejected = (tuple(json.loads(row[name])) for name in ("holds", "rejected"))
    facts = Facts(row["status"], holds, rejected, bool(row["complete"]))
    flags = tuple(row["through"].split()), bool(row["adjudicates"])
    return Verdict(row["example"], row["reviewer"], facts, row["note"], *flags, row["source"])


def _insert(connection: sqlite3.Connection, verdict: Verdict) -> int:
    facts = verdict.facts
    values = {
        **{name: value for name, value in vars(verdict).items() if name != "facts"},
        **vars(facts),
        "through": " ".join(verdict.through),
        "holds": json.dumps(facts.holds),
        "rejected": json.dumps(facts.rejected),
        "created": now(),
    }
    statement = f"INSERT INTO verdicts ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
    return connection.execute(statement, list(values.values())).lastrowid or 0
