"""What the first release stored opens whole. tests/data/format1/make.py made these files with that release."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import decided, run, stored_verdicts

from auditor import Audit
from auditor.files.writing import read_json
from auditor.review.second_looks import awaiting_a_look


@pytest.fixture(autouse=True)
def study(own_folder):
    shutil.unpack_archive(Path(__file__).parents[1] / "data/format1/study.zip")


def assert_as_before(report):
    old = read_json(Path("report.json"))
    for name in ("estimate", "reviewed", "undecided", "drawn", "strata"):
        assert report["error_rate"][name] == old["error_rate"][name]
    # Its second looks are due, so the interval now allows for slips.
    assert report["error_rate"]["low"] < old["error_rate"]["low"] and "provisional" in report["error_rate"]["caveat"]
    assert report["error_rate"]["high"] >= old["error_rate"]["high"] - 1e-6
    for name in ("label", "prediction", "count", "error_rate", "relation_holds"):
        assert [each[name] for each in report["categories"]] == [each[name] for each in old["categories"]]
    for name in ("examples", "wrong", "conflicts", "reviewers", "agreement"):
        assert report["verdicts"][name] == old["verdicts"][name]
    assert report["corrected_scores"]["f1"] == old["corrected_scores"]["f1"]
    assert report["names"]["P20"] == "last place"
    assert old.keys() <= report.keys()


def test_an_audit_gives_the_same_report_and_export():
    audit = Audit()
    assert_as_before(audit.report())
    assert set(audit.examples["head_type"]) == {"human", ""}
    assert (audit.list_verdicts()["note"] == "seen").sum() == 20
    assert {each.queue for each in stored_verdicts()} == {""}
    audit.export("again.csv", drop_rejected=False)
    assert Path("again.csv").read_bytes() == Path("corrected.csv").read_bytes()
    assert Audit("bare").error_rate()["reviewed"] == 10 and Audit("bare").evaluate()["examples"] == 60


def test_its_database_alone_restores_it():
    for folder in ("data", "runs", "tables"):
        shutil.rmtree(Path("audit", folder))
    run("disagreements", "pairs.csv", "--predictions", "predictions.csv")
    assert_as_before(Audit().report())


def test_its_sample_grows_and_its_filled_sheet_is_recorded():
    audit = Audit()
    rate, before = audit.error_rate(), len(stored_verdicts())
    first = audit.estimate_sample(30)[:20]
    assert set(first["id"][first["verdict"] == ""]) == awaiting_a_look(decided()) < set(first["id"])
    assert audit.error_rate()["estimate"] == rate["estimate"]
    run("verdicts", "sheet.csv")
    assert [each.note for each in stored_verdicts()[before:]] == ["typed later"] * 3


def test_a_patch_applies():
    run("apply-patch", "pairs.csv", "patch.json", "--output", "patched.csv")
    assert Path("patched.csv").read_bytes() == Path("corrected.csv").read_bytes()


def test_a_patch_applies_to_the_unchanged_examples_of_a_revision():
    pd.read_csv("pairs.csv")[:0:-1].assign(id=range(59)).to_csv("second.csv", index=False)
    run("revise", "second.csv")
    run("apply-patch", "second.csv", "patch.json", "--output", "patched.csv")
    assert pd.read_csv("patched.csv")["label"].tolist() == pd.read_csv("corrected.csv")["label"][:0:-1].tolist()


def test_a_saved_model_predicts_as_it_did():
    audit = Audit("loaded").load("pairs.csv")
    audit.disagreements(model="model", entailment_budget=0)
    expected = pd.read_csv("model-predictions.csv")
    assert audit.examples["prediction"].tolist() == expected["prediction"].tolist()
    assert audit.examples["confidence"].tolist() == pytest.approx(expected["confidence"].tolist(), abs=0.02)
