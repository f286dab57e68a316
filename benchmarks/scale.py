"""Time and memory at the real corpus's size, and its projected audit.

Usage: scale.py [projection] [memory] [commands]
"""

import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import requests
from common import WORK, seconds, show
from generated_corpus import SENTENCES, generate
from transformers import AutoConfig, AutoModel, AutoTokenizer

from auditor import Audit, Progress
from auditor.model.encoders import KEPT_BYTES
from auditor.model.settings import ENGLISH_ENCODER, Settings
from auditor.progress import Advance
from auditor.signals.reader import CLAIMS

AUDITOR = [sys.executable, "-m", "auditor"]
# A child's peak memory starts from its parent's, so each command is started by a small process of its own.
MEASURER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
COMMANDS = {
    "--help": "--help",
    "read both splits, add types": "resolve-types corpus --types types.csv",
    "import predictions, signals": "disagreements --predictions predictions.parquet",
    "sample": "sample --output sample.csv",
    "sample --estimate": "sample --estimate 400 --output estimate.csv",
    "suspects": "suspects --entailment-budget 0 --output suspects.csv",
    "report": "report --output report.html",
}
PROJECTED_FROM = 20


def corpus(share: float) -> Path:
    folder = WORK / f"generated-{share}"
    if not (folder / "types.csv").exists():
        shutil.rmtree(folder, ignore_errors=True)
        generate(folder, share)
    shutil.rmtree(folder / "audit", ignore_errors=True)
    return folder


def measured(command: str, folder: Path) -> dict[str, float]:
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURER, *AUDITOR, *command.split()], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return {"s": time.perf_counter() - started, "peak GB": int(done.stdout) / 1e6}


def commands(share: float) -> pd.DataFrame:
    folder = corpus(share)
    results = {name: measured(command, folder) for name, command in COMMANDS.items()}
    results["report"]["MB"] = (folder / "report.html").stat().st_size / 1e6
    for queue, times in review_times(folder).items():
        results[f"review {queue}: median"], results[f"review {queue}: slowest"] = (
            {"s": np.median(times)},
            {"s": max(times)},
        )
    return pd.DataFrame(results).T


def review_times(folder: Path) -> dict[str, list[float]]:
    """From giving a verdict to having the next example."""
    times: dict[str, list[float]] = {"estimate-0": [], "suspects": []}
    with subprocess.Popen([*AUDITOR, "review", "--port", "0"], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            for queue, taken in times.items():
                message = {"reviewer": "benchmark", "queue": queue}
                question = next_question(url, message)
                for _ in range(40):
                    started = time.perf_counter()
                    requests.post(
                        url + "verdict", json=message | {"example": question["id"], "holds": ["P0"]}
                    ).raise_for_status()
                    question = next_question(url, message)
                    taken.append(time.perf_counter() - started)
        finally:
            server.kill()
    return times


def next_question(url: str, message: dict[str, str]) -> dict[str, Any]:
    while (reply := requests.post(url + "next", json=message).json())["preparing"]:
        pass  # the server itself waits before it says so
    return reply["question"]


class Stopwatch(Progress):
    """Seconds in each kind of task, with those of any task inside it."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        started = time.perf_counter()
        yield lambda amount: None
        self.seconds[description.split()[0]] += time.perf_counter() - started


def whole_schedule() -> tuple[int, int]:
    return Settings().schedule(pd.DataFrame({"text": range(SENTENCES["training"])}))


def projection() -> pd.Series:
    """A twentieth of the corpus and of the reader's claims, trained on the schedule that the whole one gets.

    Loading the models counts twenty times too, so the projection errs on the long side.
    """
    folder, watch, (epochs, batch_size) = corpus(1 / PROJECTED_FROM), Stopwatch(), whole_schedule()
    audit = Audit(folder / "audit", progress=watch, device="cpu")

    def whole() -> None:
        audit.load(folder / "corpus").resolve_types(file=folder / "types.csv")
        audit.disagreements(epochs=epochs, batch_size=batch_size, entailment_budget=0)
        audit.entail(budget=CLAIMS["cpu"][1] // PROJECTED_FROM)
        audit.report(folder / "report.html")

    total = seconds(whole)
    scored = audit.suspects()["score"].notna().sum() / len(audit.examples)
    return pd.Series(
        {**watch.seconds, "measured, s": total, "projected, hours": total * PROJECTED_FROM / 3600, "scored": scored}
    )


def memory(share: float = 1.0) -> pd.DataFrame:
    """The audit at full size with the work cut short: a narrow, untrained encoder, and few steps and claims.

    The real encoder's kept states can add at most `KEPT_BYTES` to the peak of training and predicting.
    """
    folder = corpus(share)
    narrow = {"hidden_size": 16, "num_attention_heads": 1, "intermediate_size": 16, "num_hidden_layers": 1}
    AutoModel.from_config(AutoConfig.from_pretrained(ENGLISH_ENCODER, **narrow)).save_pretrained(folder / "narrow")
    AutoTokenizer.from_pretrained(ENGLISH_ENCODER).save_pretrained(folder / "narrow")
    stages = {
        "types": COMMANDS["read both splits, add types"],
        "audit": "disagreements --encoder narrow --max-steps 20 --entailment-budget 300 --device cpu",
    }
    table = pd.DataFrame({name: measured(command, folder) for name, command in stages.items()}).T
    return table.assign(**{"kept states, GB at most": KEPT_BYTES / 1e9})


PARTS = {
    "projection": projection,
    "memory": memory,
    "commands": lambda: pd.concat({"a tenth": commands(0.1), "full size": commands(1.0)}, axis=1),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        show(part, PARTS[part]())
