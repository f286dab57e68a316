"""Datasets whose truth can play the reviewer, real and simulated, and `fix` played on them without a store."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from noisy_sets import noisy_set
from weights import unseen_weights

from auditor.corpus.examples import Directed, without_text
from auditor.fixes.batches import vouched_targets
from auditor.fixes.choosing import next_round, round_size
from auditor.fixes.evidence import REMOVE, Evidence
from auditor.fixes.outlook import look_ahead
from auditor.signals.detectors import FEATURES, GROUPS
from auditor.signals.ranking import Fitted, Ranker
from auditor.signals.taught import Finding, ModelAnswer, Taught

BUDGET, PRECISION = 300, 0.9


@dataclass(frozen=True)
class World:
    labels: pd.Series
    negative: str
    wrong: np.ndarray
    fit: Callable[[Taught], Fitted]
    twins: np.ndarray
    holds: Mapping[int, tuple[Directed, ...]] = field(default_factory=dict)  # by row, where the truth names them
    answers: Mapping[int, ModelAnswer] = field(default_factory=dict)
    unsure: np.ndarray | None = None  # [row] the reviewer cannot tell

    def review(self, rows: np.ndarray) -> dict[int, Finding]:
        """Exact duplicates share a verdict, as they do in an audit."""
        findings = {}
        for row in rows.tolist():
            holds = self.holds.get(row, ())
            finding = Finding(bool(self.wrong[row]), holds, complete=bool(holds))
            findings[self.twins[row]] = Finding(None) if self.unsure is not None and self.unsure[row] else finding
        return {row: findings[self.twins[row]] for row in np.flatnonzero(np.isin(self.twins, list(findings))).tolist()}

    def net(self, findings: Mapping[int, Finding]) -> int:
        """The errors that these verdicts remove, less the right labels that they lose."""
        return sum(2 * int(self.wrong[row]) - 1 for row, finding in findings.items() if finding.wrong)


def real_world(name: str) -> World:
    """The rows that have truth, as a dataset of their own. The signals are the whole set's, with unseen weights."""
    whole = noisy_set(name)
    store, rows = whole.store, np.flatnonzero(~np.isnan(whole.wrong))
    ranker = Ranker(whole.ranker.examples, whole.ranker.signals, store.negative, unseen_weights(name)).subset(rows)
    holds = {
        at: tuple(Directed(each.removesuffix(":reversed"), each.endswith(":reversed")) for each in text.split("|"))
        for at, text in enumerate(whole.truth["holds"].iloc[rows])
        if text
    }
    return World(ranker.examples["label"], store.negative, whole.wrong[rows] == 1, ranker.fit, store.twins[rows], holds)


def simulated_world(labels: pd.Series, wrong: np.ndarray, odds: np.ndarray, *, learns: bool = True) -> World:
    """The product's ranking, on examples that have nothing but a label and these log-odds."""
    examples = without_text(pd.DataFrame({"id": np.arange(len(labels)), "label": labels}))
    blank = dict.fromkeys(["suggestion", "suggestion_rule", *(group.column for group in GROUPS)], "")
    signals = pd.DataFrame({**dict.fromkeys((feature.name for feature in FEATURES), 0.0), **blank}, examples.index)
    signals = signals.assign(suggestion_reversed=False, suggestion_confidence=0.0, has_reading=False)
    signals = signals.assign(twin=examples.index, sentence=0, head=0, tail=0)
    ranker = Ranker(examples, signals, "P0")
    ranker.prior = odds
    if not learns:
        ranker.effects = []
    return World(labels, "P0", wrong, ranker.fit, np.arange(len(labels)))


def rounds_of(
    world: World, seed: int, budget: int = BUDGET, findings: Mapping[int, Finding] | None = None
) -> Iterator[Evidence]:
    """The evidence after each round. `findings` are verdicts from before the first."""
    evidence = Evidence([], [], findings or {}, np.zeros(len(world.wrong), bool))
    random, left = np.random.default_rng(seed), budget
    while left:
        fitted = world.fit(Taught(evidence.findings, world.answers))
        outlook, evidence = look_ahead(fitted, evidence, world.twins, random)
        size = round_size(left, len(evidence.rounds))
        new = next_round(evidence, outlook, size=size, reviews=left, precision=PRECISION, random=random)
        if not len(new.asked):
            return
        left -= len(new.asked)
        evidence = replace(
            evidence, rounds=[*evidence.rounds, new], findings={**evidence.findings, **world.review(new.asked)}
        )
        yield evidence


def bulk_changes(world: World, evidence: Evidence) -> pd.DataFrame:
    """By row, the accepted changes: whether each is a relabelling, and whether it is right."""
    proposed = np.flatnonzero(evidence.proposed)
    targets = pd.Series(
        vouched_targets(evidence, world.labels.iloc[proposed].to_numpy(), proposed, PRECISION), proposed
    )
    targets = targets[evidence.accepted(PRECISION).rows]
    named = [
        target == REMOVE or evidence.relations[target] in world.holds.get(row, ()) for row, target in targets.items()
    ]
    wrong = world.wrong[targets.index]
    return pd.DataFrame({"relabels": targets != REMOVE, "right": wrong & np.array(named, bool), "loses": ~wrong})


def one_by_one(world: World, budget: int = BUDGET) -> int:
    """Down the suspects, refitted as often as `fix` is."""
    findings: dict[int, Finding] = {}
    for _ in range(10):
        order = world.fit(Taught(findings, world.answers)).order()[0]
        distinct = order[np.sort(np.unique(world.twins[order], return_index=True)[1])]
        findings |= world.review(distinct[: budget // 10])
    return world.net(findings)
