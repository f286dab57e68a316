import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import row, run, truthfully, write_corpus

from auditor import Audit, AuditorError
from auditor.experiments.gains import over_seeds
from auditor.experiments.paper import likeness

QUICK = ["--max-steps", 1, "--limit", 12, "--json"]


def test_every_experiment_reaches_the_report_and_is_not_run_twice(narrow_encoder):
    rows = {"granularity": 8, "type-subsets": 6, "shortcuts": 5, "heads": 3, "re-representation": 24}
    for name, count in rows.items():
        result = run("experiment", name, write_corpus(sentences=60), "--encoder", narrow_encoder, *QUICK).json
        assert len(result["rows"]) == count
        again = run("experiment", name, "--encoder", narrow_encoder, *QUICK)
        assert again.json == result and "Training" not in again.err
    run("report", "--output", "report.html")
    assert all(
        f"The experiment follows {part} of" in Path("report.html").read_text()
        for part in ("Table 2", "Table 3", "Table 4", "Table 5", "Figure 4")
    )


def test_types_alone_solve_conll04_and_the_report_says_so_first(data, narrow_encoder):
    result = run(
        "experiment",
        "shortcuts",
        "conll04",
        "--data",
        data / "formats/conll04",
        "--encoder",
        narrow_encoder,
        "--max-steps",
        1,
        "--limit",
        60,
        "--json",
    ).json
    assert result["types_only_accuracy"] == 1.0
    page = Path(run("report").out.strip()).read_text()
    assert page.index("without reading the sentence") < page.index("<h2")


def test_three_seeds_cover_the_true_gain_where_training_is_most_of_the_luck():
    random = np.random.default_rng(0)
    gains = [over_seeds(random.normal(random.normal(0, 0.002), 0.02, 3).tolist(), 0.002**2) for _ in range(2000)]
    assert 0.92 <= np.mean([each["low"] < 0 < each["high"] for each in gains]) <= 0.98


def test_cleaning_takes_three_seeds_and_is_never_scored_on_suspects(audit, narrow_encoder):
    audit.verdicts(truthfully(audit.suspects(200)))
    with pytest.raises(AuditorError, match="sample --estimate"):
        audit.experiment("cleaning", encoder=narrow_encoder, max_steps=1)
    audit.verdicts(truthfully(audit.estimate_sample(30)))
    assert audit.experiment("cleaning", encoder=narrow_encoder, max_steps=1)["seeds"] == [0, 1, 2]
    assert (
        "luck of training"
        in run("experiment", "cleaning", "--encoder", narrow_encoder, "--max-steps", 1, "--seeds", 1).out
    )


def test_likeness_of_same_and_different_relations():
    states = np.array([[1.0, 0], [1, 0], [0, 2]])[:, None, None].repeat(2, 1)
    found = {(row["measure"], row["relation"]): row["layers"][0] for row in likeness(states, np.array(["a", "a", "b"]))}
    assert found == pytest.approx(
        {("cosine", "same"): 1, ("cosine", "different"): 0, ("distance", "same"): 0, ("distance", "different"): 5**0.5}
    )


def test_credited_words_matter_more_than_random_ones(encoder):
    random = np.random.default_rng(0)
    fillers = ["quite", "then", "also", "once", "now", "still", "so", "truly", "just", "even"]
    rows = [
        row(" ".join(["Ann", *random.permutation([*fillers, verb]), "Bob"]), "Ann", "Bob", verb)
        for verb in ["married", "killed"] * 80
    ]
    audit = Audit().load(pd.DataFrame(rows))
    audit.disagreements(encoder=encoder, heads="h1", epochs=3, batch_size=8, folds=2, seed=1, entailment_budget=0)
    found = audit.explain(40)
    assert found["fall_without_credited_words"] > max(0.05, 2 * abs(found["fall_without_random_words"]))
    audit.report("report.html")
    assert Path("report.html").read_text().count(' credit" style') > 10


def test_an_experiment_runs_again_when_its_local_encoder_changes(narrow_encoder):
    shutil.copytree(narrow_encoder, "own")
    command = ["experiment", "shortcuts", write_corpus(sentences=60), "--encoder", "own", *QUICK]
    log = run(*command).err
    assert log.index("A lookup of the two entities' types gives F1") < log.index("Training")
    Path("own/config.json").write_text(Path("own/config.json").read_text().replace('"gelu"', '"relu"'))
    assert "Training" in run(*command).err
