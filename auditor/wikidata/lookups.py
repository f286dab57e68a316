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
from auditor.wikidata.client import Rows, SparqlClient, TooLarge, Unavailable

# The same graph, on QLever and on the service that it replaces during 2027. The first that answers is used.
DEFAULT_ENDPOINTS = ("https://query-next.wikidata.org/sparql", "https://query.wikidata.org/sparql")
TERM = re.compile(r"wd:[QP][1-9][0-9]*|\(wd:Q[1-9][0-9]* wd:Q[1-9][0-9]*\)")
OWN_IRI = re.compile(r"^http://www\.wikidata\.org/(entity|prop/direct|prop/statement)/")
BATCH = 500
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
    """Asks `endpoint`, or else Wikidata's own, and keeps the results in `folder`. `refresh` discards earlier ones."""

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
        text = query_text(query)
        with self.progress.task(f"Asking Wikidata for {query}", len(terms)) as advance:
            for start in range(0, len(terms), BATCH):
                batch = terms[start : start + BATCH]
                yield from self._whole_or_halves(text, batch, keep_for)
                advance(len(batch))

    def _whole_or_halves(self, text: Template, terms: list[str], keep_for: timedelta) -> Rows:
        """A batch that is too large for the service is asked in two halves, and so on."""
        half = len(terms) // 2
        if not self._was_asked(text, terms[:half]):  # or else an earlier run had to halve it
            try:
                return self.client.select(text.substitute(items=" ".join(terms)), keep_for)
            except TooLarge:
                if not half:
                    problem = f"{self.client.endpoint} times out or fails even for {terms[0]} alone."
                    raise Unavailable(problem, "Try again later.") from None
        return [row for part in (terms[:half], terms[half:]) for row in self._whole_or_halves(text, part, keep_for)]

    def _was_asked(self, text: Template, terms: list[str]) -> bool:
        """Whether the cache has a result for these terms, or for their first half, quarter and so on."""
        while terms and not self.client.has_result(text.substitute(items=" ".join(terms))):
            terms = terms[: len(terms) // 2]
        return bool(terms)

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
