"""Scoring predictions, on the dataset's labels or on those that the verdicts correct. A batch is never truth here."""

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.estimates.error_rate import rate_caveat
from auditor.estimates.reviewed import Reviewed, reviewed_estimate
from auditor.predictions.current import predictions_of
from auditor.review.policy import Decision, Decisions
from auditor.stats.intervals import Rate
from auditor.stats.scores import Scores, estimated_ratio, f1_terms, score
from auditor.store.folder import Store

FAVOURS_THE_MODEL = (
    "Correcting only the examples that a model disagreed with favours that model: labels that it wrongly agreed "
    "with stay uncorrected. An error-rate sample does not have this bias."
)
ANOTHER = "\0another"  # a relation that is not the predicted one


class Scored(Scores, frozen=True, kw_only=True):
    """With verdicts, `original` has the scores on the labels as given."""

    original: Scores | None = None
    estimated_f1: Rate | None = None  # with every label corrected


class ModelScores(Scored, frozen=True, kw_only=True):
    name: str
    rank: int
    original_rank: int


class Evaluation(Scored, frozen=True, kw_only=True):
    examples: int
    models: list[ModelScores]
    unpredicted: int = 0  # examples that a revision added, which the scores leave out
    corrected: int = 0
    left_out: int = 0
    caution: str = ""


def evaluate(store: Store, decisions: Decisions | None = None) -> Evaluation:
    """The audit's own scores, with each imported model's. With `decisions`, on corrected labels.

    `score` defines them, and gives 0 where one is undefined. Examples without a prediction are left out, and then
    there is no `estimated_f1`.
    """
    predictions, labels = predictions_of(store), store.examples["label"]
    known = predictions.table.get("predicted", pd.Series(True, index=labels.index))
    reviewed = reviewed_estimate(decisions) if decisions is not None and known.all() else None

    def scored(predicted: pd.Series) -> Scored:
        original = score(labels[known], predicted[known], store.negative)
        if decisions is None:
            return Scored(*msgspec.structs.astuple(original))
        estimate = estimated_f1(labels, predicted, reviewed, store.negative) if reviewed else None
        corrected = _corrected_score(labels, predicted, known, decisions)
        return Scored(*msgspec.structs.astuple(corrected), original=original, estimated_f1=estimate)

    by_name = {str(name): scored(column) for name, column in predictions.by_model().items()}
    f1s = [each.f1 for each in by_name.values()]
    original_f1s = [(each.original or each).f1 for each in by_name.values()]
    models = [
        ModelScores(**msgspec.structs.asdict(own), name=name, rank=rank, original_rank=original_rank)
        for (name, own), rank, original_rank in zip(by_name.items(), _ranks(f1s), _ranks(original_f1s), strict=True)
    ]
    judged = [] if decisions is None else decisions.values()
    return Evaluation(
        **msgspec.structs.asdict(scored(predictions.table["prediction"])),
        examples=len(labels),
        unpredicted=int((~known).sum()),
        models=sorted(models, key=lambda model: model.rank),
        corrected=sum(bool(each.correction) for each in judged),
        left_out=sum(each.lacks_label for each in judged),
        caution="" if decisions is None else f"{FAVOURS_THE_MODEL} {rate_caveat(decisions)}".strip(),
    )


def _ranks(values: list[float]) -> list[int]:
    """The highest is 1, and equals share a rank."""
    return [1 + sum(other > own for other in values) for own in values]


def corrected_gold(decision: Decision, prediction: str) -> str | None:
    """Any relation that holds is right, and one that holds in reverse is not predicted. None leaves the example out."""
    if decision.lacks_label:
        return None
    if Directed(prediction) in decision.judgement.holds:
        return prediction
    return str(decision.judgement.holds[0]) if decision.wrong else decision.label


def _corrected_score(labels: pd.Series, predicted: pd.Series, known: pd.Series, decisions: Decisions) -> Scores:
    rows, gold = [each.row for each in decisions.values()], labels.copy()
    gold.iloc[rows] = [
        corrected_gold(*pair) for pair in zip(decisions.values(), predicted.iloc[rows].tolist(), strict=True)
    ]
    scored = known & gold.notna()
    return score(gold[scored], predicted[scored], decisions.negative)


def estimated_f1(labels: pd.Series, predicted: pd.Series, reviewed: Reviewed, negative: str) -> Rate | None:
    """Micro F1 if every label were reviewed, with bounds for what the verdicts leave open.

    The error-rate sample shows how reviews change F1's two sums, and `estimated_ratio` applies that to the dataset.
    None if too little of the sample is reviewed, or if no relation is given or predicted.
    """
    if not len(reviewed.rows):
        return None
    terms, guesses = f1_terms(labels, predicted, negative), predicted.iloc[reviewed.rows].to_numpy(object)
    possible = np.array([_golds(*pair, negative) for pair in zip(reviewed.judged, guesses, strict=True)], object)
    kept = [not (each and each.judgement.status == "bad-span") for each in reviewed.judged]
    likely, least, most = (kept * f1_terms(gold, guesses, negative) - terms[:, reviewed.rows] for gold in possible.T)
    likely[:, np.isnan(reviewed.wrong) & kept] = np.nan
    if (f1 := estimated_ratio(reviewed.design, terms.mean(1), likely, least, most)) is None:
        return None
    if not reviewed.slips.any():
        return f1
    # If an answer slipped, a rejected label is right, and a confirmed one gives way to the prediction or to none.
    given = labels.iloc[reviewed.rows].to_numpy(object)
    instead = np.where(guesses != given, guesses, np.where(given == negative, ANOTHER, negative))
    otherwise = f1_terms(np.where(reviewed.wrong == 1, given, instead), guesses, negative)
    above, below = otherwise - terms[:, reviewed.rows] - likely
    whole = terms[1].mean() + reviewed.design.mean(np.nan_to_num(likely[1]))
    return reviewed.with_slips(f1, (above - f1.estimate * below) / whole)


def _golds(decision: Decision | None, guess: str, negative: str) -> tuple[str, str, str]:
    """The true label as it most likely is, and as it would be worst and best for this prediction."""
    if decision and decision.wrong is not None and (gold := corrected_gold(decision, guess)):
        return gold, gold, gold
    allowed = [each for each in (guess, negative) if not decision or decision.truth_of(Directed(each)) is not False]
    # A relation that is rejected with no more said counts as unsupported, as it does in the error rate.
    return negative if negative in allowed else ANOTHER, ANOTHER, [*allowed, ANOTHER][0]
