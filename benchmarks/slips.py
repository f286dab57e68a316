"""What a reviewer's slips do to the error rate, with and without the review page's second looks."""

import numpy as np
import pandas as pd

from auditor.stats.designs import review_order, stratify
from auditor.stats.intervals import Stratified
from auditor.stats.slips import MOST_LOOKS, NOT_ASKED, latest, needs_another_look

LOOK_AGAIN_EVERY = 10  # new examples, which is about how long the page lets a verdict rest


def with_slips(
    wrong: np.ndarray,
    is_negative: np.ndarray,
    scores: np.ndarray,
    *,
    slip: float = 0.05,
    size: int = 400,
    draws: int = 1000,
) -> pd.DataFrame:
    """The arrays are by example. The reviewer gives the truth, but each answer is flipped with chance `slip`."""
    strata, design = stratify(is_negative, scores)
    sizes, random, results = np.array([stratum.size for stratum in design]), np.random.default_rng(0), []
    for seed in range(draws):
        rows = review_order(strata, design, seed, size)
        sample = Stratified(sizes, strata[rows].astype(int))
        would_say = (wrong[rows, None] != (random.random((len(rows), MOST_LOOKS)) < slip)).astype(int)
        answers = reviewed_with_second_looks(sample.strata, would_say)
        for way, given in (("asked once", answers[:, :1]), ("with second looks", answers)):
            estimate, low, high = sample.share(latest(given).astype(float))
            extra = (given != NOT_ASKED).sum() / len(rows) - 1
            results.append((way, estimate - wrong.mean(), low <= wrong.mean() <= high, high - low, extra))
    return pd.DataFrame(results, columns=["way", "bias", "coverage", "width", "extra reviews"]).groupby("way").mean()


def reviewed_with_second_looks(strata: np.ndarray, would_say: np.ndarray) -> np.ndarray:
    """The answers that are asked for, as the sample is reviewed from the top."""
    looks, answers = np.zeros(len(strata), int), np.full_like(would_say, NOT_ASKED)
    while True:
        asked = needs_another_look(strata, answers)
        asked[np.flatnonzero(looks == 0)[:LOOK_AGAIN_EVERY]] = True
        if not asked.any():
            return answers
        answers[asked, looks[asked]] = would_say[asked, looks[asked]]
        looks += asked
