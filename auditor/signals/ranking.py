"""The order of the suspects: the signals' log-odds, refitted to the verdicts so far."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.errors import AuditorError
from auditor.signals.detectors import FEATURES, GROUPS
from auditor.signals.judges import judge_log_odds
from auditor.signals.learning import Effects, learned_log_odds
from auditor.signals.signal import KINDS, MISSING
from auditor.signals.suggestions import Suggester
from auditor.signals.taught import Taught
from auditor.signals.weights import Weights, bundled_weights, prior_log_odds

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
        values = self.signals[[feature.name for feature in FEATURES]].to_numpy(np.float32)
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

    def order(self, kind: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The unreviewed rows, first to check first and one of each set of duplicates, and their scores."""
        if kind not in (None, *KINDS):
            raise AuditorError(f"There is no kind {kind!r}. Use {' or '.join(KINDS)}.")
        rows, scores = self._scored
        wanted = slice(None) if kind is None else self.ranker.missing[rows] == (kind == MISSING)
        return rows[wanted], scores[wanted]

    @cached_property
    def _scored(self) -> tuple[np.ndarray, np.ndarray]:
        """A score is the probability, less for what has been seen much and more for what has not been tried."""
        from scipy.special import expit

        ranker, is_open = self.ranker, self.ranker.is_first.copy()
        is_open[self.taught.reviewed] = False
        rows = np.flatnonzero(is_open)
        rows = rows[np.argsort(-self.log_odds[rows], kind="stable")]
        probes = (self._probes(rows, each) for each in ranker.groups.values() if each.pure)
        scores = expit(self.log_odds[rows] + sum(probes))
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
