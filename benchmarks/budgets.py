"""ROC AUC with one claim for 20 rows, about what the real corpus gets. Usage: budgets.py SET..."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import show
from noisy_sets import noisy_set
from sklearn.metrics import roc_auc_score
from weights import unseen_weights

from auditor import Audit
from auditor.signals.stored import ANSWERS, ReadSoFar, signals_of
from auditor.signals.weights import prior_log_odds
from auditor.store.folder import Store

ROWS_PER_CLAIM = 20
READERS = {"the default": None, "the base reader alone": "base"}


def with_small_budget(name: str, model: str | None) -> float:
    """On a copy of the default audit that has no answers yet, with weights that have not seen the set."""
    noisy = noisy_set(name)
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(noisy.store.folder, Path(scratch) / name, ignore=shutil.ignore_patterns(ANSWERS))
        Store(folder).state.drop([ReadSoFar.entry])
        Audit(folder, device="cpu").entail(model=model, budget=round(len(noisy.wrong) / ROWS_PER_CLAIM))
        scores = prior_log_odds(signals_of(Store(folder)), noisy.ranker.missing, unseen_weights(name))
    known = ~np.isnan(noisy.wrong)
    return roc_auc_score(noisy.wrong[known], scores[known])


if __name__ == "__main__":
    for benchmark in sys.argv[1:]:
        show(benchmark, pd.Series({title: with_small_budget(benchmark, model) for title, model in READERS.items()}))
