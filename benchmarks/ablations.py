"""What detection loses without each signal, feature, stage and adjustment. Usage: ablations.py

The weights are fitted again each time, on other sets. `documents` has those of the other half of its documents.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import show
from noisy_sets import FAMILIES, NAMES, NoisySet, noisy_set
from sklearn.metrics import average_precision_score, roc_auc_score
from weights import fit_weights, held_out_weights, unrelated

from auditor.signals.detectors import SIGNALS, entailment, model_doubt
from auditor.signals.reader.answers import KeptAnswers
from auditor.signals.reader.claims import ClaimWriter
from auditor.signals.reader.interview import Interview
from auditor.signals.reader.small import Trust
from auditor.signals.reader.student import Student
from auditor.signals.stored import ANSWERS, ReadSoFar, audit_relations, interview_of
from auditor.signals.weights import further_log_odds, prior_log_odds

BY_AP = ("docred", "mixed", "conll04-planted")  # the others are scored by ROC AUC

Sets = Mapping[str, NoisySet]


def figures(sets: Sets, without: Collection[str] = ()) -> pd.Series:
    """The figures of detection.py and documents.py, with no weight for the features in `without`."""
    found = {}
    for family in FAMILIES:
        weights = fit_weights([sets[other] for other in unrelated(family[0])], without)
        for name in family:
            noisy, score = sets[name], average_precision_score if name in BY_AP else roc_auc_score
            rows = ~np.isnan(noisy.wrong) & (noisy.ranker.missing | (name != "docred"))
            odds = prior_log_odds(noisy.ranker.signals, noisy.ranker.missing, weights)
            found[name] = score(noisy.wrong[rows], odds[rows])
    return pd.Series(found | _of_documents(sets["documents"], without))


def _of_documents(noisy: NoisySet, without: Collection[str]) -> dict[str, float]:
    """The AP of the pairs with no fact, and of the further facts that are offered."""
    signals, no_fact = noisy.ranker.signals, noisy.ranker.missing
    wrong, further = np.zeros((2, len(signals)))
    for own, weights in held_out_weights(noisy, without):
        wrong[own] = prior_log_odds(signals, no_fact, weights)[own]
        further[own] = further_log_odds(signals, weights)[own]
    offered = (signals["further"] != "").to_numpy()
    return {
        "documents": average_precision_score(noisy.wrong[no_fact], wrong[no_fact]),
        "further facts": average_precision_score(noisy.further_holds[offered], further[offered]),
    }


@cache
def _interview(name: str) -> tuple[Interview, KeptAnswers]:
    store = noisy_set(name).store
    read = store.state.get(ReadSoFar)
    interview = interview_of(store, ClaimWriter(store.examples), audit_relations(store), read.plan)
    return interview, KeptAnswers(store.folder / ANSWERS / read.folder)


def _models_columns(name: str) -> Mapping:
    return model_doubt.find(_interview(name)[0].inputs).columns


def _readers_columns(name: str) -> pd.DataFrame:
    interview, answers = _interview(name)
    return interview.with_answers(answers)[["has_reading", *(each.name for each in entailment.SIGNAL.features)]]


def _plain_doubt(inputs, predicted) -> np.ndarray:
    return -np.log(inputs.predictions["label_probability"].to_numpy(float).clip(model_doubt.FLOOR))


# What stands in for each stage or adjustment, and the columns that it changes.
STAGES = {
    "tempering the model's odds": (model_doubt, "_tempering", lambda odds, related: 1.0, _models_columns),
    "a threshold for each label": (model_doubt, "_label_doubt", _plain_doubt, _models_columns),
    "the student": (Student, "expected", lambda self, answers: answers * np.nan, _readers_columns),
    "rereading": (Trust, "combined", lambda self, base: self.small, _readers_columns),
}


def ablated(sets: Sets) -> Iterator[tuple[str, pd.Series]]:
    def changed(columns: Callable[[str], Mapping]) -> Sets:
        return {name: each.with_signals(each.ranker.signals.assign(**columns(name))) for name, each in sets.items()}

    for signal in SIGNALS:
        names = [feature.name for feature in signal.features]
        if signal is entailment.SIGNAL:
            yield signal.name, figures(changed(lambda name: {"has_reading": False}))
        elif any(each.ranker.signals[names].any(axis=None) for each in sets.values()):
            yield signal.name, figures(sets, names)
        else:
            continue
        if len(names) > 1:
            yield from ((f"  {name}", figures(sets, [name])) for name in names)
    for title, (owner, name, stand_in, columns) in STAGES.items():
        with patch.object(owner, name, stand_in):
            yield title, figures(changed(columns))


if __name__ == "__main__":
    every = {name: noisy_set(name) for name in (*NAMES, "documents")}
    whole = figures(every)
    losses = {title: whole - found for title, found in ablated(every)}
    show("With everything, and the loss without each part", pd.DataFrame({"everything": whole} | losses).T)
