"""The ranking's view of every example, as `fix` reads it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.signals.ranking import Ranker
from auditor.signals.taught import Taught


@dataclass(frozen=True)
class Fitted:
    probability: np.ndarray
    suggestions: pd.DataFrame
    ranked: tuple[np.ndarray, np.ndarray]

    def order(self) -> tuple[np.ndarray, np.ndarray]:
        return self.ranked


def fit(ranker: Ranker, taught: Taught) -> Fitted:
    wrong = {row: each.wrong for row, each in taught.findings.items()}
    rows = np.array([row for row, answer in wrong.items() if answer is not None], int)
    odds = ranker._refitted(rows, np.array([wrong[row] for row in rows], float)) if len(rows) else ranker.prior
    named = ranker.signals["suggestion"]
    labels = named.str.removesuffix(":reversed")
    return Fitted(
        1 / (1 + np.exp(-odds)), pd.DataFrame({"label": labels, "reversed": labels != named}), ranker.rank(wrong)
    )
