"""Answers by habit: which stretches are doubted, and that no figure or change rests on them."""

import numpy as np
import pandas as pd
import pytest
from helpers import run
from hypothesis import given
from hypothesis import strategies as st
from planted_pairs import BUDGET, TRUE, TRUTH, answered, finish, in_bulk, is_right, leaning
from reviewing import Client

from auditor import Audit
from auditor.review.habits import ASKED_AGAIN, STRETCH, Habits, find_habits

NOISE = (TRUTH != "label").mean()
SAID = "may have been given by habit"


def questions(first, expected, **columns):
    ids = [f"e{at}" for at in range(len(first))]
    table = pd.DataFrame({"id": ids, "person": "ann", "missing": False, "looks": 1, "first": first})
    return table.assign(expected=expected, last=table["first"].astype(float)).assign(**columns)


def looked_again(table, ids, wrong):
    is_asked = table["id"].isin(ids)
    return table.assign(looks=table["looks"] + is_asked, last=table["last"].mask(is_asked, wrong))


def with_a_habit(seed, length, habit=True):
    """A truthful reviewer, who gives the `habit` for a stretch. Also the truth, and that stretch's ids."""
    random = np.random.default_rng(seed)
    truth, start = random.random(200) < 0.5, random.integers(200 - length)
    first = truth.copy()
    first[start : start + length] = habit
    table = questions(first, np.where(np.arange(200) % 2, truth, np.nan), missing=random.random(200) < 0.5)
    return table, pd.Series(truth, dtype=float), set(table["id"][start : start + length])


@given(st.integers(0, 999), st.floats(0, 1))
def test_answers_that_surprise_nobody_are_never_doubted(seed, share_wrong):
    random = np.random.default_rng(seed)
    truth = random.random(150) < share_wrong
    table = questions(truth, np.where(random.random(150) < 0.5, truth, np.nan), missing=random.random(150) < 0.5)
    assert not find_habits(table).doubted


@given(st.integers(0, 999), st.integers(60, 120), st.booleans())
def test_a_habit_is_doubted_until_all_of_it_has_been_answered_anew(seed, length, habit):
    table, truth, stretch = with_a_habit(seed, length, habit)
    habits = find_habits(table)
    assert stretch <= habits.doubted and habits.to_ask <= habits.doubted and 0 < len(habits.to_ask) <= ASKED_AGAIN
    habits = find_habits(table := looked_again(table, habits.to_ask, truth))
    assert habits.to_ask <= habits.doubted and stretch <= habits.to_ask | habits.replaced
    habits = find_habits(table := looked_again(table, habits.to_ask, truth))
    assert not habits.doubted and not str(habits) and stretch <= habits.replaced and table["last"].equals(truth)


@given(st.integers(0, 999), st.booleans())
def test_a_habit_that_outlasts_its_second_looks_is_shown_up_by_the_other_answers(seed, habit):
    table, truth, _ = with_a_habit(seed, 80, habit)
    table = looked_again(table, find_habits(table).to_ask, float(habit))
    habits = find_habits(table := looked_again(table, find_habits(table).to_ask, truth))
    assert not habits.doubted and table["last"].equals(truth)


