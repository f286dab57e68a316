"""What a random sample says of the frozen list: where to cut it, how many changes are right, and the noise left.

It needs no store, so simulations run this very code. Each figure is first estimated for the list as it was frozen, as
if nobody had reviewed anything since. What verdicts have shown is then taken off. So later verdicts keep a figure true,
however their examples were picked.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import hypot
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed
from auditor.estimates.reviewed import Reviewed
from auditor.fixes.kinds import Kind
from auditor.fixes.listing import PREMISES
from auditor.review.policy import is_wrong
from auditor.stats.intervals import Interval
from auditor.stats.slips import Z_99
from auditor.store.ledger import Judgement

MORE_GOOD_THAN_HARM, WORTH_MAKING = 0.5, 0.8  # what the precision must be shown to pass, and be estimated to reach
REFUTING = 2  # more failed checks than passed ones, which leave a batch out
RISK = 0.05


class Accepted(msgspec.Struct, frozen=True):
    """Changes whose sample is no longer consulted, with how many of them it showed to be `wrong`."""

    size: int
    wrong: Interval
    shown: float  # the precision that they can be promised to have


@dataclass(frozen=True)
class Precision:
    """Of `changes` that were made in bulk, so many are `wrong`. The upper end holds with this `confidence`."""

    changes: int
    wrong: Interval
    confidence: float = 1 - RISK

    @property
    def most_wrong(self) -> int:
        return int(self.wrong.high + 1e-9)

    @property
    def share(self) -> Interval | None:
        """That are right. None without changes."""
        counts = self.wrong.estimate, self.most_wrong, self.wrong.low
        return Interval(*(1 - count / self.changes for count in counts)) if self.changes else None

    def as_dict(self) -> dict[str, Any]:
        share = self.share
        return {
            "measured_precision": msgspec.to_builtins(share),
            "precision_low": share and share.low,
            "most_wrong": self.most_wrong,
        }

    def of(self, changes: int) -> "Precision":
        """For another count of the same `changes`, where some were left out or were each written as two.

        The ends allow for the worst: that those were the wrong ones.
        """
        left_out, split = max(0, self.changes - changes), max(0, changes - self.changes)
        estimate, low, high = msgspec.structs.astuple(self.wrong)
        wrong = Interval(estimate * changes / max(1, self.changes), low - left_out, high + min(high, split))
        return Precision(changes, wrong.within(changes), self.confidence)

    def __str__(self) -> str:
        if (share := self.share) is None:
            return ""
        return (
            f"About {share.estimate:.0%} of the {self.changes:,} changes made in batches are right "
            f"({self.confidence:.0%} interval {_ends(share)})."
        )


class Point(msgspec.Struct, frozen=True):
    """Where the list can be cut, with the `changes` that are then made in bulk, and the share of them that is right."""

    cut: int
    changes: int
    precision: Interval
    can_be_picked: bool

    @property
    def ends(self) -> str:
        return _ends(self.precision)


@dataclass(frozen=True)
class Measured:
    """The list of `changes`, with the `verdicts` by row, and the `sample` that was drawn when it was frozen.

    The changes have a `band`, and are checks if they `were_drawn`. A band of 0 or less was accepted before, and
    `accepted` [-band] has its figures. `promised` is the precision that must be shown, or 0. `picked` is the
    last band that the user wants, or 0 to let the sample decide.
    """

    changes: pd.DataFrame
    labels: pd.Series
    negative: str
    in_documents: bool
    verdicts: Mapping[int, Judgement]
    sample: Reviewed | None = None
    accepted: Sequence[Accepted] = ()
    promised: float = 0
    withdrawn: Collection[Kind] = ()
    picked: int = 0

    @cached_property
    def is_wrong(self) -> pd.Series:
        """By change: 1 if a verdict contradicts it, 0 if one confirms it, and else NaN."""
        judged = self.changes[self.is_reviewed[self.changes["row"]]]
        outcomes = []
        for row, new, is_reversed, adds in judged[["row", "new", "reversed", "adds"]].itertuples(index=False):
            holds = self.verdicts[row].truth_of(Directed(new, is_reversed), self.negative) if new else True
            needs = np.array([holds, 1 if adds else self._label_is_wrong[row]], float)
            outcomes.append(1 if (needs == 0).any() else 1 - needs.min())
        return pd.Series(outcomes, judged.index, float).reindex(self.changes.index)

    @cached_property
    def is_reviewed(self) -> np.ndarray:
        """[row]"""
        return np.isin(np.arange(len(self.labels)), list(self.verdicts))

    @cached_property
    def checks(self) -> dict[Kind, tuple[int, int]]:
        """By batch: how many of its drawn changes have an answer, and how many of those are wrong."""
        drawn = self.changes[self.changes["were_drawn"]]
        by_kind = self.is_wrong[drawn.index].groupby(drawn["kind"], sort=False)
        return {kind: (int(own.count()), int(own.sum())) for kind, own in by_kind}

    @cached_property
    def refuted(self) -> set[Kind]:
        """The batches that their own checks speak against, so that none hides among good ones."""
        return {kind for kind, (checks, failed) in self.checks.items() if failed - (checks - failed) >= REFUTING}

    @cached_property
    def cut(self) -> int:
        """The last band that is made, or 0 for none."""
        if not self.picked:
            return self._own_cut
        return max((each.cut for each in self.points if each.can_be_picked and each.cut <= self.picked), default=0)

    @cached_property
    def points(self) -> list[Point]:
        """One after each band, with the figures that are stated if the list is cut there."""
        precisions = {cut: self.precision(self._standing(cut), cut) for cut in self._bands}
        return [
            Point(cut, each.changes, each.share, self._is_allowed(cut, self._sample_at(cut)))
            for cut, each in precisions.items()
            if each.share
        ]

    @cached_property
    def passed(self) -> pd.DataFrame:
        """The changes above the cut, before any verdict or withdrawal takes some away."""
        return self._above(self.cut)

    @cached_property
    def made(self) -> pd.DataFrame:
        """A verdict replaces its example's changes, and a fact that it rejects takes those that follow from it."""
        return self.standing[~self.is_reviewed[self.standing["row"]]]

    @cached_property
    def standing(self) -> pd.DataFrame:
        """As `made`, with the changes that verdicts have replaced."""
        return self._standing(self.cut)

    def precision(self, part: pd.DataFrame, cut: int = 0) -> Precision:
        """Of the unreviewed changes in a `part` of those that passed, or that would at another `cut`.

        The part may have been chosen for its checks, so it is allowed as many wrong changes as the whole list.
        """
        size, cut = int((~self.is_reviewed[part["row"]]).sum()), cut or self.cut
        whole = self.changes[self.changes["band"] <= cut]
        if cut:
            own, most = (self._wrong_changes(each, self._sample_at(cut)) for each in (part, whole))
            return Precision(size, Interval(own.estimate, own.low, most.high).within(size))
        pools = [self.accepted[-band] for band in part["band"][~self.is_reviewed[part["row"]]].unique().tolist()]
        wrong = (sum(getattr(pool.wrong, end) for pool in pools) for end in ("estimate", "low", "high"))
        return Precision(sum(pool.size for pool in pools), Interval(*wrong), 1 - RISK * max(1, len(pools))).of(size)

    def own_precision(self, kind: Kind) -> float | None:
        """The lower end for one batch, from its own checks alone. None if it was accepted before."""
        if not self.cut or kind not in self.checks:
            return 0.0 if self.cut else None
        own = self.passed[self.passed["kind"] == kind]
        size = int((~self.is_reviewed[own["row"]]).sum())
        return 1 - self._wrong_changes(own, self._sample_at(self.cut)).high / size if size else None

    def noise_left(
        self, part: pd.DataFrame, sample: Reviewed, *, labels: int, rejected: int, undecided: int
    ) -> Interval:
        """The share of wrong ones among a release's `labels`, once the changes in `part` are made.

        Of the reviewed labels that the release keeps, so many were `rejected`, and so many stayed `undecided`.
        """
        unreviewed, by_slips = self._errors_left(part, sample), sample.slips @ (sample.wrong == 0)
        estimate = unreviewed.estimate + rejected + undecided / 2 + by_slips[0]
        count = Interval(estimate, unreviewed.low + rejected, unreviewed.high + rejected + undecided + by_slips.max())
        return Interval(*(each / labels for each in msgspec.structs.astuple(count.within(labels))))

    def _errors_left(self, part: pd.DataFrame, sample: Reviewed) -> Interval:
        """The wrong labels that the unreviewed examples have, once the changes in `part` are made.

        The list's own sample shows that directly. Any other may have taught the list, so it only gives the errors
        before, and the right changes are taken off those. The two margins then add as squares (Zou and Donner 2008).
        """
        if sample is self.sample:
            return self._wrong_labels(part, self._sample_at(self.cut))
        before, wrong = self._wrong_labels(part.iloc[:0], sample), self.precision(part).wrong
        made = part[~self.is_reviewed[part["row"]]]
        mended = made["row"][~made["adds"]].nunique()
        # A wrong change may leave an error. If it brings a new label, it may also make one where there was none.
        most = 2 if (made["new"] != "").any() else 1
        estimate = before.estimate - mended + wrong.estimate
        below = hypot(before.estimate - before.low, wrong.estimate - wrong.low)
        above = hypot(before.high - before.estimate, most * wrong.high - wrong.estimate)
        return Interval(max(0, estimate), max(0, estimate - below), max(0, estimate) + above)

    @cached_property
    def _label_is_wrong(self) -> np.ndarray:
        """[row] 1, 0, or NaN where no verdict says."""
        said, rows = np.full(len(self.labels), np.nan), list(self.verdicts)
        judged = zip(self.verdicts.values(), self.labels.iloc[rows].tolist(), strict=True)
        said[rows] = np.array([is_wrong(judgement, label, self.negative) for judgement, label in judged], float)
        return said

    @cached_property
    def _bands(self) -> list[int]:
        """Those after which the list can be cut. There are none until the sample has an answer."""
        bands = sorted(self.changes["band"].unique().tolist()) if self.sample and self.sample.draws else []
        return [band for band in bands if band > 0]

    @cached_property
    def _own_cut(self) -> int:
        """Where the sample puts the cut."""
        allowed = (band for band in self._bands[::-1] if self.sample and self._is_allowed(band, self.sample))
        return next((band for band in allowed if self.promised or self._is_worth_making(band)), 0)

    def _sample_at(self, cut: int) -> Reviewed:
        """Any other point may be picked for its lucky checks. A 99% interval then still holds with about 95%."""
        assert self.sample
        return self.sample if cut == self._own_cut else replace(self.sample, z=Z_99)

    def _standing(self, cut: int) -> pd.DataFrame:
        passed, rejected = self._above(cut), np.flatnonzero(self._label_is_wrong == 1)
        return passed[~(passed["kind"].isin(self.withdrawn) | passed[PREMISES].isin(rejected).any(axis=1))]

    def _above(self, cut: int) -> pd.DataFrame:
        bands = self.changes["band"]
        found = self.is_wrong[~self.changes["were_drawn"]].groupby(bands).sum()
        pools = {-number: pool for number, pool in enumerate(self.accepted)}
        kept = [
            band
            for band, pool in pools.items()
            if pool.shown >= self.promised and found.get(band, 0) <= pool.wrong.high
        ]
        return self.changes[(bands.isin(kept) | bands.between(1, cut)) & ~self.changes["kind"].isin(self.refuted)]

    def _is_allowed(self, cut: int, sample: Reviewed) -> bool:
        """Whether any promise is kept there, and later verdicts have found no more wrong than the sample allowed."""
        if self.promised and not sample.is_whole:
            return False  # whoever stopped as soon as a promise was shown would break it too often
        is_drawn, part = np.isin(np.arange(len(self.labels)), sample.rows), self._above(cut)
        size = int((~is_drawn[part["row"]]).sum())
        if not size or self.is_wrong[part.index].sum() > self._decided_wrong(part).high + 1e-9:
            return False
        whole = self._by_row(self.changes[self.changes["band"] <= cut], self.is_wrong)
        return not self.promised or 1 - int(_unreviewed(sample, *whole, is_drawn).high) / size >= self.promised

    def _is_worth_making(self, cut: int) -> bool:
        """A reviewer may be unsure of just the wrong changes, so most must also be confirmed outright."""
        assert self.sample
        wrong, size = self._decided_wrong(part := self._above(cut)), max(1, len(part))
        harm = max(wrong.high, self.sample.total(*self._by_row(part, self.is_wrong.fillna(1))).estimate)
        return 1 - harm / size > MORE_GOOD_THAN_HARM and 1 - wrong.estimate / size >= WORTH_MAKING

    def _decided_wrong(self, part: pd.DataFrame) -> Interval:
        assert self.sample
        return self.sample.total(*self._by_row(part, self.is_wrong), undecided=False)

    def _by_row(self, changes: pd.DataFrame, is_wrong: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """[row] how many of these changes it has, and how many of those are wrong or NaN."""
        rows, count = changes["row"], len(self.labels)
        return np.bincount(rows, minlength=count), np.bincount(rows, is_wrong[changes.index], count)

    def _wrong_changes(self, part: pd.DataFrame, sample: Reviewed) -> Interval:
        return _unreviewed(sample, *self._by_row(part, self.is_wrong), self.is_reviewed)

    def _wrong_labels(self, part: pd.DataFrame, sample: Reviewed) -> Interval:
        # A sentence's example is gone once it is removed, and a document's pair is then said to have no relation.
        labels, wrong = self._by_row(part[(part["new"] != "") | self.in_documents], self.is_wrong)
        stays = ~np.isin(np.arange(len(labels)), part["row"][~part["adds"]])
        return _unreviewed(sample, labels + stays, wrong + np.where(stays, self._label_is_wrong, 0), self.is_reviewed)


def _unreviewed(sample: Reviewed, units: np.ndarray, wrong: np.ndarray, is_reviewed: np.ndarray) -> Interval:
    """How many of the `units` [row] are wrong in the rows without a verdict: the sample's total, less the others'."""
    units = units * ~sample.is_known
    total, is_undecided = sample.total(units, wrong), is_reviewed & np.isnan(wrong)
    known, undecided = wrong[is_reviewed & ~is_undecided & (units > 0)].sum(), units[is_undecided].sum()
    estimate = (total.estimate - known) * (1 - undecided / max(1, units[~is_reviewed | is_undecided].sum()))
    high = total.high - min(known, total.estimate)  # the margin stays, even where verdicts found more than was expected
    return Interval(estimate, total.low - known - undecided, high).within(units[~is_reviewed].sum())


def _ends(share: Interval) -> str:
    return f"{int(share.low * 100 + 1e-9)}% to {share.high:.0%}"  # a lower end is never rounded up
