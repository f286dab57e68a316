"""Asking the reader within a budget, and keeping its answers."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditor.files.digests import digest
from auditor.files.writing import remove, replacing
from auditor.model.memory import release_freed_memory
from auditor.model.settings import SMALL_READER
from auditor.progress import Advance
from auditor.signals.reader.claims import ClaimWriter
from auditor.signals.reader.small import SMALL_COST

if TYPE_CHECKING:
    from auditor.model.entailment import EntailmentModel


CHUNK = 512  # claims that are read, and then kept, at a time


class KeptAnswers:
    """One reader's, by claim, so that neither an interruption nor new predictions ask them again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known = pd.Series([], np.array([], np.uint64), np.float32)
        chunks = []
        for path in _chunks(folder):
            content = path.read_bytes()  # a passing error here is no sign of damage
            try:
                chunks.append(pd.read_parquet(io.BytesIO(content), columns=["log_odds"])["log_odds"])
            except (OSError, ValueError, KeyError):
                remove(path)
        self._take_in(chunks)

    def to(self, claims: pd.DataFrame) -> np.ndarray:
        """The log-odds of each claim, or NaN."""
        return self._known.reindex(claims["key"]).to_numpy()

    def add(self, claims: pd.DataFrame, log_odds: np.ndarray) -> None:
        chunk = pd.DataFrame({"log_odds": log_odds}, claims["key"])
        with replacing(self.folder / f"{digest(claims['key'].tolist())}.parquet") as scratch:
            chunk.to_parquet(scratch, index=True)
        self._take_in([chunk["log_odds"]])

    def _take_in(self, chunks: list[pd.Series]) -> None:
        known = pd.concat([self._known, *chunks])
        self._known = known[~known.index.duplicated()]


def stamp(folder: Path) -> str:
    """Changes when answers are added, lost or damaged."""
    return digest([(path.name, path.stat().st_size) for path in _chunks(folder)])


def _chunks(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.parquet"))


class Asker:
    """An answer that was kept from before counts towards the budget, once it is used."""

    def __init__(
        self, model: str, device: str | None, writer: ClaimWriter, answers: KeptAnswers, advance: Advance
    ) -> None:
        self.model, self.device, self.writer, self.answers, self.advance = model, device, writer, answers, advance
        self._costs: dict[int, float] = {}  # of the claims that were used, by key
        self._models: dict[str, EntailmentModel] = {}

    @property
    def spent(self) -> int:
        return round(sum(self._costs.values()))

    def ask(self, claims: pd.DataFrame, budget: int) -> np.ndarray:
        """Reads the claims in their order, until `budget` is spent in all. NaN for the rest."""
        claims = claims.assign(cost=np.where(claims["is_small"], SMALL_COST, 1.0))
        known = ~np.isnan(self.answers.to(claims))
        before = self.spent
        self._costs.update(zip(claims["key"][known].tolist(), claims["cost"][known].tolist(), strict=True))
        self.advance(self.spent - before)
        pending = claims[~known].drop_duplicates("key")
        pending = pending[pending["cost"].cumsum() <= budget - self.spent]
        for is_small, model in ((True, SMALL_READER), (False, self.model)):
            own = pending[pending["is_small"] == is_small]
            for start in range(0, len(own), CHUNK):
                release_freed_memory()
                self._read(model, own[start : start + CHUNK])
        return self.answers.to(claims)

    def _read(self, model: str, claims: pd.DataFrame) -> None:
        from auditor.model.entailment import EntailmentModel
        from auditor.model.hardware import Hardware

        if model not in self._models:
            self._models[model] = EntailmentModel(model, Hardware(self.device))
        cost = claims["cost"].iloc[0]
        log_odds = self._models[model].log_odds(*self.writer.texts(claims), lambda count: self.advance(count * cost))
        self.answers.add(claims, log_odds)
        self._costs.update(dict.fromkeys(claims["key"].tolist(), cost))
