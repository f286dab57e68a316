"""What the routing model, or the imported ones, think of each label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.relations import Relations
from auditor.signals.signal import MISSING, UNSUPPORTED, Feature, Found, Offer, Reason, Signal, SignalInputs

FLOOR = 1e-5
SURE, SECOND_CHOICE = 0.85, 0.1  # the confidence of a suggestion with all of the model's probability, and with none
PRIOR_EXAMPLES = 0.2  # at the mean confidence of all labels, for each label's threshold
NOTABLE_ODDS = -2.0  # of some relation holding; lower ones are no reason to doubt "no relation"
# Chosen on `docred`, `mixed` and `pgr`.
LEAST_TEMPERING = 0.1
COMPARED_CHARACTERS, UNLIKE = 400, 0.003  # of a text, and the cosine of two that share nothing
TRUST = 5  # leaves the odds alone where noisy labels explain the misfit as well as overconfidence does
IMPOSSIBLE = 1e-12  # stands in for a probability of 0
LEAST_DRAWN = 0.05  # a model learns a part of the noise, so the fit finds too little
SUREST = 8.0  # log-odds, so that verdicts can still overrule a model
CELLS = 200_000  # of the matrix, to fit on and to work on at once


def find(inputs: SignalInputs) -> Found:
    no_relation, predicted = inputs.no_relation, _predicted(inputs)
    doubt = predicted * _label_doubt(inputs, predicted) if predicted.any() else _word_doubt(inputs)
    columns = {
        "model_related": no_relation * related_log_odds(inputs),
        "model_doubt": ~no_relation * doubt,
        "imported_odds": np.where(predicted, wrong_log_odds(inputs), np.nan),
    }
    return Found(columns, list(_offers(inputs, predicted)))


def wrong_log_odds(inputs: SignalInputs) -> np.ndarray:
    """[example] the log-odds that its label is wrong, from the user's own probabilities. NaN if there are none.

    No fitted weight suits a model that we have never seen. So we take each label to be the true one or, for some share
    of them, a random draw. We fit that share and the model's temperature to the labels, and apply Bayes' rule.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, logsumexp

    if inputs.imported is None or inputs.documents:  # a document's pair may have several labels
        return np.full(len(inputs.examples), np.nan)
    matrix, given = inputs.imported.to_numpy(), inputs.imported.columns.get_indexer(inputs.examples["label"])
    every, labels = np.arange(len(given)), matrix.shape[1]

    def against(rows: np.ndarray, sharpness: float) -> np.ndarray:
        """The model's log-odds that the true label is another."""
        logits = sharpness * np.log(matrix[rows].astype(float) + IMPOSSIBLE)
        own = np.arange(labels) == given[rows, None]
        return logsumexp(logits, 1, b=~own) - logits[own]

    def misfit(guess: np.ndarray) -> float:
        sharpness, drawn = guess
        return -np.log(drawn / labels + (1 - drawn) * expit(-against(sample, sharpness))).mean()

    pieces = 1 + matrix.size // CELLS
    sample = np.random.default_rng(0).permutation(every[_predicted(inputs)])[: CELLS // labels]
    sharpness, drawn = minimize(misfit, [1, 0.1], bounds=[(0.1, 10), (LEAST_DRAWN, 0.5)]).x
    odds = np.concatenate([against(rows, sharpness) for rows in np.array_split(every, pieces)])
    odds += np.log(drawn / (drawn + labels * (1 - drawn)))
    return SUREST * np.tanh(odds / SUREST)


def related_log_odds(inputs: SignalInputs) -> np.ndarray:
    """[example] the model's log-odds that some relation holds, tempered to fit the labels."""
    probability = _softened(inputs.predictions["related_probability"], inputs).clip(FLOOR, 1 - FLOOR)
    predicted = _predicted(inputs)
    odds = np.log(probability / (1 - probability))
    odds *= _tempering(odds[predicted], ~inputs.no_relation[predicted])
    others = odds[predicted & inputs.no_relation]
    return np.where(predicted, odds, others.mean() if len(others) else NOTABLE_ODDS)


def _tempering(odds: np.ndarray, related: np.ndarray) -> float:
    """The factor that makes these log-odds fit the dataset's labels best (Guo et al. 2017, arXiv 1706.04599).

    A model is overconfident by a different amount on each dataset, and without this no one weight would suit them all.
    The fit allows for a share of wrong labels on each side, so a model that knows better than the labels stays sure.
    The factor is at most 1, since a model that has seen the labels fits them without knowing more.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    levels, level_of = np.unique(odds.round(1), return_inverse=True)
    with_relation, without = (np.bincount(level_of, each, len(levels)) for each in (related, ~related))

    def misfit(guess: np.ndarray) -> float:
        factor, unsupported, no_relation = guess
        labelled = unsupported + (1 - unsupported - no_relation) * expit(factor * levels)
        return -float(with_relation @ np.log(labelled) + without @ np.log(1 - labelled) + TRUST * np.log(factor))

    return float(minimize(misfit, [1, 0.05, 0.05], bounds=[(LEAST_TEMPERING, 1), (FLOOR, 0.5), (FLOOR, 0.9)]).x[0])


def _predicted(inputs: SignalInputs) -> np.ndarray:
    """False for examples that a revision of the dataset added."""
    return np.broadcast_to(inputs.predictions.get("predicted", True), len(inputs.predictions)).astype(bool)


def _softened(probability: pd.Series, inputs: SignalInputs) -> np.ndarray:
    """A share of votes is no probability: a unanimous model is still often wrong."""
    return (0.03 + 0.75 * probability if inputs.votes else probability).to_numpy(float)


def _label_doubt(inputs: SignalInputs, predicted: np.ndarray) -> np.ndarray:
    """cleanlab's self-confidence against its label's threshold, on a log scale.

    A model doubts every example of a label that it has not learned, so that doubt counts for less. The threshold
    leans a little on the other labels', since a label's only example could never fall below its own.
    """
    confidence = _softened(inputs.predictions["label_probability"], inputs).clip(FLOOR)
    known = pd.Series(confidence).where(predicted)
    by_label = known.groupby(inputs.examples["label"])
    sums, counts = (by_label.transform(total).to_numpy() for total in ("sum", "count"))
    threshold = (sums + PRIOR_EXAMPLES * known.mean()) / (counts + PRIOR_EXAMPLES)
    return np.nan_to_num(np.log(threshold / confidence).clip(-1, 6) * np.sqrt(threshold))


def _word_doubt(inputs: SignalInputs) -> np.ndarray:
    """With no model: how much less the text resembles its label's other texts than all texts, on a log scale."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    examples, doubt = inputs.examples[~inputs.no_relation], np.zeros(len(inputs.examples))
    if examples.empty:
        return doubt
    stems = HashingVectorizer(token_pattern=r"\b\w{2,5}", binary=True, norm=None, dtype=np.float32)
    words = TfidfTransformer().fit_transform(stems.transform(examples["text"].str[:COMPARED_CHARACTERS])).tocoo()
    labels = pd.factorize(examples["label"])[0]

    def likeness(groups: np.ndarray) -> np.ndarray:
        """The mean cosine with the other texts of its group."""
        others = pd.Series(words.data).groupby(groups[words.row] * words.shape[1] + words.col).transform("sum")
        sums = np.bincount(words.row, words.data * (others - words.data), len(groups))
        return UNLIKE + sums / (np.bincount(groups)[groups] - 1).clip(1)

    unlikeness = pd.Series(np.log(likeness(np.zeros_like(labels)) / likeness(labels)))
    doubt[~inputs.no_relation] = unlikeness - unlikeness.groupby(labels).transform("mean")
    return doubt


def _offers(inputs: SignalInputs, predicted: np.ndarray) -> Iterator[Offer]:
    """The model's best labels other than the given one; for a no-relation pair, in either direction."""
    table, labels, negative = inputs.predictions, inputs.examples["label"], inputs.relations.negative
    no_relation = inputs.no_relation
    instead = table["prediction"].where(predicted & (table["prediction"] != labels), negative)
    yield Offer(instead.mask(no_relation, ""), 0.5)
    related = (table["related_probability"] + table.get("reverse_related", pd.Series(0.0, table.index)).fillna(0)).clip(
        FLOOR
    )
    yield Offer(table["relation_1"].where(no_relation, ""), _confidence(table["relation_probability"] / related))
    if "reverse_relation" in table:
        backward = table["reverse_relation"].fillna("").where(no_relation, "")
        yield Offer(backward, _confidence(table["reverse_probability"] / related), reversed=True)
    yield Offer(table["relation_2"].where(no_relation, ""), SECOND_CHOICE)


def _confidence(share: pd.Series) -> np.ndarray:
    return SECOND_CHOICE + 0.01 + (SURE - SECOND_CHOICE) * share.fillna(0).to_numpy()


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if not getattr(example, "predicted", True):
        return
    if example.prediction != example.label:
        yield Reason(f"the model predicts {relations.title(example.prediction)}", ("model_related", "model_doubt"))
    elif example.label == relations.negative and example.relation_1:
        yield Reason(f"the model's second choice is {relations.title(example.relation_1)}", ("model_related",))


SIGNAL = Signal(
    "routing model",
    (Feature("model_related", MISSING, 0.5, neutral=NOTABLE_ODDS), Feature("model_doubt", UNSUPPORTED, 0.5)),
    find,
    reasons,
)