def test_a_stretch_is_long_and_one_persons():
    assert not find_habits(questions([True] * (STRETCH - 1), 0)).doubted
    assert len(find_habits(table := questions([True] * STRETCH, 0)).doubted) == STRETCH
    assert not find_habits(table.assign(person=["ann", "bob"] * (STRETCH // 2))).doubted
    both = questions([True, False] * STRETCH, 0, person=["ann", "bob"] * STRETCH)
    assert find_habits(both).doubted == set(both["id"][::2])


def test_one_key_on_the_page_is_one_answer():
    """Yes confirms a relation, and rejects "no relation"."""
    missing = np.arange(STRETCH) % 2 == 0
    assert len(find_habits(questions(missing, 0, missing=missing)).doubted) == STRETCH


@pytest.mark.parametrize(("habit", "stands"), [(False, True), (True, False)])
def test_repeated_answers_stand_unless_they_reject_what_is_sure_to_be_right(habit, stands):
    table = questions([habit] * 60, float(not habit))
    habits = find_habits(looked_again(table, find_habits(table).to_ask, float(habit)))
    assert habits == Habits(doubted=set() if stands else set(table["id"]), is_monotonous=True)
    assert stands or "--adjudicate" in str(habits)


def test_wrong_to_everything_gives_no_figure_and_no_change(fresh):
    finish(fresh, lambda sheet: sheet.assign(verdict="wrong"), reviews=BUDGET)
    state, report, done = run("fix", "--json").json, fresh.report(), fresh.export("out.csv")
    assert state["changes"] == 0 and state["measured_precision"] is None and SAID in state["caveat"]
    assert report["error_rate"] is None and report["error_rate_after"] is None and SAID in " ".join(report["caveats"])
    assert done.changes.empty and len(done.unresolved) > 100 and SAID in done.card_path.read_text()


@pytest.mark.parametrize("habit", ["wrong", "label"])
def test_eighty_in_a_row_inside_fix_are_asked_again(fresh, habit):
    given, told = [], []

    def tiring(sheet):
        told.append(fresh.fix_status().caveat)
        places = len(given) + np.arange(len(sheet))
        given.extend(sheet["id"])
        sheet = answered(sheet)
        return sheet.assign(verdict=sheet["verdict"].mask((places >= 32) & (places < 112), habit))

    finish(fresh, tiring, reviews=300)
    assert any(SAID in each for each in told) and not fresh.fix_status().caveat and len(given) == 300
    changes, rate = fresh.export("out.csv").changes, fresh.error_rate()
    assert is_right(changes.query("by == 'verdict'")).all() and is_right(in_bulk(fresh)).mean() > 0.9
    assert rate["low"] < NOISE < rate["high"]


def test_a_habit_at_the_end_of_the_budget_asks_for_more(taught):
    taught.fix(reviews=BUDGET, seed=0).sheet.assign(verdict="wrong").to_csv("round.csv", index=False)
    assert SAID in " ".join(run("verdicts", "round.csv", "--reviewer", "Ann").err.split())
    settled = finish(taught)
    assert not len(settled.changes) and "asked again" in settled.advice and taught.error_rate() is None
    assert f"--reviews {settled.more_reviews}" in " ".join(run("fix").err.split()) and settled.more_reviews < 200
    finish(taught, reviews=settled.more_reviews)
    assert is_right(in_bulk(taught)).sum() > 300


def test_eighty_in_a_row_in_a_sheet_of_the_sample_are_asked_again(fresh):
    sheet = answered(fresh.estimate_sample(200))
    sheet.loc[60:139, "verdict"] = "wrong"
    sheet.to_csv("sample.csv", index=False)
    told = " ".join(run("verdicts", "sample.csv").err.split())
    assert SAID in told and "No figure or change rests on them" in told and "sample --estimate" in told
    assert SAID in (rate := fresh.error_rate())["caveat"] and rate["low"] < NOISE < rate["high"]
    assert is_right(fresh.export("out.csv").changes).all()
    while len(again := fresh.estimate_sample(200).query("verdict == ''")):
        fresh.verdicts(answered(again))
    rate = fresh.error_rate()
    assert rate["low"] < NOISE < rate["high"] < rate["low"] + 0.15 and rate["reviewed"] == 200 and not rate["caveat"]


def test_the_page_tells_of_one_key_in_a_row_and_asks_again(fresh):
    fresh.estimate_sample(80)
    holds, dealt, told = TRUE.set_index("id")["label"], [], []
    with fresh.review() as server:
        client = Client(server, "Ann")
        while (screen := client.post("next"))["question"] and screen["question"]["queue"] == "estimate-0":
            told.append(screen["habit"])
            dealt.append(id := screen["question"]["id"])
            client.answer(screen["question"], holds[id] if any(told) else "P0")
    noticed = [SAID in each for each in told].index(True)
    assert noticed < 40 and all(dealt.count(id) > 1 for id in dealt[:noticed]) and not screen["caveat"]
    assert is_right(fresh.export("out.csv").changes.replace({"corrected": {"P0": ""}})).all()


def test_a_clean_dataset_gets_its_figure_though_the_model_doubts_it(fresh):
    """Its reviewer confirms every label, and the model is sure that many are wrong."""
    while len(sheet := fresh.estimate_sample(150).query("verdict == ''")):
        fresh.verdicts(sheet.assign(verdict="label"))
    rate = fresh.error_rate()
    assert rate["estimate"] == 0 and rate["high"] < 0.06 and not rate["caveat"]
    assert len(fresh.list_verdicts()) <= 150 + ASKED_AGAIN


def test_fix_leaves_a_clean_dataset_as_it_is():
    audit = leaning(Audit().load(TRUE), TRUE["label"])
    settled = finish(audit, lambda sheet: sheet.assign(verdict="label"), reviews=100)
    assert not settled.decisions.caveat and audit.export("out.csv").changes.empty and settled.more_reviews is None
    audit.verdicts(audit.estimate_sample(100).query("verdict == ''").assign(verdict="label"))
    assert audit.error_rate()["estimate"] == 0 and not audit.error_rate()["caveat"]
