"""Drawn samples. One can grow, but its drawn examples never change."""

import sqlite3
import zlib
from dataclasses import dataclass, field

import msgspec
import numpy as np

from auditor.store.database import Database, now
from auditor.store.folder import Store

CATEGORY, ESTIMATE = "category", "estimate"
KNOWN = 0.0  # the share of a stratum whose examples all had verdicts already, so that none is drawn


class Stratum(msgspec.Struct, frozen=True):
    name: str
    size: int
    share: float  # of the draws


@dataclass(frozen=True)
class Sample:
    kind: str
    seed: int
    examples: list[str]  # ids, in the order for review
    label: str = ""
    prediction: str = ""
    run: str = ""  # the predictions that a category was drawn from
    sizes: list[int] = field(default_factory=list)  # each that was asked for
    design: list[Stratum] = field(default_factory=list)
    packed_strata: bytes = b""

    @property
    def strata(self) -> np.ndarray:
        """The stratum of every example in the dataset, at the time of the draw."""
        return np.frombuffer(zlib.decompress(self.packed_strata), np.uint8)

    @property
    def is_of_fix(self) -> bool:
        """`fix` numbers its samples from -1 down, which no user's seed can be."""
        return self.seed < 0

    @property
    def known_rows(self) -> np.ndarray:
        return np.flatnonzero(np.array([each.share == KNOWN for each in self.design])[self.strata])

    @property
    def key(self) -> tuple[str, str, str, int, str]:
        return self.kind, self.label, self.prediction, self.seed, self.run


def packed(codes: np.ndarray) -> bytes:
    return zlib.compress(codes.astype(np.uint8).tobytes(), 1)


def save_samples(store: Store, samples: list[Sample]) -> None:
    with store.adding() as connection:
        for sample in samples:
            insert_sample(connection, sample)


def insert_sample(connection: sqlite3.Connection, sample: Sample) -> None:
    """Adds to the sample of the same key, if there is one."""
    design = msgspec.json.encode(sample.design).decode()
    id, sizes = connection.execute(
        "INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, '[]') "
        "ON CONFLICT DO UPDATE SET seed = seed RETURNING id, sizes",
        (*sample.key, design, sample.packed_strata, now()),
    ).fetchall()[0]
    sizes = sorted({*msgspec.json.decode(sizes), *sample.sizes})
    connection.execute("UPDATE samples SET sizes = ? WHERE id = ?", (str(sizes), id))
    rows = [(id, position, example) for position, example in enumerate(sample.examples)]
    connection.executemany("INSERT OR IGNORE INTO sampled VALUES (?, ?, ?)", rows)


def read_samples(database: Database, kind: str | None = None) -> list[Sample]:
    samples = []
    with database.reading() as connection:
        for row in connection.execute(
            "SELECT * FROM samples WHERE kind = coalesce(?, kind) ORDER BY id", (kind,)
        ).fetchall():
            drawn = connection.execute("SELECT example FROM sampled WHERE sample = ? ORDER BY position", (row["id"],))
            samples.append(
                Sample(
                    row["kind"],
                    row["seed"],
                    [example for (example,) in drawn],
                    row["label"],
                    row["prediction"],
                    row["run"],
                    msgspec.json.decode(row["sizes"]),
                    msgspec.json.decode(row["design"], type=list[Stratum]),
                    row["strata"],
                )
            )
    return samples
