"""Why an example is a suspect. A signal words its reasons, and the fitted weights say how strong each one is.

An `example` here has the columns of the examples, the predictions and the signals.
"""

from typing import Any

from auditor.corpus.examples import Directed
from auditor.relations import Relations
from auditor.signals.detectors import SIGNALS
from auditor.signals.signal import FURTHER, MISSING, UNSUPPORTED
from auditor.signals.weights import Formula, Weights

NOTABLE = 0.1  # the log-odds that a reason must add


def reasons(example: Any, relations: Relations, weights: Weights) -> list[str]:
    """Why its label may be wrong, strongest first."""
    case = MISSING if example.label == relations.negative else UNSUPPORTED, example.has_reading, example.in_document
    formulas = [each for each in weights if (each.kind, each.has_reading, each.in_document) == case]
    return _strongest_first(example, relations, formulas)


def further_reason(example: Any, relation: Directed, relations: Relations, weights: Weights) -> str:
    """Why a document's pair may have `relation` beside its label."""
    why = "reviewers found it on similar pairs"
    if relation == Directed(example.further):
        found = _strongest_first(example, relations, [each for each in weights if each.kind == FURTHER])
        why = found[0] if found else why
    return f"the pair may also have {relations.title(relation)}, since {why}"


def _strongest_first(example: Any, relations: Relations, formulas: list[Formula]) -> list[str]:
    added = {
        feature.name: formula.weight(feature) * (getattr(example, feature.name) - feature.neutral)
        for formula in formulas
        for feature in formula.features
    }
    strengths = {
        reason.text: sum(added.get(name, 0) for name in reason.features)
        for signal in SIGNALS
        for reason in signal.reasons(example, relations)
    }
    return [text for text in sorted(strengths, key=lambda text: -strengths[text]) if strengths[text] >= NOTABLE]
