"""What `fix` removes, and whether its intervals hold.

Usage: fixing.py [gain|promise|ablations|widths|coverage|guarantee|scale]...
"""

import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
from common import DOCUMENT_SETS, data_path, show
from fix_worlds import (
    BUDGET,
    RATER,
    Frozen,
    Reviewer,
    World,
    decision,
    measure,
    net,
    noise,
    released,
    simulated_world,
    teach,
)
from generated_corpus import corpus
from noisy_sets import NoisySet, noisy_set
from weights import unseen_weights

from auditor import Audit
from auditor.corpus.examples import Directed
from auditor.estimates.error_rate import rate_from
from auditor.fixes.measuring import Measured
from auditor.ranking.claims import Ranker
from auditor.ranking.paths import find_paths
from auditor.stats.intervals import Interval, Rate

RUNS, SAMPLES = 20, 50  # the coverage is of so many samples of each run's list
FEW_RUNS, MANY_RUNS, PROMISED = 4, 100, 0.9
SETS = {
    "webred": (0, 0.05, RATER),
    "kbp": (0, 0.05, RATER),
    "mixed": (0, 0.05),
    "pgr": (0, 0.05),
    "docred": (0, 0.05),
    "vicuna": (0, 0.05),
    "gpt": (0, 0.05),
    "documents": (0, 0.05),
    "chemdisgene": (0, 0.05),
}


@cache
def real_world(name: str) -> World:
    return world_of(noisy_set(name))


def world_of(whole: NoisySet) -> World:
    """The rows that have truth, as a dataset of their own. The signals are the whole set's, with unseen weights.

    The two sets of documents have the shipped weights.
    """
    name = whole.name
    rows, weights = np.flatnonzero(~np.isnan(whole.wrong)), None if name in DOCUMENT_SETS else unseen_weights(name)
    ranker = Ranker(whole.ranker.examples, whole.ranker.signals, whole.store.negative, weights).subset(rows)
    holds = {
        at: tuple(Directed(each.removesuffix(":reversed"), each.endswith(":reversed")) for each in text.split("|"))
        for at, text in enumerate(
            whole.truth["holds"].iloc[rows].replace("", ranker.negative if ranker.in_documents else "")
        )
        if text
    }
    confirming = None
    if (path := data_path(f"bench/{name}/raters.csv")).exists():
        raters = pd.read_csv(path, index_col="id").loc[ranker.examples["id"]]
        confirming = (raters["confirm"] / raters["raters"]).to_numpy()
    return World(ranker, whole.wrong[rows] == 1, holds, confirming)


def played(world: World, slips: float | str, promised: float = 0, runs: int = RUNS) -> dict[str, float]:
    errors, results = 1 if world.ranker.in_documents else world.wrong.sum(), []
    for seed in range(runs):
        reviewer = Reviewer(world, slips, np.random.default_rng(seed))
        done = measure(reviewer, teach(reviewer, BUDGET, promised))
        right = world.are_right(done.made)
        gain = net(world, released(world, done.verdicts, done.made)) / errors
        results.append((gain, len(right), right.sum(), (done.made["new"] != "").sum()))
    gains, changes, right, named = np.array(results).T
    return {
        "net": gains.mean(),
        "worst run": gains.min(),
        "runs with batches": (changes > 0).sum(),
        "in bulk": changes.mean(),
        "with a new relation": named.mean(),
        "precision": right.sum() / max(1, changes.sum()),
        "lowest precision": (right / changes.clip(1))[changes > 0].min(initial=1),
    }


def gain() -> pd.DataFrame:
    """Errors removed less right labels lost, as a share of the errors. For documents it is a count of facts."""
    return pd.DataFrame({(name, each): played(real_world(name), each) for name in SETS for each in SETS[name]}).T


def promise() -> pd.DataFrame:
    """The same with `--precision 0.9`, over `MANY_RUNS`, since one check can decide a quarter of the list."""
    cells = [(name, each) for name in ("webred", "kbp", "mixed") for each in SETS[name]]
    return pd.DataFrame({(name, each): played(real_world(name), each, PROMISED, MANY_RUNS) for name, each in cells}).T


def ablations() -> pd.DataFrame:
    """The mean gain over `FEW_RUNS` with 5% of slips, where one part of the model or of its teaching is taken out."""

    def no_paths(*given: np.ndarray) -> pd.DataFrame:
        return find_paths(*given).iloc[:0]

    parts = {
        "nothing": [],
        "weights for paths": [("ranking.claims.find_paths", no_paths)],
        "weights for types, entities and texts": [("ranking.claims.NARROW", 0.0)],
        "new weights for the signals": [("ranking.claims.SLOPE", 0.0)],
        "the allowance for slips": [("ranking.regression.SLIPS", 1e-9)],
        "asking for what other claims learn": [("ranking.teaching.SPREAD", 0.0)],
        "single reviews where they mend more": [("fixes.planning._is_quicker_singly", lambda *given: False)],
    }
    results = {}
    for part, patches in parts.items():
        with ExitStack() as stack:
            for target, value in patches:
                stack.enter_context(mock.patch(f"auditor.{target}", value))
            worlds = {
                name: replace(real_world(name), ranker=real_world(name).ranker.subset(slice(None))) for name in SETS
            }
            results[part] = {name: played(world, 0.05, runs=FEW_RUNS)["net"] for name, world in worlds.items()}
    return pd.DataFrame(results).T


