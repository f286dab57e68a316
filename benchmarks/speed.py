"""The default audit against two peers, in one run. Usage: speed.py [kbp] [docred] [small] [paper] [--native]

The audit is held to AVX2, as on most laptops, unless it is --native. With `--beside CHECKOUT`, `small` also times
`disagreements` in another checkout of auditor.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from cleanlab_recipe import recipe_probabilities
from common import AUDITOR, WORK, cost_of, data_path, seconds, show, truth
from shapes import small
from sklearn.metrics import roc_auc_score
from transformers import pipeline

from auditor import Audit
from auditor.model.classifier import Classifier
from auditor.model.hardware import Hardware
from auditor.model.predicting import predict
from auditor.model.settings import BASE_READER, ENGLISH_ENCODER, REVISIONS, choose_settings
from auditor.model.training import Trainer, train
from auditor.ranking.suspects import Listing
from auditor.signals.reader.claims import ClaimWriter
from auditor.signals.stored import audit_relations
from auditor.store.folder import Store

FIRST_QUESTION = """
import sys
from auditor import Audit
from auditor.fixes.rounds import choose, draw_ahead
from auditor.signals.reading import rank_roughly
from auditor.store.folder import Store
store = Store(Audit(sys.argv[1]).load(sys.argv[2]).folder, device="cpu")
rank_roughly(store)
choose(store)
draw_ahead(store)
"""
PIPELINE_CLAIMS, PIPELINE_BATCH = 320, 16
# A processor with bf16 also has wider and faster instructions of other kinds, which most laptops lack too.
AS_A_LAPTOP = {
    "AUDITOR_PRECISION": "int8",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
PAPER_BATCH, TIMED_BATCHES = 64, 2


def command_figures(command: str, name: str, environment: dict[str, str]) -> dict[str, float]:
    """From a cold start on an empty folder, until the final ranking is stored. That has the shipped weights."""
    shutil.rmtree(folder := WORK / f"speed-{name}", ignore_errors=True)
    arguments = [*AUDITOR, command, data_path(f"bench/{name}"), "--audit", folder, "--device", "cpu"]
    taken = seconds(lambda: subprocess.run(arguments, env=os.environ | environment, check=True, capture_output=True))
    ranker = Listing(Store(folder)).ranker
    wrong = truth(name, ranker.examples["id"])
    return {"s": taken, "ROC AUC": roc_auc_score(wrong[~np.isnan(wrong)], ranker.prior[~np.isnan(wrong)])}


def first_question_seconds(dataset: Path, environment: dict[str, str]) -> float:
    """What `clean` does before it can ask: loading, the rough ranking, and the first round."""
    shutil.rmtree(folder := WORK / f"speed-{dataset.name}", ignore_errors=True)
    arguments = [sys.executable, "-c", FIRST_QUESTION, folder, dataset]
    return seconds(lambda: subprocess.run(arguments, env=os.environ | environment, check=True))


def pipeline_seconds(store: Store) -> float:
    """The base reader on every label that has a relation, through transformers' pipeline. Projected from a sample."""
    writer, labels = ClaimWriter(store.examples), store.examples["label"]
    claims = writer.of_relations(labels, np.zeros(len(labels), bool), audit_relations(store))
    claims = claims[(labels != store.negative).to_numpy()[claims["row"]]]
    sample = claims.sample(min(PIPELINE_CLAIMS, len(claims)), random_state=0)
    pairs = [{"text": text, "text_pair": claim} for text, claim in zip(*writer.texts(sample), strict=True)]
    pairs.sort(key=lambda pair: len(pair["text"]))
    reader = pipeline(
        "text-classification", BASE_READER, revision=REVISIONS[BASE_READER], device="cpu", dtype="float32"
    )
    return seconds(lambda: reader(pairs, batch_size=PIPELINE_BATCH, truncation=True)) * len(claims) / len(sample)


def against_the_peers(name: str, environment: dict[str, str]) -> pd.DataFrame:
    """The peers run in fp32 in this process, and their times leave out starting Python."""
    found = {"clean, first question": {"s": first_question_seconds(data_path(f"bench/{name}"), environment)}}
    found |= {command: command_figures(command, name, environment) for command in ("suspects", "disagreements")}
    store, own = Store(WORK / f"speed-{name}"), pd.DataFrame(found).T
    peers = {
        "cleanlab's recipe": seconds(lambda: recipe_probabilities(name, store.examples, again=True)),
        "the pipeline": pipeline_seconds(store),
    }
    ratios = {f"over {peer}": own["s"] / taken for peer, taken in peers.items()}
    return pd.concat([own.assign(**ratios), pd.DataFrame({"s": peers})])


