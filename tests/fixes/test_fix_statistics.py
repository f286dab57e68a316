"""What a sample says of a list of changes, on arrays: the cut, the precision and the noise that is left."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.corpus.examples import Directed
from auditor.estimates.reviewed import Reviewed
from auditor.fixes.kinds import Kind
from auditor.fixes.measuring import Accepted, Measured, Precision
from auditor.relations import Relations
from auditor.review.policy import Decision
from auditor.stats.intervals import Interval, ratio_total
from auditor.store.ledger import Judgement
from auditor.store.samples import ESTIMATE, Sample, Stratum, packed

BAND, BANDS = 200, 4
NEW = Directed("new")
REMOVE, RELABEL, RARE = Kind("remove", "old"), Kind("relabel", "old", NEW), Kind("remove")
STRATA = np.arange(BAND * (BANDS + 2)).clip(max=BAND * BANDS) // BAND


@dataclass
class World:
    """Four bands of changes, of which every second relabels, and then the unlisted examples. `holds` is the truth."""

    holds: np.ndarray

    @classmethod
    def where(cls, *right):
        """These shares of each band's changes are right, and a tenth of the unlisted labels is wrong."""
        rows = np.arange(len(STRATA))
        is_right = (rows % BAND) < BAND * np.array([*right, 0.1])[STRATA]
        return cls(np.where(is_right, "new", np.where(rows % 4 == 1, "other", "old")))

    def verdicts(self, rows):
        return {row: Judgement(holds=(Directed(str(self.holds[row])),), complete=True) for row in map(int, rows)}

    def measured(self, seed=0, checks=20, **settings):
        random = np.random.default_rng(seed)
        drawn = np.concatenate([random.permutation(np.flatnonzero(each == STRATA))[:checks] for each in range(5)])
        return self.after(drawn, **settings)

    def after(self, drawn, **settings):
        rows, verdicts = np.arange(BAND * BANDS), self.verdicts(drawn)
        changes = pd.DataFrame({"row": rows, "new": np.where(rows % 2, "new", ""), "band": STRATA[rows] + 1})
        changes = changes.assign(reversed=False, adds=False, first_premise=-1, second_premise=-1)
        changes = changes.assign(kind=[REMOVE, RELABEL] * (len(rows) // 2), were_drawn=np.isin(rows, drawn))
        design = [Stratum(str(at), int(size), 0.2) for at, size in enumerate(np.bincount(STRATA))]
        sample = Sample(
            ESTIMATE, -1, list(map(str, drawn)), design=design, packed_strata=packed(STRATA.astype("uint8"))
        )
        judged = [Decision(row, "old", "P0", each, {}, None, frozenset(), []) for row, each in verdicts.items()]
        labels = pd.Series(["old"] * len(STRATA))
        return Measured(changes, labels, "P0", False, verdicts, Reviewed(sample, drawn, judged), **settings)

    def wrong_changes(self, made):
        holds = self.holds[made["row"]]
        return int(np.where(made["new"] == "", holds == "old", holds != "new").sum())

    def noise_left(self, measured):
        """The true share, and its interval. A verdict mends its own example."""
        labels, made = np.where(measured.is_reviewed, self.holds, "old"), measured.made
        labels[made["row"]] = made["new"]
        count = int((labels != "").sum())
        left = measured.noise_left(measured.standing, measured.sample, labels=count, rejected=0, undecided=0)
        return ((labels != "") & (labels != self.holds)).sum() / count, left


def covers(interval, truth):
    return interval.low - 1e-9 <= truth <= interval.high + 1e-9


DRAWS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.integers(0, 3) | st.none()), max_size=25)


@given(DRAWS)
def test_a_total_lies_within_its_ends_and_the_units_that_there_are(draws):
    strata, units, hits = np.array(draws, float).reshape(-1, 3).T
    total = ratio_total(np.array([100.0, 300, 80]), strata.astype(int), units, np.minimum(hits, units))
    assert 0 <= total.low <= total.estimate + 1e-9 and total.estimate <= total.high + 1e-9 <= 480 + 1e-6


