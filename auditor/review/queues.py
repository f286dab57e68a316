"""What each reviewer sees next, while several work at once."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from auditor.errors import AuditorError
from auditor.review.estimates import ErrorRate, error_rate
from auditor.review.policy import CONFLICT, Decisions
from auditor.review.sampling import lot
from auditor.signals.listing import Listing
from auditor.signals.taught import Taught
from auditor.store.folder import Store
from auditor.store.ledger import Facts, Verdict, add_verdicts, withdraw_verdicts
from auditor.store.samples import read_samples

SUSPECTS, CONFLICTS, CATEGORIES = "suspects", "conflicts", "category"
SUSPECTS_AHEAD = 500
REFIT_EVERY = 5
HELD_SECONDS = 120
SHARED_ONE_IN = 5  # of a sample's examples go to every reviewer, to measure their agreement


@dataclass(frozen=True)
class Turn:
    example: str | None
    done: int
    total: int | None


class Desk:
    """Hold `lock` while calling any method."""

    def __init__(self, store: Store) -> None:
        self.store, self.listing, self.lock = store, Listing(store), threading.Lock()
        self.judged = Decisions(store)
        self._showing: dict[str, tuple[str, float]] = {}
        self._refitter = ThreadPoolExecutor(1)
        self._suspects, self._fitted_at = self._ranked(self.judged.taught()), len(self.judged)
        self._refit: Future[list[str]] | None = None

    def queues(self) -> dict[str, tuple[str, list[str]]]:
        """Each queue's title and examples. Categories are dealt together, so that a row's place gives nothing away."""
        self.judged.refresh()
        queues = {}
        places: dict[str, int] = {}
        for sample in read_samples(self.store.database):
            if sample.kind == "estimate":
                queues[f"estimate-{sample.seed}"] = f"Error-rate sample, seed {sample.seed}", sample.examples
            else:
                places |= {id: min(place, places.get(id, place)) for place, id in enumerate(sample.examples)}
        if places:
            queues[CATEGORIES] = "Category samples", sorted(places, key=lambda id: (places[id], lot(-1, id)))
        queues[SUSPECTS] = "Suspects", self._suspects
        queues[CONFLICTS] = ("Conflicts to settle", [id for id, each in self.judged.items() if each.facts == CONFLICT])
        return queues

    def next_turn(self, queue: str, reviewer: str, *, second_opinions: bool = False) -> Turn:
        queues = self.queues()
        if queue not in queues:
            raise AuditorError("That list does not exist. Reload the page.")
        examples = self._current_suspects() if queue == SUSPECTS else queues[queue][1]
        waiting = (
            examples
            if queue == CONFLICTS
            else [id for id in examples if self._awaits(id, queue, reviewer, second_opinions)]
        )
        # An example on someone else's screen is passed over, but not for long: if they have gone, it would be a gap.
        taken = {
            id
            for other, (id, since) in self._showing.items()
            if other != reviewer and time.monotonic() - since < HELD_SECONDS
        }
        example = next((id for id in waiting if id not in taken), waiting[0] if waiting else None)
        self._showing[reviewer] = example or "", time.monotonic()
        if queue == SUSPECTS:
            return Turn(example, sum(reviewer.casefold() in each.opinions for each in self.judged.values()), None)
        return Turn(example, len(examples) - len(waiting), len(examples))

    def record(self, queue: str, reviewer: str, example: str, facts: Facts, note: str) -> int:
        through = () if queue in (SUSPECTS, CONFLICTS) else (queue.partition("-")[0],)
        verdict = Verdict(example, reviewer, facts, note, through, queue == CONFLICTS)
        return add_verdicts(self.store, [verdict])[0]

    def undo(self, verdict: int, reviewer: str) -> str:
        self.judged.refresh()
        found = self.judged.verdicts.get(verdict)
        if found is None or found.person != reviewer.casefold():
            raise AuditorError("That verdict is not yours, or is already undone.")
        withdraw_verdicts(self.store.database, [verdict])
        return found.example

    def running_estimate(self) -> ErrorRate | None:
        return error_rate(self.judged)

    def _awaits(self, id: str, queue: str, reviewer: str, second_opinions: bool) -> bool:
        each = self.judged.get(id)
        if each is None:
            return True
        shared = second_opinions or (queue != SUSPECTS and lot(-2, id)[0] % SHARED_ONE_IN == 0)
        return shared and reviewer.casefold() not in each.opinions

    def _current_suspects(self) -> list[str]:
        """The ranking is refitted in the background, so that the next example never waits for it."""
        if self._refit and (self._refit.done() or all(id in self.judged for id in self._suspects)):
            self._suspects, self._refit = self._refit.result(), None
        if self._refit is None and len(self.judged) - self._fitted_at >= REFIT_EVERY:
            self._refit, self._fitted_at = (
                self._refitter.submit(self._ranked, self.judged.taught()),
                len(self.judged),
            )
            if all(id in self.judged for id in self._suspects):
                return self._current_suspects()
        return self._suspects

    def _ranked(self, taught: Taught) -> list[str]:
        rows: np.ndarray = self.listing.ranked(taught)[:SUSPECTS_AHEAD]
        return self.store.examples["id"].iloc[rows].tolist()
