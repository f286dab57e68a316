"""What a release gains a model that is trained on it. Usage: training.py [--halves N] [SET]...

The rows that have truth are split in two by sentence, or by document. `fix` is played on one half, with the truth as
the reviewer. Learners train on that half's releases, and are scored on the other half's truth. The half is not audited
afresh: it keeps the whole set's predictions and signals, which have seen the other half's noisy labels and no truth.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import learners
import numpy as np
import pandas as pd
from common import WORK, data_path, show
from fix_worlds import Reviewer, World, measure, released, teach
from noisy_sets import NAMES, noisy_set
from weights import unseen_weights

from auditor import Audit
from auditor.corpus.examples import KEY_COLUMNS, Directed, of_documents, swapped
from auditor.predictions.classifying import model_examples
from auditor.ranking.claims import Ranker
from auditor.ranking.proposals import Proposals
from auditor.ranking.suspects import Listing
from auditor.ranking.taught import Taught
from auditor.release.best_guess import guessed_changes, model_f1
from auditor.store.folder import Store

SETS = ("docred", "mixed", "pgr", "documents", "semeval")
SEMEVAL_AUDITED = 2000
SHIFTS = np.linspace(-2, 6, 33)
TUNING_PART = 5

Labels = dict[int, tuple[Directed, ...]]  # by row, what takes the place of its label; nothing removes it


@dataclass(frozen=True)
class Task:
    world: World
    training: pd.DataFrame  # the world's examples, as a learner sees them
    test: pd.DataFrame  # its `holds` has the relations from head to tail
    model_f1: float


def halved(ranker: Ranker, examples: pd.DataFrame, truth: pd.DataFrame, half: int, f1: float) -> Task:
    holds = [tuple(map(_directed, filter(None, text.split("|")))) for text in truth["holds"]]
    known, parts = truth["wrong"].notna().to_numpy(), ranker.signals["sentence"].to_numpy()
    is_audited = np.random.default_rng(half // 2).integers(2, size=parts.max() + 1)[parts] == half % 2
    rows, others = np.flatnonzero(known & is_audited), np.flatnonzero(known & ~is_audited)
    none = (Directed(ranker.negative),) if of_documents(examples) else ()
    named = {at: holds[row] or none for at, row in enumerate(rows) if holds[row] or none}
    world = World(ranker.subset(rows), truth["wrong"].to_numpy(float)[rows] == 1, named)
    test = examples.iloc[others].assign(holds=[holds[row] for row in others])
    test = test.drop_duplicates(KEY_COLUMNS) if of_documents(test) else test
    is_turned = np.array([bool(each) and all(one.reversed for one in each) for each in test["holds"]])
    forward = [
        {label for label, is_reversed in each if is_reversed == turned and label != ranker.negative}
        for each, turned in zip(test["holds"], is_turned, strict=True)
    ]
    test = test.assign(holds=forward)
    return Task(
        world, examples.iloc[rows].reset_index(drop=True), pd.concat([test[~is_turned], swapped(test[is_turned])]), f1
    )


def _directed(text: str) -> Directed:
    return Directed(text.removesuffix(":reversed"), text.endswith(":reversed"))


def noisy_task(name: str, half: int) -> Task:
    whole = noisy_set(name)
    weights = unseen_weights(name) if name in NAMES else None
    ranker = Ranker(whole.ranker.examples, whole.ranker.signals, whole.store.negative, weights)
    return halved(ranker, model_examples(whole.store), whole.truth, half, model_f1(whole.store))


def clean_task() -> Task:
    """A part of SemEval is audited alone, and its labels are taken for the truth."""
    examples = Store(Audit(WORK / "semeval-whole").load(data_path("formats/semeval")).folder).examples
    part = examples.sample(SEMEVAL_AUDITED, random_state=0).sort_index()
    audit = Audit(WORK / "semeval").load(part)
    if not audit.overview.predictions:
        audit.disagreements()
    ranker, test = Listing(Store(audit.folder)).ranker, examples.drop(part.index).head(SEMEVAL_AUDITED)
    holds = {row: (Directed(label),) for row, label in enumerate(ranker.examples["label"])}
    world = World(ranker, np.zeros(len(part), bool), holds)
    test = test.assign(holds=[{label} - {ranker.negative} for label in test["label"]])
    return Task(world, ranker.examples, test, model_f1(Store(audit.folder)))


def releases(task: Task, seed: int) -> Iterator[tuple[str, Labels]]:
    world, ranker = task.world, task.world.ranker
    reviewer = Reviewer(world, 0, np.random.default_rng(seed))
    done = measure(reviewer, teach(reviewer))
    untaught, taught = (
        guessed_changes(Proposals(ranker.fit(Taught(each))), task.model_f1) for each in ({}, done.verdicts)
    )
    yield "noisy", {}
    yield "checked", released(world, done.verdicts, done.made)
    yield "guess, no verdicts", released(world, {}, untaught)
    yield (
        "guess",
        released(world, done.verdicts, pd.concat([done.made, taught[~taught["row"].isin(done.passed["row"])]])),
    )
    yield "true", {row: world.holds.get(row, (Directed(ranker.negative),)) for row in range(len(world.wrong))}


def relabelled(task: Task, labels: Labels) -> pd.DataFrame:
    """`row`, `label` and `reversed`. The learners take one label an example: its own if that stays, else the first."""
    examples, listed = task.training, []
    for row, label in enumerate(examples["label"]):
        relations = labels.get(row, (Directed(label),))
        if of_documents(examples):
            relations = relations or (Directed(task.world.ranker.negative),)
        if relations:
            listed.append((row, *(Directed(label) if Directed(label) in relations else relations[0])))
    return pd.DataFrame(listed, columns=["row", "label", "reversed"])


class Scorer:
    """One learner's F1 on one task."""

    def __init__(self, task: Task, features: Callable[[pd.DataFrame], Any], learner: learners.Learner) -> None:
        self.task, self.learner, self.negative = task, learner, task.world.ranker.negative
        self.both_ways = features(pd.concat([task.training, swapped(task.training)]))
        self.test = features(task.test)

    def scores(self, table: pd.DataFrame, test: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rows = table["row"] + len(self.task.training) * table["reversed"]
        return self.learner(self.both_ways[rows.to_numpy()], table["label"].to_numpy(object), test, seed)

    def f1(self, labels: Labels, seed: int, shift: float = 0) -> float:
        classes, scores = self.scores(relabelled(self.task, labels), self.test, seed)
        predictions = learners.predicted(classes, scores, self.negative, shift)
        return learners.f1(self.task.test["holds"].tolist(), predictions, self.negative)

    def control(self, seed: int) -> float:
        """The noisy labels, with the threshold that does best on a fifth of them."""
        table = relabelled(self.task, {})
        is_tuning = pd.factorize(self.task.training["text"])[0] % TUNING_PART == 0
        tuning = self.scores(table[~is_tuning], self.both_ways[np.flatnonzero(is_tuning)], seed)
        holds = [{label} - {self.negative} for label in table["label"][is_tuning]]
        found = [learners.f1(holds, learners.predicted(*tuning, self.negative, each), self.negative) for each in SHIFTS]
        return self.f1({}, seed, SHIFTS[np.argmax(found)])


embedder = cache(learners.Embedder)


def measured(task: Task, seed: int) -> pd.DataFrame:
    labels = dict(releases(task, seed))
    scorers = {
        "linear": Scorer(task, learners.hashed_words, learners.linear),
        "network": Scorer(task, embedder(), learners.network),
    }
    results = {
        name: {"control": scorer.control(seed)} | {release: scorer.f1(each, seed) for release, each in labels.items()}
        for name, scorer in scorers.items()
    }
    return pd.DataFrame(results).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--halves", type=int, default=2)
    options = parser.parse_args()
    for name in options.sets:
        tasks = (clean_task() if name == "semeval" else noisy_task(name, half) for half in range(options.halves))
        table = pd.concat(measured(task, seed) for seed, task in enumerate(tasks)).groupby(level=0).mean()
        table["share of the gap"] = (table["guess"] - table["noisy"]) / (table["true"] - table["noisy"])
        show(f"{name}: F1, the mean of {options.halves} runs", table)
