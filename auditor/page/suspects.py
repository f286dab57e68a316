"""The order of the suspects. It is refitted in the background, so that the next example never waits for it."""

import time
from concurrent.futures import Executor, Future
from dataclasses import dataclass

from auditor.review.policy import Decisions
from auditor.review.queues import Queue, Reviewer, suspects_queue
from auditor.signals.listing import Listing
from auditor.signals.taught import Taught
from auditor.store.folder import Store

AHEAD = 500
REFIT_EVERY = 5  # verdicts
REOPEN_SECONDS = 30  # to take in what other commands, such as a running reader, have added


@dataclass(frozen=True)
class Ranking:
    listing: Listing
    opened: float
    ids: list[str]

    @property
    def is_old(self) -> bool:
        return time.monotonic() - self.opened > REOPEN_SECONDS


class Suspects:
    def __init__(self, store: Store, worker: Executor) -> None:
        self._store, self._worker, self._fitted_at = store, worker, 0
        self.ranking: Ranking | None = None
        self.job: Future[Ranking] | None = None

    def queue(self, reviewer: Reviewer) -> Queue:
        return suspects_queue(
            reviewer, self.ranking.ids if self.ranking else [], "Ranking the suspects" * bool(self.job)
        )

    def keep_up(self, decisions: Decisions) -> None:
        """Called while someone is at this list. A failure of the last refit is raised here."""
        if self.job and self.job.done():
            job, self.job = self.job, None
            self.ranking = job.result()
        if self.job is None and self._is_behind(decisions):
            self._fitted_at = len(decisions.verdicts)
            self.job = self._worker.submit(self._ranked, decisions.taught())

    def _is_behind(self, decisions: Decisions) -> bool:
        if self.ranking is None or self.ranking.is_old:
            return True
        changes = abs(len(decisions.verdicts) - self._fitted_at)
        return changes >= REFIT_EVERY or (changes > 0 and all(id in decisions for id in self.ranking.ids))

    def _ranked(self, taught: Taught) -> Ranking:
        last = self.ranking
        listing = last.listing if last and not last.is_old else Listing(self._store.reopened())
        self._store = listing.store
        ids = listing.store.examples["id"].iloc[listing.ranked(taught)[:AHEAD]].tolist()
        return Ranking(listing, last.opened if last and listing is last.listing else time.monotonic(), ids)
