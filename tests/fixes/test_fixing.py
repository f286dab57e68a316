"""`fix` and the release, through the commands and `Audit`."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run
from planted_pairs import BUDGET, DATA, PAIRS, answered, finish, in_bulk, is_right

from auditor import Audit, AuditorError
from auditor.corpus.examples import Directed


def checks(audit):
    """The changes that the sample drew."""
    changes = audit.fix_status().settled.measured.changes
    return audit.examples[["id"]].iloc[changes["row"][changes["were_drawn"]]]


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
    state, changes = run("fix", "--json").json, in_bulk(fixed)
    assert state["reviewed"] == BUDGET and state["rounds"] <= 10 and state["changes"] == len(changes) > 2 * BUDGET
    precision = state["measured_precision"]
    assert 0.5 < precision["low"] <= is_right(changes).mean() <= precision["high"] and is_right(changes).mean() > 0.9
    accepted = {batch["name"]: batch for batch in state["batches"] if batch["status"] == "accepted"}
    assert {name: batch["size"] for name, batch in accepted.items()} == changes["by"].value_counts().to_dict()
    assert accepted["Remove doubted P47 (shares border with)"]["action"] == "remove"
    assert [batch["confirmed"] > 1 for batch in accepted.values() if batch["action"] == "relabel"] == [True]


def test_a_label_that_was_only_rejected_is_removed(fresh):
    finish(fresh, lambda sheet: answered(sheet).replace({"verdict": {"P19": "wrong"}}), reviews=BUDGET)
    changes = in_bulk(fresh)
    assert "P0" in set(changes["label"]) and set(changes["corrected"]) == {""}


@pytest.mark.parametrize(("verdict", "reviewer"), [("unsure", "Ann"), ("label", "Ann"), ("label", "Bob")])
def test_unsure_revised_and_disputed_checks_vouch_for_nothing(fixed, verdict, reviewer):
    before = in_bulk(fixed)
    fixed.verdicts(checks(fixed).assign(verdict=verdict), reviewer=reviewer)
    assert {batch.status for batch in fixed.fix().settled.batches} <= {"unproven", "refuted"}
    fixed.undo_verdicts()
    assert in_bulk(fixed).equals(before)


def test_a_verdict_outranks_its_batch(fixed):
    kept, renamed = in_bulk(fixed).query("label == 'P47'")["id"][:2]
    fixed.verdicts(pd.DataFrame({"id": [kept, renamed], "verdict": ["label", "P17:reversed"]}))
    changes = fixed.export("out.csv").changes.set_index("id")
    assert kept not in changes.index
    assert changes.loc[renamed, "label":"change"].tolist() == ["P47", "P17:reversed", "verdict", "relabelled"]


@pytest.mark.parametrize("more", [30, 100])
def test_a_withdrawn_batch_stays_out_until_it_is_restored(fixed, more):
    before = in_bulk(fixed)
    assert "withdrawn" in run("fix", "--withdraw", "p47").out
    assert "P47" not in set(in_bulk(fixed)["label"])
    fixed.fix(restore="P47")
    assert in_bulk(fixed).equals(before)
    fixed.fix(withdraw="shares with")
    finish(fixed, reviews=BUDGET + more)
    assert {"P0", "P47"} & set(in_bulk(fixed)["label"]) == {"P0"}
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
    fixed.fix(restore="adjoins")
    assert "P47" in set(in_bulk(fixed)["label"])


def test_a_batch_that_the_second_release_withdrew_stays_out_under_a_new_name():
    shutil.unpack_archive(Path(__file__).parents[1] / "data/format2/study.zip")
    audit = Audit()
    before = [(each.status, each.size) for each in audit.fix_status().settled.batches]
    audit.name_relations(pd.DataFrame({"id": audit.examples["label"].unique(), "name": "renamed"}))
    after = [(each.status, each.size) for each in audit.fix_status().settled.batches]
    assert after == before and "withdrawn" in dict(after)


def test_verdicts_and_batches_take_a_labels_new_name_in_a_revision(fixed):
    before = fixed.export("before.csv").changes
    PAIRS.replace({"label": {"P19": "birthplace"}}).to_csv("new.csv", index=False)
    assert "P19 is now birthplace" in fixed.revise("new.csv")["advice"]
    after = fixed.export("after.csv").changes
    assert "P19" not in set(pd.read_csv("after.csv")["label"]) and "Relabel P0 as birthplace" in set(after["by"])
    assert after[["id", "corrected"]].equals(before[["id", "corrected"]].replace("P19", "birthplace"))


def second_looks(audit):
    """The sheet that follows a sample in which a change was wrongly turned down."""
    sheet = answered(audit.fix().sheet)
    sheet.loc[sheet.index[sheet["id"].isin(checks(audit)["id"])][:1], "verdict"] = "label"
    audit.verdicts(sheet, reviewer="Ann")
    again = audit.fix(seed=0).sheet
    assert len(again) and again["id"].isin(sheet["id"]).all() and (again["verdict"] == "").all()
    return sheet, again


def test_a_round_of_second_looks_alone_is_safe_until_it_is_recorded(taught):
    _, again = second_looks(taught)
    again.assign(verdict="label").to_csv("round.csv", index=False)
    for _ in range(2):
        with pytest.raises(AuditorError, match="not recorded"):
            taught.fix(output="round.csv")
        assert [taught.verdicts("round.csv", reviewer="Ann").added for _ in range(2)] == [len(again), 0]
        taught.undo_verdicts()
    taught.verdicts("round.csv", reviewer="Ann")
    taught.fix(output="round.csv")


def test_an_old_sheet_is_no_second_look(taught):
    sheet, again = second_looks(taught)
    assert taught.verdicts(sheet, reviewer="Ann").added == 0 and taught.fix().sheet.equals(again)
    assert taught.verdicts(again.assign(verdict="label"), reviewer="Ann").added == len(again)


def test_a_second_look_that_was_undone_can_be_given_again(taught):
    _, again = second_looks(taught)
    taught.verdicts(again.assign(verdict="label"), reviewer="Ann")
    taught.fix(seed=0)
    taught.undo_verdicts()
    finish(taught)
    assert taught.examples.set_index("id")["wrong"][again["id"]].equals(is_wrong(again["id"]))


def is_wrong(ids):
    return (DATA.set_index("id")["truth"][ids] != "label").astype("boolean")


def test_a_slip_in_the_sample_is_asked_again_and_overruled(taught):
    _, again = second_looks(taught)
    finish(taught)
    assert taught.examples.set_index("id")["wrong"][again["id"]].equals(is_wrong(again["id"]))
    assert len(taught.list_verdicts()) == BUDGET and taught.report()["slips"]["estimate"] > 0


def test_withdrawing_a_batch_leaves_the_others_and_spends_nothing(fixed):
    whole, state = in_bulk(fixed), fixed.fix_status().as_dict()
    part = fixed.fix(reviews=BUDGET + 50, withdraw="birth").as_dict()
    assert part["reviewed"] == BUDGET and not part["to_review"]
    assert in_bulk(fixed).equals(whole[~whole["by"].str.contains("birth")].reset_index(drop=True))
    assert 0 < part["changes"] < state["changes"] and part["most_wrong"] == state["most_wrong"]
    assert run("fix", "--status", "--json").json["to_review"] == 0 and len(repr(fixed.fix_status())) < 200


def test_right_verdicts_only_replace_their_own_changes(fixed):
    before = in_bulk(fixed)
    fixed.verdicts(answered(before[["id"]].iloc[::4]))
    fixed.verdicts(answered(fixed.estimate_sample(200)))
    assert in_bulk(fixed).equals(before[~before["id"].isin(fixed.list_verdicts()["id"])].reset_index(drop=True))


def test_verdicts_that_refute_more_than_the_bound_take_the_changes_back(fixed):
    changes = in_bulk(fixed)
    fixed.verdicts(changes[["id"]].sample(frac=0.7, random_state=0).assign(verdict="label"))
    assert len(changes) and in_bulk(fixed).empty


def test_suspects_leave_out_what_a_batch_changes(fixed):
    changed = set(in_bulk(fixed)["id"])
    assert changed and not changed & set(fixed.suspects()["id"])


def test_a_sample_in_sheets_gets_second_looks(fresh):
    sheet = answered(fresh.estimate_sample(200))
    scores = sheet["id"].map(fresh.examples.set_index("id")["score"])
    slipped = sheet["id"][scores[sheet["label"] == "P0"].nsmallest(2).index].tolist()
    first = sheet.assign(verdict=sheet["verdict"].mask(sheet["id"].isin(slipped), "wrong"))
    assert fresh.verdicts(first).second_looks >= 2 and fresh.verdicts(first).added == 0
    first.to_csv("first.csv", index=False)
    assert "Next: write the sheet again, for a second look at" in run("verdicts", "first.csv").err
    assert "second look" in " ".join(fresh.report()["next"])
    for _ in range(2):
        again = fresh.estimate_sample(200).query("verdict == ''")
        assert set(slipped) <= set(again["id"]) and len(again) < 40
        left = fresh.verdicts(answered(again)).second_looks
    assert left == 0 and not fresh.examples.set_index("id")["wrong"][slipped].any()


def test_where_the_precision_is_not_shown_it_says_why_and_what_would_pass(fixed):
    before = in_bulk(fixed)
    state = run("fix", "--precision", 0.99, "--json").json
    assert state["changes"] == 0 and state["measured_precision"] is None and state["precision"] == 0.99
    assert "does not show a precision of 99%" in state["advice"] and f"{len(before)} more" in state["advice"]
    assert state["advice"] == fixed.report()["advice"] and "auditor fix --precision 0" in run("fix").err
    assert fixed.fix(precision=0).settled.precision.changes == len(before)
    assert "150 of 150 reviews" in run("fix", "--reviews", 100).out
    assert "such as 0.9" in run("fix", "--precision", 90, ok=False).err


def test_the_release_is_the_data_with_the_listed_changes(fixed):
    run("export", "--output", "out.csv", "--changes", "changes.csv", "--drop-rejected")
    changes = pd.read_csv("changes.csv", dtype=str, keep_default_na=False)
    expected = DATA.set_index("id")["label"].copy()
    assert list(changes) == ["id", "label", "corrected", "by", "change", "probability", "head", "tail"]
    assert (expected[changes["id"]] == changes["label"].array).all()
    assert changes["head"].equals("Ann" + changes["id"].str[1:]) and changes["tail"].equals(
        "Bo" + changes["id"].str[1:]
    )
    chances = changes["probability"].groupby(changes["by"] == "verdict")
    assert set(chances.get_group(True)) == {""} and chances.get_group(False).astype(float).between(0.6, 1).all()
    expected[changes["id"]] = changes["corrected"].array
    assert pd.read_csv("out.csv").set_index("id")["label"].to_dict() == expected[expected != ""].to_dict()
    card = Path("out.csv.card.md").read_text()
    assert "Reviewers: 1" in card and "Remove doubted P47" in card

    plain, reviewed = fixed.export("plain.csv", drop_rejected=False), fixed.export("reviewed.csv", reviewed_only=True)
    assert len(plain.unresolved) == len(changes) - len(plain.changes) > 0
    assert set(reviewed.changes["by"]) == {"verdict"}
    assert "own files" in run("export", "--output", "x.csv", "--changes", "x.csv", ok=False).err


def test_corrected_scores_ignore_batches(fixed):
    scores = fixed.evaluate(corrected=True)
    assert fixed.fix(precision=0.995).settled.changes.empty and fixed.evaluate(corrected=True) == scores


def test_a_question_offers_the_change_that_it_checks(taught):
    sheet = taught.fix().sheet
    asks = taught.fix_status().settled.waiting
    assert [ask.id for ask in asks] == sheet["id"].tolist()
    filled = sheet[sheet["id"].isin(checks(taught)["id"]) & (sheet["label"] == "P0")]
    assert set(filled["suggestion"]) == {"P19"} and {asks[at].offered[0] for at in filled.index} == {Directed("P19")}


def test_batches_follow_their_examples_into_a_new_version(fixed):
    before = in_bulk(fixed)["id"]
    new = PAIRS.iloc[::-1].copy()
    new.loc[new["id"] == before[0], "text"] += " again"
    new.assign(id="new-" + new["id"]).to_csv("new.csv", index=False)
    fixed.revise("new.csv")
    assert set(in_bulk(fixed)["id"].str.removeprefix("new-")) == set(before[1:])

    fixed.export("clean.csv", drop_rejected=True)
    fixed.revise("clean.csv")
    assert fixed.fix().settled.changes.empty and fixed.fix(reviews=BUDGET + 10).to_review == 10


def test_batches_stay_when_the_verdicts_are_applied_in_a_revision(fixed):
    before, precision = in_bulk(fixed), fixed.fix_status().as_dict()["measured_precision"]
    fixed.export("judged.csv", reviewed_only=True)
    fixed.revise("judged.csv")
    assert len(before) > 100 and in_bulk(fixed).equals(before)
    assert fixed.fix_status().as_dict()["measured_precision"] == pytest.approx(precision)


def test_cleaning_is_scored_on_verdicts_that_neither_model_saw(fixed, narrow_encoder):
    fixed.verdicts(answered(sample := fixed.estimate_sample(60)))
    result = fixed.experiment("cleaning", encoder=narrow_encoder, max_steps=2)
    old, corrected = result["rows"]
    removed = fixed.export("out.csv", drop_rejected=True).changes.query("corrected == ''")["id"]
    assert (result["test_examples"], old["training_examples"]) == (60, len(DATA) - 60)
    assert corrected["training_examples"] == len(DATA) - len({*sample["id"], *removed})
    difference = result["difference"]
    assert difference["estimate"] == pytest.approx(corrected["confirmed"] - old["confirmed"])
    assert difference["low"] < difference["estimate"] < difference["high"] and not result["note"]


def test_cleaning_needs_verdicts(fresh):
    assert "sample --estimate" in run("experiment", "cleaning", ok=False).err


def test_tables_with_only_ids_and_verdicts_give_second_looks_once(fresh):
    random, asked = np.random.default_rng(1), Counter()
    for _ in range(15):
        sheet = answered(fresh.fix(reviews=300, seed=0).sheet)[["id", "verdict"]]
        sheet["verdict"] = sheet["verdict"].mask(random.random(len(sheet)) < 0.1, "wrong")
        asked.update(sheet["id"])
        assert [fresh.verdicts(sheet).added for _ in range(2)] == [len(sheet), 0]
    assert asked.total() == 300 and max(asked.values()) > 1


def test_writing_a_sheet_says_how_many_rows_need_an_answer(fresh):
    assert "with 5 to answer" in run("sample", "--pair", "P0-P19", "-n", "5", "--output", "sheet.csv").out
    fresh.verdicts(answered(fresh.sample("P0-P19", n=5)))
    done = run("sample", "--pair", "P0-P19", "-n", "5", "--output", "sheet.csv")
    assert "None needs an answer" in done.out and "Next: `auditor report`" in done.err


def test_unsure_answers_are_named_as_the_cause_of_no_changes_and_no_rate(taught):
    settled = finish(taught, lambda sheet: sheet.assign(verdict="unsure"))
    checks = settled.measured.changes["were_drawn"].sum()
    assert settled.changes.empty and f"left {checks} of the {checks} checks undecided" in settled.advice
    taught.report("report.html")
    text = Path("report.html").read_text()
    assert "too few of its examples are decided" in text and "not such a sample" not in text