def test_a_total_applies_each_stratums_ratio_and_knows_what_it_has_not_seen():
    sizes, strata, units, hits = np.array([100, 300]), np.array([0, 0, 1, 1]), np.array([1, 3, 2, 1]), np.ones(4)
    seen = ratio_total(sizes, strata, units, hits)
    assert seen.estimate == pytest.approx(100 * 2 / 4 + 300 * 2 / 3)
    more = ratio_total(np.append(sizes, 50), strata, units, hits)
    assert (more.low, more.high) == pytest.approx((seen.low, seen.high + 50))
    assert ratio_total(sizes, strata, units, hits * np.nan) == Interval(200, 0, 400)


@pytest.mark.parametrize("share", [0.03, 0.3])
def test_a_total_covers_where_a_draws_units_are_wrong_together(share):
    random, strata = np.random.default_rng(0), np.arange(3000) % 2
    units = random.choice([1, 2, 3], 3000, p=[0.7, 0.2, 0.1])
    hits = units * (random.random(3000) < share * (0.5 + strata))
    samples = (random.permutation(3000)[:60] for _ in range(300))
    totals = [ratio_total(np.bincount(strata, units), strata[at], units[at], hits[at] * 1.0) for at in samples]
    assert np.mean([covers(each, hits.sum()) for each in totals]) >= 0.93


@pytest.mark.parametrize(
    ("right", "cut"), [((1, 1, 1, 1), 4), ((1, 1, 1, 0), 3), ((1, 1, 0.1, 0), 2), ((1, 0, 0, 0), 0), ((0,) * 4, 0)]
)
def test_a_poor_sample_moves_the_cut_up(right, cut):
    measured = World.where(*right).measured()
    assert measured.cut == cut and set(measured.made["band"]) == set(range(1, cut + 1))


@pytest.mark.parametrize(("right", "cut"), [(0.3, 0), (0.8, 4)])
def test_being_unsure_of_the_wrong_changes_passes_only_a_list_that_is_mostly_right(right, cut):
    world = World.where(*[right] * 4)
    measured = world.measured()
    unsure = {row: Judgement("unsure") for row in measured.verdicts if world.holds[row] != "new"}
    assert replace(measured, verdicts={**measured.verdicts, **unsure}).cut == cut


def test_the_intervals_cover_after_later_verdicts_and_with_a_batch_left_out():
    """The later verdicts are chosen by the truth, as a reviewer who hunts for wrong changes would choose them."""
    world, covered = World.where(0.98, 0.95, 0.85, 0.7), []
    hunted = world.verdicts(np.flatnonzero(world.holds != "new")[:40:2])
    for seed in range(100):
        first = world.measured(seed)
        for each in (first, replace(first, verdicts={**first.verdicts, **hunted}), replace(first, withdrawn=[REMOVE])):
            truth, left = world.noise_left(each)
            wrong = each.precision(each.standing).wrong
            covered.append((covers(wrong, world.wrong_changes(each.made)), covers(left, truth), len(each.made) > 0))
    assert (np.mean(covered, axis=0) >= 0.93).all()


def test_a_promise_is_seldom_broken_by_a_list_that_falls_just_short():
    short, good = World.where(*[0.87] * 4), World.where(1, 1, 0.99, 0.6)
    assert np.mean([short.measured(seed, 30, promised=0.9).cut > 0 for seed in range(40)]) <= 0.05
    kept = good.measured(checks=30, promised=0.9)
    assert kept.cut == 3 and kept.precision(kept.standing).share.low >= 0.9 and replace(kept, promised=0).cut == 4


def test_the_interval_holds_whichever_point_is_picked_after_seeing_them():
    world, all_cover = World.where(*[0.7] * 4), []
    for seed in range(80):
        measured = world.measured(seed, 10)
        unreviewed = measured.changes[~measured.is_reviewed[measured.changes["row"]]]
        parts = [unreviewed[unreviewed["band"] <= point.cut] for point in measured.points]
        truths = [1 - world.wrong_changes(part) / len(part) for part in parts]
        all_cover.append(all(map(covers, (point.precision for point in measured.points), truths)))
    assert len(truths) == BANDS and np.mean(all_cover) >= 0.93


