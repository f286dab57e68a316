"""Correcting a relation's wording on the spot, and having it read."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager

import msgspec
import numpy as np

from auditor.corpus.relations.relation import turned
from auditor.errors import AuditorError
from auditor.predictions.current import predictions_of
from auditor.progress import Advance, Progress
from auditor.report.sentences import Piece, pieces
from auditor.review.questions import Questions
from auditor.review.rewording import reword
from auditor.signals.reading import has_started, read_claims
from auditor.store.folder import Store

SHOWN = 3
LOOKED_AT = 200
LONGEST = 300


class Typical(msgspec.Struct, frozen=True):
    pieces: list[Piece]
    head: str
    tail: str


def typical_examples(store: Store, questions: Questions, label: str, besides: int) -> list[Typical]:
    """They show which way round the dataset uses a label. The sentence of row `besides` is being judged blind."""
    rows = np.flatnonzero(store.examples["label"] == label)
    sureness = predictions_of(store).table["label_probability"].to_numpy()[rows]
    surest = store.examples.iloc[rows[np.argsort(-sureness, kind="stable")[:LOOKED_AT]]].drop_duplicates("text")
    others = surest[surest["text"] != store.examples["text"].iloc[besides]]
    shortest = others.loc[others["text"].iloc[: 4 * SHOWN].str.len().nsmallest(SHOWN).index]
    return [Typical(pieces(each, None, shorten=True), *questions.names(each.Index)) for each in shortest.itertuples()]


def correct_wording(store: Store, questions: Questions, label: str, wording: str) -> None:
    """It becomes the user's own, as if `--relations` had given it."""
    wording = " ".join(wording.split()).rstrip(".")
    if not ("{head}" in wording and "{tail}" in wording) or len(wording) > LONGEST:
        raise AuditorError("The wording is one short statement with both {head} and {tail} in it.")
    if label == store.negative:
        raise AuditorError(f"{label} means no relation, so it has no wording.")
    reword(store, {questions.other_way(label): turned(wording), label: wording})


class Rereader(Progress):
    """Has the reader read new wording in the background. It watches its own progress, so that it can stop."""

    def __init__(self) -> None:
        self.job: Future[None] | None = None
        self._worker, self._is_stopped = ThreadPoolExecutor(1, "auditor-reader"), False

    def start(self, store: Store) -> None:
        if has_started(store):
            self.job = self._worker.submit(read_claims, Store(store.folder, self, store.device), wait=True)

    def is_running(self) -> bool:
        """Raises a failure, once."""
        if self.job and self.job.done():
            job, self.job = self.job, None
            job.result()
        return self.job is not None

    def stop(self) -> None:
        """What it has read is kept, and the next command that needs the rest reads it."""
        self._is_stopped = True
        self._worker.shutdown(cancel_futures=True)

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        def advance(amount: float) -> None:
            if self._is_stopped:
                raise CancelledError

        yield advance
