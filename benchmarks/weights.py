"""Fits the signals' weights on every set's truth, and writes them into the package. Usage: weights.py"""

from collections.abc import Collection

import msgspec
import numpy as np
from noisy_sets import FAMILIES, NAMES, noisy_set
from scipy import optimize, special

from auditor.files.writing import write_json
from auditor.signals.signal import KINDS, MISSING, UNSUPPORTED
from auditor.signals.weights import FILE, Formula, Weights

MOST_ERRORS = 700  # a set with more is scaled down, so that it does not decide alone
FEWEST_ERRORS = 20
WEIGHT_DEVIATION = 2.0
SET_DEVIATION = 0.5  # of a set's own intercept, which takes up what the signals cannot know of its noise
# docred's truth is per document, so it cannot show how often a sentence leaves its label unsaid.
OWN_DEVIATIONS = {("docred", UNSUPPORTED): 10.0}


def fit_weights(names: Collection[str], without: Collection[str] = ()) -> Weights:
    """The features in `without` get no weight."""
    return tuple(_fit(Formula(kind, read), names, without) for kind in KINDS for read in (False, True))


def unseen_weights(name: str, without: Collection[str] = ()) -> Weights:
    """Fitted on the sets that share no sentence with this one."""
    return fit_weights([other for family in FAMILIES if name not in family for other in family], without)


def _fit(formula: Formula, sets: Collection[str], without: Collection[str]) -> Formula:
    """Logistic regression. No weight is negative, since a feature only ever speaks against a label."""
    features = [feature for feature in formula.features if feature.name not in without]
    names, parts = [feature.name for feature in features], []
    for number, name in enumerate(sets):
        each, deviation = noisy_set(name), OWN_DEVIATIONS.get((name, formula.kind), SET_DEVIATION)
        signals, missing = each.ranker.signals, each.ranker.missing
        rows = formula.covers(signals, missing) if formula.has_reading else missing == (formula.kind == MISSING)
        rows = rows & ~np.isnan(each.wrong)
        intercepts = np.tile([1, *deviation * np.eye(len(sets))[number]], (rows.sum(), 1))
        share = np.full(rows.sum(), each.worth * MOST_ERRORS / max(MOST_ERRORS, each.wrong[rows].sum()))
        parts.append((np.hstack([signals.loc[rows, names].to_numpy(float), intercepts]), each.wrong[rows], share))
    design, wrong, share = map(np.concatenate, zip(*parts, strict=True))
    penalty = np.array([*np.full(len(names), WEIGHT_DEVIATION**-2), 0.01, *np.ones(len(sets))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = design @ weights
        misfit = share @ (np.logaddexp(0, odds) - wrong * odds) + penalty @ weights**2 / 2
        return misfit, design.T @ (share * (special.expit(odds) - wrong)) + penalty * weights

    # A feature that too few errors have keeps the weight that its module assumes.
    is_measured = np.count_nonzero(design[wrong == 1], 0) >= FEWEST_ERRORS
    bounds = [
        (0, None) if fits else (formula.weight(each),) * 2 for each, fits in zip(features, is_measured, strict=False)
    ]
    bounds += [(None, None)] * (1 + len(sets))
    found = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x.round(3)
    weights = {name: float(found[column]) for column, name in enumerate(names) if is_measured[column]}
    return Formula(formula.kind, formula.has_reading, float(found[len(names)]), weights | dict.fromkeys(without, 0.0))


if __name__ == "__main__":
    write_json(FILE, msgspec.to_builtins(fit_weights(NAMES)))
    print(FILE.read_text())
