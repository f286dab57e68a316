"""The bound on bulk changes and the choice of rounds, on arrays."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from auditor.corpus.examples import Directed
from auditor.fixes.batches import vouched_targets
from auditor.fixes.choosing import next_round, round_size
from auditor.fixes.evidence import REMOVE, Evidence, Round
from auditor.fixes.outlook import Outlook
from auditor.fixes.scouting import Rules
from auditor.signals.ranking import Effects
from auditor.signals.taught import Finding
from auditor.stats.stakes import RISK, Draw, allowance, ceiling, chance_for, draw_in_order, most_wrong

WRONG, RIGHT, UNSURE = Finding(True), Finding(False), Finding(None)


@given(st.floats(0.001, 1), st.floats(0.01, 3))
def test_the_bet_on_a_wrong_change_is_fair(stake, penalty):
    stakes = np.full(2, stake)
    chances = chance_for(stakes, np.full(2, penalty))
    drawn, passed_over = Draw(np.arange(2), stakes, chances, np.array([True, False])).log_factors
    assert drawn == pytest.approx(-penalty)
    assert chances[0] * np.exp(drawn) + (1 - chances[0]) * np.exp(passed_over) == pytest.approx(1)


def test_all_attempts_share_one_risk():
    assert sum(np.exp(-ceiling(attempt)) for attempt in range(60)) == pytest.approx(RISK)


@given(st.lists(st.integers(1, 8), min_size=1, max_size=7), st.integers(-2, 30))
def test_most_wrong_is_the_largest_set_within_the_allowance(stakes, allowed):
    stakes = sorted(stakes, reverse=True)
    expected = [
        max(
            (size for size in range(end + 1) for each in combinations(stakes[:end], size) if sum(each) < allowed),
            default=0,
        )
        for end in range(1, len(stakes) + 1)
    ]
    assert most_wrong(np.array(stakes, float), allowed).tolist() == expected


def test_the_bound_is_seldom_broken_by_someone_who_steers_and_stops_at_will():
    """Every change is wrong, the chances follow the checks so far, and any moment counts."""
    random, broken = np.random.default_rng(0), []
    for _ in range(1000):
        logs, seen = np.zeros(400), np.zeros(400, bool)
        for _ in range(12):
            rows, is_lucky = random.permutation(np.flatnonzero(~seen)), logs.sum() > 0
            stakes = np.full(len(rows), 0.3 if is_lucky else 0.15)
            draw = draw_in_order(rows, stakes, chance_for(stakes, 1.0 if is_lucky else 0.5), 1, random)
            logs[draw.rows] += draw.log_factors
            seen[draw.checks] = True
            staked = np.sort(logs[~seen & (logs > 0)])[::-1]
            allowed = allowance(logs[seen], np.zeros(seen.sum()), 0)
            if is_broken := len(staked) and most_wrong(staked, allowed)[-1] < len(staked):
                break
        broken.append(bool(is_broken))
    assert 0.005 < np.mean(broken) <= RISK


def one_round(start, size, attempt=0, target=REMOVE):
    """Every third row is checked."""
    rows = np.arange(start, start + size)
    draw = Draw(rows, np.full(size, 0.3), np.full(size, 1 / 3), rows % 3 == 0)
    return Round(attempt, draw, np.full(size, target), np.ones(size), draw.checks)


def evidence_with(rounds, *findings):
    found = {row: finding for each, finding in zip(rounds, findings, strict=True) for row in each.asked.tolist()}
    return Evidence(rounds, [Directed("P800")], found, np.zeros(900, bool))


def test_a_bad_round_undoes_nothing_and_a_fresh_start_adds_to_it():
    rounds = [one_round(0, 180), one_round(180, 90), one_round(270, 450, attempt=1)]
    accepted = evidence_with(rounds[:2], WRONG, RIGHT).accepted(0.9)
    assert (len(accepted.rows), accepted.most_wrong) == (120, 10)  # 10 stakes of 0.3 stay under log(1 / 0.045)
    accepted = evidence_with(rounds, WRONG, RIGHT, WRONG).accepted(0.9)
    assert (len(accepted.rows), accepted.most_wrong) == (420, 29)


def test_unsure_skipped_and_lost_checks_count_as_failed():
    evidence = evidence_with([one_round(0, 450)], WRONG)
    others = {row: finding for row, finding in evidence.findings.items() if row != 0}
    lost = replace(evidence.rounds[0], forfeit=-evidence.rounds[0].draw.log_factors[0])
    cases = [replace(evidence, findings=others | first) for first in ({0: RIGHT}, {0: UNSURE}, {})]
    assert {each.accepted(0.9).most_wrong for each in [*cases, replace(evidence, rounds=[lost])]} == {14}


def test_a_new_label_needs_checks_that_name_it():
    rounds, rows = [one_round(0, 300, target=0)], np.arange(300)
    assert not len(evidence_with(rounds, WRONG).accepted(0.9).rows)
    named = evidence_with(rounds, Finding(True, (Directed("P800"),)))
    labels = np.where(rows < 297, "P0", "rare")
    assert len(named.accepted(0.9).rows) == 200
    assert vouched_targets(named, labels, rows, 0.9).tolist() == [0] * 297 + [REMOVE] * 3


def play(wrong, chances, seed, twins=None, reviewed=()):
    random, rows = np.random.default_rng(seed), np.arange(len(wrong))
    remove, twins = np.full(len(rows), REMOVE), rows if twins is None else twins
    outlook = Outlook(remove, chances, remove, rows < 0, twins, scouts=rows[:0], suspects=np.argsort(-chances))
    evidence, left = Evidence([], [], {row: Finding(bool(wrong[row])) for row in reviewed}, rows < 0), 300
    while left:
        size = round_size(left, len(evidence.rounds))
        new = next_round(evidence, outlook, size=size, reviews=left, precision=0.9, random=random)
        found = {
            row: Finding(bool(wrong[row])) for row in np.flatnonzero(np.isin(outlook.twins, outlook.twins[new.asked]))
        }
        evidence, left = (
            replace(evidence, rounds=[*evidence.rounds, new], findings=evidence.findings | found),
            left - len(new.asked),
        )
    return evidence


def test_sure_scores_do_not_pass_changes_that_fall_short():
    random = np.random.default_rng(0)
    for seed in range(10):
        evidence = play(random.permutation(2000) < 1700, special.expit(5 + random.normal(size=2000)), seed)
        assert evidence.proposed.any() and not len(evidence.accepted(0.9).rows)


def test_where_no_batch_can_pass_the_best_suspects_are_reviewed():
    chances = np.linspace(0.85, 0, 3000)
    evidence = play(np.random.default_rng(0).random(3000) < chances, chances, 0)
    assert sorted(evidence.findings) == list(range(300)) and len(evidence.rounds) == 10


def test_gains_grow_with_the_dataset_and_duplicates_are_asked_once():
    random = np.random.default_rng(0)
    wrong = random.random(40_000) < 0.3
    chances, twins = special.expit(3 * (3 * (wrong - 0.5) + random.normal(size=40_000)) - 0.85), np.arange(40_000)
    twins[np.argsort(-chances)[:500]] = -1
    evidence = play(wrong, chances, 0, twins)
    accepted = evidence.accepted(0.9)
    assert len(accepted.rows) > 7000 and wrong[accepted.rows].mean() >= accepted.precision_low >= 0.9
    assert len(set(twins[np.concatenate([each.asked for each in evidence.rounds])])) == 300


def test_scouts_follow_a_rule_until_it_fails_or_is_believed():
    codes, random = np.repeat([0, 1, 2, 3], [100, 60, 40, 20]), np.random.default_rng(0)

    def rules(found):
        decided = np.array(list(found), int)
        unseen = ~np.isin(np.arange(220), decided)
        made = Rules(Effects(codes, 1.0), np.full(220, 0.2), decided, np.array(list(found.values()), float))
        return made, codes[made.scouts(unseen, 2, random)].tolist()

    assert rules({})[1] == [1, 2]
    assert rules({100: 0, 160: 1})[1] == [2, 2, 3]
    believed, scouts = rules({100: 0, 160: 1, 161: 1, 162: 1, 163: 1})
    assert scouts == [3] and set(codes[believed.promising]) == {2} and believed.wrong[170] > 0.97
