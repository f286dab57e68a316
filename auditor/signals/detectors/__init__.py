"""One module for each signal. To add one, list it here and run benchmarks/weights.py."""

from auditor.signals.detectors import entailment, entity_types, model_doubt, stated, structure, word_patterns

SIGNALS = (
    model_doubt.SIGNAL,
    word_patterns.SIGNAL,
    structure.SIGNAL,
    entity_types.SIGNAL,
    stated.SIGNAL,
    entailment.SIGNAL,
)
FEATURES = tuple(feature for signal in SIGNALS for feature in signal.features)
GROUPS = tuple(group for signal in SIGNALS for group in signal.groups)