def on_a_thousand(environment: dict[str, str], beside: Path | None) -> pd.DataFrame:
    runs = {command: (command, environment) for command in ("suspects", "disagreements")}
    if beside:
        runs[f"disagreements in {beside.name}"] = "disagreements", environment | {"PYTHONPATH": str(beside.resolve())}
    shutil.rmtree(folder := WORK / "speed-small", ignore_errors=True)
    folder.mkdir(parents=True)
    small().to_csv(folder / "pairs.csv", index=False)
    costs = {
        title: cost_of(f"{command} pairs.csv --audit audit-{number} --device cpu", folder, own)
        for number, (title, (command, own)) in enumerate(runs.items())
    }
    return pd.DataFrame(costs).T


def paper_rates(examples: pd.DataFrame, hardware: Hardware) -> np.ndarray:
    """Pairs a second, training and predicting: full H3, a pass per pair, fp32, unsorted batches."""
    labels = sorted(examples["label"].unique())
    model = Classifier.untrained(choose_settings("paper", encoder=ENGLISH_ENCODER), labels, "P0")
    chosen = examples.sample(PAPER_BATCH * (TIMED_BATCHES + 1), random_state=0)
    batcher = model.batcher(chosen, hardware.device)
    classes = torch.tensor(pd.Index(labels).get_indexer(chosen["label"]))
    optimizer = torch.optim.Adam(model.network.parameters(), 1e-5)

    def learn(rows: np.ndarray) -> None:
        torch.nn.functional.cross_entropy(model.network.train()(batcher.batch(rows))[0], classes[rows]).backward()
        optimizer.step()
        optimizer.zero_grad()

    def rate(step: Callable[[np.ndarray], Any]) -> float:
        times = [seconds(lambda rows=rows: step(rows)) for rows in np.split(np.arange(len(chosen)), TIMED_BATCHES + 1)]
        return PAPER_BATCH / np.mean(times[1:])

    return np.array([rate(learn), rate(torch.no_grad()(lambda rows: model.network.eval()(batcher.batch(rows))))])


def fast_rates(examples: pd.DataFrame, hardware: Hardware) -> np.ndarray:
    """The dataset's pairs over the time of one epoch, with its subsampling, and of one prediction. Both encode."""
    settings, labels = choose_settings(encoder=ENGLISH_ENCODER, epochs=1), sorted(examples["label"].unique())
    first, second = (Classifier.untrained(settings, labels, "P0") for _ in range(2))
    works = (lambda: train(Trainer(first, examples, hardware)), lambda: predict(second, examples, hardware))
    return len(examples) / np.array([seconds(work) for work in works])


def against_the_paper() -> pd.DataFrame:
    examples, hardware = Audit(WORK / "speed-paper").load(data_path("bench/docred")).examples, Hardware("cpu")
    # Two pairs a sentence, mostly related, as in the real corpus.
    related_first = examples.sort_values("label", ascending=False, kind="stable")
    related_first = related_first[related_first["text"].isin(examples["text"][examples["label"] != "P0"])]
    paper = paper_rates(examples, hardware)
    rates = {
        "paper": paper,
        "fast": fast_rates(examples, hardware),
        "fast, 2 pairs": fast_rates(related_first.groupby("text").head(2), hardware),
    }
    table = pd.DataFrame(rates, index=["training", "predicting"]).T
    return table.assign(**{"times the paper's, both": (1 / paper).sum() / (1 / table).sum(axis=1)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["kbp", "docred", "small"])
    parser.add_argument("--native", action="store_true")
    parser.add_argument("--beside", type=Path)
    options = parser.parse_args()
    held = {} if options.native else AS_A_LAPTOP
    for part in options.parts:
        if part == "paper":
            show("Pairs a second", against_the_paper())
        elif part == "small":
            show("1,000 examples", on_a_thousand(held, options.beside))
        else:
            show(part, against_the_peers(part, held))
