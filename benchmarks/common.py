"""What the benchmarks share. Only they read the truth."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor import Audit
from auditor.corpus.examples import DOCUMENT_COLUMNS

WORK = Path(os.environ.get("AUDITOR_BENCHMARK_WORK", Path(__file__).parent / "work"))
DOCUMENT_SETS = {"documents": "documents.json", "chemdisgene": "abstracts.pubtator"}

TRIPLE_SETS = ("vicuna", "gpt")  # a language model's triples by name

AUDITOR = [sys.executable, "-m", "auditor"]
# A child's peak memory starts from its parent's, so each command is started by a small process of its own.
MEASURER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def data_path(name: str) -> Path:
    if "AUDITOR_TEST_DATA" not in os.environ:
        raise SystemExit("Set AUDITOR_TEST_DATA to the folder of real data; docs/benchmarks.md describes it.")
    return Path(os.environ["AUDITOR_TEST_DATA"]) / name


def truth(name: str, ids: pd.Series) -> np.ndarray:
    """1 where the label is wrong, 0 where it is right, and NaN where that is withheld."""
    return (
        pd.read_csv(data_path(f"bench/{name}/truth.csv"), dtype={"id": str})
        .set_index("id")["wrong"]
        .reindex(ids)
        .to_numpy(float)
    )


def document_truth(examples: pd.DataFrame, negative: str, name: str = "documents") -> pd.DataFrame:
    """As a truth.csv would have it: `id`, `wrong` and `holds`. A document that has no true fact is left out."""
    facts = pd.read_csv(data_path(f"bench/{name}/facts.csv"), dtype=str)
    examples = examples[examples["document"].isin(facts["document"])]
    by_pair = facts.groupby(DOCUMENT_COLUMNS)["relation"].agg("|".join).rename("holds")
    holds = examples[DOCUMENT_COLUMNS].join(by_pair, on=DOCUMENT_COLUMNS)["holds"].fillna("")
    wrong = [label not in (own or negative).split("|") for label, own in zip(examples["label"], holds, strict=True)]
    return examples[["id"]].assign(wrong=wrong, holds=holds)


def default_audit(name: str, seed: int = 0) -> Audit:
    """The audit of a benchmark with default settings. Finished work is reused."""
    audit = Audit(WORK / name)
    if name == "tacred":
        audit.disagreements(predictions=data_path("bench/tacred/predictions"))
    elif name in DOCUMENT_SETS:
        audit.load(data_path(f"bench/{name}/{DOCUMENT_SETS[name]}")).disagreements(seed=seed)
    elif name in TRIPLE_SETS:
        audit.suspects(dataset=data_path(f"bench/{name}/triples.jsonl"))
    else:
        audit.load(data_path(f"bench/{name}")).disagreements(seed=seed)
    audit.entail()
    return audit


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cost_of(command: str, folder: Path, environment: dict[str, str] | None = None) -> dict[str, float]:
    return output_and_cost(command, folder, environment)[1]


def output_and_cost(
    command: str, folder: Path, environment: dict[str, str] | None = None
) -> tuple[str, dict[str, float]]:
    """Of running `auditor` with these arguments in this folder."""
    started, arguments = time.perf_counter(), [sys.executable, "-c", MEASURER, *AUDITOR, *command.split()]
    done = subprocess.run(arguments, cwd=folder, env=os.environ | (environment or {}), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    output, _, used = done.stdout.strip().rpartition("\n")
    cpu, kilobytes = map(float, used.split())
    return output, {"seconds": time.perf_counter() - started, "CPU seconds": cpu, "peak GB": kilobytes / 1e6}


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title} ({platform.machine()}, {os.cpu_count()} cores)\n{table.round(3).to_string()}", flush=True)
