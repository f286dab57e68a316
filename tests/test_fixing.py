"""`fix` and the release, through the commands and `Audit`."""

import shutil
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import row, run

from auditor import Audit, AuditorError
from auditor.corpus.examples import Directed
from auditor.fixes.rounds import open_round
from auditor.review.policy import Decisions
from auditor.signals.signal import MISSING, UNSUPPORTED
from auditor.signals.weights import Formula
from auditor.store.folder import Store

LABELS = ["P0", "P17", "P19", "P47"]
BUDGET = 150


def planted():
    """P47 is mostly unsupported, a tenth of P17 is, and a third of the pairs without a relation have P19."""
    random = np.random.default_rng(0)
    labels = np.repeat(LABELS, [800, 200, 100, 200])
    wrong = random.random(len(labels)) < pd.Series(labels).map({"P0": 0.33, "P17": 0.1, "P19": 0, "P47": 0.85})
    rows = [row(f"Ann{at} met Bo{at}", f"Ann{at}", f"Bo{at}", label, id=f"e{at}") for at, label in enumerate(labels)]
    return pd.DataFrame(rows).assign(truth=np.where(wrong, np.where(labels == "P0", "P19", "wrong"), "label"))


DATA = planted()
TRUTH = DATA.set_index("id")["truth"]


# These tests should not move when the bundled weights are fitted again.
WEIGHTS = (
    Formula(MISSING, False, intercept=0.5, weights={"model_related": 0.5, "words_related": 0.4}),
    Formula(UNSUPPORTED, False, intercept=-0.7, weights={"model_doubt": 0.8}),
)
fixed_weights = mock.patch("auditor.ranking.claims.bundled_weights", lambda: WEIGHTS)


def answered(sheet):
    return sheet.assign(verdict=sheet["id"].map(TRUTH))


@fixed_weights
def finish(audit, answer=answered, **options):
    while (done := audit.fix(seed=0, **options)).to_review:
        audit.verdicts(answer(done.sheet), reviewer="Ann")
    return done.settled


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixing")
    DATA.drop(columns="truth").to_csv(folder / "pairs.csv", index=False)
    audit = Audit(folder / "fresh").load(folder / "pairs.csv")
    holds = pd.Index(LABELS).get_indexer(
        DATA["truth"].replace("wrong", "P0").mask(DATA["truth"] == "label", DATA["label"])
    )
    odds = np.exp(np.random.default_rng(0).normal(size=(len(DATA), 4)) + 5 * np.eye(4)[holds])
    audit.use_probabilities(odds / odds.sum(1, keepdims=True), LABELS)
    audit.entail(budget=0)
    # Earlier verdicts show the ranking where the noise is.
    audit.verdicts(answered(DATA[DATA["label"].isin(["P0", "P47"])][["id"]].iloc[::12]), reviewer="Cy")
    shutil.copytree(folder / "fresh", folder / "fixed")
    finish(Audit(folder / "fixed"), reviews=BUDGET)
    return folder


@pytest.fixture
def fresh(folders):
    return Audit(shutil.copytree(folders / "fresh", "audit"))


@pytest.fixture
def fixed(folders):
    return Audit(shutil.copytree(folders / "fixed", "audit"))


def is_right(changes):
    truth = changes["id"].map(TRUTH)
    return (truth != "label") & ((changes["corrected"] == "") | (changes["corrected"] == truth))


@fixed_weights
def test_sheets_take_a_budget_from_start_to_end(fresh):
    command, asked = ("fix", "--seed", 0, "--reviews", BUDGET, "--output", "round.csv", "--json"), []
    while (state := run(*command).json)["to_review"]:
        sheet = pd.read_csv("round.csv", dtype=str)
        assert len(sheet) == state["to_review"] and not {"score", "reason"} & set(sheet)
        asked += sheet["id"].tolist()
        answered(sheet).to_csv("round.csv", index=False)
        run("verdicts", "round.csv")
    assert len(asked) == state["reviewed"] == BUDGET and max(Counter(asked).values()) <= 2
    assert {"name", "size", "action", "status", "precision_low"} <= set(state["batches"][0])
    assert "auditor export" in run("fix").err and run("fix", "--reviews", BUDGET + 10, "--json").json["to_review"] == 10


