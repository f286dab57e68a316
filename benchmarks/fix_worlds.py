"""Datasets whose truth can play the reviewer, real and simulated, and `fix` played on them without a store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed, without_text
from auditor.estimates.reviewed import Reviewed
from auditor.fixes import planning
from auditor.fixes.listing import in_batches, likely_changes
from auditor.fixes.measuring import Measured
from auditor.ranking.claims import Fitted, Ranker
from auditor.ranking.proposals import Proposals
from auditor.ranking.taught import Taught
from auditor.review.policy import Decision
from auditor.signals.detectors import FEATURES
from auditor.stats.designs import review_order
from auditor.stats.slips import MOST_LOOKS, NOT_ASKED, needs_another_look
from auditor.store.ledger import Judgement
from auditor.store.samples import ESTIMATE, Sample, packed

BUDGET = 300
RATER = "a real rater"


@dataclass(frozen=True)
class World:
    ranker: Ranker
    wrong: np.ndarray
    holds: Mapping[int, tuple[Directed, ...]] = field(default_factory=dict)  # by row, where the truth names them
    confirming: np.ndarray | None = None  # [row] the share of the set's own raters who confirm its label

    @cached_property
    def labels(self) -> list[Directed]:
        return list(map(Directed, self.ranker.examples["label"].tolist()))

    @cached_property
    def twins(self) -> list[np.ndarray]:
        """[row] the rows that share its verdict."""
        twins = self.ranker.signals["twin"]
        members = twins.groupby(twins).indices
        return [members[each] for each in twins.tolist()]

    def answer(self, row: int, is_wrong: bool, *, names: bool) -> Judgement:
        """A true answer lists the relations that hold, if the reviewer `names` them and the truth has them."""
        if names and is_wrong == self.wrong[row] and row in self.holds:
            return Judgement(holds=self.holds[row], complete=True)
        return Judgement(rejected=(self.labels[row],)) if is_wrong else Judgement(holds=(self.labels[row],))

    def are_right(self, changes: pd.DataFrame) -> np.ndarray:
        each_change = changes[["row", "new", "reversed", "adds"]].itertuples(index=False)
        return np.array(
            [
                (adds or self.wrong[row]) and (not new or Directed(new, is_reversed) in self.holds.get(row, ()))
                for row, new, is_reversed, adds in each_change
            ],
            bool,
        )


class Reviewer:
    """Gets the label the wrong way round on a share of answers, or always answers as one of the set's raters did."""

    def __init__(self, world: World, slips: float | str, random: np.random.Generator) -> None:
        self.world, self.random, self.is_rater = world, random, slips == RATER
        self.believes = random.random(len(world.wrong)) >= world.confirming if self.is_rater else world.wrong
        self.slips = 0 if self.is_rater else slips

    def review(self, rows: Iterable[int], verdicts: dict[int, Judgement]) -> list[bool]:
        """Adds to the `verdicts`, and returns whether each label was found wrong."""
        said = []
        for row in rows:
            said.append(bool(self.believes[row] != (self.random.random() < self.slips)))
            judgement = self.world.answer(row, said[-1], names=not self.is_rater)
            verdicts |= dict.fromkeys(self.world.twins[row].tolist(), judgement)
        return said


@dataclass(frozen=True)
class Frozen:
    """Where teaching has ended."""

    fitted: Fitted
    changes: pd.DataFrame
    left: int  # answers
    promised: float

    @cached_property
    def design(self) -> Sample:
        strata, design = planning.sample_design(self.fitted, self.changes, self.promised)
        return Sample(ESTIMATE, -1, [], design=design, packed_strata=packed(strata))


def teach(reviewer: Reviewer, budget: int = BUDGET, promised: float = 0) -> Frozen:
    ranker, verdicts, left = reviewer.world.ranker, {}, budget
    while True:
        proposals = Proposals(ranker.fit(Taught(dict(verdicts))))
        if not (rows := planning.teaching_round(proposals, budget, left, promises=bool(promised))):
            changes = planning.with_bands(in_batches(likely_changes(proposals), ranker.negative, ()))
            return Frozen(proposals.fitted, changes, left, promised)
        reviewer.review(rows, verdicts)
        left -= len(rows)


