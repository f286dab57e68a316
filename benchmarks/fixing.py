"""What `fix` removes, and whether its promises hold. Usage: fixing.py [gain|judges|guarantee|intervals|scale]..."""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from auditor.fixes.left import share_left
from common import seconds, show
from fix_worlds import (
    BUDGET,
    PRECISION,
    World,
    bulk_changes,
    one_by_one,
    real_world,
    rounds_of,
    simulated_world,
)
from noisy_sets import noisy_set
from scale import corpus
from scipy import special

from auditor import Audit
from auditor.predictions.current import predictions_of
from auditor.signals.taught import ModelAnswer, Taught
from auditor.stats.designs import review_order, stratify
from auditor.stats.intervals import bounded_share

DRAWS, RUNS = 20, 1000
REAL_SIZE, ESTIMATE = 740_963, 400


def played(world: World, draws: int = DRAWS, budget: int = BUDGET) -> dict[str, float]:
    results = []
    for seed in range(draws):
        *_, evidence = rounds_of(world, seed, budget)
        bulk = bulk_changes(world, evidence)
        net = world.net(evidence.findings) + bulk["right"].sum() - bulk["loses"].sum()
        results.append((net, len(bulk), bulk["relabels"].sum(), bulk["right"].mean()))
    runs = pd.DataFrame(results, columns=["fix", "in bulk", "relabelled", "precision"])
    return {
        "errors": world.wrong.sum(),
        "one by one": one_by_one(world, budget),
        **runs.mean().to_dict(),
        "standard error": runs["fix"].sem(),
        "lowest": runs["fix"].min(),
        "lowest precision": runs["precision"].min(),
    }


def gain() -> pd.DataFrame:
    """Errors removed less right labels lost."""
    results = {}
    for name in ("webred", "kbp", "mixed", "docred", "korean"):
        world, whole = real_world(name), noisy_set(name)
        flagged = predictions_of(whole.store).table["flagged"].to_numpy()[~np.isnan(whole.wrong)]
        results[name] = {**played(world), "cleanlab's flags": (2 * world.wrong[flagged] - 1).sum()}
    return pd.DataFrame(results).T


def judges() -> pd.DataFrame:
    """On `mixed`, with a simulated judge's answer on every row."""
    world, random = real_world("mixed"), np.random.default_rng(0)
    luck = random.random(len(world.wrong))
    misread = world.labels.isin(world.labels[world.labels != world.negative].value_counts().index[:10:2]).to_numpy()
    slips = {"right 90%": luck < 0.1, "at chance": luck < 0.5, "always wrong on five relations": misread | (luck < 0.1)}
    results = {"no judge": played(world)}
    for name, slipped in slips.items():
        answers = {row: ModelAnswer(float(doubt)) for row, doubt in enumerate(world.wrong ^ slipped)}
        results[name] = played(replace(world, answers=answers))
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
    "low noise": lambda random: planted(random, 0.04, 2),
    "sure scores, 89% wrong": lambda random: overconfident(random, 0.89, 0.89),
    "sure scores, sliding to 50%, unsure reviewer": lambda random: doubtful(overconfident(random, 1, 0.5), random),
}


def guarantee() -> pd.DataFrame:
    """A run fails if the accepted changes fall short after any round, as for a user who stops at the worst time."""
    results = {}
    for name, make in SCENARIOS.items():
        runs = []
        for seed in range(RUNS // len(SCENARIOS)):
            world = make(np.random.default_rng([seed, 1]))
            accepted = [evidence.accepted(PRECISION).rows for evidence in rounds_of(world, seed)]
            runs.append(
                (any(map(len, accepted)), any(world.wrong[rows].mean() < PRECISION for rows in accepted if len(rows)))
            )
        results[name] = dict(zip(("accepts a batch", "falls short"), np.mean(runs, 0), strict=True))
    return pd.DataFrame(results).T


def covered(world: World, seed: int) -> dict[str, float]:
    """In every other run the estimate sample comes first, so that its verdicts shape the batches."""
    fitted = world.fit(Taught())
    strata, design = stratify((world.labels == world.negative).to_numpy(), fitted.probability)
    sample = review_order(strata, design, seed, ESTIMATE)
    *_, alone = rounds_of(world, seed, findings=world.review(sample) if seed % 2 else {})
    evidence = replace(alone, findings={**alone.findings, **world.review(sample)})

    bulk, fixed = bulk_changes(world, evidence), [row for row, each in evidence.findings.items() if each.wrong]
    removed = (~bulk["relabels"]).sum() + sum(row not in world.holds for row in fixed)
    left = np.delete(world.wrong, [*fixed, *bulk.index]).sum() + (bulk["relabels"] & ~bulk["right"]).sum()
    before = bounded_share(np.bincount(strata), strata[sample].astype(int), world.wrong[sample].astype(float))
    counts = {"fixed": len(fixed), "unclear": 0, "relabelled": bulk["relabels"].sum(), "removed": removed}
    after = share_left(before, len(world.wrong), evidence.accepted(PRECISION), **counts)
    share = left / (len(world.wrong) - removed)
    return {"left": after.low <= share <= after.high, "left: width": after.high - after.low}


def intervals() -> pd.DataFrame:
    """Coverage and mean width of the noise that is left."""
    results = {
        name: [covered(SCENARIOS[name](np.random.default_rng([seed, 1])), seed) for seed in range(RUNS // 3 + 1)]
        for name in ("good scores", "useless scores", "low noise")
    }
    for name in ("webred", "kbp", "mixed", "docred"):
        world = real_world(name)
        results[name] = [covered(world, seed) for seed in range(2 * DRAWS)]
    return pd.DataFrame({name: pd.DataFrame(runs).mean() for name, runs in results.items()}).T


def scale() -> pd.Series:
    """What is removed from `mixed`'s rows and scores, drawn with replacement; the time on a generated corpus."""
    mixed = real_world("mixed")
    rows = np.random.default_rng(0).integers(len(mixed.wrong), size=REAL_SIZE)
    odds = mixed.fit(Taught()).log_odds[rows]
    results = played(simulated_world(mixed.labels.iloc[rows].reset_index(drop=True), mixed.wrong[rows], odds), 3, 1000)

    audit = Audit((folder := corpus(1.0)) / "audit").load(folder / "corpus")
    audit.disagreements(predictions=folder / "predictions.parquet", entailment_budget=0)
    times = []
    for _ in range(10):
        times.append(seconds(lambda: audit.fix(reviews=1000, seed=0)))
        audit.verdicts(audit.fix().sheet.assign(verdict="wrong"))
    return pd.Series(
        {**results, "slowest round, s": max(times), "accepted in those rounds": len(audit.fix().settled.changes)}
    )


if __name__ == "__main__":
    for part in (gain, judges, guarantee, intervals, scale):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            show(f"{part.__name__}: {part.__doc__}", part())
