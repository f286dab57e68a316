"""The figures by relation: they add up to the headline, and keep within what the verdicts show."""

import numpy as np
import pandas as pd
import pytest
from fix_worlds import simulated_world
from helpers import row, run, write
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor import Audit
from auditor.corpus.examples import Directed
from auditor.estimates.error_rate import rate_from
from auditor.estimates.relations import NOT_NAMED, Estimate, tabulate_noise
from auditor.estimates.reviewed import Reviewed
from auditor.ranking.taught import Taught
from auditor.review.policy import CONFLICT, Decision
from auditor.stats.designs import review_order, stratify
from auditor.stats.group_rates import counts_by_group, model_worth
from auditor.stats.intervals import Interval, Stratified
from auditor.store.ledger import Judgement
from auditor.store.samples import ESTIMATE, Sample, packed

ANSWERS = {
    "right": lambda label: Judgement(holds=(Directed(label),)),
    "only wrong": lambda label: Judgement(rejected=(Directed(label),)),
    "none holds": lambda label: Judgement(holds=(Directed("P0"),), complete=True),
    "several": lambda label: Judgement(holds=(Directed("A"), Directed("B"), Directed("B", True)), complete=True),
    "no label has it": lambda label: Judgement(holds=(Directed("P999"),), complete=True),
    "about another": lambda label: Judgement(rejected=(Directed("P998"),)),
    "unsure": lambda label: Judgement("unsure"),
    "conflict": lambda label: CONFLICT,
}
answers = st.lists(st.sampled_from(list(ANSWERS)), min_size=1, max_size=5)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    names=st.lists(st.sampled_from(["P0", "P0", "A", "B", "C"]), min_size=1, max_size=5),
    size=st.sampled_from([3, 30, 300]),
    shares=st.tuples(st.sampled_from([0.2, 0.6, 1]), st.sampled_from([0, 0.3, 1])),
    in_sample=answers,
    elsewhere=answers,
    seed=st.integers(0, 999),
)
def test_the_counts_add_up_whatever_the_verdicts_are(names, size, shares, in_sample, elsewhere, seed):
    random = np.random.default_rng(seed)
    labels, scores = pd.Series([*random.choice(names, size - 1).tolist(), "rare"]), random.random(size)
    strata, design = stratify(is_negative := (labels == "P0").to_numpy(), scores)
    rows = review_order(strata, design, seed, max(2, int(shares[0] * size)))
    said = {at: random.choice(elsewhere) for at in range(int(shares[1] * size))}
    said |= {at: random.choice(in_sample) for at in rows.tolist()}
    decided = {
        at: Decision(at, labels[at], "P0", ANSWERS[answer](labels[at]), {}, None, frozenset(), [])
        for at, answer in said.items()
    }
    sample = Sample(ESTIMATE, seed, [], design=design, packed_strata=packed(strata))
    reviewed = Reviewed(sample, rows, [decided[at] for at in rows])
    rate = rate_from(reviewed, is_negative, decided.values())
    taught = Taught({at: each.judgement for at, each in decided.items()})
    estimate = rate and Estimate(reviewed, rate, simulated_world(labels, None, scores).ranker.fit(taught))
    table = tabulate_noise(labels, "P0", decided.values(), estimate)

    for each in table:
        settled = sum(one.label == each.label and one.wrong is not None for one in decided.values())
        if count := each.wrong_count:
            assert each.wrong <= count.low <= count.estimate <= count.high <= each.examples
            assert (count.low == count.high) == (settled == each.examples)
            assert rate or settled == each.examples
        if count := each.missing_count:
            assert each.missing <= count.low <= count.estimate <= count.high
            assert count.low < count.high or all(
                at in decided and decided[at].wrong is not None for at in np.flatnonzero(is_negative)
            )
    if rate:
        assert rate.low <= rate.estimate <= rate.high
        wrong = sum(each.wrong_count.estimate for each in table if each.examples)
        assert wrong == pytest.approx(rate.estimate * size, abs=1e-5)
        if missing := rate.kinds["missing"]:
            lacking = sum(each.missing_count.estimate for each in table if each.missing_count)
            assert lacking == pytest.approx(missing.estimate * size, abs=1e-5)


