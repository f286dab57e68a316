"""The tables of what `evaluate` found."""

from dataclasses import replace
from typing import Any

import msgspec

from auditor.errors import counted, some
from auditor.estimates.evaluation import Evaluation
from auditor.presentation.tables import Cell, Gap, Percent, Share, Table
from auditor.presentation.words import sentences
from auditor.stats.scores import Scores

SCORES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "macro_f1": "Macro F1", "accuracy": "Accuracy"}


def score_tables(evaluation: Evaluation | dict[str, Any]) -> list[Table]:
    scores = msgspec.convert(evaluation, Evaluation)
    caveats = (scores.caution,) if scores.caution else ()
    return [replace(table, caveats=caveats) for table in (_overall(scores), _models(scores)) if table.rows]


def _cells(scores: Scores) -> list[Cell]:
    return [Percent(getattr(scores, name)) for name in SCORES]


def _overall(scores: Evaluation) -> Table:
    rows: list[list[Cell]] = [["As given", *_cells(scores.original or scores)]]
    if scores.original:
        rows.append(["Corrected where reviewed, which favours the model", *_cells(scores)])
    if estimate := scores.estimated_f1:
        rows.append(["All corrected, estimated from the random sample", None, None, Share(estimate), None, None])
    note = sentences(
        len(scores.models) > 1 and f"These are the scores of the {len(scores.models)} models taken together.",
        estimate and "Quote the last row, with its 95% interval.",
        estimate
        and estimate.best_case - estimate.worst_case >= 0.001
        and f"Undecided labels could put it anywhere from {estimate.worst_case:.1%} to {estimate.best_case:.1%}.",
        scores.corrected
        and f"For these scores, {counted(scores.corrected, 'label')} took what the verdicts say holds.",
        scores.left_out and f"The scores leave out {counted(scores.left_out, 'rejected example')} with no new label.",
        scores.unpredicted
        and f"The scores leave out {counted(scores.unpredicted, 'new example')} with no prediction yet.",
        "F1 leaves out no-relation, as is standard. Accuracy counts it.",
    )
    return Table("Scores", ["Labels", *SCORES.values()], rows, note, "scores", totals=(2,) if estimate else ())


def _models(scores: Evaluation) -> Table:
    rows: list[list[Cell]]
    if not scores.original:
        rows = [[model.name, model.rank, *_cells(model)] for model in scores.models]
        return Table("Each imported model", ["Model", "Rank", *SCORES.values()], rows, name="models", folded=True)
    rows = [
        [
            model.name,
            model.rank,
            model.original_rank,
            Percent((model.original or model).f1),
            Percent(model.f1),
            Share(model.estimated_f1),
            Gap(scores.differences.get(model.name)) if model is not scores.models[0] else None,
        ]
        for model in scores.models
    ]
    columns = ["Model", "Rank", "Rank before", "F1 before", "F1 corrected", "F1 estimated for all labels"]
    title = "Each imported model, before and after correction"
    return Table(
        title, [*columns, "Points from the best"], rows, _best(scores), "models", folded=not scores.differences
    )


def _best(scores: Evaluation) -> str:
    if not scores.differences:
        return "The ranks are by the partly corrected F1. To compare fairly, review `auditor sample --estimate 400`."
    best, tied = scores.models[0], scores.tied_with_best
    return sentences(
        f"The ranks are by the estimated F1, and {best.name} has the highest.",
        f"The sample cannot tell it from {counted(len(tied), 'other model')}, whose difference may be 0: {some(tied)}."
        if tied
        else "The sample tells it from every other model.",
        tied and "A larger sample narrows the intervals, and so do verdicts that name the relation that holds.",
    )