def test_a_round_stays_open_until_it_is_answered(fresh):
    first = fresh.fix().sheet
    assert fresh.fix().sheet.equals(first)
    fresh.verdicts(answered(first.iloc[5:]))
    assert fresh.fix().sheet["id"].tolist() == first["id"].tolist()[:5]
    fresh.verdicts(answered(first), source="model")
    assert fresh.fix().to_review == 5


def test_batches_multiply_the_reviews_and_are_right(fixed):
    settled = fixed.fix().settled
    assert settled.reviewed == BUDGET and settled.rounds <= 10
    assert len(settled.changes) > BUDGET and is_right(settled.changes).mean() >= settled.precision_low >= 0.9
    accepted = {batch.name: batch for batch in settled.batches if batch.status == "accepted"}
    assert {name: batch.size for name, batch in accepted.items()} == settled.changes["by"].value_counts().to_dict()
    assert accepted["Remove doubted P47 (shares border with)"].action == "remove"
    assert [batch.confirmed > 1 for batch in accepted.values() if batch.action == "relabel"] == [True]


def test_a_label_that_was_only_rejected_is_removed(fresh):
    def tersely(sheet):
        return answered(sheet).replace({"verdict": {"P19": "wrong"}})

    fresh.verdicts(tersely(fresh.list_verdicts()[["id"]]), reviewer="Cy")
    settled = finish(fresh, tersely, reviews=BUDGET)
    assert "P0" in set(settled.changes["label"]) and set(settled.changes["corrected"]) == {""}


def test_unsure_revised_and_disputed_checks_count_against(fixed):
    checks = fixed.list_verdicts().query("reviewer == 'Ann'")[["id"]].iloc[::3]
    for verdict, reviewer in (("unsure", "Ann"), ("label", "Ann"), ("label", "Bob")):
        fixed.verdicts(checks.assign(verdict=verdict), reviewer=reviewer)
        assert {batch.status for batch in fixed.fix().settled.batches} <= {"unproven", "refuted"}
        fixed.undo_verdicts()
        assert len(fixed.fix().settled.changes)


def test_a_verdict_outranks_its_batch(fixed):
    kept, renamed = fixed.fix().settled.changes.query("label == 'P47'")["id"][:2]
    fixed.verdicts(pd.DataFrame({"id": [kept, renamed], "verdict": ["label", "P17:reversed"]}))
    changes = fixed.export("out.csv").changes.set_index("id")
    assert kept not in changes.index
    assert changes.loc[renamed].tolist() == [
        "P47",
        "P17:reversed",
        "verdict",
        "relabelled",
    ]


def test_a_withdrawn_batch_stays_out_until_it_is_restored(fixed):
    before = fixed.fix().settled.changes
    assert "withdrawn" in run("fix", "--withdraw", "p47").out
    assert "P47" not in set(fixed.fix().settled.changes["label"])
    assert fixed.fix(restore="P47").settled.changes.equals(before)
    fixed.fix(withdraw="shares with")
    assert "P47" not in set(finish(fixed, reviews=BUDGET + 30).changes["label"])
    with pytest.raises(AuditorError, match="does not name one batch. Choose from: .*P47"):
        fixed.fix(withdraw="P999")


def test_a_batch_keeps_its_withdrawal_and_its_checks_when_its_relation_is_renamed(fixed):
    before = fixed.fix(withdraw="P47").settled.batches
    fixed.name_relations(pd.DataFrame({"id": ["P47", "P19"], "name": ["adjoins", "cradle"]}))
    after = fixed.fix_status().settled.batches
    assert [(each.status, each.size, each.checks) for each in after] == [
        (each.status, each.size, each.checks) for each in before
    ]
    assert {"Remove doubted P47 (adjoins)", "Relabel P0 as P19 (cradle)"} <= {each.name for each in after}
    guessed = fixed.export("guess.csv", best_guess=True).changes
    assert set(guessed.query("label == 'P47' and change == 'removed'")["by"]) == {"verdict"}
    settled = finish(fixed, reviews=BUDGET + 60)
    assert [each.status for each in settled.batches if "P47" in each.name] == ["withdrawn"]
    assert "P47" in set(fixed.fix(restore="adjoins").settled.changes["label"])


