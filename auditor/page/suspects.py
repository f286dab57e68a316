"""The order of the suspects. It is refitted in the background, so that the next example never waits for it."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import pandas as pd

from auditor.corpus.examples import Directed
from auditor.fixes.batches import taught_for_suspects
from auditor.ranking.suspects import Listing
from auditor.ranking.taught import Taught
from auditor.review.policy import Decisions
from auditor.review.queues import Queue, Reviewer, suspects_queue
from auditor.store.folder import Store

AHEAD = 100
REFIT_EVERY = 5  # verdicts


class Suspicion(NamedTuple):
    reason: str
    wikidata: str
    suggestion: Directed | None
    adds: bool  # the pair may have it beside its label


class Suspects:
    def __init__(self) -> None:
        self.job: Future[dict[str, Suspicion]] | None = None
        # A worker of its own, since the suspects are offered while the reader is still running.
        self._worker, self._fitted_at = ThreadPoolExecutor(1, "auditor-suspects"), 0
        self._ranked: dict[str, Suspicion] = {}
        self._listed: tuple[Store, Listing] | None = None

    def stop(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def about(self, store: Store, example: str, row: int) -> Suspicion:
        """An example that undo brings back, or a second opinion, is not among the ranked ones."""
        if example in self._ranked:
            return self._ranked[example]
        listing = self._listed[1] if self._listed else Listing(store)
        return _suspicions(listing, listing.rows([row]).assign(reason=listing.reasons(listing.suggestions([row]))))[
            example
        ]

    def queue(self, reviewer: Reviewer) -> Queue:
        return suspects_queue(reviewer, list(self._ranked), self.job is not None)

    def keep_up(self, store: Store, decisions: Decisions) -> None:
        """Called while someone is at this list. A new `store` has new results, such as a running reader's answers."""
        if self.job and self.job.done():
            job, self.job = self.job, None
            if job.exception():
                self._listed = None  # so that it is tried again
            self._ranked = job.result()
        if self.job:
            return
        if self._listed is None or self._listed[0] is not store:
            self._listed = store, Listing(store.reopened())
        elif not self._is_behind(decisions):
            return
        self._fitted_at = len(decisions.verdicts)
        self.job = self._worker.submit(_top, self._listed[1], taught_for_suspects(decisions))

    def _is_behind(self, decisions: Decisions) -> bool:
        changes = abs(len(decisions.verdicts) - self._fitted_at)
        return changes >= REFIT_EVERY or (changes > 0 and decisions.reviewed.keys() >= set(self._ranked))


def _top(listing: Listing, taught: Taught) -> dict[str, Suspicion]:
    return _suspicions(listing, listing.suspects(taught, AHEAD))


def _suspicions(listing: Listing, table: pd.DataFrame) -> dict[str, Suspicion]:
    stated = table.get("wikidata", [""] * len(table))
    suggested = listing.suggestions(table.index.to_numpy())
    suspicions = map(Suspicion, table["reason"], stated, suggested["relation"], suggested["adds"])
    return dict(zip(table["id"], suspicions, strict=True))
