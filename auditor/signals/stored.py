"""Computing the suspects' signals for an audit, once."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from auditor.files.digests import digest
from auditor.files.writing import replacing
from auditor.progress import Progress
from auditor.signals import claims
from auditor.signals.listing import audit_relations, model_free_signals
from auditor.signals.signals import with_entailment
from auditor.store.folder import Store

CHUNK = 2_000


@dataclass(frozen=True)
class Entailment:
    model: str = claims.MODEL
    budget: int = claims.BUDGET  # claims; 0 turns the signal off


def chosen_entailment(store: Store, model: str | None, budget: int | None) -> Entailment:
    """What was asked for, and otherwise what the audit used last."""
    last = Entailment(**store.state.get("entailment_choice", {}))
    return Entailment(model or last.model, last.budget if budget is None else budget)


def signals_key(store: Store, entailment: Entailment | None) -> str:
    inputs = [
        store.state.get(name)
        for name in ("types", "statements", "property_links", "fetched_relations", "user_relations")
    ]
    return digest(
        store.run["key"], inputs, entailment if entailment and entailment.budget and store.dataset["has_text"] else None
    )


def update_signals(store: Store, entailment: Entailment | None, device: str | None, progress: Progress) -> None:
    """Without `entailment` no model runs. The signals are stored before it starts, so that they outlast a failure."""
    current = store.state.get("signals", {})
    if entailment:
        store.record(entailment_choice=vars(entailment))
    wanted = signals_key(store, entailment)
    if current.get("key") == wanted or (entailment is None and current.get("base") == wanted):
        return
    labels, relations = store.examples["label"], audit_relations(store)
    base = signals_key(store, None)
    signals = store.table("signals") if current.get("key") == base else None
    if signals is None:
        with progress.task("Looking for patterns in the labels"):
            signals = model_free_signals(store)
        store.save_table("signals", signals, base, base=base, entailment=None)
    if entailment and wanted != base:
        asked = claims.choose_claims(store.examples, signals, relations, entailment.budget)
        answers = asked.assign(log_odds=_entail(store, asked, entailment.model, device, progress))
        provenance = {"model": entailment.model, "claims": len(asked)}
        store.save_table(
            "signals",
            with_entailment(signals, labels, store.negative, answers),
            wanted,
            base=base,
            entailment=provenance,
        )


def _entail(store: Store, asked: pd.DataFrame, name: str, device: str | None, progress: Progress) -> np.ndarray:
    """Answers are kept by sentence and claim, so that a new model or an interruption does not ask them again."""

    @cache
    def model() -> Any:
        from auditor.model.entailment import EntailmentModel
        from auditor.model.hardware import Hardware

        return EntailmentModel(name, Hardware(device))

    folder = store.folder / "tables" / f"entailment-{digest(name)}"
    keys = pd.Series([digest(*pair) for pair in zip(asked["sentence"], asked["claim"], strict=True)], dtype="str")
    known = {
        key: odds
        for path in folder.glob("[!.]*.parquet")
        for key, odds in pd.read_parquet(path).itertuples(index=False)
    }
    pending = asked.assign(key=keys)[~keys.isin(known)].drop_duplicates("key")
    pending = pending.sort_values("sentence", key=lambda sentences: sentences.str.len(), kind="stable")
    with progress.task("Checking what the sentences state", len(pending)) as advance:
        for start in range(0, len(pending), CHUNK):
            chunk = pending.iloc[start : start + CHUNK]
            odds = model().log_odds(chunk["sentence"].tolist(), chunk["claim"].tolist(), advance)
            with replacing(folder / f"{digest(chunk['key'].tolist())}.parquet") as scratch:
                chunk[["key"]].assign(log_odds=odds).to_parquet(scratch, index=False)
            known.update(zip(chunk["key"], odds.tolist(), strict=True))
    return keys.map(known).to_numpy(float)
