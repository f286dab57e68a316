"""What the second release stored opens whole. tests/data/format2/make.py made these files with that release."""

import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from helpers import run, stored_verdicts

from auditor import Audit
from auditor.files.writing import read_json


@pytest.fixture(autouse=True)
def study(own_folder):
    shutil.unpack_archive(Path(__file__).parents[1] / "data/format2/study.zip")


def read(path):
    return pd.read_csv(path, dtype="str", keep_default_na=False)


def changes(path):
    """Without the removals of single rejected labels, which are the user's choice."""
    made = read(path).query("by != 'verdict' or corrected != ''")
    return set(made[["id", "label", "corrected"]].itertuples(index=False))


def assert_as_before(name):
    report, old = Audit(name).report(), read_json(Path(f"{name}-report.json"))
    for part in ("estimate", "reviewed", "undecided", "drawn"):
        assert report["error_rate"][part] == pytest.approx(old["error_rate"][part])
    # Where second looks are due, the interval now allows for slips.
    (low, high), (old_low, old_high) = (
        (each["error_rate"]["low"], each["error_rate"]["high"]) for each in (report, old)
    )
    assert low <= old_low + 1e-9 and high >= old_high - 1e-9
    assert "provisional" in report["error_rate"]["caveat"] or (low, high) == pytest.approx((old_low, old_high))
    for now, then in zip(report["categories"], old["categories"], strict=True):
        assert all(now[part] == then[part] for part in ("label", "prediction", "count", "error_rate") if then[part])
    for part in ("examples", "wrong", "conflicts"):
        assert report["verdicts"][part] == old["verdicts"][part]
    assert report["corrected_scores"]["f1"] == old["corrected_scores"]["f1"]


@pytest.mark.parametrize("name", ["audit", "docred"])
def test_an_audit_has_the_same_verdicts_and_figures(name):
    Audit(name).list_verdicts("again.csv")
    old = read(f"{name}-verdicts.csv")
    pd.testing.assert_frame_equal(read("again.csv")[old.columns], old)
    assert_as_before(name)


def test_verdicts_from_the_page_know_their_queue():
    verdicts = stored_verdicts()
    assert Counter(each.queue for each in verdicts if each.queue) == {"estimate-0": 5, "category": 2, "fix": 3}
    assert all(each.recording.startswith(f"page {each.queue} ") for each in verdicts if each.queue)
    assert sum(each.adjudicates for each in verdicts) == sum(bool(each.version) for each in verdicts) == 1


def test_the_accepted_batches_change_the_same_rows_and_the_withdrawn_one_none():
    run("export", "--output", "again.csv", "--changes", "again-changes.csv")
    assert changes("again-changes.csv") == changes("changes.csv")
    old = read("corrected.csv").set_index("id")
    pd.testing.assert_frame_equal(read("again.csv").set_index("id").loc[old.index], old)
    batches = read_json(Path("batches.json"))
    accepted = sum(each["size"] for each in batches if each["status"] == "accepted")
    assert (read("again-changes.csv")["by"] != "verdict").sum() == accepted > 0
    withdrawn = {id for each in batches if each["status"] == "withdrawn" for id in each["examples"]}
    assert withdrawn and not withdrawn & set(read("again-changes.csv")["id"])


def test_an_open_round_still_waits_for_the_same_examples_and_takes_its_sheet():
    sheet = read("open-round.csv")
    assert set(Audit("open").fix().sheet["id"]) == set(sheet["id"])
    assert Audit("open").verdicts(sheet.assign(verdict="prediction")).added == len(sheet) > 0


def test_its_database_restores_predictions_from_before_its_revision():
    before = Audit().examples
    for folder in ("data", "runs"):
        shutil.rmtree(Path("audit", folder))
    run("disagreements", "second.csv", "--predictions", "predictions.csv")
    pd.testing.assert_frame_equal(Audit().examples, before)
    assert_as_before("audit")


def test_a_patch_applies():
    assert read_json(Path("patch.json"))["auditor_patch"] == 2
    run("apply-patch", "second.csv", "patch.json", "--output", "patched.csv")
    assert Path("patched.csv").read_bytes() == Path("corrected.csv").read_bytes()


def test_documents_are_exported_as_before():
    Audit("docred").export("again.json")
    assert read_json(Path("again.json")) == read_json(Path("documents-corrected.json"))
