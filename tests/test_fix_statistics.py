"""The bound, the acceptance and the planner of `fix`, on arrays and on simulated reviewers."""

import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from auditor.fixes.acceptance import ASK, REMOVE, TOSS, Trial, table_of
from auditor.fixes.rules import Bodies, Rules
from auditor.stats.bound import CAUGHT, MOST_SLIPS, RISK, Bound, Tosses, bounds_over_time, chance_for, checks_needed
from helpers import row
from hypothesis import given
from hypothesis import strategies as st

from auditor.corpus.examples import Directed
from auditor.fixes.kinds import Kind
from auditor.ranking.taught import Finding
from auditor.relations import Relations
from auditor.stats.slips import Repeats

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from fix_worlds import rounds_of, simulated_world

WRONG, RIGHT, UNSURE = Finding(True), Finding(False), Finding(None)


@given(st.floats(0.001, 1), st.floats(0.01, 4), st.floats(0, MOST_SLIPS))
def test_the_bet_on_a_wrong_change_is_no_better_than_fair(stake, penalty, slips):
    passes_later = sum((slips * (1 - slips)) ** ties * slips**2 for ties in range(50))
    chance, caught = chance_for(stake, penalty), (1 - slips) * (1 - passes_later)
    mean = (1 - chance) * np.exp(stake) + chance * (1 - caught + caught * np.exp(-penalty))
    assert 0 < chance < 1 and mean <= 1 + 1e-9 and (caught > CAUGHT or mean == pytest.approx(1))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=7), st.integers(0, 20))
def test_most_wrong_is_the_largest_set_within_the_allowance(stakes, allowed):
    expected = [
        max(size for size in range(end + 1) if any(sum(each) <= allowed for each in combinations(stakes[:end], size)))
        for end in range(1, len(stakes) + 1)
    ]
    assert Bound(0, np.arange(len(stakes)), np.array(stakes, float), allowed).most_wrong.tolist() == expected


@pytest.mark.parametrize(("caught", "holds"), [(CAUGHT, True), (0.6, False)])
def test_the_bound_is_seldom_broken_at_any_time_unless_more_slips_through(caught, holds):
    random, broken = np.random.default_rng(0), []
    stakes, penalties = np.full(400, 0.2), np.full(400, 1.0)
    for _ in range(400):
        drawn = random.random(400) < chance_for(stakes, penalties)
        tosses = Tosses(np.arange(400), stakes, penalties, drawn, drawn & (random.random(400) < caught))
        bounds = bounds_over_time(tosses, 400)
        broken.append(any(len(each.places) > each.allowed / 0.2 for each in bounds))
    assert (np.mean(broken) <= RISK + 0.02) == holds and np.mean(broken) > 0.01


def test_more_checks_are_advised_only_where_they_can_help():
    bound = Bound(0, np.arange(300), np.full(300, 0.2), 8.0)
    assert 30 < checks_needed(bound, 2, 100, 0.9) < 90 and checks_needed(bound, 10, 100, 0.9) is None


def trial_with(*first_check, size=400, batch="A", others=WRONG):
    """Every fifth change is a check. The first has these answers, and the `others` have one."""
    rows = np.arange(size)
    drawn = rows % 5 == 0
    columns = {"target": REMOVE, "adds": False, "round": 0, "stake": 0.15, "penalty": 1.3, "forecast": 0.99}
    tosses = table_of(TOSS, row=rows, drawn=drawn, batch=batch, had_passed=False, **columns)
    asks = table_of(ASK, row=rows[drawn], round=0, look=1, offered=REMOVE, watched=True, forecast=0.99)
    looks = {each: [others] for each in rows[drawn].tolist()} | {0: list(first_check)}
    return Trial(tosses, asks, (), {each: given[-1] for each, given in looks.items() if given}, looks)


@pytest.mark.parametrize(
    ("answers", "fails", "again"),
    [
        ([WRONG], False, False),
        ([RIGHT], True, True),
        ([RIGHT, RIGHT], True, False),
        ([RIGHT, WRONG], True, True),
        ([RIGHT, WRONG, WRONG], False, False),
        ([RIGHT, WRONG, RIGHT], True, True),
        ([RIGHT, WRONG, RIGHT, RIGHT], True, False),
        ([RIGHT, WRONG, RIGHT, WRONG, WRONG], False, False),
        ([RIGHT, UNSURE], True, False),
        ([WRONG, RIGHT], True, False),
        ([UNSURE], True, False),
        ([], True, False),
    ],
)
def test_a_failed_check_is_asked_until_two_answers_agree(answers, fails, again):
    trial = trial_with(*answers)
    assert (trial.coins.failed[0], trial.doubted == [0]) == (fails, again)
    assert trial.accepted(0.9).most_wrong == (28 if fails else 19)


