"""`export --best-guess`, and `experiment cleaning --test`."""

import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from format_files import FILES, facts
from helpers import run, write
from planted_pairs import DATA, PAIRS, TRUE, answered, finish, is_right, leaning

from auditor import Audit, AuditorError
from auditor.experiments.gains import CHECKED, GUESSED, NOISY, looks_noisy, paired_gain
from auditor.files.outputs import table_bytes
from auditor.signals.signal import FURTHER, MISSING, UNSUPPORTED
from auditor.signals.weights import Formula
from auditor.stats.scores import score
from auditor.store.folder import Store


def weighted(intercept=-1):
    """These tests should not move when the bundled weights are fitted again."""
    weights = (
        Formula(MISSING, False, intercept=-1, weights={"model_related": 0.8}),
        Formula(UNSUPPORTED, False, intercept=intercept, weights={"model_doubt": 0.8}),
        Formula(MISSING, False, True, intercept=-1, weights={"model_related": 0.8}),
        Formula(UNSUPPORTED, False, True, intercept=intercept, weights={"model_doubt": 0.8}),
        Formula(FURTHER, False, True, intercept=-5),
    )
    return mock.patch("auditor.ranking.claims.bundled_weights", lambda: weights)


@pytest.fixture(autouse=True)
def steady_weights():
    with weighted():
        yield


def predicting(audit, labels):
    """With predictions that are sure of these labels."""
    names = sorted({*labels, *Store(audit.folder).examples["label"]})
    audit.use_probabilities((0.001 + (np.array(labels)[:, None] == names)) / (1 + 0.001 * len(names)), names)
    audit.entail(budget=0)
    return audit


@pytest.fixture(scope="module")
def fixed_folder(tmp_path_factory):
    """The model is right more often than not, so batches take some of the errors and leave others."""
    audit = Audit(tmp_path_factory.mktemp("guessing") / "audit").load(PAIRS)
    with weighted():
        finish(leaning(audit, TRUE["label"], sureness=2.8), reviews=150)
    return audit.folder


@pytest.fixture
def fixed(fixed_folder):
    return Audit(shutil.copytree(fixed_folder, "audit"))


def test_guesses_come_after_verdicts_and_batches_and_stay_out_of_the_bound(fixed):
    fixed.verdicts(answered(fixed.estimate_sample(60)))
    checked = fixed.export("checked.csv")
    result = run("export", "--output", "out.csv", "--best-guess", "--changes", "changes.csv", "--json").json
    changes = pd.read_csv("changes.csv", dtype="str", keep_default_na=False).drop(columns="probability")
    guessed = changes[changes["by"] == "guess"]
    assert changes.drop(guessed.index).reset_index(drop=True).equals(checked.changes.drop(columns="probability"))
    assert len(guessed) == result["grounds"]["guess"] > 10
    assert is_right(guessed).mean() == pytest.approx(
        pd.read_csv("changes.csv")["probability"][guessed.index].mean(), abs=0.15
    )
    assert not guessed["id"].isin(fixed.list_verdicts()["id"]).any()
    assert all(result[name] == checked.as_dict()[name] for name in ("in_bulk", "most_wrong", "precision_low"))
    assert checked.outcome.left and result["error_rate_after"] is None

    written = pd.read_csv("out.csv").set_index("id")
    wanted = PAIRS.set_index("id")["label"]
    wanted.update(changes.set_index("id")["corrected"])
    assert written["label"].to_dict() == wanted[wanted != ""].to_dict()
    chances = written["label_probability"]
    assert chances.between(0, 1).all() and (chances.reindex(fixed.list_verdicts()["id"]).dropna() == 1).all()
    holds = written["label"] == TRUE.set_index("id")["label"][written.index]
    assert holds.mean() - 0.1 < chances.mean() < holds.mean() + 0.05  # these made-up weights are too cautious
    assert chances[~holds].mean() < 0.6 < chances[holds].mean()

    card = Path("out.csv.card.md").read_text()
    assert "for training, and not for testing" in card[:150] and f"{len(guessed)} by guess" in card[:500]
    assert "In this release" not in card
    assert f"we made {len(guessed)} changes that nobody checked" in card


def test_a_withdrawn_batch_does_not_come_back_as_guesses(fixed):
    before = fixed.export("out.csv", best_guess=True).changes
    largest = fixed.fix_status().settled.batches[0].name
    members = before[before["by"] == largest]
    fixed.fix(withdraw=largest)
    after = fixed.export("out.csv", best_guess=True).changes
    assert len(members) > 20 and not after["id"].isin(members["id"]).any()