def measure(reviewer: Reviewer, frozen: Frozen, answered: float = 1) -> Measured:
    """The sample and its second looks, and then single suspects. The reviewer stops after a share of the sample."""
    world, ranker, design = reviewer.world, reviewer.world.ranker, frozen.design
    about = ranker.examples["label"], ranker.negative, ranker.in_documents
    if frozen.left < planning.SMALLEST_ROUND:  # the answers went to single suspects
        return Measured(frozen.changes.assign(were_drawn=False), *about, frozen.fitted.taught.verdicts)
    verdicts, size = dict(frozen.fitted.taught.verdicts), round(planning.FIRST_LOOKS * frozen.left)
    drawn = review_order(design.strata, design.design, int(reviewer.random.integers(2**32)), size)
    rows = drawn[: round(answered * len(drawn))]
    looks, due, left = np.full((len(rows), MOST_LOOKS), NOT_ASKED), np.arange(len(rows)), frozen.left
    while len(asked := due[:left]):
        looks[asked, (looks[asked] != NOT_ASKED).sum(1)] = reviewer.review(rows[asked].tolist(), verdicts)
        left = left - len(asked) if answered == 1 else 0
        due = np.flatnonzero(needs_another_look(design.strata[rows], looks))
    reviewer.review(planning.likeliest_errors(frozen.fitted, left, besides=[*frozen.changes["row"], *rows]), verdicts)

    every = np.append(rows, design.known_rows)
    judged = [decision(world, row, verdicts[row]) for row in every.tolist()]
    known = [[each.wrong, NOT_ASKED, NOT_ASKED] for each in judged[len(rows) :]]
    sample = Sample(ESTIMATE, -1, list(map(str, drawn)), design=design.design, packed_strata=design.packed_strata)
    reviewed = Reviewed(sample, every, judged, np.array([*looks, *known], int), is_due=bool(len(due)))
    changes = frozen.changes.assign(were_drawn=frozen.changes["row"].isin(drawn))
    return Measured(changes, *about, verdicts, reviewed, promised=frozen.promised)


def decision(world: World, row: int, judgement: Judgement) -> Decision:
    return Decision(row, world.labels[row].label, world.ranker.negative, judgement, {}, None, frozenset(), [], [])


def released(world: World, verdicts: Mapping[int, Judgement], changes: pd.DataFrame) -> dict[int, tuple[Directed, ...]]:
    """By row, the labels that take its own one's place. A sentence keeps one, and none if it is removed."""
    ranker, labels = world.ranker, {}
    for row, judgement in verdicts.items():
        own = world.labels[row]
        holds = judgement.holds if ranker.in_documents else (own,) if own in judgement.holds else judgement.holds[:1]
        labels[row] = tuple(each for each in holds if each.label != ranker.negative or ranker.missing.any())
    for row, new, is_reversed, adds in changes[["row", "new", "reversed", "adds"]].itertuples(index=False):
        kept = labels.get(row, (world.labels[row],) if adds else ())
        labels[row] = (*kept, Directed(new, is_reversed)) if new else tuple(set(kept) - {world.labels[row]})
    if ranker.in_documents:
        return {row: each or (Directed(ranker.negative),) for row, each in labels.items()}
    return labels


def noise(world: World, labels: Mapping[int, tuple[Directed, ...]]) -> tuple[int, int]:
    """The wrong labels of a release, and all its labels."""
    kept = np.delete(world.wrong, list(labels))
    new = [
        world.wrong[row] if each == world.labels[row] else each not in world.holds.get(row, ())
        for row, own in labels.items()
        for each in own
    ]
    return int(kept.sum() + sum(new)), len(kept) + len(new)


def net(world: World, labels: Mapping[int, tuple[Directed, ...]]) -> int:
    """The errors that a release removes, less the right labels that it loses.

    In documents, errors are facts: those that are missing, and those that are given and false.
    """
    if not world.ranker.in_documents:
        changed = {row: own for row, own in labels.items() if own != (world.labels[row],)}
        mended = sum(world.wrong[row] and set(own) <= set(world.holds.get(row, ())) for row, own in changed.items())
        return int(mended - (~world.wrong[list(changed)]).sum())
    pairs, none = world.ranker.pairs.tolist(), Directed(world.ranker.negative)
    true = {(pairs[row], each) for row, holds in world.holds.items() for each in holds}
    given = set(zip(pairs, world.labels, strict=True))
    gone = {(pairs[row], world.labels[row]) for row in labels}
    now = given - gone | {(pairs[row], each) for row, own in labels.items() for each in own}
    before, after = (sum(each != none for _, each in judgement ^ true) for judgement in (given, now))
    return before - after


def simulated_world(labels: pd.Series, wrong: np.ndarray, odds: np.ndarray) -> World:
    """The product's model, on examples that have nothing but a label and these log-odds."""
    examples = without_text(pd.DataFrame({"id": np.arange(len(labels)), "label": labels}))
    signals = pd.DataFrame(dict.fromkeys((feature.name for feature in FEATURES), 0.0), examples.index)
    for place in ("suggestion", "rival"):
        signals = signals.assign(**{place: "", f"{place}_reversed": False, f"{place}_confidence": 0.0})
    signals = signals.assign(twin=examples.index, sentence=0, head=0, tail=0, types="", further="")
    ranker = Ranker(examples, signals.assign(has_reading=False, in_document=False), "P0")
    ranker.prior = odds
    return World(ranker, wrong)