def test_a_batch_that_the_second_release_withdrew_follows_a_new_name_too():
    shutil.unpack_archive(Path(__file__).parent / "data/format2/study.zip")
    audit = Audit()
    [before] = audit.fix_status().settled.campaign.withdrawn
    labels = audit.examples["label"].unique()
    audit.name_relations(pd.DataFrame({"id": labels, "name": "renamed"}))
    settled = audit.fix_status().settled
    [after] = settled.campaign.withdrawn
    assert after != before and [each.name for each in settled.batches if each.status == "withdrawn"] == [after]


def test_verdicts_and_batches_take_a_labels_new_name_in_a_revision(fixed):
    before = fixed.export("before.csv").changes
    DATA.drop(columns="truth").replace({"label": {"P19": "birthplace"}}).to_csv("new.csv", index=False)
    assert "P19 is now birthplace" in fixed.revise("new.csv")["advice"]
    after = fixed.export("after.csv").changes
    assert "P19" not in set(pd.read_csv("after.csv")["label"]) and "Relabel P0 as birthplace" in set(after["by"])
    assert after[["id", "corrected"]].equals(before[["id", "corrected"]].replace("P19", "birthplace"))


@fixed_weights
def test_a_round_of_second_looks_alone_is_safe_until_it_is_recorded(fresh):
    seen = set()
    while not (again := (sheet := fresh.fix(reviews=200, seed=0).sheet)[sheet["id"].isin(seen)]).size:
        seen.update(sheet["id"])
        fresh.verdicts(answered(sheet).assign(verdict=lambda own: own["verdict"].mask(own.index < 3, "label")))
    again.assign(verdict="label").to_csv("round.csv", index=False)
    for _ in range(2):
        with pytest.raises(AuditorError, match="not recorded"):
            fresh.fix(output="round.csv")
        assert [fresh.verdicts("round.csv").added for _ in range(2)] == [len(again), 0]
        fresh.undo_verdicts()
    fresh.verdicts("round.csv")
    fresh.fix(output="round.csv")


def test_withdrawing_a_batch_leaves_the_others_and_spends_nothing(fixed):
    before = fixed.fix(reviews=BUDGET + 50, withdraw="birth").settled
    assert before.reviewed == BUDGET and not fixed.fix_status().to_review
    after = fixed.fix(restore="birth").settled
    assert before.changes.equals(after.changes[~after.changes["by"].str.contains("birth")].reset_index(drop=True))
    assert 0 < len(before.changes) < len(after.changes) and before.promise.most_wrong == after.promise.most_wrong
    assert run("fix", "--status", "--json").json["to_review"] == 0 and len(repr(fixed.fix_status())) < 200


def test_right_verdicts_only_replace_their_own_changes(fixed):
    before = fixed.fix().settled.changes
    fixed.verdicts(answered(before[["id"]].iloc[::4]))
    fixed.verdicts(answered(fixed.estimate_sample(200)))
    judged = set(fixed.list_verdicts()["id"])
    assert fixed.fix().settled.changes.equals(before[~before["id"].isin(judged)].reset_index(drop=True))


def test_verdicts_that_refute_more_than_the_bound_take_the_changes_back(fixed):
    settled = fixed.fix().settled
    fixed.verdicts(settled.changes[["id"]].iloc[::3].assign(verdict="label"))
    assert len(settled.changes) and fixed.fix().settled.changes.empty


def test_suspects_leave_out_what_a_batch_changes(fixed):
    changed = set(fixed.fix().settled.changes["id"])
    assert changed and not changed & set(fixed.suspects()["id"])


def test_a_slip_is_asked_again_in_sheets_and_overruled(fresh):
    random, asked, slipped = np.random.default_rng(1), Counter(), set()

    def tiredly(sheet):
        assert (sheet["verdict"] == "").all()
        sheet = answered(sheet)
        slips = (random.random(len(sheet)) < 0.07) & ~sheet["id"].isin(asked) & (sheet["verdict"] != "label")
        asked.update(sheet["id"])
        slipped.update(sheet["id"][slips])
        return sheet.assign(verdict=sheet["verdict"].mask(slips, "label"))

    finish(fresh, tiredly, reviews=200)
    repeated = {id for id in slipped if asked[id] == 3}
    assert asked.total() == 200 and max(asked.values()) == 3 and len(repeated) >= 3
    assert fresh.examples.set_index("id")["wrong"][list(repeated)].all()
    slips = fresh.report()["slips"]
    assert slips["low"] < 0.07 < slips["high"] < 0.2


