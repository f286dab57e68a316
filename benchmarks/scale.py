"""Time and memory at the real corpus's size, and its projected audit. Usage: scale.py [commands|projection]"""

import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import requests
from common import WORK, seconds, show
from generated_corpus import generate

from auditor import Audit, Progress
from auditor.progress import Advance
from auditor.signals.claims import BUDGET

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


def commands(share: float) -> pd.DataFrame:
    folder, results = corpus(share), {}
    for name, command in COMMANDS.items():
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", MEASURER, *AUDITOR, *command.split()], cwd=folder, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr)
        results[name] = {"s": time.perf_counter() - started, "peak GB": int(done.stdout) / 1e6}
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
                question = requests.post(url + "next", json=message).json()["question"]
                for _ in range(40):
                    started = time.perf_counter()
                    requests.post(
                        url + "verdict", json=message | {"example": question["id"], "holds": ["P0"]}
                    ).raise_for_status()
                    question = requests.post(url + "next", json=message).json()["question"]
                    taken.append(time.perf_counter() - started)
        finally:
            server.kill()
    return times


class Stopwatch(Progress):
    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        started = time.perf_counter()
        yield lambda amount: None
        self.seconds[description.split()[0]] += time.perf_counter() - started


def projection() -> pd.Series:
    """A twentieth of the corpus and of the entailment budget, trained on the schedule that the whole one gets."""
    from auditor.model.settings import Settings

    folder, watch = corpus(1 / PROJECTED_FROM), Stopwatch()
    epochs, batch_size = Settings().schedule(372_059)
    audit = Audit(folder / "audit", progress=watch, device="cpu")

    def whole() -> None:
        audit.load(folder / "corpus").resolve_types(file=folder / "types.csv")
        audit.disagreements(epochs=epochs, batch_size=batch_size)
        audit.entail(budget=BUDGET // PROJECTED_FROM)
        audit.report(folder / "report.html")

    total = seconds(whole)
    return pd.Series({**watch.seconds, "measured, s": total, "projected, hours": total * PROJECTED_FROM / 3600})


if __name__ == "__main__":
    if "projection" not in sys.argv:
        show("Imported predictions", pd.concat({"a tenth": commands(0.1), "full size": commands(1.0)}, axis=1))
    if "commands" not in sys.argv:
        show("The default audit", projection())
