"""Verdicts, kept as facts about an example. They are only ever added, or marked as withdrawn."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Literal
from uuid import uuid4

from auditor.corpus.examples import Directed
from auditor.store.database import Database, now
from auditor.store.folder import Store

SOURCES = HUMAN, MODEL, SIMULATED = "human", "model", "simulated"
ASKED, SHOWN = "q", "r"  # how a `look` begins: its row was empty, or it showed what had been recorded
SHEET = "sheet"  # the `queue` of a yes or no to a sheet's claim, which rests on a wording as the page's answers do
# A `note` is no answer. Nor is `unanswered`, a model's reply that could not be used. The last two are never stored.
Status = Literal["decided", "unsure", "bad-span", "note", "unanswered", "conflict", "doubted"]


@dataclass(frozen=True)
class Judgement:
    """Relations known to hold and known not to. With `complete`, no other relation holds."""

    status: Status = "decided"
    holds: tuple[Directed, ...] = ()
    rejected: tuple[Directed, ...] = ()
    complete: bool = False
    unsure_of: tuple[Directed, ...] = ()  # with `unsure`: the claims that were asked about, if not all were

    @property
    def named(self) -> tuple[Directed, ...]:
        return (*self.holds, *self.rejected)

    def restated(self, put: Callable[[Directed], Directed]) -> "Judgement":
        """With each relation in the words that `put` gives it."""
        holds, rejected, unsure_of = (tuple(map(put, each)) for each in (self.holds, self.rejected, self.unsure_of))
        return Judgement(self.status, holds, rejected, self.complete, unsure_of)

    def truth_of(self, relation: Directed, negative: str) -> bool | None:
        """None if these facts do not say."""
        if relation in self.holds:
            return True
        if relation in self.rejected or self.complete:
            return False
        if self.holds and Directed(negative) in (relation, *self.holds):
            return None if relation.reversed else False
        return None

    @property
    def is_answer(self) -> bool:
        return self.status not in ("note", "unanswered")


@dataclass(frozen=True)
class Verdict:
    example: str
    reviewer: str
    judgement: Judgement
    note: str = ""
    through: tuple[str, ...] = ()  # the kinds of random sample that brought the example up for review
    adjudicates: bool = False
    source: str = HUMAN
    doubt: float | None = None  # a model's probability that the label is wrong
    origin: str = ""  # the file or table that it was recorded from
    recording: str = ""  # shared by verdicts that were added together
    queue: str = ""  # the list that it was given in, if it came from the page, or SHEET
    look: str = ""  # the sheet's question that it answers; a later answer to that question corrects it
    replaces: bool = False  # it is a whole opinion, of its own row alone: from before format 4, or summed up
    # For one that a revision set aside: the last version that had its example, and that example as it was.
    version: str = ""
    sentence: str = ""
    label: str = ""
    created: str = ""
    id: int = 0

    @property
    def person(self) -> str:
        """Alice and alice are one reviewer."""
        return self.reviewer.casefold()


def add_verdicts(store: Store, verdicts: Iterable[Verdict], recording: str = "") -> list[int]:
    """Returns their ids. A `recording` that was made before is not made again, so a save can be retried."""
    with store.adding() as connection:
        if recording and (
            ids := connection.execute("SELECT id FROM verdicts WHERE recording = ?", (recording,)).fetchall()
        ):
            return [id for (id,) in ids]
        shared = {"recording": recording or uuid4().hex, "created": now()}
        return [insert_verdict(connection, verdict, shared) for verdict in verdicts]


def withdraw_verdicts(database: Database, ids: Iterable[int]) -> None:
    with database.transaction() as connection:
        rows = [(now(), id) for id in ids]
        connection.executemany("UPDATE verdicts SET withdrawn = ? WHERE id = ? AND withdrawn IS NULL", rows)


def read_verdicts(database: Database, *, after: int = 0) -> list[Verdict]:
    """Oldest first, without the withdrawn ones."""
    with database.reading() as connection:
        rows = connection.execute("SELECT * FROM verdicts WHERE withdrawn IS NULL AND id > ? ORDER BY id", (after,))
        return list(map(_verdict, rows))


def named_relations(database: Database) -> list[str]:
    """The labels that people's verdicts confirm or deny, of the dataset's present version."""
    query = "SELECT DISTINCT holds, rejected FROM verdicts WHERE withdrawn IS NULL AND version = ''"
    with database.reading() as connection:
        return sorted({each.label for row in connection.execute(query) for cell in row for each in _relations(cell)})


def withdrawn_ids(database: Database) -> set[int]:
    with database.reading() as connection:
        return {id for (id,) in connection.execute("SELECT id FROM verdicts WHERE withdrawn IS NOT NULL")}


def _stored(relations: Iterable[Directed]) -> str:
    return json.dumps(list(map(str, relations)))


def _relations(stored: str) -> tuple[Directed, ...]:
    bare = ((text, text.removesuffix(":reversed")) for text in json.loads(stored))
    return tuple(Directed(label, label != text) for text, label in bare)


_FLAGS = ("adjudicates", "replaces")
_PLAIN = [field.name for field in fields(Verdict) if field.name not in ("judgement", "through", *_FLAGS)]
_CLAIMS = ("holds", "rejected", "unsure_of")


def _verdict(row: sqlite3.Row) -> Verdict:
    return Verdict(
        judgement=Judgement(
            row["status"], complete=bool(row["complete"]), **{name: _relations(row[name]) for name in _CLAIMS}
        ),
        through=tuple(row["through"].split()),
        adjudicates=bool(row["adjudicates"]),
        replaces=bool(row["replaces"]),
        **{name: row[name] for name in _PLAIN},
    )


def _columns(verdict: Verdict) -> dict[str, object]:
    return {
        **{name: getattr(verdict, name) for name in (*_PLAIN, *_FLAGS) if name != "id"},
        **vars(verdict.judgement),
        "through": " ".join(verdict.through),
        **{name: _stored(getattr(verdict.judgement, name)) for name in _CLAIMS},
    }


def insert_verdict(connection: sqlite3.Connection, verdict: Verdict, shared: dict[str, str]) -> int:
    values = {**_columns(verdict), **shared}
    statement = f"INSERT INTO verdicts ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
    return connection.execute(statement, list(values.values())).lastrowid or 0


def move_verdict(connection: sqlite3.Connection, verdict: Verdict) -> None:
    """For a revision alone: the same judgement, in the terms of the dataset's new version."""
    values = _columns(verdict)
    statement = f"UPDATE verdicts SET ({', '.join(values)}) = ({', '.join('?' * len(values))}) WHERE id = ?"
    connection.execute(statement, [*values.values(), verdict.id])
