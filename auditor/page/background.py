"""Long jobs that the page starts, one after another, and how far they have come."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager

import msgspec
import rich.progress

from auditor.errors import AuditorError
from auditor.progress import Advance, Progress
from auditor.store.folder import Store

Work = Callable[[Store], object]


class Activity(msgspec.Struct, frozen=True):
    job: str = ""
    task: str = ""
    share: float | None = None
    seconds_left: float | None = None  # of the task
    failure: str = ""


class Background(Progress):
    """A job reports its progress here, which is also how it is stopped. `outer` hears all of it too."""

    def __init__(self, outer: Progress) -> None:
        self._outer, self._worker, self._is_stopped = outer, ThreadPoolExecutor(1, "auditor-background"), False
        self._jobs: dict[str, Future[None]] = {}
        self._failed: dict[str, tuple[str, Store, Work]] = {}
        self._running = ""
        self._timing = rich.progress.Progress(disable=True, speed_estimate_period=300)  # it only keeps the times

    def start(self, title: str, store: Store, work: Work) -> None:
        """`work` gets the audit as it is when its turn comes."""
        self._failed.pop(title, None)
        self._jobs[title] = self._worker.submit(self._run, title, store, work)

    def due(self) -> set[str]:
        """The jobs that wait, run, or have failed and wait for `retry`."""
        return {title for title, job in list(self._jobs.items()) if not job.done() or title in self._failed}

    @property
    def unfinished(self) -> list[Future[None]]:
        return [job for job in list(self._jobs.values()) if not job.done()]

    def retry(self) -> None:
        for title, (_, store, work) in list(self._failed.items()):
            self.start(title, store, work)

    def stop(self) -> None:
        """What the job has finished is kept, and the next command that needs the rest goes on from there."""
        self._is_stopped = True
        if self._running:
            self.notice(f"Stopping: {self._running}. What is finished is kept.")
        self._worker.shutdown(cancel_futures=True)

    def activity(self) -> Activity:
        failure = next((message for message, *_ in list(self._failed.values())), "")
        for task in self._timing.tasks:
            if task.total:
                return Activity(self._running, task.description, task.percentage / 100, task.time_remaining, failure)
        return Activity(self._running, failure=failure)

    def notice(self, message: str) -> None:
        self._outer.notice(message)

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        def advance(amount: float) -> None:
            if self._is_stopped:
                raise CancelledError
            self._timing.advance(task, amount)
            tell_outer(amount)

        with self._outer.task(description, total, done) as tell_outer:
            task = self._timing.add_task(description, total=total, completed=int(done))
            try:
                yield advance
            finally:
                self._timing.remove_task(task)

    def _run(self, title: str, store: Store, work: Work) -> None:
        self._running, store = title, store.reopened()
        store.progress = self
        try:
            work(store)
        except CancelledError:
            pass
        except Exception as error:
            if not isinstance(error, AuditorError | OSError):
                logging.getLogger(__name__).exception("%s failed", title)
            self._failed[title] = f"{title} has stopped. {error}", store, work
        finally:
            self._running = ""
