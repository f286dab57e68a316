"""What `fix` removes, and whether its promises hold. Usage: fixing.py [gain|rules|guarantee|left|scale]..."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from common import show
from fix_worlds import PRECISION, World, one_by_one, rounds_of, simulated_world
from generated_corpus import corpus
from noisy_sets import noisy_set
from scipy import special
from slips import reviewed_with_second_looks
from weights import unseen_weights

from auditor import Audit
from auditor.corpus.examples import Directed
from auditor.fixes.changes import Bulk, Slipped, share_left
from auditor.signals.ranking import Ranker
from auditor.signals.taught import Finding, Taught
from auditor.stats.designs import review_order, stratify
from auditor.stats.intervals import Stratified, bounded_share
from auditor.stats.slips import MOST_LOOKS, NOT_ASKED, latest, needs_another_look, repeats_in

DRAWS, RULE_DRAWS, RUNS, ESTIMATE = 100, 20, 1000, 400
SLIPS = (0, 0.05, 0.1)


def real_world(name: str) -> World:
    """The rows that have truth, as a dataset of their own. The signals are the whole set's, with unseen weights.

    No other set has documents, so `documents` has the shipped weights.
    """
    whole = noisy_set(name)
    rows, weights = np.flatnonzero(~np.isnan(whole.wrong)), None if name == "documents" else unseen_weights(name)
    ranker = Ranker(whole.ranker.examples, whole.ranker.signals, whole.store.negative, weights).subset(rows)
    holds = {
        at: tuple(Directed(each.removesuffix(":reversed"), each.endswith(":reversed")) for each in text.split("|"))
        for at, text in enumerate(whole.truth["holds"].iloc[rows])
        if text
    }
    return World(ranker, whole.wrong[rows] == 1, holds)


def played(world: World, slips: float, draws: int = DRAWS) -> dict[str, float]:
    trials = [list(rounds_of(world, seed, slips))[-1] for seed in range(draws)]
    net, bulk = pd.Series([world.net(each) for each in trials]), [world.bulk(each) for each in trials]
    return {
        "net": net.mean(),
        "standard error": net.sem(),
        "lowest": net.min(),
        "accept a batch": sum(len(each) > 0 for each in bulk),
        "in bulk": np.mean([len(each) for each in bulk]),
        "precision": pd.concat(bulk)["right"].mean(),
        "lowest precision": pd.Series([each["right"].mean() for each in bulk]).min(),
    }


def gain() -> pd.DataFrame:
    """Errors removed less right labels lost, as a share of the errors."""
    results = {}
    for name in ("webred", "kbp", "mixed"):
        world = real_world(name)
        errors, singly = world.wrong.sum(), one_by_one(world)
        for slips in SLIPS:
            found = played(world, slips) | {"one by one": np.nan if slips else singly}
            shares = {part: found[part] / errors for part in ("net", "standard error", "lowest", "one by one")}
            results[name, slips] = found | shares | {"errors": errors}
    return pd.DataFrame(results).T


def rules() -> pd.DataFrame:
    """Errors removed net, where relations are missing. In `documents` an error is a fact that is missing or false."""
    results = {}
    for name in ("documents", "docred"):
        world = real_world(name)
        results |= {(name, slips): played(world, slips, RULE_DRAWS) for slips in SLIPS[:2]}
    return pd.DataFrame(results).T


def planted(random: np.random.Generator, noise: float, skill: float) -> World:
    """2,000 rows of 20 relations whose noise varies. Scores always claim a skill of 2 deviations."""
    codes = random.choice(20, 2000, p=(shares := 1 / np.arange(1, 21)) / shares.sum())
    wrong = random.random(2000) < special.expit(special.logit(noise) + 1.5 * random.normal(size=20))[codes]
    odds = 2 * (skill * (wrong - 0.5) + random.normal(size=2000)) + special.logit(noise)
    return simulated_world(pd.Series(codes).map("R{}".format), wrong, odds)


def overconfident(random: np.random.Generator, best: float, worst: float) -> World:
    """A ranking that is sure of every row and will not learn, while the truth slides from `best` to `worst`."""
    wrong = random.random(2000) < np.linspace(best, worst, 2000)
    return simulated_world(pd.Series(["R"] * 2000), wrong, np.linspace(7, 4, 2000), learns=False)


def doubtful(world: World, random: np.random.Generator) -> World:
    """The reviewer is unsure of half of the right labels, which hides the failures if unsure is ignored."""
    return replace(world, unsure=~world.wrong & (random.random(len(world.wrong)) < 0.5))


SCENARIOS: dict[str, Callable[[np.random.Generator], World]] = {
    "good scores": lambda random: planted(random, 0.45, 2),
    "useless scores": lambda random: planted(random, 0.6, 0),
    "sure scores, 95% wrong": lambda random: overconfident(random, 0.95, 0.95),
    "sure scores, 89% wrong": lambda random: overconfident(random, 0.89, 0.89),
    "sure scores, sliding to 50%, unsure reviewer": lambda random: doubtful(overconfident(random, 1, 0.5), random),
}


def broken(world: World, seed: int) -> tuple[bool, bool]:
    """Whether a batch was accepted, and whether the stated bound was ever false.

    It is tested after every round, as for a user who stops at the worst time, and again after later verdicts on some
    of its changes, with a batch withdrawn.
    """
    random = np.random.default_rng([seed, 2])
    slips = random.uniform(0, 0.1)
    trials = list(rounds_of(world, seed, slips))
    bulk = world.bulk(trials[-1])
    later = world.reviewed(trials[-1], bulk["row"].sample(frac=0.1, random_state=seed).tolist(), slips, random)
    stated = [(world.bulk(each), each.accepted(PRECISION).most_wrong) for each in trials]
    stated.append((world.bulk(later).query("batch not in @bulk.batch[:1]"), later.accepted(PRECISION).most_wrong))
    return any(len(changes) for changes, _ in stated), any((~changes["right"]).sum() > most for changes, most in stated)


def guarantee() -> pd.DataFrame:
    """The share of runs, with slips from 0 to 10%."""
    seeds = range(RUNS // len(SCENARIOS))
    results = {
        name: np.mean([broken(make(np.random.default_rng([seed, 1])), seed) for seed in seeds], 0)
        for name, make in SCENARIOS.items()
    }
    return pd.DataFrame(results, ["accepts a batch", "breaks the bound"]).T


def left_covered(world: World, seed: int, slips: float, second_looks: bool) -> tuple[bool, float]:
    """The estimate sample comes after `fix`. Whatever a verdict or a batch calls wrong is removed."""
    random, labels = np.random.default_rng([seed, 3]), len(world.wrong)
    *_, trial = rounds_of(world, seed, slips)
    strata, design = stratify(world.ranker.missing, world.ranker.fit(Taught()).probability)
    rows = review_order(strata, design, seed, ESTIMATE)
    sample = Stratified(np.bincount(strata), strata[rows].astype(int))
    answers = (world.wrong[rows, None] != (random.random((len(rows), MOST_LOOKS)) < slips)).astype(int)
    if second_looks:
        answers = reviewed_with_second_looks(sample.strata, answers)
    else:
        answers[:, 1:] = NOT_ASKED
    said, doubted = latest(answers), needs_another_look(sample.strata, answers)
    findings = {**trial.findings, **{row: Finding(bool(each)) for row, each in zip(rows.tolist(), said, strict=True)}}
    changes = world.bulk(trial).query("row not in @findings")
    fixed = [row for row, each in findings.items() if each.wrong]
    kept = np.delete(world.wrong, [*fixed, *changes["row"]])

    slipped, measured = Slipped(), (trial.repeats + repeats_in(sample.strata, answers)).rate
    if measured and measured.estimate:
        unconfirmed = (sample.mean(1.0 * (doubted & (said == answer))) for answer in (1, 0))
        slipped = Slipped.at(measured, *unconfirmed, found_right=len(findings) - len(fixed))
    most = trial.accepted(PRECISION).most_wrong
    bulk = Bulk(len(changes), 0, min(most, len(changes) * trial.likely_wrong_share(trial.accepted(PRECISION))), most)
    before = bounded_share(sample.sizes, sample.strata, said.astype(float))
    after = share_left(before, labels, len(kept), bulk, fixed=len(fixed), unclear=0, slipped=slipped)
    return after.low <= kept.mean() <= after.high, after.high - after.low


def left() -> pd.DataFrame:
    """How often the interval of the noise that is left covers the truth, and its width."""
    ways = {"no slips": (0, True), "10%": (0.1, True), "10%, no second looks in the sample": (0.1, False)}
    results = {
        (name, way): np.mean([left_covered(world, seed, *ways[way]) for seed in range(DRAWS)], 0)
        for name in ("webred", "kbp", "mixed")
        for world in [real_world(name)]
        for way in ways
    }
    return pd.DataFrame(results, ["coverage", "width"]).T


def scale() -> pd.Series:
    """CPU seconds of each round, on a generated corpus of the real one's size, once its signals are built."""
    audit = Audit((folder := corpus(1.0)) / "audit").load(folder / "corpus")
    audit.disagreements(predictions=folder / "predictions.parquet", entailment_budget=0)
    audit.suspects(1)
    times = []
    for _ in range(10):
        started = time.process_time()
        fixing = audit.fix(reviews=1000, seed=0)
        times.append(time.process_time() - started)
        audit.verdicts(fixing.sheet.assign(verdict="wrong"))
    return pd.Series({"median": np.median(times), "slowest": max(times), "accepted": len(fixing.settled.changes)})


if __name__ == "__main__":
    for part in (gain, rules, guarantee, left, scale):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            show(f"{part.__name__}: {part.__doc__}", part())
