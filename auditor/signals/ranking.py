"""The order of the suspects: the signals' log-odds, refitted to the verdicts so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.errors import AuditorError
from auditor.signals.detectors import FEATURES, GROUPS
from auditor.signals.signal import KINDS, MISSING
from auditor.signals.suggestions import Suggester
from auditor.signals.taught import Taught
from auditor.signals.weights import Weights, bundled_weights, further_log_odds, prior_log_odds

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


SLOPE_DEVIATION = 0.4  # how far verdicts may move what a feature typically adds to the log-odds
PROBE, PROBED_SIZE = 1.0, 5  # a probe's log-odds rise with the log of its group's size above this
PROBE_GROWTH = 4
PLAIN, PLAIN_VERDICTS = (0.7, 0.9), 3  # the share of a relation that is wrong, from unclear to plain


class Discount(NamedTuple):
    """Each example of a group that is reviewed, or listed ahead, makes the next one less worth a place."""

    most: float
    examples: float  # after which it has reached two thirds of that

    def after(self, seen: np.ndarray) -> np.ndarray:
        return -self.most * np.expm1(-seen / self.examples)


BY_KIND, BY_RELATION, ONCE_PLAIN = Discount(0.25, 30), Discount(0.03, 15), Discount(0.3, 60)


class Ranker:
    """`examples` and `signals` have a row per example. Fitting is quick, so it can follow every verdict."""

    def __init__(
        self, examples: pd.DataFrame, signals: pd.DataFrame, negative: str, weights: Weights | None = None
    ) -> None:
        self.examples, self.signals = examples.reset_index(drop=True), signals.reset_index(drop=True)
        self.negative, self.weights = negative, weights or bundled_weights()
        self.missing = (examples["label"] == negative).to_numpy()
        self.prior = prior_log_odds(signals, self.missing, self.weights)

    def subset(self, rows: np.ndarray) -> "Ranker":
        """Of these examples alone, numbered from 0."""
        return Ranker(self.examples.iloc[rows], self.signals.iloc[rows], self.negative, self.weights)

    def fit(self, taught: Taught) -> "Fitted":
        return Fitted(self, taught)

    @cached_property
    def is_first(self) -> np.ndarray:
        """False for an exact duplicate of an earlier example."""
        return ~self.signals["twin"].duplicated().to_numpy()

    @cached_property
    def kinds(self) -> Effects:
        return Effects(self.missing + 1, 1.5)

    @cached_property
    def relations(self) -> Effects:
        """By the label, or for a no-relation pair by the suggestion."""
        return self._effects(self.signals["suggestion"].where(self.missing, self.examples["label"]), 1.0, pure=0.03)

    @cached_property
    def groups(self) -> dict[str, Effects]:
        return {each.column: self._effects(self.signals[each.column], each.deviation, each.pure) for each in GROUPS}

    @cached_property
    def effects(self) -> list[Effects]:
        # A wording may be poor, so verdicts also show how far the signals can be trusted on each relation.
        level = pd.Series(self.prior).groupby(self.relations.codes).transform("mean").to_numpy()
        trust = Effects(self.relations.codes * ~self.missing, 0.25, values=self.prior - level)
        numbered = [self._by_kind(self.signals[column].to_numpy(), 0.7) for column in ("sentence", "head", "tail")]
        return [self.kinds, self.relations, trust, *self.groups.values(), *numbered]

    @cached_property
    def slopes(self) -> np.ndarray:
        values = self.signals[[feature.name for feature in FEATURES if feature.kind in KINDS]].to_numpy(np.float32)
        typical = np.sqrt(np.square(values).sum(0) / np.count_nonzero(values, 0).clip(1))
        return values * (SLOPE_DEVIATION / typical.clip(1)).astype(np.float32)

    @cached_property
    def suggester(self) -> Suggester:
        codes = {column: effects.codes for column, effects in self.groups.items()}
        return Suggester(self.examples["label"], self.signals, self.negative, codes)

    def _effects(self, values: pd.Series, deviation: float, pure: float = 0.0) -> Effects:
        return self._by_kind((pd.factorize(values)[0] + 1) * (values != "").to_numpy(), deviation, pure)

    def _by_kind(self, codes: np.ndarray, deviation: float, pure: float = 0.0) -> Effects:
        """No group holds both kinds of label."""
        return Effects((2 * codes + self.missing) * (codes > 0), deviation, pure)


class Fitted:
    """`probability` is each example's of a wrong label, given the signals and what was `taught`."""

    def __init__(self, ranker: Ranker, taught: Taught) -> None:
        from scipy.special import expit

        self.ranker, self.taught = ranker, taught
        decided = {row: each.wrong for row, each in taught.findings.items() if each.wrong is not None}
        self.decided = np.array([row for row in decided if ranker.is_first[row]], int)
        self.wrong = np.array([decided[row] for row in self.decided.tolist()], float)
        odds = ranker.prior
        if len(self.decided):
            odds = learned_log_odds(odds, ranker.slopes, ranker.effects, self.decided, self.wrong)
        self.judge_log_odds = judge_log_odds(odds, ranker.relations.codes, taught) if taught.answers else 0 * odds
        self.log_odds = odds + self.judge_log_odds
        self.probability: np.ndarray = expit(self.log_odds)

    @cached_property
    def suggestions(self) -> pd.DataFrame:
        """Per example: `label`, `reversed`, the `confidence` that it holds if the label is wrong, and its `rule`."""
        return self.ranker.suggester.suggest(self.taught, self.ranker.is_first)

    @cached_property
    def further(self) -> np.ndarray:
        """Each example's probability that its pair also has the relation in the signals' `further`; 0 without one.

        A verdict that does not name that relation counts against it.
        """
        from scipy.special import expit

        ranker, findings = self.ranker, self.taught.findings
        probability, rows = np.zeros(len(ranker.prior)), np.flatnonzero(ranker.signals["further"] != "")
        if len(rows):
            signals, labels = ranker.signals.iloc[rows], ranker.examples["label"].iloc[rows]
            seen = np.flatnonzero(np.isin(rows, self.decided))
            held = [Directed(name) in findings[row].holds for row, name in signals["further"].iloc[seen].items()]
            alike = signals.groupby([labels, "further"]).ngroup().to_numpy() + 1
            effects = [Effects(np.ones(len(rows), int), 1.0), Effects(alike, 1.5)]
            prior, no_slopes = further_log_odds(signals, ranker.weights), np.zeros((len(rows), 0))
            probability[rows] = expit(learned_log_odds(prior, no_slopes, effects, seen, np.array(held, float)))
        return probability

    @cached_property
    def lacks_further(self) -> np.ndarray:
        """Where a further fact is likelier than a wrong label, and so is what the example is listed for."""
        return self.further > self.probability

    @cached_property
    def missing(self) -> np.ndarray:
        """Where an example is listed for a missing relation."""
        return self.ranker.missing | self.lacks_further

    def order(self, kind: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The unreviewed rows, first to check first and one of each set of duplicates, and their scores."""
        if kind not in (None, *KINDS):
            raise AuditorError(f"There is no kind {kind!r}. Use {' or '.join(KINDS)}.")
        rows, scores = self._scored
        wanted = slice(None) if kind is None else self.missing[rows] == (kind == MISSING)
        return rows[wanted], scores[wanted]

    @cached_property
    def _scored(self) -> tuple[np.ndarray, np.ndarray]:
        """A score is the probability, less for what has been seen much and more for what has not been tried."""
        from scipy.special import expit, logit

        ranker, is_open = self.ranker, self.ranker.is_first.copy()
        is_open[self.taught.reviewed] = False
        rows = np.flatnonzero(is_open)
        odds = np.where(self.lacks_further, logit(self.further), self.log_odds)
        rows = rows[np.argsort(-odds[rows], kind="stable")]
        probes = (self._probes(rows, each) for each in ranker.groups.values() if each.pure)
        scores = expit(odds[rows] + sum(probes))
        in_kind, in_relation = (self._seen_before(rows, each) for each in (ranker.kinds, ranker.relations))
        is_plain = self._plainness()[ranker.relations.codes[rows]] * ~ranker.missing[rows]
        scores *= (1 - BY_KIND.after(in_kind)) * (1 - BY_RELATION.after(in_relation))
        scores *= 1 - is_plain * ONCE_PLAIN.after(in_relation)
        order = np.argsort(-scores, kind="stable")
        return rows[order], scores[order]

    def _probes(self, rows: np.ndarray, groups: Effects) -> np.ndarray:
        """Log-odds for the best few `rows` of each group that may be all wrong; more of them as long as they are."""
        codes, wrong = groups.codes[rows], groups.counts(self.decided, self.wrong)
        at_stake = np.log((groups.counts(rows) / PROBED_SIZE).clip(1)) * (wrong == groups.counts(self.decided))
        is_next = (codes > 0) & (self._seen_before(rows, groups) <= PROBE_GROWTH * wrong[codes])
        return PROBE * at_stake[codes] * is_next

    def _plainness(self) -> np.ndarray:
        """By relation, from 0 to 1: verdicts have shown that nearly all of it is wrong, which is a job for `fix`."""
        relations, everything = self.ranker.relations, np.arange(len(self.probability))
        wrong = relations.counts(everything, self.probability) / relations.counts(everything).clip(1)
        return np.interp(wrong, PLAIN, (0, 1)) * (relations.counts(self.decided) / PLAIN_VERDICTS).clip(0, 1)

    def _seen_before(self, rows: np.ndarray, effects: Effects) -> np.ndarray:
        """How many of each row's group have a verdict, or come before it in `rows`."""
        codes = effects.codes[rows]
        return effects.counts(self.decided)[codes] + pd.Series(codes).groupby(codes, sort=False).cumcount().to_numpy()
