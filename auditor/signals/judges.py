"""What a language model's answers add to the other signals, however good or bad it is.

On each label the judge has two unknown rates: of doubting a wrong label, and of doubting a right one. People's verdicts
show them directly. So does, more faintly, how the judge's doubt rises with the other signals' score, which is what
counts before there are verdicts. Labels share what they show through a common prior that is fitted too.
"""

import numpy as np

from auditor.signals.taught import Taught

RATES = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98])
IF_WRONG, IF_RIGHT = (rates.ravel() for rates in np.meshgrid(RATES, RATES))
LEVELS = np.linspace(-6, 5, 12)  # of the other signals' log-odds
SHIFTS = np.linspace(-3, 3, 7)  # by which those may be off for a whole label
SHIFT_DEVIATION = 1.0
MOST_UNREVIEWED = 400  # answers on a label count as no more than this, so that verdicts can outweigh them
PRIOR_LABELS = 1.0


def judge_log_odds(log_odds: np.ndarray, labels: np.ndarray, taught: Taught) -> np.ndarray:
    """What to add to each example's `log_odds` of a wrong label; 0 where no model answered. `labels` are codes."""
    from scipy.special import expit, logit, softmax

    added = np.zeros(len(log_odds))
    if not taught.answers:
        return added
    rows = np.fromiter(taught.answers, int)
    doubt = np.array([answer.doubt for answer in taught.answers.values()])
    wrong = np.array([taught.findings[row].wrong if row in taught.findings else None for row in rows.tolist()], float)
    groups = np.unique(labels[rows], return_inverse=True)[1]
    levels = np.abs(log_odds[rows, None] - LEVELS).argmin(1)
    known = ~np.isnan(wrong)
    unreviewed = _counts(groups[~known], levels[~known], doubt[~known], (groups.max() + 1, len(LEVELS)))
    unreviewed *= np.minimum(1, MOST_UNREVIEWED / unreviewed.sum((1, 2), keepdims=True).clip(1))
    reviewed = _counts(groups[known], wrong[known].astype(int), doubt[known], (groups.max() + 1, 2))

    said = np.stack([_either(IF_RIGHT), _either(IF_WRONG)], 1)  # [judge, wrong, answer]
    truth = _either(expit(LEVELS + SHIFTS[:, None]))  # [shift, level, wrong]
    joint = np.einsum("slw,jwa->jslwa", truth, said)
    fit = np.tensordot(unreviewed, np.log(joint.sum(3)), ([1, 2], [2, 3])) - (SHIFTS / SHIFT_DEVIATION) ** 2 / 2
    fit += np.tensordot(reviewed, np.log(said), ([1, 2], [1, 2]))[..., None]
    likelihood = softmax(fit, (1, 2))  # [label, judge, shift]
    posterior = likelihood * _common_prior(likelihood.sum(2))[:, None]
    posterior /= posterior.sum((1, 2), keepdims=True)
    chance = np.tensordot(posterior, joint[:, :, :, 1] / joint.sum(3), 2)  # [label, level, answer]
    effects = (logit(chance) - LEVELS[:, None])[groups, levels]
    added[rows] = (effects * _either(doubt)).sum(1)
    return added


def _either(probability: np.ndarray) -> np.ndarray:
    return np.stack([1 - probability, probability], -1)


def _counts(groups: np.ndarray, kinds: np.ndarray, doubt: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """[label, kind, answer]. A probability counts towards both answers."""
    counts = np.zeros((*shape, 2))
    np.add.at(counts, (groups, kinds), _either(doubt))
    return counts


def _common_prior(likelihood: np.ndarray) -> np.ndarray:
    """How common each kind of judge is among the labels, by EM from a belief that it is a little better than chance."""
    belief = np.exp(1.5 * (IF_WRONG - IF_RIGHT))
    prior = belief = belief / belief.sum()
    for _ in range(20):
        shares = likelihood * prior
        prior = (shares / shares.sum(1, keepdims=True)).sum(0) + PRIOR_LABELS * belief
        prior /= prior.sum()
    return prior
