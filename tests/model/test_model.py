"""Marking, training and prediction, with a real encoder."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    BIN,
    ENCODER,
    LABELS,
    TRUTH,
    free_port,
    row,
    run,
    stored_predictions,
    wait_until,
    write,
    write_corpus,
)
from transformers import AutoTokenizer

from auditor import Audit
from auditor.model import training
from auditor.model.classifier import Classifier
from auditor.model.hardware import Hardware
from auditor.model.inputs import Marker
from auditor.model.predicting import predict
from auditor.model.settings import choose_settings, folds_of

LONG = "Ulm " + "word " * 600 + "lies in Germany"
AWKWARD = [
    *[row("Ulm is in Germany", "Ulm", "Germany", "P17")] * 2,
    row("Ulm is in Germany", "Ulm", "Germany", "P131"),
    row("The New York Times is read", "New York Times", "York", "once"),
    row("Ulm is old", "Ulm", "Ulm", "none"),
    row("=🙂 [SEP] [ <script> Pisa bore Galileo ] :", "Galileo", "Pisa", "P19"),
    row(LONG, "Ulm", "Germany", "P17"),
    *(
        row(" ".join(f"n{n}x" for n in range(20)), f"n{a}x", f"n{b}x", "none")
        for a in range(20)
        for b in range(20)
        if a != b
    ),
]


def table(rows):
    return Audit("read").load(pd.DataFrame(rows)).examples


@pytest.mark.parametrize(
    ("marking", "one_pass", "expected"),
    [
        ("mix", True, "in [ city : pisa ] [ human : galileo ] lived"),
        ("mix", False, "in <2> # city & pisa <3> <0> + human * galileo <1> lived"),
        ("entities", False, "in <2> pisa <3> <0> galileo <1> lived"),
        ("mask", False, "in <2> [MASK] <3> <0> [MASK] <1> lived"),
        ("abstract", False, "in <2> city <3> <0> human <1> lived"),
    ],
)
def test_markings_when_the_tail_comes_first(marking, one_pass, expected):
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    examples = table([row("In Pisa Galileo lived", "Galileo", "Pisa", "P19", head_type="human", tail_type="city")])
    ids = Marker(tokenizer, marking, one_pass=one_pass, max_tokens=64).inputs(examples).passages[0][1:-1].tolist()
    assert " ".join(tokenizer.convert_ids_to_tokens(id) or f"<{id - len(tokenizer)}>" for id in ids) == expected


@pytest.mark.parametrize("one_pass", [True, False])
def test_a_long_sentence_keeps_both_entities(one_pass):
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    inputs = Marker(tokenizer, "mix", one_pass=one_pass, max_tokens=64).inputs(
        table([row(LONG, "Ulm", "Germany", "P17")])
    )
    (ids,), (markers,) = inputs.passages, inputs.markers
    assert [tokenizer.decode(ids[start + 1 : end]) for start, end in markers.reshape(2, 2)] == ["ulm", "germany"]
    assert len(ids) == 64


@pytest.mark.parametrize("heads", ["pair", "marker", "h1", "h2", "h3", "decoder", "h1,h2,h3,decoder"])
def test_a_prediction_depends_on_neither_its_batch_nor_the_labels_nor_saving(encoder, heads):
    examples, hardware = Audit().load(write_corpus(sentences=6)).examples, Hardware("cpu")
    model = Classifier.untrained(choose_settings(encoder=encoder, heads=heads, epochs=1), LABELS, "P0")
    untrained = predict(model, examples, hardware)
    training.train(training.Trainer(model, examples, hardware))
    together = predict(model, examples, hardware)
    assert np.abs(together - untrained).max() > 1e-3
    alone = np.concatenate([predict(model, sentence, hardware) for _, sentence in examples.groupby("text", sort=False)])
    np.testing.assert_allclose(alone, together, atol=1e-4)
    model.save(Path("model"), np.array([0]))
    np.testing.assert_allclose(
        predict(Classifier.load(Path("model")), examples.assign(label="P36"), hardware), together, atol=1e-5
    )


def test_duplicates_share_a_fold():
    texts = [text for number in range(30) for text in (f"Ulm, {number}.", f"ULM , {number} .")]
    folds = folds_of(pd.DataFrame({"text": texts}), 3, 0)
    assert (folds[::2] == folds[1::2]).all() and np.bincount(folds).tolist() == [20, 20, 20]


def test_out_of_fold_predictions_learn_the_relations_and_find_planted_noise(encoder):
    audit = Audit().load(write_corpus())
    audit.disagreements(encoder=encoder, epochs=3, folds=2, entailment_budget=0)
    examples = audit.examples.assign(truth=lambda table: table["id"].map(TRUTH))
    missing = examples.query("label == 'P0' and prediction != 'P0'")
    assert len(missing) > 30 and (missing["prediction"] == missing["truth"]).mean() > 0.8


def test_awkward_examples_go_through_the_whole_audit(encoder):
    audit = Audit().load(pd.DataFrame(AWKWARD))
    audit.disagreements(encoder=encoder, epochs=1, entailment_budget=20)
    assert np.allclose(stored_predictions().probabilities().sum(1), 1)
    assert len(audit.suspects()) == len(AWKWARD) - 1  # one is a copy
    audit.verdicts(audit.estimate_sample(60).assign(verdict="label"))
    assert audit.report("report.html", tables="tables")["error_rate"]["estimate"] == 0
    assert audit.export("out.parquet").changed == 0


def test_the_paper_preset_trains_on_the_training_split_and_never_judges_it(encoder):
    write_corpus("set", 12, 1, "train.json"), write_corpus("set", 6, 2, "test.json")
    options = ["--preset", "paper", "--encoder", encoder, "--epochs", 1]
    run("train", "set", "--output", "model", *options)
    assert not {".bin", ".pt", ".pkl"} & {file.suffix for file in Path("model").iterdir()}
    assert "already holds" in run("train", "set", "--output", "model", *options).err
    run("disagreements", "set", "--model", "model", "--entailment-budget", 0)
    run("disagreements", "set", *options, "--entailment-budget", 0, "--audit", "direct")
    np.testing.assert_allclose(
        stored_predictions("audit").probabilities(), stored_predictions("direct").probabilities(), atol=1e-5
    )
    refused = run("disagreements", "set", "--split", "train", "--model", "model", "--audit", "seen", ok=False)
    assert "Leave out --model" in refused.err


def test_a_full_disk_leaves_a_checkpoint_that_resumes_exactly(encoder, monkeypatch):
    corpus = write_corpus(sentences=60)
    Audit("unbroken").load(corpus).disagreements(encoder=encoder, epochs=2, folds=2, entailment_budget=0)
    saves, save_file = [], training.save_file

    def fill_disk(tensors, path):
        saves.append(path)
        if len(saves) == 3:
            path.write_bytes(b"half")
            raise OSError(28, "No space left on device")
        save_file(tensors, path)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training, "save_file", fill_disk)
    command = ["disagreements", corpus, "--encoder", encoder, "--epochs", 2, "--folds", 2, "--entailment-budget", 0]
    assert "Free some space" in run(*command, ok=False).err
    assert "no predictions yet" in run("evaluate", ok=False).err
    assert "resuming at step" in run(*command).err
    np.testing.assert_allclose(
        stored_predictions("audit").probabilities(), stored_predictions("unbroken").probabilities(), atol=1e-5
    )


def test_the_same_command_resumes_after_kill_9(encoder):
    command = [
        "disagreements",
        str(write_corpus(sentences=100)),
        "--preset",
        "thorough",
        "--encoder",
        encoder,
        "--epochs",
        "2",
        "--entailment-budget",
        "0",
    ]
    with subprocess.Popen([BIN / "auditor", *command]) as process:
        wait_until(lambda: list(Path("audit").rglob("fold-1")))
        process.kill()
    log = run(*command).err
    assert "Training fold 1" not in log and "Training fold 3" in log


# A process group that outlives Python aborts the process now and then. Whether it does outlive it is no matter of luck.
TELLS_OF_ITS_GROUP = """
import atexit, weakref, torch
from auditor.cli.main import main

