"""Moving verdicts and samples to a new version of the dataset, as far as each still holds."""

import sqlite3
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed, marked_sentence, swapped
from auditor.corpus.matching import contents, places_in
from auditor.review.answers import Answers
from auditor.review.policy import Decisions
from auditor.review.sampling import counted_part
from auditor.store.folder import Store
from auditor.store.ledger import Facts, Verdict, move_verdict
from auditor.store.samples import ESTIMATE, Sample, Stratum, insert_sample, packed
from auditor.store.versions import earlier_examples, present_contents

NEGLIGIBLE = 0.01  # of the examples: if no more have gone or changed, the others' sample still describes them
ARRIVALS = "new or changed in a revision"


@dataclass(frozen=True)
class Move:
    """From the examples and decisions of the old version to those of the new, which `store` has."""

    store: Store
    old: pd.DataFrame
    fingerprint: str
    decisions: Decisions
    places: np.ndarray  # of each old row's pair, or -1

    @property
    def unchanged(self) -> np.ndarray:
        """For each old row, the new row with its pair and its label, or -1."""
        same = self.store.examples["label"].to_numpy()[self.places] == self.old["label"].to_numpy()
        return np.where(same & ~pd.Series(self.places).duplicated().to_numpy(), self.places, -1)

    def rows(self, ids: list[str]) -> np.ndarray:
        return pd.Index(self.old["id"]).get_indexer(ids)


def moved_verdicts(move: Move, verdicts: list[Verdict]) -> list[Verdict]:
    """Each with its example's new id, or set aside. One that was set aside returns if its example has."""
    store, answers = move.store, Answers([], move.store.negative)
    ids = store.examples["id"]
    earlier = {
        version: earlier_examples(store, version)["row"] for version in {each.version for each in verdicts} - {""}
    }
    rows = move.rows([each.example for each in verdicts])
    turned = _turned_by_correction(move)

    def restated(facts: Facts, turn: bool) -> Facts:
        def relation(old: Directed) -> Directed:
            label = store.negative if old.label == move.decisions.negative else old.label
            return Directed(label, old.reversed != turn and label != answers.negative)

        return replace(facts, holds=tuple(map(relation, facts.holds)), rejected=tuple(map(relation, facts.rejected)))

    moved = []
    for verdict, row in zip(verdicts, rows.tolist(), strict=True):
        place = earlier[verdict.version][verdict.example] if verdict.version else turned.get(row, move.places[row])
        verdict = replace(verdict, facts=restated(verdict.facts, not verdict.version and row in turned))
        if place >= 0:
            old_label = verdict.label if verdict.version else move.old["label"].iloc[row]
            doubt = verdict.doubt if store.examples["label"].iloc[place] == old_label else None
            verdict = replace(verdict, example=ids.iloc[place], doubt=doubt, version="", sentence="", label="")
        elif not verdict.version:
            example = move.old.iloc[row]
            verdict = replace(verdict, version=move.fingerprint, sentence=marked_sentence(example), label=example.label)
        moved.append(verdict)
    return moved


def _turned_by_correction(move: Move) -> dict[int, int]:
    """Old rows whose entities have changed places just as their verdicts asked, with their new rows."""
    asked = {
        each.row: each.correction.label
        for each in move.decisions.values()
        if each.correction and each.correction.swap and move.places[each.row] < 0
    }
    wanted = contents(swapped(move.old.iloc[list(asked)]).assign(label=pd.array(list(asked.values()), dtype="str")))
    places = places_in(present_contents(move.store), wanted)
    return {row: int(place) for row, place in zip(asked, places, strict=True) if place >= 0}


def carried_samples(move: Move, samples: list[Sample], runs: dict[str, str]) -> list[Sample]:
    """None survives a revision that may have followed the verdicts: the drawn rows would be cleaner than the rest."""
    unchanged = move.unchanged
    new_ids = move.store.examples["id"].to_numpy()
    gone = {
        id
        for sample in samples
        for id, row in zip(sample.examples, move.rows(sample.examples), strict=True)
        if unchanged[row] < 0
    }
    if (unchanged < 0).mean() > NEGLIGIBLE or any(id in move.decisions and move.decisions[id].wrong for id in gone):
        return []
    carried = []
    for sample in samples:
        places = unchanged[move.rows(sample.examples)]
        counted = len(counted_part(sample.examples, sample.sizes, sample.kind, move.decisions))
        *sizes, counted = (int((places[:size] >= 0).sum()) for size in [*sample.sizes, counted])
        sample = replace(sample, examples=new_ids[places[places >= 0]].tolist(), sizes=sizes)
        if sample.kind == ESTIMATE:
            carried.append(_with_arrivals(move, sample, counted))
        elif sample.run in runs:
            carried.append(replace(sample, run=runs[sample.run]))
    return carried


def _with_arrivals(move: Move, sample: Sample, counted: int) -> Sample:
    """New and changed examples are a stratum of their own, whose draws are the next to review."""
    unchanged, ids = move.unchanged, move.store.examples["id"]
    strata = np.full(len(ids), len(sample.design))
    strata[unchanged[unchanged >= 0]] = sample.strata[unchanged >= 0]
    arrivals = np.flatnonzero(strata == len(sample.design))
    share = len(arrivals) / (len(ids) - len(arrivals))
    present, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    design = [*sample.design, Stratum(ARRIVALS, 0, share)]
    design = [Stratum(design[at].name, int(size), design[at].share) for at, size in zip(present, sizes, strict=True)]
    wanted = max(2, ceil(share * (counted or len(sample.examples))))
    drawn = ids.iloc[np.random.default_rng().permutation(arrivals)[:wanted]].tolist()
    return replace(
        sample,
        examples=[*sample.examples[:counted], *drawn, *sample.examples[counted:]],
        sizes=[size + len(drawn) for size in {*sample.sizes, counted} if size >= counted > 0 or size > counted],
        design=design,
        packed_strata=packed(strata),
    )


def write_move(connection: sqlite3.Connection, verdicts: list[Verdict], samples: list[Sample]) -> None:
    for table in ("sampled", "samples"):
        connection.execute(f"DELETE FROM {table}")
    for sample in samples:
        insert_sample(connection, sample)
    for verdict in verdicts:
        # The samples through which it was given are gone, and later ones did not choose it.
        move_verdict(connection, verdict if samples else replace(verdict, through=()))
