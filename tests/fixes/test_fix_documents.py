"""`fix` on documents, where a change adds a fact, and a rule says why."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run, write, yes_or_no
from planted_documents import document, holds, truthfully
from planted_pairs import answered, finish, fixed_weights, in_bulk, leaning

from auditor import Audit


def facts(path):
    documents = json.loads(Path(path).read_text())
    return {(each["title"], fact["h"], fact["t"], fact["r"]) for each in documents for fact in each["labels"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    audit = Audit(folder / "fresh").load(write(folder / "documents.json", [document(at) for at in range(200)]))
    leaning(audit, holds(audit.examples), sureness=3)
    with fixed_weights:
        finish(Audit(shutil.copytree(folder / "fresh", folder / "fixed")), truthfully, reviews=100)
    return folder


@pytest.fixture
def fixed(folder):
    with fixed_weights:
        yield Audit(shutil.copytree(folder / "fixed", "audit"))


def test_the_changes_name_their_facts_and_are_counted_alike_everywhere(fixed, folder):
    done = run("export", "--output", "out.json", "--changes", "changes.csv", "--json").json
    changes, added = pd.read_csv("changes.csv"), facts("out.json") - facts(folder / "documents.json")
    assert set(changes[["document", "head_entity", "tail_entity", "corrected"]].itertuples(index=False)) == added
    assert (changes["head"].str.extract(r"(\d+)")[0] == changes["document"].str[1:]).all()
    assert (changes["corrected"] == holds(changes).array).mean() > 0.95 and len(changes) == done["added"] > 200
    state, report = run("fix", "--json").json, fixed.report()
    sizes = sum(batch["size"] for batch in state["batches"] if batch["status"] == "accepted")
    assert state["changes"] == sizes == done["in_bulk"] == (changes["by"] != "verdict").sum()
    assert f"The release has {len(added)} changes: {len(added)} added." in report["answers"]["Fixed"]
    assert "correct" not in report["answers"]["Fixed"]


def test_yes_and_no_alone_add_the_right_facts(folder):
    audit = Audit(shutil.copytree(folder / "fresh", "audit"))
    with fixed_weights:
        settled = finish(audit, lambda sheet: yes_or_no(sheet, holds(sheet)), reviews=100)
        changes = in_bulk(audit)
    assert settled.reviewed == 100 and settled.precision.share.low > 0.5 and len(changes) > 200
    assert (changes["corrected"] == holds(changes).array).mean() > 0.95
    assert (rate := audit.error_rate())["low"] < 320 / 1200 < rate["high"]


def test_a_rules_fact_goes_with_the_fact_that_it_follows_from(fixed):
    before = in_bulk(fixed)
    title = before[before["by"].str.contains("by rule")]["document"].iloc[0]
    premises = fixed.examples.query("label != 'P0'").loc[lambda own: own["document"] == title]
    fixed.verdicts(premises[["id"]].assign(verdict="wrong"), reviewer="Ann")
    for best_guess in (False, True):
        after = fixed.export("out.json", best_guess=best_guess).changes
        assert not after.query("document == @title")["by"].str.contains("by rule").any()
        assert before.query("document != @title")["id"].isin(after["id"]).all()


def test_guesses_remove_no_true_fact_and_their_probabilities_are_of_the_release(fixed, folder):
    reverse = fixed.examples.query("label == 'P0' and head_entity == '2' and tail_entity == '0'").iloc[[1]]
    fixed.verdicts(reverse[["id"]].assign(verdict="P27:reversed"), reviewer="Ann")
    done = fixed.export("out.json", best_guess=True)
    assert facts(folder / "documents.json") < facts("out.json")
    table = pd.read_csv(done.probabilities_path)
    ends = table[["head_entity", "tail_entity"]].to_numpy()
    ends[table["reversed"]] = ends[table["reversed"], ::-1]
    listed = list(zip(table["document"], *ends.T, table["label"], strict=True))
    assert sorted(listed) == sorted(facts("out.json")) and table["label_probability"].between(0, 1).all()
    assert "--changes FILE` lists every guess" in done.card_path.read_text()


@fixed_weights
def test_yes_to_everything_gives_no_figure_and_no_change(folder):
    audit = Audit(shutil.copytree(folder / "fresh", "audit"))

    def agreeably(sheet):
        return sheet.assign(verdict=sheet["suggestion"].where(sheet["label"] == "P0", "label").replace("P0", "wrong"))

    finish(audit, agreeably, reviews=150)
    state = run("fix", "--json").json
    assert state["changes"] == 0 and "by habit" in state["caveat"] and audit.error_rate() is None
    changes = audit.export("out.json").changes
    assert (changes["corrected"] == holds(changes).array).all()


def test_where_no_missing_fact_can_be_named_the_answers_go_to_single_errors():
    """Each document lacks two facts, of any of twelve relations."""
    audit = Audit().load(write("documents.json", [document(at) for at in range(200)]))
    random = np.random.default_rng(0)

    def any_relation(table):
        is_missing = (table["label"] == "P0").to_numpy() & (holds(table) != "P0").to_numpy()
        return holds(table).mask(is_missing, [f"P{number}" for number in random.integers(1, 13, len(table))])

    leaning(audit, any_relation(audit.examples), sureness=3)
    with fixed_weights:
        settled = finish(audit, lambda sheet: answered(sheet, any_relation(sheet)), reviews=100)
    assert settled.reviewed == 100 and settled.measured.sample is None
