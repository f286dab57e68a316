"""Samples, Table 6 and the error rate, and what must not bias them."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import LABELS, TRUTH, decided, noisy_probabilities, row, truthfully
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from auditor import Audit
from auditor.estimates.reviewed import reviewed_estimate
from auditor.stats.designs import review_order, stratify
from auditor.stats.intervals import Stratified, bounded_share
from auditor.stats.scores import score
from auditor.stats.slips import (
    MOST_LOOKS,
    NOT_ASKED,
    allow_for_slips,
    latest,
    needs_another_look,
    slip_chances,
    slip_rate,
)


def category(audit, label, prediction):
    return next(row for row in audit.report()["categories"] if (row["label"], row["prediction"]) == (label, prediction))


def look_again(audit, size, answer):
    """Fills in the sample's empty rows until there are none."""
    while len(empty := audit.estimate_sample(size).query("verdict == ''")):
        audit.verdicts(answer(empty))


@given(st.integers(1, 400), st.floats(0, 1))
def test_one_stratum_gives_wilsons_interval(draws, share):
    hits = round(draws * share)
    _, *interval = Stratified(np.array([10**6]), np.zeros(draws, int)).share(1.0 * (np.arange(draws) < hits))
    assert interval == pytest.approx(binomtest(hits, draws).proportion_ci(method="wilson"), abs=1e-5)


@pytest.mark.parametrize("informative", [True, False])
def test_the_estimate_is_unbiased_and_covers_even_when_the_score_misleads(informative):
    random = np.random.default_rng(0)
    scores = random.beta(0.3, 3, 5000)
    wrong = 1.0 * (random.random(5000) < (scores if informative else 0.1 * (scores < 0.02)))
    strata, design = stratify(random.random(5000) < 0.7, scores)
    sizes = np.array([stratum.size for stratum in design])
    draws = (review_order(strata, design, seed, 200) for seed in range(400))
    results = [bounded_share(sizes, strata[rows].astype(int), wrong[rows]) for rows in draws]
    assert np.mean([result.estimate for result in results]) == pytest.approx(wrong.mean(), abs=0.004)
    assert np.mean([result.low <= wrong.mean() <= result.high for result in results]) > 0.93


@pytest.mark.parametrize("slip", [0, 0.1])
@pytest.mark.parametrize("most_looks", [1, MOST_LOOKS])
def test_the_interval_of_a_rare_error_covers_despite_slips(slip, most_looks):
    random, strata, rates = np.random.default_rng(0), np.repeat(np.arange(4), 100), np.array([0, 0.01, 0.1, 0.45])
    sizes, covered, estimates = np.array([60_000, 25_000, 10_000, 5_000]), [], []
    true = rates @ sizes / sizes.sum()
    for _ in range(150):
        would_say = (random.random(400) < rates[strata])[:, None] != (random.random((400, MOST_LOOKS)) < slip)
        answers = np.full((400, MOST_LOOKS), NOT_ASKED)
        for look in range(most_looks):
            asked = needs_another_look(strata, answers) & (answers[:, look - 1] != NOT_ASKED) if look else slice(None)
            answers[asked, look] = would_say[asked, look]
        said = 1.0 * latest(answers)
        plain = bounded_share(sizes, strata, said)
        rate = allow_for_slips(
            plain,
            Stratified(sizes, strata),
            slip_chances(strata, answers, is_due=needs_another_look(strata, answers).any()),
            1 - 2 * said,
        )
        covered.append(rate.low <= true <= rate.high)
        estimates.append(rate.estimate)
    assert np.mean(covered) >= 0.93
    if most_looks > 1 or not slip:
        assert np.mean(estimates) == pytest.approx(true, abs=0.008)


def test_second_looks_narrow_the_interval_and_end_the_caveat(audit):
    audit.verdicts(truthfully(audit.estimate_sample(200)))
    due = audit.error_rate()
    assert "provisional" in due["caveat"] == audit.report()["error_rate"]["caveat"]
    assert "provisional" in audit.evaluate(corrected=True)["caution"]
    look_again(audit, 200, truthfully)
    done, reviewed = audit.error_rate(), reviewed_estimate(decided())
    plain = bounded_share(reviewed.design.sizes, reviewed.design.strata, reviewed.wrong)
    assert not done["caveat"] and due["low"] < done["low"] and due["estimate"] == pytest.approx(done["estimate"])
    assert (done["low"], done["high"]) == pytest.approx((plain.low, plain.high))


