"""Importing predictions, counting categories and scoring."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cleanlab.count import compute_confident_joint
from helpers import LABELS, noisy_probabilities, row, run, stored_predictions, write
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from auditor import Audit, AuditorError
from auditor.predictions import summaries
from auditor.predictions.categories import parse_pair
from auditor.stats.scores import score


def test_tacred_figures_before_and_after_tacrev(data):
    run("disagreements", "--predictions", data / "bench/tacred/predictions/cnn_test.jsonl.gz")
    report, scores = run("report", "--json").json, run("evaluate", "--json").json
    assert (report["disagreements"], report["categories"][0]["count"], report["error_rate"]) == (2083, 132, None)
    assert (round(scores["f1"], 4), round(scores["accuracy"], 4)) == (0.6223, 0.8657)
    patch = json.loads((data / "bench/tacred/tacrev_patch.json").read_text())
    run("verdicts", write("tacrev.csv", pd.DataFrame(patch).rename(columns={"relation": "verdict"}).to_csv()))
    assert round(run("evaluate", "--corrected", "--json").json["f1"], 4) == 0.7116


def test_several_models_vote_and_are_ranked_again_after_correction():
    gold = ["P17", "P0", "P0", "P19"]
    for name, predicted in {
        "tame": gold,
        "bold": ["P17", "P17", "P17", "P19"],
        "other": ["P17", "P17", "P0", "P0"],
    }.items():
        write(f"models/{name}.csv", pd.DataFrame({"id": list("abcd"), "label": gold, "prediction": predicted}).to_csv())
    run("disagreements", "--predictions", "models")
    assert [
        (each["label"], each["prediction"], each["count"]) for each in run("report", "--json").json["categories"]
    ] == [("P0", "P17", 1)]
    run("verdicts", write("verdicts.csv", "id,verdict\nb,P131|P17\nc,P17\nd,bad-span\n"))
    scores = run("evaluate", "--corrected", "--json").json
    assert [(each["name"], each["original_rank"], each["f1"]) for each in scores["models"]] == [
        ("bold", 2, 1),
        ("other", 3, 0.8),
        ("tame", 1, 0.5),
    ]
    assert scores["left_out"] == 1


def test_probabilities_read_the_same_nested_or_in_columns_and_in_any_order(audit):
    expected = audit.examples
    table = pd.DataFrame(noisy_probabilities(expected["id"]), columns=LABELS)
    nested = pd.DataFrame({"id": expected["id"], "probabilities": table.to_dict("records")})
    for file in (
        write(
            "wide.csv",
            table.rename(columns=str.lower)
            .assign(ID=expected["id"], prediction=expected["prediction"])[::-1]
            .to_csv(sep=";", decimal=","),
        ),
        write("nested.jsonl", nested.to_json(orient="records", lines=True)),
        write("nested.parquet", nested.to_parquet()),
    ):
        audit.disagreements(predictions=file)
        pd.testing.assert_frame_equal(audit.examples, expected)


def test_each_row_may_name_its_own_top_few():
    tops = [{"P17": 0.6, "P0": "0,3"}, {"P19": 0.5, "P17": None}, {"P0": 1}]
    table = pd.DataFrame({"id": list("abc"), "label": ["P0", "P19", "P17"], "probabilities": tops})
    Audit().disagreements(predictions=write("top.jsonl", table.to_json(orient="records", lines=True)))
    assert stored_predictions().run.labels == ["P0", "P17", "P19"]
    np.testing.assert_allclose(stored_predictions().probabilities(), [[0.3, 0.6, 0], [0, 0, 0.5], [1, 0, 0]])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[1:], "no prediction for 1 of"),
        (lambda table: table.replace({"s0e0": "x"}), "row 2: no example has the id 'x'"),
        (lambda table: table.assign(prediction=2), "none of those is a label"),
        (lambda table: table.assign(prob_0=0.5, prob_1=0.5), "none of those is a label"),
        (lambda table: table.assign(label="P31"), "not the dataset's"),
        (lambda table: table.assign(P0=3.5, P17=-1), "logits"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(audit, spoil, message):
    with pytest.raises(AuditorError, match=message):
        audit.disagreements(predictions=write("bad.csv", spoil(audit.examples[["id", "prediction"]]).to_csv()))


@given(st.lists(st.tuples(*[st.sampled_from(["P17", "P0", "P19"])] * 2), min_size=1))
def test_scores_are_scikit_learns(pairs):
    gold, predicted = map(pd.Series, zip(("P17", "P17"), *pairs, strict=True))
    relations = sorted({*gold, *predicted} - {"P0"})
    ours = score(gold, predicted, "P0")
    for name, average in (("f1", "micro"), ("macro_f1", "macro")):
        assert getattr(ours, name) == pytest.approx(
            metrics.f1_score(gold, predicted, labels=relations, average=average)
        )
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(gold, predicted))


def test_cleanlab_in_batches_equals_cleanlab_whole_with_352_labels(monkeypatch):
    random = np.random.default_rng(0)
    labels = [f"P{number}" for number in range(352)]
    codes = np.concatenate([np.arange(352), random.zipf(1.5, 3000) % 352])
    probabilities = random.dirichlet(np.full(352, 0.05), len(codes)) + 0.2 * np.eye(352)[codes]
    probabilities[:, 340:] = 0  # never predicted
    probabilities /= probabilities.sum(1, keepdims=True)
    monkeypatch.setattr(summaries, "BATCH_ROWS", 500)
    flagged, noise = summaries.confident_learning(pd.Series(labels)[codes], labels, probabilities)
    whole = compute_confident_joint(codes, probabilities)
    assert {(cell.label, cell.true): cell.count for cell in noise.matrix} == {
        (labels[given], labels[true]): whole[given, true] for given, true in zip(*whole.nonzero(), strict=True)
    }
    assert flagged.any() and (probabilities.argmax(1) != codes)[flagged].all()


def test_a_pair_of_labels_with_hyphens():
    assert parse_pair("other-Cause-Effect(e2,e1)", ["Other", "Cause-Effect(e2,e1)"], "Other") == (
        "Other",
        "Cause-Effect(e2,e1)",
    )


def test_commands_that_run_no_model_never_import_torch(audit):
    write("predictions.csv", audit.examples[["id", "prediction"]].to_csv())
    script = """
