"""Drawn samples. One can grow, but its drawn examples never change."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from auditor.store.database import Database, now
from auditor.store.folder import Store


@dataclass(frozen=True)
class Sample:
    kind: str  # category or estimate
    seed: int
    examples: list[str]  # ids, in the order for review
    label: str = ""
    prediction: str = ""
    run: str = ""  # the predictions that a category was drawn from
    design: list[dict[str, Any]] = field(default_factory=list)  # an estimate's strata: name, size, share
    packed_strata: bytes = b""

    @property
    def strata(self) -> np.ndarray:
        """The stratum of every example in the dataset, at the time of the draw."""
        return np.frombuffer(zlib.decompress(self.packed_strata), np.uint8)

    @property
    def key(self) -> tuple[str, str, str, int, str]:
        return self.kind, self.label, self.prediction, self.seed, self.run


def pack_strata(strata: np.ndarray) -> bytes:
    return zlib.compress(strata.astype(np.uint8).tobytes(), 1)


def save_samples(store: Store, samples: list[Sample]) -> None:
    with store.adding() as connection:
        for sample in samples:
            connection.execute(
                "INSERT OR IGNORE INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*sample.key, json.dumps(sample.design), sample.packed_strata, now()),
            )
            id = connection.execute(
                "SELECT id FROM samples WHERE (kind, label, prediction, seed, run) = (?, ?, ?, ?, ?)", sample.key
            ).fetchone()[0]
            rows = [(id, position, example) for position, example in enumerate(sample.examples)]
            connection.executemany("INSERT OR IGNORE INTO sampled VALUES (?, ?, ?)", rows)


def read_samples(database: Database, kind: str | None = None) -> list[Sample]:
    samples = []
    with database.reading() as connection:
        for row in connection.execute(
            "SELECT * FROM samples WHERE kind = coalesce(?, kind) ORDER BY id", (kind,)
        ).fetchall():
            drawn = connection.execute("SELECT example FROM sampled WHERE sample = ? ORDER BY position", (row["id"],))
            details = row["label"], row["prediction"], row["run"], json.loads(row["design"]), row["strata"]
            samples.append(Sample(row["kind"], row["seed"], [example for (example,) in drawn], *details))
    return samples