def figures(world: World, done: Measured) -> dict[str, tuple[Interval | Rate | None, float]]:
    """Each figure that the product would state, with its true value."""
    assert done.sample
    wrong, labels = noise(world, released(world, done.verdicts, done.made))
    before = rate_from(done.sample, world.ranker.missing, [decision(world, *each) for each in done.verdicts.items()])
    left = done.noise_left(done.standing, done.sample, labels=labels, rejected=0, undecided=0) if before else None
    right = world.are_right(done.made)
    return {
        "precision": (done.precision(done.standing).share, right.sum() / max(1, len(right))),
        "before": (before, world.wrong.mean()),
        "left": (left, wrong / labels),
    }


def summary(runs: list[dict[str, tuple[Interval | Rate | None, float]]]) -> dict[str, float]:
    found = {}
    for name in runs[0]:
        stated = [run[name] for run in runs if run[name][0]]
        found[f"{name} covers"] = np.mean([each.low - 1e-9 <= true <= each.high + 1e-9 for each, true in stated])
        found[f"{name} width"] = np.mean([each.high - each.low for each, _ in stated])
    return found


def meddled(reviewer: Reviewer, frozen: Frozen) -> Measured:
    """The user stops early, or overrules wrong changes, or leaves out the batch whose checks failed most."""
    random = reviewer.random
    done = measure(reviewer, frozen, answered=random.choice([1, 1, 1, random.uniform(0.3, 1)]))
    if random.random() < 1 / 3:
        verdicts, wrong = dict(done.verdicts), done.made[~reviewer.world.are_right(done.made)]
        reviewer.review(wrong["row"].sample(frac=0.3, random_state=0).tolist(), verdicts)
        done = replace(done, verdicts=verdicts)
    if random.random() < 1 / 3 and done.checks:
        done = replace(done, withdrawn=[max(done.checks, key=lambda kind: done.checks[kind][1])])
    return done


def widths() -> pd.DataFrame:
    """With 450 answers and no slips."""
    results = {}
    for name in ("webred", "kbp"):
        reviewers = [Reviewer(real_world(name), 0, np.random.default_rng(seed)) for seed in range(RUNS)]
        results[name] = summary([figures(each.world, measure(each, teach(each, 450))) for each in reviewers])
    return pd.DataFrame(results).T.filter(like="width")


def coverage() -> pd.DataFrame:
    """With slips from 0 to 10%, early stops, later verdicts and withdrawals."""
    results = {}
    for name in (each for each in SETS if each not in ("pgr", "gpt")):  # which are reviewed one by one, with no sample
        world, runs = real_world(name), []
        for seed, slips in enumerate(np.linspace(0, 0.1, RUNS)):
            reviewer = Reviewer(world, slips, np.random.default_rng(seed))
            frozen = teach(reviewer)
            runs += [figures(world, meddled(reviewer, frozen)) for _ in range(SAMPLES)]
        results[name] = summary(runs)
    return pd.DataFrame(results).T


def guarantee() -> pd.DataFrame:
    """Of a promise of 0.9, where the model is sure of every change and the truth slides from one share to another."""
    results = {}
    for best, worst in ((0.97, 0.97), (0.895, 0.895), (1, 0.75)):
        runs = []
        for seed, slips in enumerate(np.linspace(0, 0.1, RUNS)):
            random = np.random.default_rng(seed)
            wrong = random.random(4000) < np.append(np.linspace(best, worst, 2000), np.full(2000, 0.05))
            odds = np.append(np.linspace(7, 4, 2000), np.full(2000, -3))
            reviewer = Reviewer(simulated_world(pd.Series(["R"] * 4000), wrong, odds), slips, random)
            frozen = teach(reviewer, BUDGET, PROMISED)
            rights = (reviewer.world.are_right(measure(reviewer, frozen).made) for _ in range(SAMPLES))
            runs += [(len(right) > 0, right.sum() < PROMISED * len(right)) for right in rights]
        results[best, worst] = np.mean(runs, 0)
    return pd.DataFrame(results, ["makes changes", "breaks the promise"]).T


def scale() -> pd.Series:
    """CPU seconds of each round, on a generated corpus of the real one's size, once its signals are built."""
    audit = Audit((folder := corpus(1.0)) / "audit").load(folder / "corpus")
    audit.disagreements(predictions=folder / "predictions.parquet", entailment_budget=0)
    chances, random, times = audit.examples.set_index("id")["score"], np.random.default_rng(0), []
    while True:
        started = time.process_time()
        fixing = audit.fix(precision=0, seed=0)
        times.append(time.process_time() - started)
        if not fixing.to_review:
            return pd.Series(
                {"median": np.median(times), "slowest": max(times), "changes": len(fixing.settled.changes)}
            )
        is_wrong = random.random(fixing.to_review) < chances[fixing.sheet["id"]]
        audit.verdicts(fixing.sheet.assign(verdict=np.where(is_wrong, "wrong", "label")))


if __name__ == "__main__":
    for part in (gain, promise, ablations, widths, coverage, guarantee, scale):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            show(f"{part.__name__}: {part.__doc__}", part())
