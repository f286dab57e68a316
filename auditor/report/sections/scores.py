"""What the predictions score, on the labels as given and as corrected."""

import msgspec

from auditor.estimates.evaluation import Evaluation, evaluate
from auditor.presentation.scores import score_tables
from auditor.report.document import Section
from auditor.report.findings import Findings

TITLE = "What do the predictions score?"


class Data(msgspec.Struct, frozen=True):
    scores: Evaluation | None = None
    corrected_scores: Evaluation | None = None


def section(found: Findings) -> Section:
    if not found.predictions:
        return Section("evaluation", TITLE, Data())
    given = evaluate(found.store)
    corrected = evaluate(found.store, found.decisions) if found.decisions else None
    return Section("evaluation", TITLE, Data(given, corrected), score_tables(corrected or given))