atexit.register(lambda: print(f"group left: {group()};"))
try:
    main()
finally:
    group = weakref.ref(torch.distributed.group.WORLD)
"""


def test_two_processes_train_together_and_predict_as_one_does(encoder):
    write_corpus("set", 40, 1, "train.json"), write_corpus("set", 200, 2, "test.json")
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    options = ["--encoder", encoder, "--epochs", "1", "--device", "cpu", "--entailment-budget", "0"]
    script = write("go.py", TELLS_OF_ITS_GROUP)
    done = subprocess.run(
        [*launch, script, "disagreements", "set", *options],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("disagreements among") == 1
    assert done.stdout.count("group left: None;") == 2
    shared = stored_predictions("audit")
    Audit("single").load("set").disagreements(model=shared.folder / "model", entailment_budget=0)
    Audit("alone").load("set").disagreements(encoder=encoder, epochs=1, entailment_budget=0)
    np.testing.assert_allclose(shared.probabilities(), stored_predictions("single").probabilities(), atol=1e-5)
    np.testing.assert_allclose(shared.probabilities(), stored_predictions("alone").probabilities(), atol=0.01)


def test_a_missing_encoder_or_model_is_a_short_message():
    write("empty/config.json", json.dumps({}))
    assert "cannot be loaded" in run("disagreements", write_corpus(sentences=9), "--encoder", "empty", ok=False).err
    assert "auditor train" in run("disagreements", "--model", "empty", ok=False).err