@pytest.mark.parametrize("skill", [2, 0, -1])
def test_counts_cover_the_truth_whatever_the_scores_are_worth(skill):
    random, covered, widths = np.random.default_rng(0), [], []
    for _ in range(12):
        groups = random.integers(30, size=3000)
        wrong = random.random(3000) < np.append(0.99, random.beta(1, 4, 29))[groups]
        scores, drawn = 2 * (skill * (wrong - 0.5) + random.normal(size=3000)), np.arange(300)
        world = simulated_world(pd.Series(groups).astype("str"), wrong, scores)
        world.ranker.features = [scores / scores.std()]  # a real prior is made of signals, whose weights are learned
        fitted = world.ranker.fit(Taught({row: world.answer(row, wrong[row], names=False) for row in range(300)}))
        total = Interval(*(2700 * np.array(Stratified(np.array([3000]), np.zeros(300, int)).share(1.0 * wrong[drawn]))))
        weights = 10.0 * (groups[drawn, None] == np.arange(30))
        unknown, worth = np.zeros(300, bool), model_worth(scores[drawn], wrong[drawn])
        _, low, high = counts_by_group(total, fitted.log_odds[300:], groups[300:], weights, unknown, worth)
        truth = np.bincount(groups[300:], wrong[300:])
        covered.append((low <= truth) & (truth <= high))
        widths.append((high - low).mean() / 100)
    assert np.mean(covered) >= 0.93 and np.mean(widths) < (0.36 if skill == 2 else 0.45)


@pytest.fixture
def audit():
    labels = ["P0"] * 400 + ["P17"] * 200 + ["P19"] * 100 + ["P47"]
    table = pd.DataFrame(row(f"Ann saw Rome {at}", "Ann", "Rome", label, id=at) for at, label in enumerate(labels))
    audit = Audit().load(table)
    audit.disagreements(predictions=table[["id"]].assign(prediction=labels))
    audit.entail(budget=0)
    return audit


def review(audit, sheet, missing, unsupported):
    """A quarter of P0 and of P17 is wrong."""
    verdicts = sheet["label"].map({"P0": missing, "P17": unsupported}).where(sheet["id"].astype(int) % 4 == 0)
    audit.verdicts(sheet.assign(verdict=verdicts.fillna("label")))


@pytest.mark.parametrize(("verdict", "name"), [("P26", "P26"), ("wrong", NOT_NAMED)])
def test_the_report_and_the_command_have_every_row(audit, verdict, name):
    review(audit, audit.suspects(30), verdict, "P0")
    review(audit, audit.estimate_sample(200).query("verdict == ''"), verdict, "P0")
    report, rate = audit.report(tables="tables"), audit.error_rate()
    for rows in (report["relations"], run("relations", "--json").json):
        by_label = {each["label"]: each for each in rows}
        assert list(by_label) == ["P0", "P17", "P19", "P47", name]
        wrong = sum(each["wrong_count"]["estimate"] for each in rows if each["examples"])
        assert wrong == pytest.approx(701 * rate["estimate"])
        assert by_label["P17"]["wrong_count"]["low"] <= 50 <= by_label["P17"]["wrong_count"]["high"]
        missing = sum(each["missing_count"]["estimate"] for each in rows if each["missing_count"])
        assert missing == pytest.approx(701 * rate["kinds"]["missing"]["estimate"])
        assert by_label[name]["missing_count"]["estimate"] > 0.6 * missing  # the suggestions get the rest
    assert ("Most often missing: P26" in report["answers"]["Worst relations"]) == (name == "P26")
    assert pd.read_csv("tables/missing-relations.csv")["Relation"][0].startswith(name)

    before = audit.relations("relations.csv")
    assert name in run("relations", "--relations", "relations.csv").out
    pd.testing.assert_frame_equal(audit.relations(), before)


