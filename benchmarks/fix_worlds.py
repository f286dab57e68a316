"""Datasets whose truth can play the reviewer, real and simulated, and `fix` played on them without a store."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import KEY_COLUMNS, Directed, of_documents, without_text
from auditor.corpus.relations import Relations
from auditor.fixes.acceptance import REMOVE, Trial
from auditor.fixes.outlook import Surveyor
from auditor.fixes.planning import next_round
from auditor.signals.detectors import FEATURES, GROUPS
from auditor.signals.ranking import Ranker
from auditor.signals.taught import Finding, ModelAnswer, Taught

BUDGET, PRECISION = 300, 0.9


@dataclass(frozen=True)
class World:
    ranker: Ranker
    wrong: np.ndarray
    holds: Mapping[int, tuple[Directed, ...]] = field(default_factory=dict)  # by row, where the truth names them
    answers: Mapping[int, ModelAnswer] = field(default_factory=dict)
    unsure: np.ndarray | None = None  # [row] the reviewer cannot tell

    @cached_property
    def surveyor(self) -> Surveyor:
        return Surveyor(self.ranker, Relations(self.ranker.negative))

    def truth(self, row: int) -> Finding:
        holds = self.holds.get(row, ())
        return Finding(bool(self.wrong[row]), holds, complete=bool(holds))

    def reviewed(self, trial: Trial, rows: Collection[int], slips: float, random: np.random.Generator) -> Trial:
        """A slip gets the label the wrong way round. Exact duplicates share a verdict, as they do in an audit."""
        findings, looks, twins = dict(trial.findings), dict(trial.looks), self.ranker.signals["twin"].to_numpy()
        for row in rows:
            finding = Finding(not self.wrong[row]) if random.random() < slips else self.truth(row)
            if self.unsure is not None and self.unsure[row]:
                finding = Finding(None)
            for twin in np.flatnonzero(twins == twins[row]).tolist():
                findings[twin], looks[twin] = finding, [*looks.get(twin, ()), finding]
        return replace(trial, findings=findings, looks=looks)

    def bulk(self, trial: Trial, precision: float = PRECISION) -> pd.DataFrame:
        """The accepted changes that no verdict replaces, and whether each is `right`."""
        changes = trial.listed.iloc[trial.accepted(precision).places]
        changes = changes[~changes["row"].isin(trial.findings)]
        each_change = changes[["row", "target", "adds"]].itertuples(index=False)
        right = [trial.confirms(self.truth(row), target, adds) is True for row, target, adds in each_change]
        return changes.assign(right=np.array(right, bool))

    def net(self, trial: Trial) -> int:
        """The errors that verdicts and batches remove, less the right labels that they lose."""
        bulk = self.bulk(trial)
        if of_documents(self.ranker.examples):
            return self._net_facts(trial, bulk)
        by_verdicts = sum(2 * int(self.wrong[row]) - 1 for row, finding in trial.findings.items() if finding.wrong)
        return by_verdicts + int(bulk["right"].sum() - (~self.wrong[bulk["row"]]).sum())

    def _net_facts(self, trial: Trial, bulk: pd.DataFrame) -> int:
        """In documents, errors are facts: those that are missing, and those that are given and false."""
        examples, none = self.ranker.examples, Directed(self.ranker.negative)
        pairs = examples.groupby(KEY_COLUMNS).ngroup().tolist()
        labels = list(map(Directed, examples["label"].tolist()))
        true = {(pairs[row], each) for row, holds in self.holds.items() for each in holds}
        given = set(zip(pairs, labels, strict=True))
        removed = [row for row, finding in trial.findings.items() if finding.wrong]
        removed += bulk["row"][~bulk["adds"]].tolist()
        added = [(row, each) for row, finding in trial.findings.items() for each in finding.holds]
        added += [(row, trial.relations[target]) for row, target in bulk[["row", "target"]].values if target != REMOVE]
        released = given - {(pairs[row], labels[row]) for row in removed} | {(pairs[row], each) for row, each in added}
        before, after = (sum(each != none for _, each in facts ^ true) for facts in (given, released))
        return before - after


def simulated_world(labels: pd.Series, wrong: np.ndarray, odds: np.ndarray, *, learns: bool = True) -> World:
    """The product's ranking, on examples that have nothing but a label and these log-odds."""
    examples = without_text(pd.DataFrame({"id": np.arange(len(labels)), "label": labels}))
    blank = dict.fromkeys(["suggestion", "suggestion_rule", *(group.column for group in GROUPS)], "")
    signals = pd.DataFrame({**dict.fromkeys((feature.name for feature in FEATURES), 0.0), **blank}, examples.index)
    signals = signals.assign(suggestion_reversed=False, suggestion_confidence=0.0, has_reading=False, further="")
    signals = signals.assign(twin=examples.index, sentence=0, head=0, tail=0, in_document=False)
    ranker = Ranker(examples, signals, "P0")
    ranker.prior = odds
    if not learns:
        ranker.effects = []
    return World(ranker, wrong)


def rounds_of(
    world: World, seed: int, slips: float = 0, budget: int = BUDGET, reviewed: Collection[int] = ()
) -> Iterator[Trial]:
    """The trial after each round. The `reviewed` rows have verdicts before the first."""
    random = np.random.default_rng(seed)
    trial = world.reviewed(Trial(), reviewed, slips, random)
    while reviews := budget - len(trial.asks):
        taken = trial.listed["row"].to_numpy()[trial.accepted(PRECISION).places]
        barred = trial.barred(PRECISION)
        outlook, trial = world.surveyor.look_ahead(trial, Taught(trial.findings, world.answers), taken, barred, random)
        new = next_round(trial, outlook, reviews=reviews, rounds_done=trial.rounds, precision=PRECISION, random=random)
        if new.asks.empty:
            return
        trial = world.reviewed(trial.extended(new.tosses, new.asks), new.asks["row"].tolist(), slips, random)
        yield trial


def one_by_one(world: World, budget: int = BUDGET) -> int:
    """Down the suspects, refitted as often as `fix` is."""
    trial, random = Trial(), np.random.default_rng(0)
    for _ in range(10):
        order = world.ranker.fit(Taught(trial.findings, world.answers)).order()[0]
        trial = world.reviewed(trial, order[: budget // 10].tolist(), 0, random)
    return world.net(trial)