@fixed_weights
def test_an_old_sheet_is_no_second_look(fresh):
    for _ in range(8):
        sheet = answered(fresh.fix(reviews=200, seed=0).sheet)
        if len(fresh.fix_status().settled.trial.checks):
            sheet.loc[sheet.index[::2], "verdict"] = "label"
        fresh.verdicts(sheet)
        if again := set(fresh.fix(seed=0).sheet["id"]) & set(sheet["id"]):
            break
    assert again
    assert fresh.verdicts(sheet).added == 0 and again <= set((waiting := fresh.fix().sheet)["id"])
    assert fresh.verdicts(waiting.assign(verdict="label")).added == len(waiting)


@fixed_weights
def test_a_second_look_that_was_undone_can_be_given_again(fresh):
    seen, again = set(), set()
    for _ in range(8):
        sheet = answered(fresh.fix(reviews=200, seed=0).sheet)
        again = seen & set(sheet["id"])
        seen.update(sheet["id"])
        sheet.loc[sheet["id"].isin(again) | (sheet.index < 3), "verdict"] = "label"
        fresh.verdicts(sheet)
        if again:
            break
    fresh.fix(seed=0)
    fresh.undo_verdicts()
    waiting = fresh.fix_status().sheet
    assert again and again <= set(waiting["id"])
    fresh.verdicts(waiting.assign(verdict="label"))
    assert not again & set(fresh.fix_status().sheet["id"])


def test_a_sample_in_sheets_gets_second_looks(fresh):
    sheet = answered(fresh.estimate_sample(200))
    scores = sheet["id"].map(fresh.examples.set_index("id")["score"])
    is_new = ~sheet["id"].isin(fresh.list_verdicts()["id"])
    slipped = sheet["id"][scores[is_new & (sheet["label"] == "P0")].nsmallest(2).index].tolist()
    first = sheet.assign(verdict=sheet["verdict"].mask(sheet["id"].isin(slipped), "wrong"))
    assert fresh.verdicts(first).second_looks >= 2 and fresh.verdicts(first).added == 0
    first.to_csv("first.csv", index=False)
    assert "Next: take those second looks" in run("verdicts", "first.csv").err
    assert "second look" in " ".join(fresh.report()["next"])
    for _ in range(2):
        again = fresh.estimate_sample(200).query("verdict == ''")
        assert set(slipped) <= set(again["id"]) and len(again) < 40
        left = fresh.verdicts(answered(again)).second_looks
    assert left == 0 and not fresh.examples.set_index("id")["wrong"][slipped].any()


def test_where_the_precision_is_not_shown_it_says_why_and_what_would_pass(fixed):
    state = run("fix", "--precision", 0.99, "--json").json
    assert state["advice"].startswith("A precision of 99% is not shown")
    assert state["changes"] == 0 and "checks failed" in state["advice"] and state["advice"] == fixed.report()["advice"]
    assert len(fixed.fix(precision=state["lower"]["precision"]).settled.changes) == state["lower"]["changes"] > 0
    assert "150 of 150 reviews" in run("fix", "--reviews", 100).out


def test_a_stricter_precision_takes_changes_back(fixed):
    assert fixed.fix(precision=0.995).settled.changes.empty and len(fixed.fix(precision=0.9).settled.changes)
    assert "such as 0.9" in run("fix", "--precision", 90, ok=False).err


