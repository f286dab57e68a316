"""The paper's experiments, and one on what cleaning does for a model."""

from collections.abc import Callable
from typing import Any

from auditor.experiments import cleaning, comparisons, re_representation
from auditor.experiments.trials import Trials

EXPERIMENTS: dict[str, Callable[[Trials], dict[str, Any]]] = {
    "granularity": comparisons.granularity,
    "type-subsets": comparisons.type_subsets,
    "shortcuts": comparisons.shortcuts,
    "heads": comparisons.heads,
    "re-representation": re_representation.re_representation,
    "cleaning": lambda trials: cleaning.cleaning(trials.store, trials, trials.limit),
}
