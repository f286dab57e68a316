"""An error-rate sample with its verdicts: what every estimate of the whole dataset is made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from auditor.review.policy import MISSING, UNSUPPORTED, Decision, Decisions
from auditor.review.sampling import counted_part
from auditor.review.second_looks import CODES, SampleLooks
from auditor.stats.intervals import Interval, Rate, Stratified, Z, bounded_share, ratio_total, share_where_possible
from auditor.stats.slips import MOST_LOOKS, NOT_ASKED, allow_for_slips, latest, slip_chances, slip_rate
from auditor.store.samples import ESTIMATE, Sample, Stratum, read_samples


@dataclass(frozen=True)
class Reviewed:
    """The counted draws of an error-rate sample, and then any stratum that is wholly known.

    A skipped example is None in `judged`.
    """

    sample: Sample
    rows: np.ndarray
    judged: list[Decision | None]
    looks: np.ndarray | None = None  # [draw, MOST_LOOKS] the answers behind each decision. None if none can be a slip.
    is_due: bool = False  # whether a second look is still to be done
    z: float = Z  # of `total`'s intervals

    @cached_property
    def is_known(self) -> np.ndarray:
        """[example] whether it is in a stratum that was known, and not drawn from."""
        return np.isin(np.arange(len(self.sample.strata)), self.sample.known_rows)

    @property
    def draws(self) -> int:
        """How many of the `rows` chance chose. They come first."""
        return len(self.rows) - int(self.is_known.sum())

    @property
    def is_whole(self) -> bool:
        """Whether every example that was drawn counts."""
        return self.draws == len(self.sample.examples)

    @property
    def covers_all(self) -> bool:
        """Whether each stratum has a decided verdict."""
        return len(set(self.design.strata[~np.isnan(self.wrong)])) == len(self.sample.design)

    @cached_property
    def design(self) -> Stratified:
        sizes = np.array([stratum.size for stratum in self.sample.design])
        return Stratified(sizes, self.sample.strata[self.rows].astype(int))

    @property
    def weights(self) -> np.ndarray:
        """For each of the `draws`, how many examples it stands for."""
        strata = self.design.strata[: self.draws]
        return self.design.sizes[strata] / self.design.drawn[strata]

    @cached_property
    def wrong(self) -> np.ndarray:
        """[draw] 1 if the label is wrong, 0 if it is right, and NaN if no verdict decides that."""
        return np.array([each and each.wrong for each in self.judged], float)

    def is_kind(self, kind: str) -> np.ndarray:
        """As `wrong`, for one kind of error."""
        return np.where(np.isnan(self.wrong), np.nan, [bool(each and each.kind == kind) for each in self.judged])

    @cached_property
    def slips(self) -> np.ndarray:
        """[3, draw] the `slip_chances` of the decisions. A ruling is no slip."""
        if self.looks is None or not len(self.rows):
            return np.zeros((3, len(self.rows)))
        is_ruled = np.array([bool(each and each.ruling) for each in self.judged])
        chances = slip_chances(self.design.strata, self.looks, is_due=self.is_due)
        return chances * ((latest(self.looks) == self.wrong) & ~is_ruled)

    @property
    def slip_rate(self) -> Interval | None:
        """The share of answers that are slips. None until an answer has been repeated."""
        return None if self.looks is None or not len(self.rows) else slip_rate(self.design.strata, self.looks)

    def with_slips(self, rate: Rate, changes: np.ndarray, most: float = 1) -> Rate:
        """`rate`, corrected and widened for slips in the decided draws. The arguments are `allow_for_slips`'s."""
        known = ~np.isnan(self.wrong)
        decided = Stratified(self.design.sizes, self.design.strata[known], self.z)
        return allow_for_slips(rate, decided, self.slips[:, known], changes[known], most)

    def share(self, possible: np.ndarray, answers: np.ndarray) -> Rate | None:
        """The share of all examples that would answer 1, which only the `possible` ones [example] can.

        `answers` [draw] are 1, 0 or NaN. None if no possible example has a known answer. The strata of `fix` mix the
        kinds of label, so one may have no draw of its possible examples. The strata are then taken whole.
        """
        rate = share_where_possible(self.sample.strata, possible, self.rows, answers)
        if rate or np.isnan(answers[: self.draws][possible[self.rows[: self.draws]]]).all():
            return rate
        return bounded_share(self.design.sizes, self.design.strata, answers * possible[self.rows])

    def total(self, units: np.ndarray, wrong: np.ndarray, *, undecided: bool = True) -> Interval:
        """How many of all the examples' `units` [example] are wrong, such as their changes or their labels.

        `wrong` [example] counts an example's wrong units, or is NaN; only the draws' are read. In each stratum, the
        draws' share of wrong units is applied to all its units. A stratum with no decided draw may be wrong
        throughout. So may an undecided draw, unless `undecided` is False, which leaves those out.
        """
        own, failed = units[self.rows], wrong[self.rows]
        is_used = (own > 0) & (undecided | ~np.isnan(failed))
        sizes = np.bincount(self.sample.strata, units, len(self.sample.design))
        count = ratio_total(sizes, self.design.strata[is_used], own[is_used], failed[is_used], self.z)
        if not self.slips.any():
            return count
        shares = np.divide(msgspec.structs.astuple(count), len(units)).tolist()
        rate = self.with_slips(Rate(*shares, *shares[1:]), np.nan_to_num(own - 2 * failed) * (own > 0), np.inf)
        return rate.count_in(len(units))

    def if_slipped(self, kind: str) -> np.ndarray:
        """[draw] what `is_kind` would gain. A label that was wrongly confirmed counts as if it had been rejected."""
        rejected = [each and (MISSING if each.label == each.negative else UNSUPPORTED) for each in self.judged]
        return (self.wrong == 0) * np.array([each == kind for each in rejected]) - self.is_kind(kind)


def reviewed_sample(decisions: Decisions, sample: Sample) -> Reviewed:
    """The part of the sample that may be counted, with the decision on each example and the answers behind it."""
    store, looks = decisions.store, SampleLooks(decisions, sample)
    ids = counted_part(sample.examples, sample.sizes, ESTIMATE, decisions)
    ids += store.examples["id"].iloc[sample.known_rows].tolist()
    rows, judged = store.rows_of(ids), [decisions.get(id) for id in ids]
    answers = {each.row: given for each, given in zip(looks.decided, looks.answers, strict=True)}
    later = [NOT_ASKED] * (MOST_LOOKS - 1)
    by_draw = [
        answers.get(row, [CODES[each.wrong if each else None], *later]) for row, each in zip(rows, judged, strict=True)
    ]
    return Reviewed(sample, rows, judged, np.array(by_draw), is_due=bool(looks.doubted))


def reviewed_estimate(decisions: Decisions) -> Reviewed | None:
    """Of several error-rate samples, the one with the most counted draws, or of equals the newest.

    Once every example is reviewed, however it came up, the sample takes them all in.
    """
    samples = (reviewed_sample(decisions, each) for each in read_samples(decisions.store.database, ESTIMATE)[::-1])
    largest, ids = max(samples, key=lambda each: each.draws, default=None), decisions.store.examples["id"]
    if largest is None or len(decisions.reviewed) < len(ids):
        return largest
    design = [Stratum(each.name, each.size, each.size / len(ids)) for each in largest.sample.design]
    whole = replace(largest.sample, examples=ids.tolist(), design=design)
    return replace(reviewed_sample(decisions, whole), is_due=largest.is_due)
