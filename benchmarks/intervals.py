"""The error rate's interval, with truth as the reviewer. Usage: intervals.py [plain] [judges]

The population is the rows that have truth.
"""

import sys

import numpy as np
import pandas as pd
from common import default_audit, show, truth

from auditor.ranking.claims import Ranker
from auditor.ranking.suspects import Listing
from auditor.ranking.taught import ModelAnswer, Taught
from auditor.stats.designs import review_order, stratify
from auditor.stats.intervals import Stratified
from auditor.store.folder import Store

DRAWS, SIZE = 1000, 400
JUDGES = 10  # of each kind, which share the draws
ACCURACY = 0.9


def population(name: str) -> tuple[Ranker, np.ndarray, pd.Series]:
    store = Store(default_audit(name).folder)
    wrong = truth(name, store.examples["id"])
    rows = np.flatnonzero(~np.isnan(wrong))
    return Listing(store).ranker.subset(rows), wrong[rows], store.examples["label"].iloc[rows]


def draws(ranker: Ranker, wrong: np.ndarray, taught: Taught, seeds: range) -> pd.DataFrame:
    strata, design = stratify(ranker.missing, ranker.fit(taught).probability)
    sizes, results = np.array([stratum.size for stratum in design]), []
    plain = Stratified(np.array([len(wrong)]), np.zeros(SIZE, int))
    for seed in seeds:
        rows = review_order(strata, design, seed, SIZE)
        estimate, low, high = Stratified(sizes, strata[rows].astype(int)).share(wrong[rows])
        _, plain_low, plain_high = plain.share(np.random.default_rng(seed).choice(wrong, SIZE, replace=False))
        results.append((wrong.mean(), estimate, low <= wrong.mean() <= high, high - low, plain_high - plain_low))
    return pd.DataFrame(results, columns=["true rate", "mean estimate", "coverage", "width", "random"])


def summary(results: pd.DataFrame) -> pd.Series:
    means = results.mean()
    return pd.concat([means.drop("random"), pd.Series({"against random": means["width"] / means["random"]})])


def simulated_judges(wrong: np.ndarray, labels: pd.Series, seed: int) -> dict[str, Taught]:
    """Each answers yes or no. The first four have judged every row, and no person has yet judged any."""
    random = np.random.default_rng(seed)
    good = wrong != (random.random(len(wrong)) > ACCURACY)
    names = labels.unique()
    bad_at = labels.isin(random.choice(names, len(names) // 4, replace=False)).to_numpy()
    every, some = range(len(wrong)), np.flatnonzero(random.random(len(wrong)) < 0.1 + 0.5 * wrong).tolist()
    judges = {
        "none": (good, ()),
        "right 90% of the time": (good, every),
        "at chance": (random.random(len(wrong)) < 0.5, every),
        "always wrong on a quarter of the labels": (np.where(bad_at, 1 - wrong, good), every),
        "right 90%, on some rows, mostly wrong ones": (good, some),
    }
    return {
        name: Taught({}, {row: ModelAnswer(float(says[row])) for row in rows}) for name, (says, rows) in judges.items()
    }


def with_judges() -> pd.DataFrame:
    ranker, wrong, labels = population("mixed")
    results = [
        draws(ranker, wrong, taught, range(number, DRAWS, JUDGES)).assign(judge=name)
        for number in range(JUDGES)
        for name, taught in simulated_judges(wrong, labels, number).items()
    ]
    return pd.concat(results).groupby("judge", sort=False).apply(summary)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["plain", "judges"]
    if "plain" in parts:
        names = ("docred", "webred", "mixed", "tacred")
        table = {name: summary(draws(*population(name)[:2], Taught(), range(DRAWS))) for name in names}
        show(f"{DRAWS} draws of {SIZE}", pd.DataFrame(table).T)
    if "judges" in parts:
        show("mixed, with simulated judges", with_judges())
