"""An audit's signals, from whatever the reader has answered so far. Nothing here runs a model or waits for one."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import pandas as pd
import pyarrow.parquet as pq

from auditor.corpus.examples import by_name
from auditor.model.memory import release_freed_memory
from auditor.predictions.current import Chosen
from auditor.predictions.guesses import guesses_of
from auditor.relations import Relations
from auditor.signals.detectors import signal_table
from auditor.signals.reader.answers import KeptAnswers
from auditor.signals.reader.claims import ClaimWriter
from auditor.signals.reader.interview import Interview
from auditor.signals.reader.plan import ReadingPlan
from auditor.signals.signal import SignalInputs
from auditor.store.artifacts import Artifact
from auditor.store.contents import STATEMENTS, TYPES, ChosenWording, Fetched, Guidelines, OwnRelations, StoredRecord
from auditor.store.folder import Store

CODE = (
    "signals/detectors",
    "signals/signal.py",
    "relations",
    "corpus/symmetry.py",
    "corpus/passages.py",
    "model/documents.py",
    "predictions/guesses.py",
)
ENTRIES = (TYPES, STATEMENTS, Fetched.entry, OwnRelations.entry)
FILE = "signals.parquet"
ANSWERS = "readings"


class ReadSoFar(StoredRecord, frozen=True):
    """Replaced after each round of reading, so it also tells when the signals have changed."""

    entry = "read_so_far"
    plan: ReadingPlan = msgspec.field(name="reader")
    folder: str  # of its answers
    stamp: str
    claims: int
    finished: str = ""  # the key of the signals, once all that was asked for is read


class Sources(msgspec.Struct, frozen=True):
    """What stored signals are made from."""

    predictions: str
    entries: list[str | None]
    answers: str = ""  # their stamp
    small_model: str | None = None


def audit_relations(store: Store, *, with_choices: bool = True) -> Relations:
    fetched = store.state.or_default(Fetched).details
    own = store.state.or_default(OwnRelations).details
    known = {label: {**fetched.get(label, {}), **own.get(label, {})} for label in {*fetched, *own}}
    for label, guideline in store.state.or_default(Guidelines).labels.items():
        known.setdefault(label, {})["guideline"] = guideline
    chosen = (with_choices and store.state.get(ChosenWording)) or ChosenWording()
    return Relations(store.negative, known, chosen.wording, of_triples=by_name(store.data.examples))


def signal_inputs(store: Store) -> SignalInputs:
    """With each label's first wording, since the reader's choices depend on this."""
    guesses = guesses_of(store)
    return SignalInputs(
        store.examples,
        guesses.table,
        audit_relations(store, with_choices=False),
        votes=guesses.are_votes,
        imported=guesses.imported,
        statements=store.state.table(STATEMENTS),
        links=store.state.or_default(Fetched).links,
        documents=(store.documents, store.mentions) if store.dataset.has_documents else None,
        mirrors=store.mirrors,
    )


def interview_of(store: Store, writer: ClaimWriter, relations: Relations, plan: ReadingPlan) -> Interview:
    patterns = PATTERNS.current(store, _pattern_sources(store))
    return Interview(replace(signal_inputs(store), relations=relations), patterns, writer, plan)


def trusted_small_model(store: Store) -> str | None:
    """The small reader, if its answers are part of the signals. One that was tried and disagreed is not."""
    if (read := store.state.get(ReadSoFar)) is None or not read.plan.small_model:
        return None
    interview = interview_of(store, ClaimWriter(store.examples), audit_relations(store), read.plan)
    return read.plan.small_model if interview.agreement(KeptAnswers(store.folder / ANSWERS / read.folder)) else None


def signals_of(store: Store, interview: Interview | None = None) -> pd.DataFrame:
    """A row per example. Whoever has the audit's `interview` at hand saves time by passing it."""

    def current() -> pd.DataFrame:
        if (read := store.state.get(ReadSoFar)) is None:
            return PATTERNS.current(store, _pattern_sources(store))
        artifact = replace(WITH_READER, build=partial(_add_answers, interview=interview))
        return artifact.current(store, reader_sources(store, read.plan, read.stamp))

    return store.kept("signals", [*ENTRIES, Chosen.entry, ChosenWording.entry, ReadSoFar.entry], current)


def reader_sources(store: Store, plan: ReadingPlan, stamp: str) -> Sources:
    entries = store.state.identities(*ENTRIES, ChosenWording.entry)
    return Sources(guesses_of(store).key, entries, stamp, plan.small_model)


def _pattern_sources(store: Store) -> Sources:
    return Sources(guesses_of(store).key, store.state.identities(*ENTRIES))


def _find_patterns(store: Store, sources: Sources, folder: Path) -> None:
    with store.progress.task("Looking for patterns in the labels"):
        signal_table(signal_inputs(store)).to_parquet(folder / FILE)


def _add_answers(store: Store, sources: Sources, folder: Path, interview: Interview | None = None) -> None:
    read = store.state.get(ReadSoFar)
    assert read is not None
    interview = interview or interview_of(store, ClaimWriter(store.examples), audit_relations(store), read.plan)
    interview.with_answers(KeptAnswers(store.folder / ANSWERS / read.folder)).to_parquet(folder / FILE)


def _load(folder: Path) -> pd.DataFrame:
    """A column at a time: the whole would be held three times over, while the reader's model is in memory too."""
    release_freed_memory()
    with pq.ParquetFile(folder / FILE) as file:
        columns = {name: file.read([name])[name].combine_chunks().to_pandas() for name in file.schema.names}
    return pd.DataFrame(columns, copy=False)


PATTERNS = Artifact("signals/patterns", CODE, _find_patterns, _load)
WITH_READER = Artifact("signals/read", (*CODE, "signals/reader"), _add_answers, _load)
