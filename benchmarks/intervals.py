"""The error rate's interval, with truth as the reviewer. The population is the rows that have truth."""

import numpy as np
import pandas as pd
from common import default_audit, show, truth

from auditor.stats.designs import review_order, stratify
from auditor.stats.intervals import Stratified
from auditor.store.folder import Store

DRAWS, SIZE = 1000, 400


def simulate(name: str) -> dict[str, float]:
    store = Store(default_audit(name).folder)
    wrong = truth(name, store.examples["id"])
    known = ~np.isnan(wrong)
    wrong, is_negative = wrong[known], (store.examples["label"] == store.negative).to_numpy()[known]
    strata, design = stratify(is_negative, store.table("signals")["score"].to_numpy()[known], SIZE)
    sizes, random = np.array([stratum["size"] for stratum in design]), np.random.default_rng(0)
    plain = Stratified(np.array([len(wrong)]), np.zeros(SIZE, int))
    results = []
    for seed in range(DRAWS):
        rows = review_order(strata, design, seed, SIZE)
        estimate, low, high = Stratified(sizes, strata[rows].astype(int)).share(wrong[rows])
        _, plain_low, plain_high = plain.share(random.choice(wrong, SIZE, replace=False))
        results.append((estimate, low <= wrong.mean() <= high, high - low, plain_high - plain_low))
    estimate, coverage, width, plain_width = np.mean(results, 0)
    return {
        "true rate": wrong.mean(),
        "mean estimate": estimate,
        "coverage": coverage,
        "width": width,
        "against random": width / plain_width,
    }


if __name__ == "__main__":
    show(
        f"{DRAWS} draws of {SIZE}",
        pd.DataFrame({name: simulate(name) for name in ("docred", "webred", "mixed", "tacred")}).T,
    )