def test_without_verdicts_only_what_the_model_contradicts_is_guessed():
    audit = predicting(Audit().load(PAIRS), TRUE["label"])
    changes = audit.export("out.csv", best_guess=True).changes
    assert len(changes) > 200 and is_right(changes).all()
    assert "may be far off if there are few" in Path("out.csv.card.md").read_text()
    assert predicting(Audit("clean").load(TRUE), TRUE["label"]).export("clean.csv", best_guess=True).changes.empty


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_a_table_gains_its_column_once(suffix):
    source, first, second = (Path(name + suffix) for name in ("in", "first", "second"))
    write(source, table_bytes(PAIRS.iloc[::10], source))
    audit = predicting(Audit().load(source), TRUE["label"].iloc[::10])
    done = audit.export(first, best_guess=True)
    again = Audit("again").load(first)
    predicting(again, Store(again.folder).examples["label"]).export(second, best_guess=True)
    read = {
        ".csv": pd.read_csv,
        ".tsv": pd.read_table,
        ".xlsx": pd.read_excel,
        ".parquet": pd.read_parquet,
        ".jsonl": lambda path: pd.read_json(path, lines=True),
    }[suffix]
    for table in map(read, (first, second)):
        assert list(table) == [*PAIRS, "label_probability"] and len(table) == done.outcome.examples
        assert table["label_probability"].between(0.1, 1).all()
    assert done.changed and done.probabilities_path is None


@pytest.mark.parametrize("name", FILES)
def test_every_format_takes_guesses_and_gives_their_probabilities(name):
    audit = Audit().load(write("input", FILES[name]()))
    labels = Store(audit.folder).examples["label"]
    predicting(audit, labels.replace("P17", "P19"))
    audit.verdicts(Store(audit.folder).examples.query("label == 'P19'")[["id"]].assign(verdict="label"))
    with weighted(intercept=8):  # one example cannot stand out among its label's
        done = audit.export("output", best_guess=True)
    assert set(done.changes["by"]) == {"guess"} and "P17" not in {label for _, label, _ in facts("output")}
    if done.probabilities_path:
        table = pd.read_csv(done.probabilities_path).query("label != 'P0'")
        assert sorted(table["label"]) == sorted(label for _, label, _ in facts("output"))
        assert table["label_probability"].between(0.5, 1).all()
    else:
        assert Store(audit.folder).dataset.format == "table" and done.outcome.release.has_probabilities


def test_a_test_split_is_refused():
    for name, part in (("train", PAIRS.iloc[::20]), ("test", PAIRS.iloc[1::20])):
        write(f"corpus/{name}.csv", part.to_csv(index=False))
    predicting(Audit().load("corpus"), TRUE["label"].iloc[1::20])
    refusal = " ".join(run("export", "--output", "out.csv", "--best-guess", ok=False).err.split())
    assert "test split" in refusal and "corpus --split train" in refusal and not Path("out.csv").exists()
    training = predicting(Audit("audit-train").load("corpus", split="train"), TRUE["label"].iloc[::20])
    assert training.export("out.csv", best_guess=True).changed
    with pytest.raises(AuditorError, match="Choose one"):
        training.export("out.csv", best_guess=True, reviewed_only=True)


def test_the_methods_paragraph_has_the_audits_own_figures(fixed):
    fixed.verdicts(answered(fixed.estimate_sample(60)))
    done, rate = fixed.export("out.csv"), fixed.error_rate()
    fixed.report("report.json")
    paragraph = json.loads(Path("report.json").read_text())["methods_paragraph"]
    assert f"> {paragraph}" in Path("out.csv.card.md").read_text().replace("`", "")
    for figure in (f"{len(DATA):,} examples", f"{rate['estimate']:.1%}", f"{done.outcome.precision.share.low:.1%} to"):
        assert figure in paragraph
    assert "nobody checked" not in paragraph


