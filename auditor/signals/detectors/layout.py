"""What a document's layout says of a pair that has no fact: where its entities are named, how often, and as what.

It is the second opinion that word patterns are for a sentence.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import reverse_rows, sentence_keys, swapped
from auditor.model.documents import ROLES
from auditor.relations import Relations
from auditor.signals.detectors import model_doubt
from auditor.signals.signal import MISSING, Feature, Found, Reason, Signal, SignalInputs

FOLDS = 3
TRAINING_ROWS = 200_000
FEWEST_ROWS = 50  # of each class
MOST_TYPES = 200  # the rarer ones are one
OFTEN = 0.2


def find(inputs: SignalInputs) -> Found:
    if (examples := inputs.whole_documents) is None:
        return Found({"has_layout": np.zeros(len(inputs.examples), bool)})
    missing, odds = inputs.missing, related_log_odds(examples, ~inputs.missing)
    # With no second opinion, the first takes its weight.
    either = np.where(np.isnan(odds), model_doubt.related_log_odds(inputs), odds)
    facts = {role: pd.Series(~missing).groupby(examples[f"{role}_key"]).transform("sum") for role in ROLES}
    columns = {f"{role}_has_facts": missing * np.log1p(count) for role, count in facts.items()}
    return Found(
        {
            **columns,
            **examples[["sentences_apart", "shared_sentences"]],
            "layout_related": missing * either,
            "has_layout": ~np.isnan(odds),
        }
    )


def related_log_odds(examples: pd.DataFrame, related: np.ndarray) -> np.ndarray:
    """Of boosted trees that have not seen the example's document. NaN if a class is too small to learn from.

    A pair that is listed in one direction only is learned and scored in both, so that its order tells nothing.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    once = np.flatnonzero(reverse_rows(examples) < 0)
    origin = np.concatenate([np.arange(len(examples)), once])
    types = pd.concat([examples["head_type"], examples["tail_type"]]).value_counts().index[:MOST_TYPES]
    features = np.vstack([_features(examples, types), _features(swapped(examples.iloc[once]), types)])
    fold, related = (sentence_keys(examples["text"]) % FOLDS)[origin], related[origin]
    odds = np.full(len(origin), np.nan)
    for number in np.unique(fold):
        learn = np.random.default_rng(0).permutation(np.flatnonzero(fold != number))[:TRAINING_ROWS]
        if np.bincount(related[learn], minlength=2).min() >= FEWEST_ROWS:
            model = HistGradientBoostingClassifier(
                learning_rate=0.15,
                max_iter=60,
                max_leaf_nodes=15,
                l2_regularization=10,
                categorical_features=[0, 1],
                early_stopping=False,
                random_state=0,
            )
            odds[fold == number] = model.fit(features[learn], related[learn]).decision_function(
                features[fold == number]
            )
    return np.bincount(origin, odds) / np.bincount(origin)


def _features(examples: pd.DataFrame, types: pd.Index) -> np.ndarray:
    columns = [types.get_indexer(examples[f"{role}_type"]) + 1 for role in ROLES]
    for role in ROLES:
        columns += [examples[f"{role}_mentions"].map(len), examples[f"{role}_rank"]]
    between = np.maximum(examples["tail_start"] - examples["head_end"], examples["head_start"] - examples["tail_end"])
    columns += [examples["sentences_apart"], examples["shared_sentences"], between]
    columns.append(examples["tail_start"] - examples["head_start"])
    return np.stack([np.asarray(column, np.float32) for column in columns], 1)


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if example.has_layout and example.label == relations.negative and example.layout_related > np.log(OFTEN):
        pairs = f"{example.types} pairs" if example.types else "pairs"
        shared, apart = example.shared_sentences, example.sentences_apart
        placed = f"share {_sentences(shared)}" if shared else f"are {_sentences(apart)} apart"
        yield Reason(0.7 + example.layout_related / 4, f"{pairs} like this one, which {placed}, often have a fact")


def _sentences(count: int) -> str:
    return "one sentence" if count == 1 else f"{count} sentences"


SIGNAL = Signal(
    "layout",
    (Feature("layout_related", MISSING, 0.3), *(Feature(f"{role}_has_facts", MISSING, 0.2) for role in ROLES)),
    find,
    reasons,
)
