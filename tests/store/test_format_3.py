"""What the third release stored opens whole. tests/data/format3/make.py made these files with that release.

`audit` has a finished `fix` with a withdrawn batch, `open` is in the middle of a round, and `docred` has two rules.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import run

from auditor import Audit
from auditor.files.writing import read_json

AUDITS = {"audit": "csv", "open": "csv", "docred": "json"}


@pytest.fixture(autouse=True)
def study(own_folder):
    shutil.unpack_archive(Path(__file__).parents[1] / "data/format3/study.zip")


def read(path):
    return pd.read_csv(path, dtype="str", keep_default_na=False)


@pytest.mark.parametrize("name", AUDITS)
def test_an_audit_has_the_same_verdicts_and_error_rate(name):
    Audit(name).list_verdicts("again.csv")
    old = read(f"{name}-verdicts.csv")
    pd.testing.assert_frame_equal(read("again.csv")[old.columns], old)
    now, then = Audit(name).error_rate(), read_json(Path(f"{name}-report.json"))["error_rate"]
    for part in ("estimate", "reviewed", "undecided", "drawn"):
        assert now[part] == pytest.approx(then[part])


@pytest.mark.parametrize(("name", "suffix"), AUDITS.items())
def test_the_same_release_is_exported_with_the_same_bound(name, suffix):
    again = Path(f"again.{suffix}")
    done = run("export", "--output", again, "--changes", "changes.csv", "--json", "--audit", name).json
    assert again.read_bytes() == Path(f"{name}-corrected.{suffix}").read_bytes()
    columns = ["id", "label", "corrected", "change"]
    pd.testing.assert_frame_equal(read("changes.csv")[columns], read(f"{name}-changes.csv")[columns])
    then = read_json(Path(f"{name}-export.json"))
    assert all(done[part] == then[part] for part in ("in_bulk", "most_wrong", "precision_low")) and then["in_bulk"]
    Audit(name).export(again, reviewed_only=True)
    assert again.read_bytes() == Path(f"{name}-reviewed-only.{suffix}").read_bytes()


@pytest.mark.parametrize("name", AUDITS)
def test_fix_states_the_same_batches_and_bound(name):
    def accepted(status):
        return {(each["size"], each["action"]) for each in status["batches"] if each["status"] == "accepted"}

    now, then = run("fix", "--status", "--json", "--audit", name).json, read_json(Path(f"{name}-status.json"))
    assert all(now[part] == then[part] for part in ("changes", "most_wrong", "precision_low"))
    assert accepted(now) == accepted(then) != set()


def test_the_sheet_of_an_open_round_is_still_taken():
    sheet = read("open-round.csv")
    assert Audit("open").verdicts(sheet.assign(verdict="prediction"), reviewer="first").added == len(sheet) > 0


@pytest.mark.parametrize(("name", "dataset"), [("audit", "pairs.csv"), ("docred", "documents.json")])
def test_a_patch_applies(name, dataset):
    run("apply-patch", dataset, f"{name}-patch.json", "--output", patched := Path(f"patched.{AUDITS[name]}"))
    assert patched.read_bytes() == Path(f"{name}-corrected.{AUDITS[name]}").read_bytes()


def test_the_contact_is_erased_when_an_audit_is_opened():
    def files_with_it():
        return {path.name for path in Path("audit").rglob("*.sqlite*") if b"-address@" in path.read_bytes()}

    assert files_with_it() == {"audit.sqlite", "replies.sqlite"}
    assert Audit().overview.dataset and not files_with_it()


@pytest.mark.parametrize(("name", "dataset"), [("audit", "pairs.csv"), ("docred", "documents.json")])
def test_naming_the_dataset_again_keeps_the_stored_examples(name, dataset):
    before = list(Path(name, "data").glob("[!.]*"))
    Audit(name).load(dataset)
    assert list(Path(name, "data").glob("[!.]*")) == before


def test_a_saved_model_predicts_as_it_did():
    audit = Audit("loaded").load("unseen.csv")
    audit.disagreements(model="model", entailment_budget=0)
    expected = pd.read_csv("model-predictions.csv")
    assert audit.examples["prediction"].tolist() == expected["prediction"].tolist()
    assert audit.examples["confidence"].tolist() == pytest.approx(expected["confidence"].tolist(), abs=0.02)
