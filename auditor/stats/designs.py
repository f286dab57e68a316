"""The design of an error-rate sample: its strata, and an order of review in which every prefix is a sample too."""

import numpy as np
import pandas as pd

from auditor.store.samples import KNOWN, Stratum

LEAST_STRATUM = 25
MOST_STRATA = 8
LEAST_RATE = 0.01  # no stratum is taken to be cleaner than this, since the score may be wrong about it
FIRST_DRAWS = 2
FOR_MODELS = 0.5  # how much the differences between models count, where the error rate counts 1


def stratify(
    is_negative: np.ndarray, scores: np.ndarray, most: int = MOST_STRATA, disputed: np.ndarray | None = None
) -> tuple[np.ndarray, list[Stratum]]:
    """Each example's stratum, and each stratum's name, size and share of the draws.

    Shares are Neyman's (1934), with `scores` [example] standing in for the unknown chance of a wrong label. Each kind
    of label is cut by score into strata of equal share. The size of the sample plays no part, so that a pilot can grow
    into a full one. A dataset too small for two strata gets one, and a kind without examples gets none.

    A wrong label moves two models apart only where they differ, so examples count for more as they are `disputed`.
    """
    rates = scores.astype(float).clip(LEAST_RATE, 0.5)
    need = np.sqrt(rates * (1 - rates))
    if disputed is not None and disputed.any():
        scores = need = need * np.sqrt(1 + FOR_MODELS * disputed / disputed.mean())
    need = need / need.sum()
    wanted = min(most, len(scores) // LEAST_STRATUM)
    kinds = {"no relation": is_negative, "relation": ~is_negative} if wanted > 1 else {"all": np.ones(len(need), bool)}
    strata = np.zeros(len(need), np.uint8)
    design: list[Stratum] = []
    for name, members in kinds.items():
        rows = np.flatnonzero(members)
        if not len(rows):
            continue
        rows = rows[np.argsort(scores[rows], kind="stable")]
        total = need[rows].cumsum()
        count = max(1, round(wanted * total[-1]))
        parts = [
            part
            for part in np.split(rows, np.searchsorted(total, np.arange(1, count) * total[-1] / count))
            if len(part)
        ]
        for level, part in enumerate(parts, start=1):
            strata[part] = len(design)
            title = f"{name}, doubt {level} of {len(parts)}" if len(parts) > 1 else name
            design.append(Stratum(title, len(part), float(need[part].sum())))
    return strata, design


def dispute(predictions: pd.DataFrame) -> np.ndarray:
    """[example] the chance that two models differ on it, from a column of `predictions` for each."""
    codes = pd.factorize(pd.concat([own for _, own in predictions.items()]))[0].reshape(-1, len(predictions))
    return np.mean([(codes != own).mean(0) for own in codes], 0)


def review_order(strata: np.ndarray, design: list[Stratum], seed: int, size: int) -> np.ndarray:
    """The first `size` rows to review, or all if there are fewer. A larger size continues the same order.

    Each stratum is shuffled, and they take turns by their shares, so any prefix is a stratified random sample.
    """
    rows, turns = [], []
    for number, stratum in enumerate(design):
        if stratum.share == KNOWN:
            continue
        members = np.random.default_rng([seed, number]).permutation(np.flatnonzero(strata == number))[:size]
        ranks = np.arange(len(members))
        jitter = np.random.default_rng([seed, number, 1]).random(len(members))
        # Every stratum's first draws come early, so that a short prefix already gives an estimate.
        rows.append(members)
        turns.append(np.where(ranks < FIRST_DRAWS, -jitter, (ranks + jitter) / stratum.share))
    return np.concatenate(rows)[np.argsort(np.concatenate(turns), kind="stable")[:size]]
