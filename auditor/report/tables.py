"""The report's tables that commands print too, from the plain results that `Audit` returns."""

import msgspec

from auditor.report.document import Table
from auditor.report.sections import experiments, scores
from auditor.review.evaluation import Evaluation


def experiment_table(result: object) -> Table:
    return experiments.experiment_table(msgspec.convert(result, experiments.Experiment))


def score_tables(evaluation: object) -> list[Table]:
    return scores.score_tables(msgspec.convert(evaluation, Evaluation))
