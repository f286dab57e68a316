"""What smaller budgets of the reader cost, in ROC AUC and in what `fix` then removes. Usage: budgets.py SET..."""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import show
from fixing import played, world_of
from noisy_sets import NoisySet, noisy_set
from sklearn.metrics import roc_auc_score

from auditor import Audit
from auditor.signals.stored import ANSWERS, ReadSoFar, signals_of
from auditor.store.folder import Store

RUNS, SLIPS = 8, 0.05
# The rows for each claim, and the reader. One claim for 20 rows is about what the Wikidata corpus gets.
BUDGETS = {
    "one for 3": (3, None),
    "one for 20": (20, None),
    "one for 20, with no small reader": (20, "base"),
}


def read_again(noisy: NoisySet, rows_per_claim: int, model: str | None) -> NoisySet:
    """On a copy of the default audit that has no answers yet."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(noisy.store.folder, Path(scratch) / "audit", ignore=shutil.ignore_patterns(ANSWERS))
        Store(folder).state.drop([ReadSoFar.entry])
        Audit(folder, device="cpu").entail(model=model, budget=round(len(noisy.wrong) / rows_per_claim))
        return noisy.with_signals(signals_of(Store(folder)))


def figures(noisy: NoisySet) -> dict[str, float]:
    """With weights that have not seen the set."""
    world = world_of(noisy)
    return {"ROC AUC": roc_auc_score(world.wrong, world.ranker.prior), "net": played(world, SLIPS, runs=RUNS)["net"]}


if __name__ == "__main__":
    for name in sys.argv[1:]:
        usual = noisy_set(name)
        title = f"the default, {usual.store.state.get(ReadSoFar).claims:,} claims"
        audits = {title: usual} | {title: read_again(usual, *budget) for title, budget in BUDGETS.items()}
        show(name, pd.DataFrame({title: figures(each) for title, each in audits.items()}).T)
