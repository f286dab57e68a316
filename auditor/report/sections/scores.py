"""What the predictions score, on the labels as given and as corrected."""

from auditor.estimates.evaluation import evaluate
from auditor.presentation.scores import score_tables
from auditor.report.document import Section
from auditor.report.findings import Findings

TITLE = "What do the predictions score?"


def section(found: Findings) -> Section:
    if not found.predictions:
        return Section("evaluation", TITLE, {"scores": None, "corrected_scores": None})
    given = evaluate(found.store)
    corrected = evaluate(found.store, found.decisions) if found.decisions else None
    data = {"scores": given, "corrected_scores": corrected}
    return Section("evaluation", TITLE, data, score_tables(corrected or given))
