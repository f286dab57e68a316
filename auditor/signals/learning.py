"""What verdicts add to the signals' log-odds: logistic regression, with priors centred on no change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

PURE = 0.99  # the share of wrong labels in a group where all are wrong, allowing for slips
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


@dataclass(frozen=True)
class Effects:
    """A shift of the log-odds for each group of examples or, with `values`, a slope."""

    codes: np.ndarray  # per example; 0 is no group
    deviation: float
    pure: float = 0.0  # the share of groups in which every label is wrong
    values: np.ndarray | None = None

    def counts(self, rows: np.ndarray, amounts: np.ndarray | None = None) -> np.ndarray:
        """By group."""
        return np.bincount(self.codes[rows], amounts, self.codes.max() + 1)


def learned_log_odds(
    prior: np.ndarray, slopes: np.ndarray, effects: Sequence[Effects], rows: np.ndarray, wrong: np.ndarray
) -> np.ndarray:
    """`slopes` has a column for each feature, scaled by how far its weight may move. `wrong` is 0 or 1, at `rows`."""
    from scipy import optimize, sparse, special

    if not len(rows):
        return prior
    blocks, seen = [sparse.csr_array(slopes[rows])], []
    for each in effects:
        present, columns = np.unique(each.codes[rows], return_inverse=True)
        values = each.deviation * (each.codes[rows] > 0) * (1 if each.values is None else each.values[rows])
        blocks.append(sparse.csr_array((values, (np.arange(len(rows)), columns))))
        seen.append(present)
    design, offset = sparse.hstack(blocks, format="csr").astype(float), prior[rows]
    transposed = design.T.tocsr()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = offset + design @ weights
        misfit = np.logaddexp(0, odds) - wrong * odds
        return misfit.sum() + weights @ weights / 2, transposed @ (special.expit(odds) - wrong) + weights

    weights = optimize.minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B", tol=1e-6).x
    first, *parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks])[:-1])
    odds, impure = prior + slopes @ first.astype(slopes.dtype), np.ones(len(prior))
    fitted = offset + design @ weights
    for each, present, part in zip(effects, seen, parts, strict=True):
        shifts = np.zeros(each.codes.max() + 1)
        shifts[present] = part * each.deviation
        odds += shifts[each.codes] if each.values is None else shifts[each.codes] * each.values
        if each.pure:
            impure *= 1 - _purity(each, rows, wrong, fitted - shifts[each.codes[rows]])[each.codes]
    probability = special.expit(odds)
    raised = probability + (1 - impure) * (PURE - probability)
    return np.where(raised > probability, special.logit(raised), odds)


def _purity(effects: Effects, rows: np.ndarray, wrong: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """By group, how far the verdicts have raised the chance that all of it is wrong, from 0 to 1.

    A Gaussian shift would need dozens of verdicts to say so. `odds` are those of `rows` without the group's shift:
    wrong labels that were expected anyway show nothing.
    """
    from scipy import special

    if_pure = effects.counts(rows, np.log(np.where(wrong, PURE, 1 - PURE)))
    shifted = (special.log_expit((2 * wrong - 1) * (odds + effects.deviation * node)) for node in NODES)
    by_shift = np.stack([effects.counts(rows, each) for each in shifted], 1)
    otherwise = special.logsumexp(by_shift, 1, b=NODE_WEIGHTS / NODE_WEIGHTS.sum())
    chance = special.expit(special.logit(effects.pure) + if_pure - otherwise)
    chance[0] = 0
    return ((chance - effects.pure) / (1 - effects.pure)).clip(0)
