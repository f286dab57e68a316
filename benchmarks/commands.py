"""Every command, the page and the API, on datasets of several shapes. Usage: commands.py [SHAPE]...

The shapes are those of shapes.py, whose audits all read 1,000 claims, `documents`, and `corpus`, which has the real
one's size and imported predictions.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import requests
from common import AUDITOR, WORK, cost_of, data_path, seconds, show
from generated_corpus import corpus
from shapes import SHAPES

from auditor import Audit

QUESTIONS = 40


def prepared(shape: str) -> tuple[Path, str, str]:
    """A folder with no audit, the dataset's name there, and the options of its audit."""
    if shape == "corpus":
        return corpus(1.0), "corpus", "--predictions predictions.parquet --entailment-budget 0"
    folder = WORK / f"shape-{shape}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if shape == "documents":
        return folder, Path(shutil.copy(data_path("bench/documents/documents.json"), folder)).name, ""
    SHAPES[shape]().to_csv(folder / "pairs.csv", index=False)
    return folder, "pairs.csv", "--entailment-budget 1000"


def command_costs(folder: Path, dataset: str, options: str) -> dict[str, dict[str, float]]:
    def costs(*commands: str) -> dict[str, dict[str, float]]:
        return {command.split(" --output")[0]: cost_of(command, folder) for command in commands}

    results = costs(
        "--help",
        f"check {dataset}",
        f"disagreements {dataset} {options}",
        "suspects --output suspects.csv",
        "relations",
        "evaluate",
        "sample --output sample.csv",
        "sample --estimate 400 --output estimate.csv",
    )
    sheet = pd.read_csv(folder / "estimate.csv", keep_default_na=False, dtype=str)
    sheet.assign(verdict=np.where(sheet.index % 4, "label", "wrong")).to_csv(folder / "estimate.csv", index=False)
    suffix = Path(dataset).suffix or ".json"
    return results | costs(
        "verdicts estimate.csv",
        "fix --output round.csv",
        f"export --output release{suffix}",
        "export --patch --output patch.json",
        f"apply-patch {dataset} patch.json --output patched{suffix}",
        "report --output report.html",
    )


def api_seconds(folder: Path) -> dict[str, float]:
    """In a process that has opened the audit before."""
    audit = Audit(folder / "audit")
    audit.suspects(1)
    calls = {
        "suspects": audit.suspects,
        "error_rate": audit.error_rate,
        "fix_status": audit.fix_status,
        "report": lambda: audit.report(folder / "report.html"),
    }
    return {f"Audit.{name}": seconds(call) for name, call in calls.items()}


def page_seconds(folder: Path) -> dict[str, float]:
    """Until the first question, and from giving a verdict to having the next."""
    started, times = time.perf_counter(), []
    message = {"reviewer": "benchmark", "queue": "suspects"}
    with subprocess.Popen([*AUDITOR, "review", "--port", "0"], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            question = next_question(url, message)
            first = time.perf_counter() - started
            for _ in range(QUESTIONS):
                started = time.perf_counter()
                verdict = message | {
                    "example": question["id"],
                    "seen": question["seen"],
                    "holds": [],
                    "offered": [each["label"] for each in question["statements"]],
                }
                requests.post(url + "verdict", json=verdict).raise_for_status()
                question = next_question(url, message)
                times.append(time.perf_counter() - started)
        finally:
            server.kill()
    return {"page: first question": first, "page: next, median": np.median(times), "page: next, slowest": max(times)}


def next_question(url: str, message: dict[str, str]) -> dict[str, Any]:
    while (reply := requests.post(url + "next", json=message).json())["preparing"]:
        pass  # the server itself waits before it says so
    return reply["question"]


if __name__ == "__main__":
    for name in sys.argv[1:] or [*SHAPES, "documents", "corpus"]:
        place, *given = prepared(name)
        found = command_costs(place, *given)
        found |= {step: {"seconds": each} for step, each in (page_seconds(place) | api_seconds(place)).items()}
        show(name, pd.DataFrame(found).T)
