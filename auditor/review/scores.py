"""Scoring predictions, on the dataset's labels or on corrected ones."""

from collections.abc import Mapping
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from auditor.review.estimates import Reviewed
from auditor.review.policy import Judged
from auditor.stats.intervals import Stratified, Z
from auditor.store.folder import Store

FAVOURS_THE_MODEL = (
    "Correcting only the examples that a model disagreed with favours that model: labels that it wrongly agreed "
    "with stay uncorrected. An estimate sample does not have this bias."
)


def score(gold: pd.Series, predicted: pd.Series, negative: str) -> dict[str, float]:
    """Micro precision, recall and F1 without the no-relation class, as TACRED's scorer has them.

    Macro F1 is over the relations that are given or predicted. Accuracy counts no-relation as a class.
    A ratio with nothing below the line is 0.
    """
    codes, labels = pd.factorize(pd.concat([gold, predicted]))
    given, guessed = np.split(codes, 2)
    relations = np.asarray(labels != negative)
    right, claimed, actual = (
        np.bincount(part, minlength=len(labels))[relations] for part in (given[given == guessed], guessed, given)
    )
    return {
        "precision": float(right.sum() / max(claimed.sum(), 1)),
        "recall": float(right.sum() / max(actual.sum(), 1)),
        "f1": float(2 * right.sum() / max(claimed.sum() + actual.sum(), 1)),
        "macro_f1": float((2 * right / (claimed + actual)).mean()) if relations.any() else 0.0,
        "accuracy": float((given == guessed).sum() / max(len(given), 1)),
    }


def corrected_gold(judged: Judged, prediction: str) -> str | None:
    """Any relation that holds is right. None leaves the example out."""
    if judged.lacks_label:
        return None
    if prediction in judged.facts.holds:
        return prediction
    return judged.facts.holds[0] if judged.wrong else judged.label


def corrected_score(
    labels: pd.Series, predicted: pd.Series, judged: Mapping[str, Judged], negative: str
) -> dict[str, float]:
    rows = [each.row for each in judged.values()]
    gold = labels.copy()
    gold.iloc[rows] = [
        corrected_gold(*pair) for pair in zip(judged.values(), predicted.iloc[rows].tolist(), strict=True)
    ]
    return score(gold[gold.notna()], predicted[gold.notna()], negative)


def estimated_f1(labels: pd.Series, predicted: pd.Series, reviewed: Reviewed, negative: str) -> dict[str, float] | None:
    """The F1 if every label were reviewed: the known counts, plus the change in them that the sample shows.

    This is the difference estimator, with a linearised interval for the ratio (Särndal et al. 1992).
    """
    design = Stratified(reviewed.sizes, reviewed.strata)
    if (design.drawn < np.minimum(2, design.sizes)).any():
        return None

    def counts(gold: Any, guess: Any) -> np.ndarray:
        return np.array(
            [2.0 * ((gold == guess) & (gold != negative)), 1.0 * (gold != negative) + 1.0 * (guess != negative)]
        )

    changes = np.zeros((2, len(reviewed.rows)))
    for place, (each, guess) in enumerate(zip(reviewed.judged, predicted.iloc[reviewed.rows].tolist(), strict=True)):
        if each:
            gold = corrected_gold(each, guess)
            changes[:, place] = (0 if gold is None else counts(gold, guess)) - counts(each.label, guess)
    above, below = counts(labels, predicted).mean(1) + [design.mean(change) for change in changes]
    if below <= 0:
        return None
    f1 = above / below
    margin = Z * sqrt(design.variance(changes[0] - f1 * changes[1])) / below
    low, estimate, high = np.clip([f1 - margin, f1, f1 + margin], 0, 1).tolist()
    return {"estimate": estimate, "low": low, "high": high}


def evaluate(
    store: Store, judged: Mapping[str, Judged] | None = None, reviewed: Reviewed | None = None
) -> dict[str, Any]:
    """The audit's own scores, with each imported model's under `models`. With `judged`, on corrected labels."""
    labels, negative = store.examples["label"], store.negative

    def scores(predicted: pd.Series) -> dict[str, Any]:
        original = score(labels, predicted, negative)
        if judged is None:
            return original
        estimate = estimated_f1(labels, predicted, reviewed, negative) if reviewed else None
        return {**corrected_score(labels, predicted, judged, negative), "original": original, "estimated_f1": estimate}

    result: dict[str, Any] = {**scores(store.predictions["prediction"]), "examples": len(labels), "models": []}
    if len(store.run.get("models", [])) > 1:
        models = [
            {"name": name, **scores(column)}
            for name, column in store.read(store.run_folder() / "models.parquet").items()
        ]
        for model in models:
            model["rank"] = 1 + sum(other["f1"] > model["f1"] for other in models)
            if judged is not None:
                model["original_rank"] = 1 + sum(other["original"]["f1"] > model["original"]["f1"] for other in models)
        result["models"] = sorted(models, key=lambda model: model["rank"])
    if judged is not None:
        result["corrected"] = sum(bool(each.correction) for each in judged.values())
        result["left_out"] = sum(each.lacks_label for each in judged.values())
        result["caution"] = FAVOURS_THE_MODEL
    return result
