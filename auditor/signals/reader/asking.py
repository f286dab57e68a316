"""Putting claims to the reader, within a budget."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditor.progress import Advance
from auditor.signals.reader.answers import Answers
from auditor.signals.reader.claims import Claims

if TYPE_CHECKING:
    from auditor.model.entailment import EntailmentModel

CHUNK = 512


class Asker:
    """An answer that was kept from before counts towards the budget, once it is used."""

    def __init__(self, model: str, device: str | None, claims: Claims, answers: Answers, advance: Advance) -> None:
        self.model, self.device, self.claims, self.answers, self.advance = model, device, claims, answers, advance
        self.used: set[int] = set()

    def ask(self, claims: pd.DataFrame, budget: int) -> np.ndarray:
        """Reads the claims in their order, until `budget` have been used in all. NaN for the rest."""
        known = ~np.isnan(self.answers.to(claims))
        self.advance(len(kept := set(claims["key"][known].tolist()) - self.used))
        self.used |= kept
        pending = claims[~known].drop_duplicates("key")[: max(0, budget - len(self.used))]
        for start in range(0, len(pending), CHUNK):
            chunk = pending[start : start + CHUNK]
            self.answers.add(chunk, self._reader.log_odds(*self.claims.texts(chunk), self.advance))
            self.used.update(chunk["key"].tolist())
        return self.answers.to(claims)

    @cached_property
    def _reader(self) -> "EntailmentModel":
        from auditor.model.entailment import EntailmentModel
        from auditor.model.hardware import Hardware

        return EntailmentModel(self.model, Hardware(self.device))
