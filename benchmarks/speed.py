"""The default audit against cleanlab's recipe, in one run. Usage: speed.py [kbp] [docred] [paper]"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from cleanlab_recipe import recipe_probabilities
from common import AUDITOR, WORK, data_path, seconds, show

from auditor import Audit
from auditor.model.classifier import Classifier
from auditor.model.hardware import Hardware
from auditor.model.predicting import predict
from auditor.model.settings import ENGLISH_ENCODER, choose_settings
from auditor.model.training import Trainer, train

FIRST_READY = "The first suspects are ready"
# A processor with bf16 also has wider and faster instructions of other kinds, which most laptops lack too.
AS_A_LAPTOP = {
    "AUDITOR_PRECISION": "int8",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}
PAPER_BATCH, TIMED_BATCHES = 64, 2


def audit_times(name: str, environment: dict[str, str]) -> dict[str, float]:
    """Seconds from the command's start until another command has listed suspects: the first, and the final ones."""
    folder, times = WORK / f"speed-{name}", {}
    shutil.rmtree(folder, ignore_errors=True)
    options: dict[str, Any] = {"env": os.environ | environment, "stdout": subprocess.DEVNULL}
    command = [*AUDITOR, "disagreements", data_path(f"bench/{name}"), "--audit", folder, "--device", "cpu"]
    started = time.perf_counter()

    def until_suspects() -> float:
        subprocess.run([*AUDITOR, "suspects", "--audit", folder], check=True, stderr=subprocess.DEVNULL, **options)
        return time.perf_counter() - started

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as running:
        for line in running.stderr:
            if FIRST_READY in line:
                times["first suspects"] = until_suspects()
    if running.returncode:
        raise SystemExit(line)
    times["whole audit"] = until_suspects()
    return times


def against_the_recipe(name: str) -> pd.DataFrame:
    """The recipe is in fp32, so one run of it serves both kinds of processor."""
    kinds = {"with bf16": {}, "without bf16": AS_A_LAPTOP} if Hardware("cpu").precision == "bf16" else {"no bf16": {}}
    times = pd.concat({kind: pd.Series(audit_times(name, environment)) for kind, environment in kinds.items()})
    examples = Audit(WORK / f"speed-{name}").examples
    recipe = seconds(lambda: recipe_probabilities(name, examples, again=True))
    return pd.DataFrame({"s": times, "the recipe, s": recipe, "ratio": times / recipe})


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
    for part in sys.argv[1:] or ["kbp", "docred"]:
        if part == "paper":
            show("Pairs a second", against_the_paper())
        else:
            show(part, against_the_recipe(part))