def test_later_failures_undo_nothing():
    trial = trial_with(WRONG, size=600)
    failing = dict.fromkeys(range(400, 600, 5), UNSURE)
    trial = replace(trial, tosses=trial.tosses.assign(round=np.arange(600) // 400), findings=trial.findings | failing)
    assert trial.accepted(0.9).size == 320


def test_a_bad_batch_does_not_hide_among_good_ones():
    trial = trial_with(WRONG, size=1500, batch=np.where(np.arange(1500) % 300 < 5, "bad", "good"))
    failing = dict.fromkeys([300, 600, 900], UNSURE)
    trial = replace(trial, findings=trial.findings | failing)
    assert trial.barred(0.9) == {"bad"} and set(trial.listed["batch"][trial.accepted(0.9).places]) == {"good"}


def raised(trial, rows, stake, failing=()):
    """With another round on these rows, in which every fifth is a check."""
    tosses = trial.tosses.set_index("row").loc[rows].reset_index()
    tosses = tosses.assign(round=1, stake=stake, drawn=np.arange(len(rows)) % 5 == 0)
    findings = {each: UNSURE if each in failing else WRONG for each in tosses["row"][tosses["drawn"]]}
    return replace(trial.extended(tosses, trial.asks[:0]), findings=trial.findings | findings)


def test_a_change_that_later_rounds_pass_over_does_not_hold_the_others_back():
    trial = trial_with(WRONG)
    trial = replace(trial, tosses=trial.tosses.assign(stake=0.02), findings=trial.findings | {1: WRONG, 2: WRONG})
    assert not trial.accepted(0.9).size
    rows = [each for each in range(4, 400) if each % 5]
    accepted = raised(trial, rows, 0.2).accepted(0.9)
    assert (accepted.size, accepted.most_wrong) == (1 + len(rows) * 4 // 5, 14)


def test_a_batch_that_a_later_round_refutes_is_not_accepted_with_the_others():
    trial = trial_with(WRONG, size=1000, batch=np.where(np.arange(1000) < 25, "bad", "good"))
    trial = replace(trial, tosses=trial.tosses.assign(stake=0.02, drawn=False))
    trial = raised(trial, list(range(1000)), 0.2, failing=range(25))
    assert set(trial.listed["batch"][trial.accepted(0.9).places]) == {"good"}


def planted(seed, size=2000):
    random = np.random.default_rng(seed)
    wrong = random.random(size) < 0.5
    return simulated_world(pd.Series(["R"] * size), wrong, 3 * (3 * (wrong - 0.5) + random.normal(size=size)))


@pytest.mark.parametrize("slips", [0, 0.05])
def test_batches_multiply_the_reviews_and_only_ever_grow(slips):
    for seed in range(3):
        world, earlier = planted(seed), set()
        for trial in rounds_of(world, seed, slips):
            rows = set(world.bulk(trial)["row"])
            assert earlier - set(trial.findings) <= rows
            earlier = rows
        assert len(trial.asks) == 300 and trial.rounds <= 10 and world.net(trial) > 600
        assert (~world.bulk(trial)["right"]).sum() <= trial.accepted(0.9).most_wrong


def test_sure_scores_do_not_pass_changes_that_fall_short():
    wrong = np.random.default_rng(0).random(2000) < 0.8
    world = simulated_world(pd.Series(["R"] * 2000), wrong, np.full(2000, 6.0), learns=False)
    assert not any(trial.accepted(0.9).size for seed in range(3) for trial in rounds_of(world, seed, 0.1))


def test_where_no_batch_can_pass_the_best_suspects_are_reviewed():
    wrong = np.arange(1000) < 30
    world = simulated_world(pd.Series(["R"] * 1000), wrong, np.where(wrong, 1.0, -3.0))
    *_, trial = rounds_of(world, 0, budget=40)
    assert trial.tosses.empty and world.net(trial) == 30


@pytest.mark.parametrize("slips", [0.02, 0.1])
def test_slips_are_measured_whatever_the_truth(slips):
    random = np.random.default_rng(0)
    first, second = (random.random(20_000) < 0.2) ^ (random.random((2, 20_000)) < slips)
    rate = Repeats(20_000, int(first.sum()), int(first.sum()), int((first & ~second).sum())).rate
    assert rate.estimate == pytest.approx(slips, rel=0.1) and rate.high < rate.low + 0.015
    assert Repeats(10, 1).rate is None


def test_an_inverse_rule_names_both_relations():
    kind = Kind(new=Directed("P527"), steps=(Directed("P361", True),))
    assert kind.name(Relations("P0")).endswith("the reverse pair has P361 (part of), so this one has P527 (has part)")


LACKING = np.full(80, 0.5)


def test_verdicts_name_a_rule_that_no_label_shows():
    sentences = [f"Ulm{at} in Baden{at} in Germany{at}" for at in range(20)]
    pairs = [(0, 2, "P131"), (2, 4, "P17"), (0, 4, "P0"), (4, 0, "P0")]
    rows = [row(text, text.split()[a], text.split()[b], label) for text in sentences for a, b, label in pairs]
    bodies = Bodies(pd.DataFrame(rows).assign(head_type="", tail_type=""), "P0", np.arange(80) // 4)
    scouts = Rules(bodies, {}, LACKING, 0).scouts(np.full(80, True), 10, np.random.default_rng(0))
    assert sorted(scouts % 4) == [2, 3]
    findings = {at: Finding(True, (Directed("P30"),), complete=True) for at in (2, 6, 10, 14)} | {3: RIGHT}
    rule = Rules(bodies, findings, LACKING, 0).named[0]
    assert rule.rows.tolist() == list(range(2, 80, 4)) and rule.right > 0.9
    words = bodies.kind(rule.body, rule.follows).name(Relations("P0"))
    assert words.startswith("Add P30 by rule: A is located in B, and B is in") and ", so A is " in words
    spoilt = Rules(bodies, findings | {18: RIGHT, 22: RIGHT}, LACKING, 0).named[0]
    assert spoilt.right < 0.6
