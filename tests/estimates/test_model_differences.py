"""Which of several imported models is best once the labels are corrected."""

import numpy as np
import pandas as pd
import pytest
from helpers import run, write

from auditor import Audit
from auditor.stats.designs import dispute
from auditor.stats.scores import score

SIZE, RELATIONS = 800, ["P0", "P0", "P17", "P19"]
RANDOM = np.random.default_rng(0)


def spoiled(labels: pd.Series, share: float) -> pd.Series:
    return labels.mask(RANDOM.random(SIZE) < share, RANDOM.choice(RELATIONS, SIZE))


TRUE = pd.Series(RANDOM.choice(RELATIONS, SIZE), [f"e{number:04}" for number in range(SIZE)])
GIVEN, SOUND = spoiled(TRUE, 0.4), spoiled(TRUE, 0.1)
MODELS = {"sound": SOUND, "alike": spoiled(SOUND, 0.01), "parrot": spoiled(GIVEN, 0.05)}
TRUE_F1 = {name: score(TRUE, own, "P0").f1 for name, own in MODELS.items()}


def imported(models: dict[str, pd.Series]) -> Audit:
    for name, own in models.items():
        write(f"models/{name}.csv", pd.DataFrame({"label": GIVEN, "prediction": own}).to_csv(index_label="id"))
    audit = Audit()
    audit.disagreements(predictions="models")
    return audit


def reviewed(audit: Audit, size: int, *, is_bare: bool = False) -> dict:
    said = TRUE.where(TRUE == GIVEN, "wrong") if is_bare else TRUE
    while not (sheet := audit.estimate_sample(size).query("verdict == ''")).empty:
        audit.verdicts(sheet.assign(verdict=sheet["id"].map(said)))
    return audit.evaluate(corrected=True)


def covers(scores: dict, name: str) -> bool:
    found, true = scores["differences"][name], TRUE_F1[name] - TRUE_F1[scores["models"][0]["name"]]
    return found["low"] - 1e-9 <= true <= found["high"] + 1e-9


def test_a_model_that_repeats_the_wrong_labels_loses_its_lead_to_the_estimate():
    audit = imported(MODELS)
    assert audit.evaluate(corrected=True)["differences"] == {}
    scores = reviewed(audit, 150)
    best, second, last = scores["models"]
    assert (last["name"], last["rank"], last["original_rank"]) == ("parrot", 3, 1) and last["f1"] > best["f1"]
    assert scores["tied_with_best"] == [second["name"]]
    assert covers(scores, "parrot")
    paired, alone = scores["differences"][second["name"]], second["estimated_f1"]
    assert paired["estimate"] == pytest.approx(alone["estimate"] - best["estimated_f1"]["estimate"])
    assert 0 < paired["high"] - paired["low"] < (alone["high"] - alone["low"]) / 3
    said = f"The sample cannot tell it from 1 other model, whose difference may be 0: {second['name']}."
    assert said in " ".join(run("evaluate", "--corrected").out.split())
    assert audit.report(tables="tables")["corrected_scores"]["differences"] == scores["differences"]
    assert pd.read_csv("tables/models.csv")["Points from the best low"][1] == pytest.approx(paired["low"])


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_census_gives_the_exact_differences_or_their_bounds(is_bare):
    scores = reviewed(imported(MODELS), SIZE, is_bare=is_bare)
    assert all(covers(scores, name) for name in MODELS)
    assert any(each["high"] - each["low"] > 1e-9 for each in scores["differences"].values()) == is_bare


def test_a_missing_relation_that_is_not_named_makes_a_predicted_one_half_right():
    audit = Audit()
    table = pd.DataFrame({"id": list("abcd"), "label": ["P17", "P17", "P0", "P0"], "prediction": "P17"})
    audit.disagreements(predictions=table)
    audit.estimate_sample(4)
    audit.verdicts(table[["id"]].assign(verdict=["label", "label", "wrong", "wrong"]))
    estimated = audit.evaluate(corrected=True)["estimated_f1"]
    assert [estimated[part] for part in ("worst_case", "estimate", "best_case")] == pytest.approx([0.5, 0.75, 1])


def test_a_copy_of_the_best_model_ties_with_it_whatever_is_left_open():
    scores = reviewed(imported({"one": SOUND, "two": SOUND}), 100, is_bare=True)
    assert scores["differences"]["two"] == {"estimate": 0, "low": 0, "high": 0}
    assert [each["rank"] for each in scores["models"]] == [1, 1] and scores["tied_with_best"] == ["two"]


def test_the_sample_leans_towards_the_examples_on_which_models_differ(monkeypatch):
    assert dispute(pd.DataFrame({"a": ["x", "x"], "b": ["x", "y"]})).tolist() == [0, 0.5]
    audit, differ = imported(MODELS), MODELS["parrot"] != SOUND
    leaning = differ[audit.estimate_sample(200)["id"]].mean()
    monkeypatch.setattr("auditor.stats.designs.FOR_MODELS", 0)
    assert leaning > differ[audit.estimate_sample(200, seed=1)["id"]].mean() + 0.05
