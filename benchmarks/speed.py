"""The default audit against cleanlab's recipe, and the fast model against the paper's, in one run."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from cleanlab_recipe import recipe_probabilities
from common import WORK, data_path, seconds, show

from auditor import Audit
from auditor.model.classifier import Classifier
from auditor.model.hardware import Hardware
from auditor.model.plans import plan_training
from auditor.model.prediction import predict
from auditor.model.runs import folds_of
from auditor.model.settings import Settings, choose_settings
from auditor.model.training import train
from auditor.signals.claims import BUDGET, MODEL, choose_claims
from auditor.signals.listing import audit_relations, model_free_signals
from auditor.store.folder import Store

PAPER_BATCH, TIMED_BATCHES = 64, 2


def peak_flops(precision: torch.dtype) -> float:
    matrix = torch.randn(2048, 2048).to(precision)
    return 2 * 2048**3 / min(seconds(lambda: matrix @ matrix) for _ in range(8))


def layer_flops(config: Any) -> int:
    """Of one token's forward pass through one layer's weight matrices."""
    return 2 * (4 * config.hidden_size**2 + 2 * config.hidden_size * config.intermediate_size)


def seconds_at_peak(store: Store, hardware: Hardware) -> float:
    """What the audit's needed products would take at peak. Padding, attention and the routing head do not count."""
    from transformers import AutoConfig, AutoTokenizer

    examples, settings = store.examples, Settings()
    model = Classifier.untrained(settings, ["any"], store.negative)
    config, trained_tokens = model.network.encoder.config, 0
    for fold in range(settings.folds):
        part = examples[folds_of(examples, settings.folds, settings.seed) != fold]
        batcher = model.batcher(part, hardware.device)
        plan = plan_training(settings, batcher, (part["label"] == store.negative).to_numpy())
        trained_tokens += sum(batcher.lengths[np.unique(batcher.inputs.passage[rows])].sum() for rows in plan.steps)
    forward = layer_flops(config) * config.num_hidden_layers
    claims = choose_claims(examples, model_free_signals(store), audit_relations(store), BUDGET).drop_duplicates(
        ["sentence", "claim"]
    )
    claim_tokens = sum(
        map(
            len,
            AutoTokenizer.from_pretrained(MODEL)(claims["sentence"].tolist(), claims["claim"].tolist())["input_ids"],
        )
    )
    judge = AutoConfig.from_pretrained(MODEL)
    reduced = (
        trained_tokens * forward * (3 - 2 * settings.frozen_share)
        + claim_tokens * layer_flops(judge) * judge.num_hidden_layers
    )
    full = model.batcher(examples, hardware.device).lengths.sum() * forward
    return reduced / peak_flops(torch.bfloat16 if hardware.has_bf16 else torch.float32) + full / peak_flops(
        torch.float32
    )


def paper_rates(examples: pd.DataFrame, hardware: Hardware) -> np.ndarray:
    """Pairs a second, training and predicting: full H3, a pass per pair, fp32, unsorted batches."""
    labels = sorted(examples["label"].unique())
    model = Classifier.untrained(choose_settings("paper", encoder=Settings.encoder), labels, "P0")
    chosen = examples.sample(PAPER_BATCH * (TIMED_BATCHES + 1), random_state=0)
    batcher, classes = (
        model.batcher(chosen, hardware.device),
        torch.tensor(pd.Index(labels).get_indexer(chosen["label"])),
    )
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
    """The dataset's pairs over the time of one epoch, with its subsampling, and of one prediction."""
    model = Classifier.untrained(Settings(epochs=1), sorted(examples["label"].unique()), "P0")
    return len(examples) / np.array(
        [seconds(lambda work=work: work(model, examples, hardware)) for work in (train, predict)]
    )


def main() -> None:
    folder, hardware = WORK / "docred", Hardware("cpu")
    shutil.rmtree(folder, ignore_errors=True)
    command = [
        sys.executable,
        "-m",
        "auditor",
        "disagreements",
        data_path("bench/docred"),
        "--audit",
        folder,
        "--device",
        "cpu",
    ]
    audit_time = seconds(lambda: subprocess.run(command, check=True, capture_output=True)) + seconds(
        Audit(folder).suspects
    )
    examples = Store(folder).examples
    recipe_time = seconds(lambda: recipe_probabilities("docred", examples, again=True))
    results = {"audit, s": audit_time, "cleanlab's recipe, s": recipe_time, "ratio": audit_time / recipe_time}
    results |= {
        f"peak {precision}, GFLOP/s": peak_flops(precision) / 1e9 for precision in (torch.float32, torch.bfloat16)
    }
    show("docred", pd.Series(results | {"share of peak": seconds_at_peak(Store(folder), hardware) / audit_time}))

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
    table["times the paper's, both"] = (1 / paper).sum() / (1 / table).sum(axis=1)
    show("Pairs a second", table)


if __name__ == "__main__":
    main()