def test_a_census_by_a_reviewer_who_slips_is_not_exact(audit):
    random, examples = np.random.default_rng(0), audit.examples

    def slipping(sheet):
        is_wrong = (sheet["label"] != sheet["id"].map(TRUTH)) ^ (random.random(len(sheet)) < 0.1)
        return sheet.assign(verdict=np.where(is_wrong, "wrong", "label"))

    audit.verdicts(slipping(audit.estimate_sample(10_000)))
    true, due = (examples["label"] != examples["id"].map(TRUTH)).mean(), audit.error_rate()
    look_again(audit, 10_000, slipping)
    done = audit.error_rate()
    assert due["low"] < true < due["high"] and done["low"] < true < done["high"] < done["low"] + 0.06


def test_samples_repeat_and_extend(audit):
    for draw in (
        lambda n, seed: audit.sample("p0-p17", n=n, seed=seed),
        lambda n, seed: audit.estimate_sample(n, seed=seed),
    ):
        first = draw(10, 0)["id"].tolist()
        assert draw(15, 0)["id"].tolist()[:10] == first == draw(10, 0)["id"].tolist() != draw(10, 1)["id"].tolist()


def test_table_6_tells_the_relation_from_the_label_and_weights_its_total(audit):
    audit.verdicts(audit.sample("P0-P17").assign(verdict=["prediction"] * 7 + ["P31", "label", "label"]))
    audit.verdicts(audit.sample("P0-P47", n=4).assign(verdict="label"))
    first, second = category(audit, "P0", "P17"), category(audit, "P0", "P47")
    assert [round(first["relation_holds"][part], 2) for part in ("estimate", "low", "high")] == [0.7, 0.4, 0.89]
    assert first["error_rate"]["estimate"] == pytest.approx(0.8)
    total, sampled = audit.report()["groups"][0], first["count"] + second["count"]
    assert total["relation_holds"]["estimate"] == pytest.approx(0.7 * first["count"] / sampled)
    assert total["sampled_share"] == sampled / total["count"] < 1
    unknown = total["error_rate"]["worst_case"] - total["error_rate"]["best_case"]
    assert unknown == pytest.approx(1 - total["sampled_share"])
    assert category(audit, "P0", "P19")["error_rate"] is None


def test_verdicts_on_suspects_or_a_chosen_pair_give_no_rates(audit):
    audit.sample(n=30), audit.estimate_sample(200)
    audit.verdicts(truthfully(audit.suspects(30))[["id", "verdict"]])
    report = audit.report()
    assert report["error_rate"] is None
    assert not any(row["counted"] or row["error_rate"] for row in report["categories"] if row["count"] > 10)
    audit.verdicts(truthfully(audit.sample("P0-P17", n=30)))
    assert audit.error_rate() is None


def test_a_half_reviewed_sample_counts_only_in_order(audit):
    sample = truthfully(audit.estimate_sample(200))
    audit.verdicts(sample[sample["verdict"] != sample["label"]])
    assert audit.error_rate() is None and "skipped" in audit.report()["error_rate_note"]
    audit.verdicts(sample[:100])
    later_errors = (sample["verdict"] != sample["label"])[100:].sum()
    assert 100 <= audit.error_rate()["reviewed"] < 100 + later_errors / 2


def test_retraining_and_extending_leave_the_estimate(audit):
    audit.verdicts(truthfully(audit.sample()))
    audit.verdicts(truthfully(audit.estimate_sample(200)))
    before, examples = audit.error_rate(), audit.examples
    assert before["estimate"] == pytest.approx((examples["label"] != examples["id"].map(TRUTH)).mean(), abs=0.07)
    assert sum(kind["estimate"] for kind in before["kinds"].values()) == pytest.approx(before["estimate"])
    assert before["narrower"][0]["more"] > 0
    audit.use_probabilities(noisy_probabilities(examples["id"], seed=1), LABELS)
    audit.estimate_sample(300)
    assert audit.error_rate() == before | {"drawn": 300}


def test_unsure_verdicts_give_bounds(audit):
    sample = truthfully(audit.estimate_sample(200))
    sample.loc[100:130, "verdict"] = "unsure"
    audit.verdicts(sample)
    rate = audit.error_rate()
    assert rate["undecided"] == 31
    assert rate["low"] < rate["best_case"] < rate["estimate"] < rate["worst_case"] < rate["high"]


@pytest.mark.parametrize("size", [200, 10_000])
def test_the_estimated_f1_is_about_the_true_one_and_exact_from_a_census(audit, size):
    look_again(audit, size, truthfully)
    examples, estimated = audit.examples, audit.evaluate(corrected=True)["estimated_f1"]
    true_f1 = score(examples["id"].map(TRUTH), examples["prediction"], "P0").f1
    assert estimated["low"] - 1e-9 < true_f1 < estimated["high"] + 1e-9
    assert estimated["high"] - estimated["low"] < (0.15 if size == 200 else 1e-9)