@pytest.mark.parametrize(("verdict", "is_told"), [("wrong", False), ("P0", True)])
def test_a_kind_that_no_verdict_tells_apart_is_not_measured(audit, verdict, is_told):
    review(audit, audit.estimate_sample(200), "P19", verdict)
    assert (audit.error_rate()["kinds"]["wrong relation"] is not None) == is_told


@pytest.mark.parametrize("reviews", [60, 200, 240])
def test_in_documents_the_relations_add_up_to_the_missing_facts(reviews):
    names = [[{"name": name, "sent_id": 0, "pos": [at, at + 1], "type": "LOC"}] for at, name in enumerate("ABC")]
    fact = {"h": 0, "t": 1, "r": "P17", "evidence": [0]}
    documents = [
        {"title": f"D{at}", "sents": [[*"ABC", str(at)]], "vertexSet": names, "labels": [fact]} for at in range(40)
    ]
    audit = Audit().load(write("documents.json", documents))
    audit.disagreements(predictions=audit.examples[["id"]].assign(prediction="P17"), entailment_budget=0)
    sheet = audit.estimate_sample(reviews)
    truth = {"01": "P17|P131", "02": "P17|P131|P361", "12": "P19"}
    audit.verdicts(sheet.assign(verdict=(sheet["head_entity"] + sheet["tail_entity"]).map(truth).fillna("label")))
    report = audit.report()
    counts = {each["label"]: each["missing_count"]["estimate"] for each in report["relations"] if each["missing_count"]}
    assert sum(counts.values()) == pytest.approx(report["facts"]["missing"]["estimate"])
    assert sum(each["missing"] for each in report["relations"]) == pytest.approx(report["facts"]["found_missing"])
    assert audit.relations()["missing_count"].sum() == pytest.approx(sum(counts.values()))
    assert reviews < 240 or counts == {"P17": 40, "P131": 80, "P361": 40, "P19": 40}


def test_a_rare_relation_has_a_rate_with_as_wide_an_interval_as_it_needs(audit):
    sheet = audit.estimate_sample(100)
    sheet["verdict"] = np.where(sheet["label"] == "P47", "unsure", "label")
    audit.verdicts(sheet)
    table = audit.relations().set_index("id")
    assert table["error_rate"].notna().all() and table.loc["P47", ["error_rate_low", "error_rate_high"]].tolist() == [
        0,
        1,
    ]


def test_without_a_sample_only_a_label_that_is_wholly_decided_has_a_rate(audit):
    examples = audit.examples[["id", "label"]]
    audit.verdicts(examples[examples["label"].isin(["P19", "P47"])].iloc[1:].assign(verdict="wrong"))
    assert audit.relations().set_index("id")["error_rate"].dropna().to_dict() == {"P47": 1}


def test_the_headline_after_the_fixes_counts_removals_and_relabellings(audit):
    review(audit, sheet := audit.estimate_sample(200), "P19", "wrong")
    wrong = sheet[sheet["id"].astype(int) % 4 == 0]["label"].value_counts()
    assert f"The fixes: {wrong['P0']} relabelled, {wrong['P17']} removed." in audit.report()["headlines"][1]


def test_an_error_that_awaits_its_second_look_may_be_none(audit):
    sheet = audit.estimate_sample(200)
    slip = sheet.query("label == 'P19'")["id"].iloc[0]
    for low in (0, 1):
        audit.verdicts(sheet.assign(verdict=np.where(sheet["id"] == slip, "wrong", "label")))
        assert audit.relations().set_index("id").loc["P19", "wrong_count_low"] == low
        sheet = audit.estimate_sample(200).query("verdict == ''")


def test_with_every_example_reviewed_the_rate_is_exact(audit):
    while len(sheet := audit.estimate_sample(40).query("verdict == ''")):
        review(audit, sheet, "P19", "P0")
    review(audit, audit.examples.query("verdict == ''")[["id", "label"]], "P19", "P0")
    rate = audit.error_rate()
    assert rate["reviewed"] == 701 and [rate["low"], rate["high"]] == pytest.approx([150 / 701] * 2)
    assert "a review of every example" in audit.report()["answers"]["How sure"]
