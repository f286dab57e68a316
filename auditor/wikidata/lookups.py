"""Asking about many ids: in batches, and once only. Each id's answer is kept, so any run can resume."""

import json
import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from string import Template

from auditor.corpus.relations import ITEM
from auditor.errors import AuditorError
from auditor.files.digests import digest
from auditor.files.writing import remove
from auditor.progress import SILENT, Progress
from auditor.wikidata.client import Client, TooLarge

KEY = re.compile(r"[QP][1-9][0-9]*( Q[1-9][0-9]*)?")
OWN_IRI = re.compile(r"^http://www\.wikidata\.org/(entity|prop/direct|prop/statement)/")
BATCH = 500
FAILURES_BEFORE_REST = 20  # the service allows 30 errors a minute

Answer = dict[str, list[str]]


def query_text(name: str) -> Template:
    packaged = Path(__file__).with_name("queries")
    folder = packaged if packaged.is_dir() else Path(__file__).parents[2] / "queries"
    return Template((folder / f"{name}.rq").read_text(encoding="utf-8"))


def _is_damaged(path: Path) -> bool:
    with closing(sqlite3.connect(path)) as database:
        try:
            return database.execute("PRAGMA quick_check").fetchone() != ("ok",)
        except sqlite3.OperationalError:
            raise  # locked or unreadable, which is no reason to throw it away
        except sqlite3.DatabaseError:
            return True


class Lookups:
    def __init__(
        self,
        endpoint: str,
        folder: Path,
        *,
        contact: str | None = None,
        batch_size: int = BATCH,
        refresh: bool = False,
        progress: Progress = SILENT,
    ) -> None:
        replies, answers = folder / "replies.sqlite", folder / "answers.sqlite"
        for cache in (replies, answers):
            if refresh or (cache.exists() and _is_damaged(cache)):
                remove(cache)
        folder.mkdir(parents=True, exist_ok=True)
        self.client = Client(endpoint, replies, contact=contact, progress=progress)
        self.endpoint, self.batch_size, self.progress = endpoint, batch_size, progress
        self.database = sqlite3.connect(answers)
        self.database.execute(
            "CREATE TABLE IF NOT EXISTS answers (endpoint, query, key, answer, PRIMARY KEY (endpoint, query, key))"
        )

    def close(self) -> None:
        self.database.close()
        self.client.session.close()

    def ask(self, query: str, keys: Iterable[str]) -> dict[str, Answer]:
        """For each id, or pair of ids joined by a space, the values found under each link."""
        wanted = set(keys)
        if invalid := [key for key in wanted if not KEY.fullmatch(key)]:
            raise ValueError(f"Not a Wikidata id: {invalid[0]!r}")
        kept = self.database.execute(
            "SELECT key, answer FROM answers WHERE (endpoint, query) = (?, ?)", self._asked(query)
        )
        answers = {key: json.loads(answer) for key, answer in kept if key in wanted} if wanted else {}
        missing = sorted(wanted - answers.keys())
        if not missing:
            return answers
        size, done, failures, successes = self.batch_size, 0, 0, 0
        with self.progress.task(f"Asking Wikidata for {query}", len(missing)) as advance:
            while batch := missing[done : done + size]:
                try:
                    answers |= self._fetch(query, batch)
                except TooLarge:
                    failures, successes = failures + 1, 0
                    if len(batch) == 1:
                        raise AuditorError(
                            f"{self.endpoint} times out or fails even for {batch[0]} alone. Try again later: "
                            "what was fetched is kept, and the same command resumes."
                        ) from None
                    if failures % FAILURES_BEFORE_REST == 0:
                        self.client.wait(60)
                    size = len(batch) // 2
                else:
                    done, successes = done + len(batch), successes + 1
                    size = min(self.batch_size, size * 2) if successes % 10 == 0 else size
                    advance(len(batch))
        return answers

    def _asked(self, query: str) -> tuple[str, str]:
        """An answer holds only for the endpoint and the very text that gave it."""
        return self.endpoint, digest(query_text(query).template)

    def _fetch(self, query: str, keys: list[str]) -> dict[str, Answer]:
        terms = (f"(wd:{key.replace(' ', ' wd:')})" if " " in key else f"wd:{key}" for key in keys)
        answers: dict[str, Answer] = {key: {} for key in keys}
        for row in self.client.select(query_text(query).substitute(items=" ".join(terms))):
            short = {name: OWN_IRI.sub("", value) for name, value in row.items()}
            key = " ".join(short[name] for name in ("item", "other") if name in short)
            if key in answers:
                answers[key].setdefault(short["link"], []).append(short.get("value", ""))
        with self.database:
            rows = [(*self._asked(query), key, json.dumps(answer)) for key, answer in answers.items()]
            self.database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)
        return answers

    def items(self, ids: Iterable[str]) -> dict[str, tuple[str, Answer]]:
        """Each item's present id, after merges, with its `instance` and `subclass` classes."""
        asked = set(ids)
        answers: dict[str, Answer] = {}
        pending = asked
        while pending:
            found = self.ask("classes", pending)
            # Unknown values are IRIs of another kind.
            answers |= {
                id: {link: sorted(filter(ITEM.fullmatch, set(values))) for link, values in answer.items()}
                for id, answer in found.items()
            }
            pending = {target for id in found for target in answers[id].get("merged", ())} - answers.keys()

        def present(id: str) -> str:
            passed = {id}
            while (targets := answers[id].get("merged")) and targets[0] not in passed:
                passed.add(id := targets[0])
            return id

        return {id: (present(id), answers[present(id)]) for id in asked}

    def names(self, ids: Iterable[str]) -> dict[str, dict[str, str]]:
        """The name and description of each id, where it has them."""
        details = {}
        for id, answer in self.ask("labels", ids).items():
            fields = {"name": answer.get("en") or answer.get("mul"), "description": answer.get("description")}
            details[id] = {field: min(values) for field, values in fields.items() if values}
        return details