def test_the_estimated_f1_has_bounds_where_verdicts_do_not_name_the_truth(audit):
    sample = truthfully(audit.estimate_sample(10_000))
    sample["verdict"] = sample["verdict"].where(sample["verdict"] == sample["label"], "wrong")
    sample.loc[::10, "verdict"] = "unsure"
    audit.verdicts(sample)
    examples, estimated = audit.examples, audit.evaluate(corrected=True)["estimated_f1"]
    true_f1 = score(examples["id"].map(TRUTH), examples["prediction"], "P0").f1
    assert estimated["worst_case"] < true_f1 < estimated["best_case"]


def test_a_rejected_relation_that_the_model_repeats_is_no_hit():
    table = pd.DataFrame(row(f"Ann saw Rome {number}", "Ann", "Rome", "P19", id=number) for number in range(10))
    audit = Audit().load(table)
    audit.disagreements(predictions=table[["id"]].assign(prediction="P19"), entailment_budget=0)
    audit.verdicts(audit.estimate_sample(10).assign(verdict=["label"] * 4 + ["wrong"] * 6))
    estimated = audit.evaluate(corrected=True)["estimated_f1"]
    assert [estimated[part] for part in ("worst_case", "estimate", "best_case")] == pytest.approx([0.4, 8 / 14, 8 / 14])
    assert audit.error_rate()["kinds"]["missing"]["high"] == 0


def test_a_finished_sample_keeps_its_rate_when_it_is_extended_and_shows_what_is_recorded(audit):
    sample = audit.estimate_sample(100)
    audit.verdicts(truthfully(pd.concat([sample, audit.suspects(50)]).drop_duplicates("id")))
    before, longer = audit.error_rate(), audit.estimate_sample(200)
    assert audit.error_rate() == before | {"drawn": 200}
    assert longer["verdict"][:100].str.startswith("recorded: ").all() and (longer["verdict"][100:] == "").any()
    assert audit.verdicts(longer, reviewer="second").added == 0


def test_a_pilot_grows_into_the_sample_that_would_have_been_drawn_at_once(audit, planted):
    audit.verdicts(truthfully(audit.estimate_sample(20)))
    assert audit.error_rate()["reviewed"] == 20
    at_once = Audit(shutil.copytree(planted / "audit", "other")).estimate_sample(200)
    assert audit.estimate_sample(200)["id"].tolist() == at_once["id"].tolist()


def test_a_kind_of_error_is_no_commoner_than_the_labels_that_can_have_it():
    labels = ["P19"] * 20 + ["P0"] * 380
    table = pd.DataFrame(row(f"Ann saw Rome {at}", "Ann", "Rome", label, id=at) for at, label in enumerate(labels))
    audit = Audit().load(table)
    audit.disagreements(predictions=table[["id"]].assign(prediction=labels), entailment_budget=0)
    audit.verdicts(audit.estimate_sample(30).assign(verdict="label"))
    assert 0 < audit.error_rate()["kinds"]["unsupported"]["high"] < 0.05


def test_undecided_verdicts_count_neither_as_reviews_nor_towards_a_narrower_interval(audit):
    audit.verdicts(audit.sample("P0-P17").assign(verdict=["prediction"] + ["unsure"] * 9))
    assert [category(audit, "P0", "P17")[part] for part in ("reviewed", "undecided")] == [1, 9]
    sample = truthfully(audit.estimate_sample(120))
    sample.loc[20::3, "verdict"] = "unsure"
    audit.verdicts(sample)
    assert audit.error_rate()["narrower"] == []


def test_macro_f1_counts_a_relations_two_directions_as_one_class():
    gold = pd.Series(["A(e1,e2)", "A(e1,e2)", "A(e1,e2)", "A(e2,e1)", "B(e1,e2)", "Other"])
    predicted = pd.Series(["A(e1,e2)", "A(e1,e2)", "A(e1,e2)", "A(e1,e2)", "B(e1,e2)", "B(e2,e1)"])
    assert score(gold, predicted, "Other").macro_f1 == pytest.approx((3 / 4 + 2 / 3) / 2)


@pytest.mark.parametrize("slips", [0.02, 0.1])
def test_the_slip_rate_is_measured_though_only_surprising_answers_are_repeated(slips):
    random, strata = np.random.default_rng(0), np.arange(20_000) % 2
    wrong, answers = random.random(20_000) < np.array([0.05, 0.9])[strata], np.full((20_000, MOST_LOOKS), NOT_ASKED)
    asked = np.ones(20_000, bool)
    for look in range(MOST_LOOKS):
        answers[asked, look] = (wrong ^ (random.random(20_000) < slips))[asked]
        asked = needs_another_look(strata, answers)
        assert (slip_rate(strata, answers) is None) == (look == 0)
    rate = slip_rate(strata, answers)
    assert rate.estimate == pytest.approx(slips, rel=0.15) and rate.high < rate.low + 0.015