@pytest.mark.parametrize("promised", [0, 0.85])
def test_a_picked_point_is_stated_as_it_was_shown_and_never_breaks_a_promise(promised):
    measured = World.where(1, 1, 1, 0).measured(checks=30, promised=promised)
    assert [each.can_be_picked for each in measured.points[1:]] == [True, True, not promised]
    for point in measured.points:
        picked = replace(measured, picked=point.cut)
        stated = picked.precision(picked.standing)
        assert ((stated.changes, stated.share) == (point.changes, point.precision)) == point.can_be_picked
        assert not stated.changes or stated.share.low >= promised


def test_a_promise_waits_for_the_whole_sample():
    measured = World.where(1, 1, 1, 1).measured(checks=30, promised=0.9)
    sample = measured.sample
    early = replace(measured, sample=replace(sample, rows=sample.rows[:-1], judged=sample.judged[:-1]))
    assert (measured.cut, early.cut, replace(early, promised=0).cut) == (4, 0, 4)


@settings(max_examples=25)
@given(
    st.integers(0, 999), st.lists(st.floats(0.5, 1), min_size=4, max_size=4), st.integers(1, 20), st.integers(0, 300)
)
def test_whatever_the_sample_only_unreviewed_changes_above_the_cut_are_made(seed, right, checks, later):
    world = World.where(*right)
    measured = world.measured(seed, checks)
    more = world.verdicts(np.random.default_rng(seed).permutation(len(STRATA))[:later])
    measured = replace(measured, verdicts={**measured.verdicts, **more})
    made, precision = measured.made, measured.precision(measured.standing)
    assert not set(made["row"]) & set(measured.verdicts) and (made["band"] <= measured.cut).all()
    assert (
        0 <= precision.wrong.low <= precision.wrong.estimate <= precision.wrong.high <= precision.changes == len(made)
    )
    left = world.noise_left(measured)[1]
    assert 0 <= left.low <= left.estimate <= left.high <= 1


def with_a_rare_batch(agreed, checks):
    """A batch of 100 in a list that is otherwise right, of whose `checks` so many `agreed`."""
    world, rows = World.where(1, 1, 1, 1), np.arange(0, BAND * BANDS, 8)
    drawn = rows[np.linspace(0, len(rows) - 1, checks).astype(int)]
    world.holds[np.random.default_rng(0).permutation(drawn)[agreed:]] = "old"
    measured = world.after(np.concatenate([drawn, np.arange(1, len(STRATA), 10)]))
    measured.changes.loc[rows, "kind"] = RARE
    return measured


@pytest.mark.parametrize(("agreed", "is_made"), [(0, False), (1, False), (4, True)])
def test_a_batch_is_made_unless_its_own_checks_speak_against_it(agreed, is_made):
    measured = with_a_rare_batch(agreed, 4)
    assert measured.checks[RARE] == (4, 4 - agreed) and (RARE in set(measured.made["kind"])) == is_made
    earlier = replace(
        measured, changes=measured.changes.assign(band=0), accepted=[Accepted(700, Interval(0, 0, 40), 0)]
    )
    assert (RARE in set(earlier.made["kind"])) == is_made and RELABEL in set(earlier.made["kind"])


def test_a_batch_with_better_checks_has_the_better_bound():
    assert with_a_rare_batch(12, 19).own_precision(RARE) < 0.5 < 0.7 < with_a_rare_batch(44, 47).own_precision(RARE)


def test_a_precision_that_is_counted_anew_allows_for_the_worst():
    precision = Precision(100, Interval(10, 5, 20))
    assert precision.of(100) == precision and precision.of(0).share is None
    assert precision.of(50).wrong == Interval(5, 0, 20) and precision.of(200).wrong == Interval(20, 5, 40)
    assert "interval 66% to 100%" in str(Precision(3, Interval(0, 0, 1)))


def test_a_rule_is_told_in_words():
    inverse = Kind("add", new=Directed("P527"), steps=(Directed("P361", True),)).name(Relations("P0"))
    assert inverse.endswith("the reverse pair has P361 (part of), so this one has P527 (has part)")
    chain = Kind("add", new=Directed("P30"), steps=(Directed("P131"), Directed("P17"))).name(Relations("P0"))
    assert chain.startswith("Add P30 by rule: A is located in B, and B is in") and ", so A is " in chain
