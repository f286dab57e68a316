"""The order of the suspects. It is refitted in the background, so that the next example never waits for it."""

from concurrent.futures import Executor, Future
from typing import NamedTuple

from auditor.corpus.examples import Directed
from auditor.review.policy import Decisions
from auditor.review.queues import Queue, Reviewer, suspects_queue
from auditor.signals.listing import Listing
from auditor.signals.taught import Taught
from auditor.store.folder import Store

AHEAD = 100
REFIT_EVERY = 5  # verdicts


class Suspicion(NamedTuple):
    reason: str = ""
    wikidata: str = ""
    suggestion: Directed | None = None


class Suspects:
    def __init__(self, worker: Executor) -> None:
        self.job: Future[dict[str, Suspicion]] | None = None
        self.suspicions: dict[str, Suspicion] = {}  # of all that were ever ranked, since undo may bring one back
        self._worker, self._fitted_at = worker, 0
        self._ranked: list[str] = []
        self._listed: tuple[Store, Listing] | None = None

    def queue(self, reviewer: Reviewer) -> Queue:
        return suspects_queue(reviewer, self._ranked, "Ranking the suspects" if self.job else "")

    def keep_up(self, store: Store, decisions: Decisions) -> None:
        """Called while someone is at this list. A new `store` has new results, such as a running reader's answers."""
        if self.job and self.job.done():
            job, self.job = self.job, None
            if job.exception():
                self._listed = None  # so that it is tried again
            self._ranked = list(job.result())
            self.suspicions |= job.result()
        if self.job:
            return
        if self._listed is None or self._listed[0] is not store:
            self._listed = store, Listing(store.reopened())
        elif not self._is_behind(decisions):
            return
        self._fitted_at = len(decisions.verdicts)
        self.job = self._worker.submit(_top, self._listed[1], decisions.taught())

    def _is_behind(self, decisions: Decisions) -> bool:
        changes = abs(len(decisions.verdicts) - self._fitted_at)
        return changes >= REFIT_EVERY or (changes > 0 and decisions.reviewed.keys() >= set(self._ranked))


def _top(listing: Listing, taught: Taught) -> dict[str, Suspicion]:
    table = listing.suspects(taught, AHEAD)
    stated = table.get("wikidata", [""] * len(table))
    suspicions = map(Suspicion, table["reason"], stated, listing.suggestions(table.index.to_numpy()))
    return dict(zip(table["id"], suspicions, strict=True))