def test_the_release_is_the_data_with_the_listed_changes(fixed):
    run("export", "--output", "out.csv", "--changes", "changes.csv", "--drop-rejected")
    changes = pd.read_csv("changes.csv", dtype=str, keep_default_na=False)
    expected = DATA.set_index("id")["label"].copy()
    assert (
        list(changes) == ["id", "label", "corrected", "by", "change"]
        and (expected[changes["id"]] == changes["label"].array).all()
    )
    expected[changes["id"]] = changes["corrected"].array
    assert pd.read_csv("out.csv").set_index("id")["label"].to_dict() == expected[expected != ""].to_dict()
    card = Path("out.csv.card.md").read_text()
    assert "Reviewers: 2" in card and "Remove doubted P47" in card and "Not measured" in card

    plain, reviewed = fixed.export("plain.csv", drop_rejected=False), fixed.export("reviewed.csv", reviewed_only=True)
    assert len(plain.unresolved) == len(changes) - len(plain.changes) > 0
    assert set(reviewed.changes["by"]) == {"verdict"}
    assert "own files" in run("export", "--output", "x.csv", "--changes", "x.csv", ok=False).err


def test_corrected_scores_ignore_batches(fixed):
    scores = fixed.evaluate(corrected=True)
    assert fixed.fix(precision=0.995).settled.changes.empty and fixed.evaluate(corrected=True) == scores


def test_a_check_is_one_question_that_can_confirm_it(fixed):
    sheet = fixed.fix(reviews=BUDGET + 300, seed=0).sheet
    asks = open_round(store := Store(fixed.folder), Decisions(store))
    assert [ask.example for ask in asks] == sheet["id"].tolist()
    for ask, label in zip(asks, sheet["label"], strict=True):
        assert ask.claim in ((None, Directed("P19")) if label == "P0" else (Directed(label),))


@fixed_weights
def test_noise_is_given_where_the_draws_allow(fixed):
    assert fixed.report()["error_rate_after"] is None
    fixed.verdicts(answered(fixed.estimate_sample(300)))
    done = fixed.export("out.csv", drop_rejected=True)
    kept = DATA[~DATA["id"].isin(done.changes["id"])]
    left = ((kept["truth"] != "label").sum() + (~is_right(done.changes.query("corrected != ''"))).sum()) / (
        len(DATA) - done.removed
    )
    after = fixed.report()["error_rate_after"]
    assert after["low"] <= left <= after["high"] < fixed.error_rate()["low"]
    assert f"{after['estimate']:.1%}" in done.card_path.read_text()


def test_batches_follow_their_examples_into_a_new_version(fixed):
    before = fixed.fix().settled.changes
    edited = before["id"].iloc[0]
    new = DATA.drop(columns="truth").iloc[::-1]
    new.loc[new["id"] == edited, "text"] += " again"
    new.assign(id="new-" + new["id"]).to_csv("new.csv", index=False)
    fixed.revise("new.csv")
    after = fixed.fix().settled.changes["id"].str.removeprefix("new-")
    assert set(after) <= set(DATA["id"]) - {edited} and len(set(after) & set(before["id"])) > 0.7 * len(before)

    fixed.export("clean.csv", drop_rejected=True)
    fixed.revise("clean.csv")
    assert fixed.fix().settled.changes.empty and fixed.fix(reviews=BUDGET + 10).to_review == 10


def test_batches_stay_when_the_verdicts_are_applied_in_a_revision(fixed):
    before = fixed.fix().settled.changes
    fixed.export("judged.csv", reviewed_only=True)
    fixed.revise("judged.csv")
    assert len(before) > 100 and fixed.fix_status().settled.changes["id"].tolist() == before["id"].tolist()


def test_cleaning_is_scored_on_verdicts_that_neither_model_saw(fixed, encoder):
    fixed.verdicts(answered(sample := fixed.estimate_sample(60)))
    result = fixed.experiment("cleaning", encoder=encoder, max_steps=2)
    old, corrected = result["rows"]
    removed = fixed.export("out.csv", drop_rejected=True).changes.query("corrected == ''")["id"]
    assert (result["test_examples"], old["training_examples"]) == (60, len(DATA) - 60)
    assert corrected["training_examples"] == len(DATA) - len({*sample["id"], *removed})
    difference = result["difference"]
    assert difference["estimate"] == pytest.approx(corrected["confirmed"] - old["confirmed"])
    assert difference["low"] < difference["estimate"] < difference["high"] and not result["note"]


def test_cleaning_needs_verdicts(fresh):
    fresh.undo_verdicts()
    assert "sample --estimate" in run("experiment", "cleaning", ok=False).err
