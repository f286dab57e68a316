"""An audit's signals, from whatever the reader has answered so far. Nothing here runs a model or waits for one."""

from dataclasses import replace
from pathlib import Path

import msgspec
import pandas as pd

from auditor.corpus.relations import Relations
from auditor.predictions.current import Chosen, predictions_of
from auditor.signals.reader.answers import Answers
from auditor.signals.reader.choice import Reader
from auditor.signals.reader.claims import Claims
from auditor.signals.reader.readings import Readings
from auditor.signals.signal import Evidence
from auditor.signals.table import signal_table
from auditor.store.artifacts import Artifact
from auditor.store.data import read_whole
from auditor.store.folder import Store
from auditor.store.records import STATEMENTS, TYPES, Fetched, OwnRelations
from auditor.store.state import Record

CODE = ("signals/detectors", "signals/signal.py", "signals/table.py", "corpus/relations")
READER_CODE = (*CODE, "signals/reader")
ENTRIES = (TYPES, STATEMENTS, Fetched.entry, OwnRelations.entry)
FILE = "signals.parquet"
ANSWERS = "readings"


class ChosenWording(Record, frozen=True):
    """By label, where the reader prefers another candidate to the first."""

    entry = "chosen_wording"
    wording: dict[str, str] = {}


class ReadSoFar(Record, frozen=True):
    """Replaced after each round of reading, so it also tells when the signals have changed."""

    entry = "read_so_far"
    reader: Reader
    folder: str  # of its answers
    stamp: str
    claims: int
    finished: str = ""  # the key of all that was asked for, once it is read


class Inputs(msgspec.Struct, frozen=True):
    predictions: str
    entries: list[str | None]


def audit_relations(store: Store, *, with_choices: bool = True) -> Relations:
    fetched = (store.state.get(Fetched) or Fetched()).details
    own = (store.state.get(OwnRelations) or OwnRelations()).details
    known = {label: {**fetched.get(label, {}), **own.get(label, {})} for label in {*fetched, *own}}
    chosen = (with_choices and store.state.get(ChosenWording)) or ChosenWording()
    return Relations(store.negative, known, chosen.wording)


def evidence_of(store: Store) -> Evidence:
    """With each label's first wording, since the reader's choices depend on this."""
    predictions = predictions_of(store)
    return Evidence(
        store.examples,
        predictions.table,
        audit_relations(store, with_choices=False),
        votes=not predictions.run.has_probabilities,
        statements=store.state.table(STATEMENTS),
        links=(store.state.get(Fetched) or Fetched()).links,
    )


def inputs_of(store: Store, *more: str | None) -> Inputs:
    return Inputs(predictions_of(store).run.key, [*store.state.identities(*ENTRIES), *more])


def _find_patterns(store: Store, inputs: Inputs, folder: Path) -> None:
    with store.progress.task("Looking for patterns in the labels"):
        signal_table(evidence_of(store)).to_parquet(folder / FILE)


def readings_of(store: Store, claims: Claims, relations: Relations) -> Readings:
    return Readings(replace(evidence_of(store), relations=relations), PATTERNS.current(store, inputs_of(store)), claims)


def signals_of(store: Store, readings: Readings | None = None) -> pd.DataFrame:
    """A row per example. Whoever has the audit's `readings` at hand saves time by passing them."""
    entries = [*ENTRIES, Chosen.entry, ChosenWording.entry, ReadSoFar.entry]
    return store.kept("signals", entries, lambda: _signals(store, readings))


def _signals(store: Store, readings: Readings | None) -> pd.DataFrame:
    if (read := store.state.get(ReadSoFar)) is None:
        return PATTERNS.current(store, inputs_of(store))

    def build(store: Store, inputs: Inputs, folder: Path) -> None:
        answers = Answers(store.folder / ANSWERS / read.folder)
        own = readings or readings_of(store, Claims(store.examples), audit_relations(store))
        own.with_answers(answers).to_parquet(folder / FILE)

    inputs = inputs_of(store, read.stamp, *store.state.identities(ChosenWording.entry))
    return replace(PATTERNS, name="signals/read", code=READER_CODE, build=build).current(store, inputs)


PATTERNS = Artifact("signals/patterns", CODE, _find_patterns, lambda folder: read_whole(folder / FILE))
