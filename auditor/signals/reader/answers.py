"""One reader's answers, kept by claim, so that neither an interruption nor new predictions ask them again."""

from pathlib import Path

import numpy as np
import pandas as pd

from auditor.files.digests import digest
from auditor.files.writing import remove, replacing


class Answers:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known = pd.Series([], np.array([], np.uint64), np.float32)
        chunks = []
        for path in _chunks(folder):
            try:
                chunks.append(pd.read_parquet(path, columns=["log_odds"])["log_odds"])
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
