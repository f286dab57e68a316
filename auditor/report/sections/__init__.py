"""The report's sections, in the order of their reader's questions. A new one is a module here and a line below."""

from collections.abc import Callable

from auditor.report.document import Section
from auditor.report.findings import Findings
from auditor.report.sections import (
    data,
    disagreements,
    experiments,
    fixes,
    judge,
    method,
    model_view,
    noise,
    relations,
    scores,
    suspects,
    triples,
    wording,
)

SECTIONS: list[Callable[[Findings], Section]] = [
    noise.section,
    triples.section,
    relations.section,
    fixes.section,
    disagreements.section,
    judge.section,
    suspects.section,
    scores.section,
    data.section,
    wording.section,
    experiments.section,
    model_view.section,
    method.section,
]
