"""The rounds of `fix` as a list. The next one is drawn, in the background, when the last is finished."""

from concurrent.futures import Executor, Future

from auditor.fixes.rounds import fix, open_round
from auditor.fixes.stored import Campaign, campaign_of
from auditor.review.policy import Decisions
from auditor.review.queues import FIX, Queue, Turn
from auditor.store.folder import Store


class Rounds:
    def __init__(self, worker: Executor) -> None:
        self._worker = worker
        self._drawn_for: Campaign | None = None
        self.job: Future[object] | None = None

    def queue(self, store: Store, decisions: Decisions) -> Queue:
        """It counts against the whole budget, since rounds mean nothing to the reviewer."""
        campaign = campaign_of(store)
        waiting = [Turn(ask.id, FIX, ask.claim) for ask in open_round(store, decisions)]
        preparing = "Drawing the next round" if self._can_draw(campaign) else ""
        total = campaign.budget if preparing or waiting else campaign.reviews
        title = "Checks for bulk fixes"
        return Queue(FIX, title, waiting, campaign.reviews - len(waiting), max(total, campaign.reviews), preparing)

    def keep_up(self, store: Store, decisions: Decisions) -> None:
        """Called while someone is at this list. A failure of the last draw is raised here, and it is tried again."""
        campaign = campaign_of(store)
        if self.job and self.job.done():
            job, self.job = self.job, None
            job.result()
            self.forget()
            # `store` may be from just before the draw ended.
            if campaign_of(store.reopened()) == campaign and not open_round(store, decisions):
                self._drawn_for = campaign
        elif self.job is None and self._can_draw(campaign) and not open_round(store, decisions):
            self.job = self._worker.submit(fix, store.reopened())

    def forget(self) -> None:
        """After an undo, which may have opened a row again."""
        self._drawn_for = None

    def _can_draw(self, campaign: Campaign) -> bool:
        return campaign.reviews < campaign.budget and campaign != self._drawn_for
