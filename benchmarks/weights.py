"""Fits the signals' weights on every set's truth, into the package. Usage: weights.py [documents|triples]

With `documents` or `triples`, only the weights for those are fitted, and the others stay as they are.
"""

import sys
from collections.abc import Collection

import msgspec
import numpy as np
import pandas as pd
from common import DOCUMENT_SETS, TRIPLE_SETS
from noisy_sets import FAMILIES, NAMES, NoisySet, noisy_set
from scipy import optimize, special

from auditor.files.writing import write_json
from auditor.signals.detectors import named
from auditor.signals.signal import FURTHER, KINDS, MISSING, UNSUPPORTED
from auditor.signals.weights import FILE, FOR_IMPORTED, Formula, Weights, bundled_weights

MOST_ERRORS = 700  # a set with more is scaled down, so that it does not decide alone
FEWEST_ERRORS = 20
WEIGHT_DEVIATION = 2.0
SET_DEVIATION = 0.5  # of a set's own intercept, which takes up what the signals cannot know of its noise
# docred's truth is per document, so it cannot show how often a sentence leaves its label unsaid.
OWN_DEVIATIONS = {("docred", UNSUPPORTED): 10.0}
# Hand-made facts are seldom wrong and distant ones often, so the intercept for a document's facts lies between them.
OWN_DEVIATIONS |= {(name, UNSUPPORTED): 3.0 for name in DOCUMENT_SETS}


def fit_weights(sets: Collection[NoisySet], without: Collection[str] = ()) -> Weights:
    """For sentences. The features in `without` get no weight."""
    return tuple(_fit(Formula(kind, read), sets, without) for kind in KINDS for read in (False, True))


def document_weights(
    sets: Collection[NoisySet], without: Collection[str] = (), for_sentences: Weights | None = None
) -> Weights:
    """Too few facts are wrong to fit much on, so a fact keeps the weights that a sentence's label has."""
    missing = [Formula(MISSING, read) for read in (False, True)]
    facts = [each for each in for_sentences or bundled_weights() if each.kind == UNSUPPORTED and not each.in_document]
    formulas = [*missing, *facts, Formula(FURTHER, has_reading=False)]
    return tuple(_fit(msgspec.structs.replace(each, in_document=True), sets, without) for each in formulas)


def with_triples(weights: Weights, sets: Collection[NoisySet]) -> Weights:
    """The `weights`, with those of the features that only triples by name have. Nothing else changes."""
    own = [feature.name for feature in named.FEATURES]

    def extended(formula: Formula) -> Formula:
        kept = {each.name: formula.weight(each) for each in formula.features if each.name not in own}
        fitted = _fit(msgspec.structs.replace(formula, weights=kept), sets).weights
        others = {name: weight for name, weight in formula.weights.items() if name not in own}
        return msgspec.structs.replace(formula, weights=others | {name: fitted[name] for name in own if name in fitted})

    return tuple(extended(each) if each.kind == UNSUPPORTED and not each.in_document else each for each in weights)


def held_out_weights(noisy: NoisySet, without: Collection[str] = ()) -> list[tuple[np.ndarray, Weights]]:
    """For each half of a set's documents: its rows, and weights fitted on the other half and on the other set."""
    others = other_documents(noisy.name)
    half = pd.factorize(noisy.ranker.examples["document"])[0] % 2
    first, second = (np.flatnonzero(half == number) for number in (0, 1))
    return [
        (own, document_weights([noisy.subset(other), *others], without))
        for own, other in ((first, second), (second, first))
    ]


def other_documents(name: str) -> list[NoisySet]:
    return [noisy_set(other) for other in DOCUMENT_SETS if other != name]


def unrelated(name: str) -> list[str]:
    """The sets that share no sentence with this one."""
    return [other for family in FAMILIES if name not in family for other in family]


def unseen_weights(name: str) -> Weights:
    if name in TRIPLE_SETS:
        return with_triples(bundled_weights(), [noisy_set(other) for other in TRIPLE_SETS if other != name])
    return fit_weights([noisy_set(other) for other in unrelated(name)])


def _fit(formula: Formula, sets: Collection[NoisySet], without: Collection[str] = ()) -> Formula:
    """Logistic regression. No weight is negative, since a feature only ever speaks against a label.

    The weights that `formula` has already are kept.
    """
    features = [feature for feature in formula.features if feature.name not in without]
    names, parts = [feature.name for feature in features], []
    for number, each in enumerate(sets):
        deviation = OWN_DEVIATIONS.get((each.name, formula.kind), SET_DEVIATION)
        signals, missing = each.ranker.signals, each.ranker.missing
        wrong = each.further_holds if formula.kind == FURTHER else each.wrong
        takes_all = formula.kind in KINDS and not formula.has_reading  # whether they were read or not
        rows = missing == (formula.kind == MISSING) if takes_all else formula.covers(signals, missing)
        rows = rows & ~np.isnan(wrong)
        intercepts = np.tile([1, *deviation * np.eye(len(sets))[number]], (rows.sum(), 1))
        share = np.full(rows.sum(), each.worth * MOST_ERRORS / max(MOST_ERRORS, wrong[rows].sum()))
        parts.append((np.hstack([signals.loc[rows, names].to_numpy(float), intercepts]), wrong[rows], share))
    design, wrong, share = map(np.concatenate, zip(*parts, strict=True))
    penalty = np.array([*np.full(len(names), WEIGHT_DEVIATION**-2), 0.01, *np.ones(len(sets))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = design @ weights
        misfit = share @ (np.logaddexp(0, odds) - wrong * odds) + penalty @ weights**2 / 2
        return misfit, design.T @ (share * (special.expit(odds) - wrong)) + penalty * weights

    # A feature that too few errors have keeps the weight that its module assumes.
    is_measured = np.count_nonzero(design[wrong == 1], 0) >= FEWEST_ERRORS
    is_measured[: len(names)] &= ~np.isin(names, list(formula.weights))
    bounds = [
        (0, None) if fits else (formula.weight(each),) * 2 for each, fits in zip(features, is_measured, strict=False)
    ]
    bounds += [(None, None)] * (1 + len(sets))
    found = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x.round(3)
    weights = {name: float(found[column]) for column, name in enumerate(names) if is_measured[column]}
    weights = formula.weights | weights | dict.fromkeys(without, 0.0)
    return msgspec.structs.replace(formula, intercept=float(found[len(names)]), weights=weights)


if __name__ == "__main__":
    weights = tuple(formula for formula in bundled_weights() if formula != FOR_IMPORTED)
    if "triples" not in sys.argv:
        kept = tuple(formula for formula in weights if not formula.in_document)
        sentences = kept if "documents" in sys.argv else fit_weights(list(map(noisy_set, NAMES)))
        weights = (*sentences, *document_weights(list(map(noisy_set, DOCUMENT_SETS)), (), sentences))
    if "documents" not in sys.argv:
        weights = with_triples(weights, list(map(noisy_set, TRIPLE_SETS)))
    write_json(FILE, msgspec.to_builtins(weights))
    print(FILE.read_text())
