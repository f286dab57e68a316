"""An audit's signals, and the reader's answers that go into them."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.relations import Relations
from auditor.files.digests import digest, model_identity
from auditor.files.writing import replacing
from auditor.predictions.current import predictions_of
from auditor.signals import claims
from auditor.signals.signals import base_signals, with_entailment
from auditor.store.artifacts import Artifact, is_whole
from auditor.store.folder import Store
from auditor.store.records import STATEMENTS, TYPES, Fetched, OwnRelations, ReaderChoice

CHUNK = 2_000


class Inputs(msgspec.Struct, frozen=True):
    predictions: str
    entries: list[str | None]
    reader: tuple[str, int] | None


def audit_relations(store: Store) -> Relations:
    fetched = (store.state.get(Fetched) or Fetched()).details
    own = (store.state.get(OwnRelations) or OwnRelations()).details
    return Relations(
        store.negative, {label: {**fetched.get(label, {}), **own.get(label, {})} for label in {*fetched, *own}}
    )


def _build(store: Store, inputs: Inputs, folder: Path) -> None:
    predictions, relations = predictions_of(store), audit_relations(store)
    with store.progress.task("Looking for patterns in the labels"):
        signals = base_signals(
            store.examples,
            predictions.table,
            relations,
            votes=not predictions.run.has_probabilities,
            statements=store.state.table(STATEMENTS),
            links=(store.state.get(Fetched) or Fetched()).links,
        )
    if inputs.reader:
        asked = claims.choose_claims(store.examples, signals, relations, inputs.reader[1])
        answers = asked.assign(log_odds=_entail(store, asked, inputs.reader[0]))
        signals = with_entailment(signals, store.examples["label"], store.negative, answers)
    signals.to_parquet(folder / "signals.parquet")


SIGNALS = Artifact(
    "signals", ("signals", "corpus/relations"), _build, lambda folder: pd.read_parquet(folder / "signals.parquet")
)


def signals_of(store: Store, *, read: bool = False) -> pd.DataFrame:
    """With `read`, the reader is run if it has not been. Otherwise no model runs."""
    choice = store.state.get(ReaderChoice) or ReaderChoice()
    budget = claims.BUDGET if choice.budget is None else choice.budget
    entries = store.state.identities(TYPES, STATEMENTS, Fetched.entry, OwnRelations.entry)
    reader = (choice.model or claims.MODEL, budget) if budget and store.dataset.has_text else None
    inputs = Inputs(predictions_of(store).run.key, entries, reader)
    if not read and not is_whole(SIGNALS.folder(store, SIGNALS.key(inputs))):
        inputs = msgspec.structs.replace(inputs, reader=None)
    return SIGNALS.current(store, inputs)


def read_claims(store: Store, model: str | None = None, budget: int | None = None) -> None:
    """The audit remembers a `model` and a `budget`."""
    last = store.state.get(ReaderChoice) or ReaderChoice()
    choice = ReaderChoice(model or last.model, last.budget if budget is None else budget)
    with store.state.together():
        if choice != last:
            store.state.put(choice)
        signals_of(store, read=True)


def _entail(store: Store, asked: pd.DataFrame, name: str) -> np.ndarray:
    """Answers are kept by sentence and claim, so that a new model or an interruption does not ask them again."""

    @cache
    def model() -> Any:
        from auditor.model.entailment import EntailmentModel
        from auditor.model.hardware import Hardware

        return EntailmentModel(name, Hardware(store.device))

    folder = store.folder / "readings" / digest(model_identity(name))
    keys = pd.Series([digest(*pair) for pair in zip(asked["sentence"], asked["claim"], strict=True)], dtype="str")
    known = {
        key: odds
        for path in folder.glob("[!.]*.parquet")
        for key, odds in pd.read_parquet(path).itertuples(index=False)
    }
    pending = asked.assign(key=keys)[~keys.isin(known)].drop_duplicates("key")
    pending = pending.sort_values("sentence", key=lambda sentences: sentences.str.len(), kind="stable")
    with store.progress.task("Checking what the sentences state", len(pending)) as advance:
        for start in range(0, len(pending), CHUNK):
            chunk = pending.iloc[start : start + CHUNK]
            odds = model().log_odds(chunk["sentence"].tolist(), chunk["claim"].tolist(), advance)
            with replacing(folder / f"{digest(chunk['key'].tolist())}.parquet") as scratch:
                chunk[["key"]].assign(log_odds=odds).to_parquet(scratch, index=False)
            known.update(zip(chunk["key"], odds.tolist(), strict=True))
    return keys.map(known).to_numpy(float)
