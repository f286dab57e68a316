"""The reader gives transformers' own answers, in every precision, and loads models as they are published."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sentencepiece
import torch
from helpers import ENCODER, free_port, row, write
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from auditor import Audit, AuditorError
from auditor.model.entailment import EntailmentModel
from auditor.model.hardware import Hardware

READER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
SENTENCES = ["Galileo was born in Pisa.", "Ann, who lives in Ulm, met Bob.", "It rained. " * 60 + "Rome is in Italy."]
CLAIMS = ["Pisa is Galileo's birthplace.", "Bob lives in Ulm.", "Italy is in Rome."]
TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}


def read(name, hardware=None):
    return EntailmentModel(name, hardware or Hardware("cpu")).log_odds(SENTENCES, CLAIMS, lambda amount: None)


def plainly(name, entailed):
    tokens = AutoTokenizer.from_pretrained(name)(SENTENCES, CLAIMS, padding=True, return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)(**tokens).logits
    return logits.double().softmax(1)[:, entailed].logit().numpy()


def tiny_reader(kind, **options):
    torch.manual_seed(0)
    labels = {0: "neutral", 1: "ENTAILMENT", 2: "contradiction"}
    config = AutoConfig.for_model(kind, id2label=labels, initializer_range=0.2, type_vocab_size=2, **TINY, **options)
    AutoModelForSequenceClassification.from_config(config).save_pretrained("reader")
    AutoTokenizer.from_pretrained(ENCODER).save_pretrained("reader")
    return "reader"


def test_the_default_reader_in_full_and_in_the_fastest_precision(monkeypatch):
    expected = plainly(READER, 0)
    np.testing.assert_allclose(read(READER), expected, atol=0.7)
    monkeypatch.setenv("AUDITOR_PRECISION", "fp32")
    np.testing.assert_allclose(read(READER), expected, atol=1e-3)
    assert expected[0] > 2 and expected[1] < -2


@pytest.mark.parametrize("label2id", [None, {"LABEL_0": 0, "LABEL_1": 1, "LABEL_2": 2}, {"entailment": 2}])
def test_the_entailment_class_comes_from_id2label(label2id, monkeypatch):
    monkeypatch.setenv("AUDITOR_PRECISION", "fp32")
    expected, path = plainly(tiny_reader("bert"), 1), Path("reader/config.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), "label2id": label2id}))
    np.testing.assert_allclose(read("reader"), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["deberta", "deberta-v2"])
def test_both_debertas_read_where_there_is_bf16(kind):
    name = tiny_reader(kind, relative_attention=True, pos_att_type=["c2p", "p2c"], share_att_key=True)
    hardware = Hardware("cpu")
    hardware.precision = "bf16"
    np.testing.assert_allclose(read(name, hardware), plainly(name, 1), atol=0.1)


def test_an_encoder_with_only_a_sentencepiece_file():
    AutoModel.from_config(AutoConfig.for_model("deberta-v2", vocab_size=50, **TINY)).save_pretrained("encoder")
    pieces = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "vocab_size": 40, "hard_vocab_limit": False}
    names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES), model_prefix="encoder/spm", minloglevel=2, **pieces, **names
    )
    rows = [row(f"Ann met Bob {'in Ulm ' * n}", "Ann", "Bob", "ab"[n % 2]) for n in range(6)]
    audit = Audit().load(pd.DataFrame(rows))
    audit.disagreements(encoder="encoder", epochs=1, entailment_budget=0)
    assert audit.examples["prediction"].isin(["a", "b"]).all()


def test_each_call_gets_the_device_that_it_asks_for(monkeypatch):
    monkeypatch.setattr("auditor.model.devices._gpus", lambda: ["mps"])
    assert [Hardware(device).device.type for device in ("cpu", None, "CPU", "mps")] == ["cpu", "mps", "cpu", "mps"]
    with pytest.raises(AuditorError, match="can be: mps, cpu"):
        Hardware("cuda")


def test_a_launchers_processes_share_the_claims():
    name = tiny_reader("bert")
    script = f"""
import os, numpy
from auditor.model.entailment import EntailmentModel
from auditor.model.hardware import Hardware
from auditor.model.processes import read_together

own = EntailmentModel._odds
EntailmentModel._odds = lambda *given: print(f"read {{len(given[1])}};", flush=True) or own(*given)

def work():
    model = EntailmentModel({name!r}, Hardware("cpu"))
    answers = [model.log_odds({SENTENCES}[:n], {CLAIMS}[:n], lambda amount: None) for n in (1, 3)]
    numpy.save("odds.npy", answers[1])

read_together(work, "cpu")
"""
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}", write("go.py", script)]
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert [done.stdout.count(f"read {count};") for count in range(4)] == [1, 2, 1, 0]
    np.testing.assert_allclose(np.load("odds.npy"), read(name), atol=1e-4)
