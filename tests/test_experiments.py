import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import row, run, write_corpus

from auditor import Audit
from auditor.experiments.paper import likeness

QUICK = ["--max-steps", 1, "--limit", 12, "--json"]


def test_every_experiment_reaches_the_report_and_is_not_run_twice(encoder):
    rows = {"granularity": 8, "type-subsets": 6, "shortcuts": 5, "heads": 3, "re-representation": 24}
    for name, count in rows.items():
        result = run("experiment", name, write_corpus(sentences=60), "--encoder", encoder, *QUICK).json
        assert len(result["rows"]) == count
        again = run("experiment", name, "--encoder", encoder, *QUICK)
        assert again.json == result and "Training" not in again.err
    run("report", "--output", "report.html")
    assert all(
        f"the paper&#39;s {part}" in Path("report.html").read_text()
        for part in ("Table 2", "Table 3", "Table 4", "Table 5", "Figure 4")
    )


def test_types_alone_solve_conll04_and_the_report_says_so_first(data, encoder):
    result = run(
        "experiment",
        "shortcuts",
        "conll04",
        "--data",
        data / "formats/conll04",
        "--encoder",
        encoder,
        "--max-steps",
        1,
        "--limit",
        60,
        "--json",
    ).json
    assert result["types_only_accuracy"] == 1.0
    page = Path(run("report").out.strip()).read_text()
    assert page.index("without reading the sentence") < page.index("<h2")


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


def test_an_experiment_runs_again_when_its_local_encoder_changes(encoder):
    shutil.copytree(encoder, "own")
    command = ["experiment", "shortcuts", write_corpus(sentences=60), "--encoder", "own", *QUICK]
    log = run(*command).err
    assert log.index("A lookup of the two entities' types gives F1") < log.index("Training")
    Path("own/config.json").write_text(Path("own/config.json").read_text().replace('"gelu"', '"relu"'))
    assert "Training" in run(*command).err