def test_the_paired_interval_covers_the_true_gain():
    """A sentence's examples are right or wrong together, so counting them singly would give too short an interval."""
    random = np.random.default_rng(0)

    def drawn(sentences):
        test = pd.DataFrame({"text": np.arange(sentences), "label": random.choice(["a", "b", "no"], sentences)})
        new, old = (test["label"].where(random.random(sentences) < share, "a") for share in (0.7, 0.5))
        rows = test.index.repeat(5)
        return (each.loc[rows].reset_index(drop=True) for each in (test, new, old))

    test, new, old = drawn(50_000)
    true = score(test["label"], new, "no").f1 - score(test["label"], old, "no").f1
    gains = [paired_gain(test, [new], [old], "no") for test, new, old in (drawn(150) for _ in range(200))]
    assert 0.9 <= np.mean([each["low"] < true < each["high"] for each in gains]) <= 0.99


def test_each_release_is_scored_on_the_users_test_set(fixed, narrow_encoder):
    others = PAIRS.assign(text=PAIRS["text"].str.replace("met", "saw"))
    write("test.csv", pd.concat([others.iloc[::2], PAIRS.iloc[1:6:2]]).to_csv(index=False))
    ran = run("experiment", "cleaning", "--test", "test.csv", "--encoder", narrow_encoder, "--max-steps", 2, "--json")
    result = ran.json
    assert "Training a model (best guess, seed 2)" in ran.err
    noisy, control, checked, guessed = result["rows"]
    assert noisy["training_examples"] == control["training_examples"] == len(DATA) - 3 and result["overlapping"] == 3
    for row, best_guess in ((checked, False), (guessed, True)):
        fixed.export("out.csv", best_guess=best_guess)
        assert row["training_examples"] == (~pd.read_csv("out.csv")["id"].isin(["e1", "e3", "e5"])).sum()
        assert row["gain_low"] <= row["gain_in_f1"] == pytest.approx(row["f1"] - noisy["f1"])
    assert "overlaps the training data" in result["finding"] and "may be as noisy" in result["finding"]
    run("report", "--output", "report.md")
    assert "tuned threshold" in Path("report.md").read_text()


def test_a_clean_test_set_does_not_look_noisy_because_the_best_guess_adds_too_much():
    def with_relations(count):
        return pd.DataFrame({"label": ["P19"] * count + ["P0"] * (1000 - count)})

    trainings = {NOISY: with_relations(100), CHECKED: with_relations(140), GUESSED: with_relations(400)}
    assert [looks_noisy(with_relations(count), trainings) for count in (100, 170)] == [True, False]


def test_cleaning_that_changes_nothing_gains_nothing(narrow_encoder):
    audit = predicting(Audit().load(TRUE.iloc[::10]), TRUE["label"].iloc[::10])
    result = audit.experiment("cleaning", test=TRUE.iloc[1::10], encoder=narrow_encoder, max_steps=2)
    assert "gains nothing" in result["finding"] and not result["test_looks_noisy"] and not result["overlapping"]
    with pytest.raises(AuditorError, match="overlaps all"):
        audit.experiment("cleaning", test=TRUE, encoder=narrow_encoder)


def test_documents_gain_facts_and_are_scored_whole(narrow_encoder):
    def documents(numbers):
        """Every second one omits its fact."""
        return [
            {
                "title": f"About {at}",
                "sents": [[f"Ann{at}", "was", "born", "."], ["It", "was", "in", f"Ulm{at}", "."]],
                "vertexSet": [
                    [{"name": f"Ann{at}", "sent_id": 0, "pos": [0, 1], "type": "PER"}],
                    [{"name": f"Ulm{at}", "sent_id": 1, "pos": [3, 4], "type": "LOC"}],
                ],
                "labels": [{"h": 0, "t": 1, "r": "P19", "evidence": [0, 1]}] if at % 2 else [],
            }
            for at in numbers
        ]

    audit = Audit().load(write("documents.json", documents(range(20))))
    predicting(audit, np.where(Store(audit.folder).examples["head_type"] == "PER", "P19", Store(audit.folder).negative))
    done = audit.export("out.json", best_guess=True)
    assert done.outcome.counts.added == done.outcome.grounds["guess"] == 10
    assert all([fact["r"] for fact in each["labels"]] == ["P19"] for each in json.loads(Path("out.json").read_text()))
    assert (pd.read_csv(done.probabilities_path)["label"] == "P19").sum() == 20
    test = write("others.json", documents(range(21, 41, 2)))
    result = audit.experiment("cleaning", test=test, encoder=narrow_encoder, max_steps=2)
    assert [row["training_examples"] for row in result["rows"]] == [40] * 4 and not result["test_looks_noisy"]
