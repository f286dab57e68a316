"""What `fix` ends with: its changes and figures, however it is run and whatever follows it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run, write
from planted_pairs import (
    BUDGET,
    DATA,
    PAIRS,
    TRUE,
    TRUTH,
    answered,
    finish,
    fixed_weights,
    in_bulk,
    is_right,
    leaning,
)

from auditor import Audit
from auditor.relations.relation import turned

NOISE = (TRUTH != "label").mean()


def check_the_figures(audit):
    """Each interval has the truth in it, and the commands agree on them. Returns the report."""
    done, report, state = audit.export("out.csv"), audit.report(), audit.fix_status().as_dict()
    labels = pd.read_csv("out.csv").set_index("id")["label"]
    left = (labels != TRUE.set_index("id")["label"][labels.index]).mean()
    right = is_right(done.changes.query("by != 'verdict'")).mean()
    figures = report["error_rate"], report["error_rate_after"], state["measured_precision"]
    for figure, truth in zip(figures, (NOISE, left, right), strict=True):
        assert figure["low"] <= truth <= figure["high"]
    assert state["measured_precision"] == done.as_dict()["measured_precision"] == report["fixes"]["measured_precision"]
    assert state["changes"] == done.outcome.in_bulk == report["fixes"]["in_batches"]
    return report


def test_fix_alone_gives_the_noise_before_and_after(fixed):
    report = check_the_figures(fixed)
    after = report["error_rate_after"]
    assert after["high"] < report["error_rate"]["low"] and "sample --estimate" not in run("fix").err
    assert f"| In this release | {after['estimate']:.1%} |" in Path("out.csv.card.md").read_text()
    assert f"The release has {len(fixed.export('out.csv').changes)} changes" in report["answers"]["Fixed"]


def test_a_sample_that_exists_is_still_used(fresh):
    fresh.verdicts(answered(sample := fresh.estimate_sample(200)), reviewer="Ann")
    before = fresh.error_rate()
    finish(fresh, reviews=100)
    assert check_the_figures(fresh)["error_rate"] == before and before["reviewed"] == 200
    assert fresh.list_verdicts()["id"].isin(sample["id"]).sum() == 200


def test_stopping_early_gives_what_the_answers_so_far_show(taught):
    sheet = answered(taught.fix().sheet)
    assert in_bulk(taught).empty and taught.report()["error_rate_after"] is None
    assert is_right(taught.export("out.csv").changes).all()
    taught.verdicts(sheet.head(24), reviewer="Ann")
    assert check_the_figures(taught)["error_rate"]["reviewed"] == 24 and taught.fix().to_review == len(sheet) - 24


def test_more_reviews_keep_the_changes_and_are_not_advised_once_they_add_none(fixed):
    before = in_bulk(fixed)
    assert fixed.fix_status().settled.more_reviews == BUDGET + 300
    while (done := fixed.fix(reviews=BUDGET + 70, seed=0)).to_review:
        assert before["id"].isin([*in_bulk(fixed)["id"], *fixed.list_verdicts()["id"]]).all()
        fixed.verdicts(answered(done.sheet), reviewer="Ann")
    report = check_the_figures(fixed)
    assert in_bulk(fixed)["id"].isin(before["id"]).all()
    assert "--reviews" not in run("fix").err + " ".join(report["next"])


def test_later_verdicts_and_leaving_a_batch_out_keep_the_figures_true(fixed):
    whole = fixed.report()["error_rate_after"]
    fixed.fix(withdraw="P47")
    without = check_the_figures(fixed)["error_rate_after"]
    assert without["estimate"] > whole["estimate"] + 0.05
    fixed.verdicts(answered(DATA.query("label == 'P47' and truth == 'wrong'")[["id"]]), reviewer="Ann")
    assert check_the_figures(fixed)["error_rate_after"]["estimate"] < without["estimate"] - 0.05


def test_a_sample_that_is_undone_takes_its_changes_back_and_is_asked_again(taught):
    taught.verdicts(answered(sheet := taught.fix().sheet), reviewer="Ann")
    assert taught.fix(seed=0).as_dict()["changes"] > 300
    taught.undo_verdicts()
    state = taught.fix()
    assert state.as_dict()["changes"] == 0 and taught.error_rate() is None and sheet["id"].isin(state.sheet["id"]).all()
    assert finish(taught).reviewed == BUDGET == len(taught.list_verdicts())
    check_the_figures(taught)


def test_where_verdicts_teach_a_better_relation_it_is_given(fresh):
    """The model knows nothing of that relation."""
    truth = TRUTH.mask((TRUTH == "wrong") & (DATA["label"] == "P47").array, "P131")
    fresh.verdicts(answered(DATA.query("label == 'P47'")[["id"]].head(30), truth), reviewer="Ann")
    finish(fresh, lambda sheet: answered(sheet, truth), reviews=100)
    changes = fresh.export("out.csv").changes.query("label == 'P47'")
    assert set(changes["corrected"]) == {"P131"} and is_right(changes, truth).mean() > 0.95
    assert changes["by"].str.startswith("Relabel P47").sum() > 100
    card = Path("out.csv.card.md").read_text()
    assert f"| `P131` | 0 | {len(changes)} |" in card and f"| `P47` | 200 | {200 - len(changes)} |" in card


def test_a_few_reversed_verdicts_reverse_no_right_label(fixed):
    wrong = DATA.query("label == 'P17' and truth == 'wrong'")[["id"]].head(9)
    fixed.verdicts(wrong.assign(verdict="P17:reversed"), reviewer="Ann")
    changes = fixed.export("out.csv", best_guess=True).changes.query("corrected == 'P17:reversed'")
    assert wrong["id"].isin(changes["id"]).all() and (changes["id"].map(TRUTH) != "label").all()


@pytest.mark.parametrize("label", ["P17", "P19"])
def test_turning_a_wording_round_cancels_only_its_own_changes(fixed, label):
    before, table = in_bulk(fixed), fixed.relations().query("id == @label")[["id", "wording"]]
    fixed.name_relations(table.assign(wording=table["wording"].map(turned)))
    others = before[(before["label"] != label) & (before["corrected"] != label)]
    assert len(others) < len(before) and in_bulk(fixed)["id"].tolist() == others["id"].tolist()


@pytest.mark.parametrize(("split", "promised"), [("train", None), ("dev", 0.9), ("test", 0.9)])
def test_a_precision_is_promised_by_default_only_where_models_are_scored(split, promised):
    write(f"corpus/{split}.csv", PAIRS.iloc[::20].to_csv(index=False))
    audit = leaning(Audit().load("corpus", split=split), TRUE["label"].iloc[::20])
    assert run("fix", "--json").json["precision"] == promised
    assert audit.fix(precision=0).as_dict()["precision"] is None is audit.fix().as_dict()["precision"]


def test_a_promised_precision_is_shown_and_kept(fresh):
    finish(fresh, reviews=160, precision=0.9)
    assert (
        check_the_figures(fresh)["fixes"]["precision_low"] >= 0.9 and is_right(changes := in_bulk(fresh)).mean() > 0.9
    )
    assert len(changes) > 100 and fresh.fix(precision=0.99).settled.changes.empty


@pytest.mark.parametrize(("examples", "budget"), [(1, 300), (5, 300), (65, 60), (130, 0), (130, 1), (130, 300)])
@fixed_weights
def test_a_tiny_dataset_or_budget_ends_with_its_verdicts(examples, budget):
    rows = np.linspace(0, len(DATA) - 1, examples).astype(int)
    audit = leaning(Audit().load(PAIRS.iloc[rows]), TRUE["label"].iloc[rows], others=["P0", "P19"])
    settled = finish(audit, reviews=budget)
    assert settled.reviewed == audit.list_verdicts()["id"].nunique() == min(examples, budget) and settled.is_over
    changes = audit.export("out.csv").changes
    found = (audit.list_verdicts()["id"].map(TRUTH) != "label").sum()
    assert is_right(changes).all() and (changes["by"] == "verdict").sum() == found
    assert "Next:" in run("fix").err and audit.report()["fixes"]["in_batches"] == len(changes) - found


@fixed_weights
def test_an_audit_with_no_text_is_fixed_into_a_patch():
    audit = Audit()
    audit.disagreements(predictions=PAIRS[["id", "label"]].assign(prediction=TRUE["label"]))
    finish(audit, reviews=100)
    done = audit.export("patch.json")
    assert done.is_patch and done.outcome.in_bulk > 200 and is_right(done.changes).mean() > 0.9
    assert audit.report()["error_rate_after"]["estimate"] < 0.1
