"""Asking Wikidata about many ids, in batches. Each batch's result is cached, so a run that is repeated resumes."""

import re
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from string import Template
from typing import TypeVar
from urllib.parse import urlsplit

from auditor.errors import AuditorError
from auditor.progress import SILENT, Progress
from auditor.relations import ITEM
from auditor.wikidata.client import REST_SECONDS, Rows, SparqlClient, TooLarge, Unavailable, wait

# The same graph, on QLever and on the service that it replaces during 2027. The first that answers is used.
DEFAULT_ENDPOINTS = ("https://query-next.wikidata.org/sparql", "https://query.wikidata.org/sparql")
TERM = re.compile(r"wd:[QP][1-9][0-9]*|\(wd:Q[1-9][0-9]* wd:Q[1-9][0-9]*\)")
OWN_IRI = re.compile(r"^http://www\.wikidata\.org/(entity|prop/direct|prop/statement)/")
BATCH = 500
FAILURES_BEFORE_REST = 20  # the service allows 30 errors a minute
KEEP_FOR = timedelta(days=30)

Answer = dict[str, list[str]]
Key = TypeVar("Key", str, tuple[str, str])  # an id, or a pair of ids


def query_text(name: str) -> Template:
    packaged = Path(__file__).with_name("queries")
    folder = packaged if packaged.is_dir() else Path(__file__).parents[2] / "queries"
    return Template((folder / f"{name}.rq").read_text(encoding="utf-8"))


def _term(key: str | tuple[str, str]) -> str:
    """As a query's VALUES clause has it."""
    return f"wd:{key}" if isinstance(key, str) else f"(wd:{key[0]} wd:{key[1]})"


class Lookups:
    def __init__(
        self,
        endpoint: str | None,
        folder: Path,
        *,
        contact: str | None = None,
        refresh: bool = False,
        progress: Progress = SILENT,
    ) -> None:
        if endpoint and urlsplit(endpoint).scheme not in ("http", "https"):
            raise AuditorError(f"--endpoint takes a URL such as {DEFAULT_ENDPOINTS[0]}, not {endpoint!r}.")
        first, *self.fallbacks = [endpoint] if endpoint else DEFAULT_ENDPOINTS
        self.source, self.progress = endpoint or "Wikidata", progress
        self.client = SparqlClient(first, self.source, folder / "results.sqlite", contact or "", progress)
        if refresh and len(self.client.session.cache.responses):
            self.client.require_contact()  # before the kept results go
            self.client.session.cache.clear()

    def close(self) -> None:
        self.client.session.close()

    def ask(self, query: str, keys: Iterable[Key], keep_for: timedelta = KEEP_FOR) -> dict[Key, Answer]:
        """For each id or pair of ids, the values found under each link. `query` names a file in queries/."""
        wanted = {_term(key): key for key in keys}
        if invalid := [key for term, key in wanted.items() if not TERM.fullmatch(term)]:
            raise ValueError(f"Not a Wikidata id: {invalid[0]!r}")
        answers: dict[Key, Answer] = {key: {} for key in wanted.values()}
        try:
            for row in self._rows(query, sorted(wanted), keep_for):
                short = {name: OWN_IRI.sub("", value) for name, value in row.items()}
                term = _term((short["item"], short["other"]) if "other" in short else short["item"])
                if term in wanted:
                    answers[wanted[term]].setdefault(short["link"], []).append(short.get("value", ""))
        except Unavailable as error:
            if error.hold_back or not self.fallbacks:
                raise
            self.client.endpoint = self.fallbacks.pop(0)
            self.progress.notice(f"{error.problem} Asking {self.client.endpoint} instead.")
            return self.ask(query, wanted.values(), keep_for)
        return answers

    def _rows(self, query: str, terms: list[str], keep_for: timedelta) -> Iterator[dict[str, str]]:
        """A batch that fails is halved, and after ten that pass it is doubled again."""
        text, sizes = query_text(query), [BATCH >> halvings for halvings in range(BATCH.bit_length())]
        done = halvings = failures = successes = 0
        with self.progress.task(f"Asking Wikidata for {query}", len(terms)) as advance:
            while done < len(terms):
                counts = [min(size, len(terms) - done) for size in sizes]
                queries = {count: text.substitute(items=" ".join(terms[done : done + count])) for count in counts}
                count, rows = self._kept(queries) or (counts[halvings], None)
                try:
                    yield from self.client.select(queries[count], keep_for) if rows is None else rows
                except TooLarge:
                    if count == 1:
                        problem = f"{self.client.endpoint} times out or fails even for {terms[done]} alone."
                        raise Unavailable(problem, "Try again later.") from None
                    failures, successes = failures + 1, 0
                    if failures % FAILURES_BEFORE_REST == 0:
                        wait(REST_SECONDS, self.progress)
                    halvings = sum(size >= count for size in sizes)
                else:
                    done, successes = done + count, successes + 1
                    if halvings and successes % 10 == 0:
                        halvings -= 1
                    advance(count)

    def _kept(self, queries: dict[int, str]) -> tuple[int, Rows] | None:
        """An earlier run may have asked in any of these sizes. Returns the first that it did, with its result."""
        for count, query in queries.items():
            if (rows := self.client.kept(query)) is not None:
                return count, rows
        return None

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