import sys
from pathlib import Path
from auditor.cli.main import app
app(["--help"], standalone_mode=False)
assert "pandas" not in sys.modules
for command in ("check corpus", "disagreements --predictions predictions.csv", "sample --output s.csv", "suspects",
                "sample --estimate 50", "verdicts s.csv", "report", "evaluate --corrected", "export --output out"):
    app(command.split(), standalone_mode=False)
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_another_name_for_no_relation_is_no_disagreement(audit):
    labels = audit.examples.set_index("id")["label"]
    assert audit.disagreements(predictions=labels.replace("P0", "no_relation").to_frame("prediction")).empty
    assert audit.use_probabilities(pd.get_dummies(labels, dtype=float).rename_axis(None)[::-1]).empty


def test_a_label_without_a_probability_column_is_pointed_out():
    cases = Path(__file__).parents[1] / "data/cases"
    notices = run("disagreements", cases / "base.csv", "--predictions", cases / "missing-column-pred.csv").err
    assert "no probability column for the label works_for" in notices


def test_the_terminal_lists_as_many_categories_as_are_asked_for(audit):
    categories = audit.disagreements()
    listed = run("disagreements", "-n", 0).out
    assert all(f"{each.label}-{each.prediction}" in listed for each in categories.itertuples())
    assert "lists the other" in run("disagreements", "-n", 1).out


@pytest.mark.parametrize(
    "header",
    [
        "id, prediction, P0, born in, P17",
        "id ,prediction ,P0 ,born in ,P17 ",
        'id, prediction, "P0", "born in", "P17"',
        "id,prediction,\u00a0NA,Born-In,p17",
        "id, prediction, prob_P0, prob_born_in, prob_P17",
    ],
)
def test_probabilities_are_found_however_their_header_is_spaced(header):
    labels = ["P0", "born in", "P17"]
    rows = [row(f"Ann, Rome {label}", "Ann", "Rome", label, id=id) for id, label in zip("abc", labels, strict=True)]
    lines = [header, "a, P0, 0.7, 0.2, 0.1", "b, P17, 0.1, 0.3, 0.6", "c, P17, 0.1, 0.1, 0.8"]
    Audit().load(pd.DataFrame(rows)).disagreements(predictions=write("guesses.csv", "\n".join(lines)))
    assert stored_predictions().table["label_probability"].tolist() == pytest.approx([0.7, 0.3, 0.8])
