"""Scoring predictions, on the dataset's labels or on those that the verdicts correct. A batch is never truth here."""

import msgspec
import pandas as pd

from auditor.estimates.corrected_f1 import Corrected, corrected_gold, differences_from_best, estimated_f1
from auditor.estimates.error_rate import rate_caveat
from auditor.estimates.reviewed import reviewed_estimate
from auditor.predictions.current import predictions_of
from auditor.review.policy import Decisions
from auditor.stats.intervals import Interval, Rate
from auditor.stats.scores import Scores, score
from auditor.store.folder import Store

FAVOURS_THE_MODEL = (
    "Correcting only the examples that a model disagreed with favours that model: labels that it wrongly agreed "
    "with stay uncorrected. An error-rate sample does not have this bias."
)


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
    models: list[ModelScores]  # best first: by `estimated_f1` where there is one, and else by `f1`
    differences: dict[str, Interval] = {}  # each model's `estimated_f1` less the first one's
    tied_with_best: list[str] = []  # the other models that the sample cannot tell from the first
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

    def scored(predicted: pd.Series, sampled: Corrected | None) -> Scored:
        original = score(labels[known], predicted[known], store.negative)
        if decisions is None:
            return Scored(*msgspec.structs.astuple(original))
        estimate = estimated_f1(sampled) if sampled else None
        corrected = _corrected_score(labels, predicted, known, decisions)
        return Scored(*msgspec.structs.astuple(corrected), original=original, estimated_f1=estimate)

    def in_sample(predicted: pd.Series) -> Corrected | None:
        return Corrected.of(labels, predicted, reviewed, store.negative) if reviewed else None

    columns, together = predictions.by_model(), predictions.table["prediction"]
    sampled = {name: own for name in columns.columns if (own := in_sample(columns[name]))}
    by_name = {name: scored(columns[name], sampled.get(name)) for name in columns.columns}
    estimates = {name: each.estimated_f1.estimate for name, each in by_name.items() if each.estimated_f1}
    differences = differences_from_best(sampled, estimates) if len(estimates) == len(by_name) > 0 else {}
    f1s = list(estimates.values()) if differences else [each.f1 for each in by_name.values()]
    original_f1s = [(each.original or each).f1 for each in by_name.values()]
    models = [
        ModelScores(**msgspec.structs.asdict(own), name=name, rank=rank, original_rank=original_rank)
        for (name, own), rank, original_rank in zip(by_name.items(), _ranks(f1s), _ranks(original_f1s), strict=True)
    ]
    judged = [] if decisions is None else decisions.values()
    return Evaluation(
        **msgspec.structs.asdict(scored(together, in_sample(together))),
        examples=len(labels),
        unpredicted=int((~known).sum()),
        models=sorted(models, key=lambda model: model.rank),
        differences=differences,
        tied_with_best=[name for name, each in differences.items() if each.high >= 0][1:],
        corrected=sum(bool(each.correction) for each in judged),
        left_out=sum(each.lacks_label for each in judged),
        caution="" if decisions is None else f"{FAVOURS_THE_MODEL} {rate_caveat(decisions)}".strip(),
    )


def _ranks(values: list[float]) -> list[int]:
    """The highest is 1, and equals share a rank."""
    return [1 + sum(other > own for other in values) for own in values]


def _corrected_score(labels: pd.Series, predicted: pd.Series, known: pd.Series, decisions: Decisions) -> Scores:
    rows, gold = [each.row for each in decisions.values()], labels.copy()
    gold.iloc[rows] = [
        corrected_gold(*pair) for pair in zip(decisions.values(), predicted.iloc[rows].tolist(), strict=True)
    ]
    scored = known & gold.notna()
    return score(gold[scored], predicted[scored], decisions.negative)
