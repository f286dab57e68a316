"""Long jobs that the page starts, one after another, and how far they have come."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec

from auditor.errors import AuditorError
from auditor.progress import Advance, Progress
from auditor.store.folder import Store

Work = Callable[[Store], object]
SETTLED_SECONDS = 2  # of a task, before its speed is taken to say how long it will last


class Activity(msgspec.Struct, frozen=True):
    job: str = ""
    task: str = ""
    share: float | None = None
    seconds_left: float | None = None  # of the task
    failure: str = ""


@dataclass
class _Task:
    description: str
    total: float | None
    done: float
    # The time and the amount at the first advance, so that loading a model does not count towards the speed.
    first: tuple[float, float] | None = None

    @property
    def seconds_left(self) -> float | None:
        if not (self.first and self.total):
            return None
        seconds, gained = time.monotonic() - self.first[0], self.done - self.first[1]
        if seconds < SETTLED_SECONDS or not gained:
            return None
        return max(0, self.total - self.done) * seconds / gained


class Background(Progress):
    """A job reports its progress here, which is also how it is stopped. `outer` hears all of it too."""

    def __init__(self, outer: Progress) -> None:
        self._outer, self._worker, self._is_stopped = outer, ThreadPoolExecutor(1, "auditor-background"), False
        self._jobs: dict[str, Future[None]] = {}
        self._failed: dict[str, tuple[str, Store, Work]] = {}
        self._running = ""
        self._tasks: list[_Task] = []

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
        for task in list(self._tasks):
            if task.total:
                share = min(1, task.done / task.total)
                return Activity(self._running, task.description, share, task.seconds_left, failure)
        return Activity(self._running, failure=failure)

    def notice(self, message: str) -> None:
        self._outer.notice(message)

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        task = _Task(description, total, done)

        def advance(amount: float) -> None:
            if self._is_stopped:
                raise CancelledError
            task.done += amount
            task.first = task.first or (time.monotonic(), task.done)
            tell_outer(amount)

        with self._outer.task(description, total, done) as tell_outer:
            self._tasks.append(task)
            try:
                yield advance
            finally:
                self._tasks.pop()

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
