"""Coverage and width of the figures by relation, with the truth as the reviewer. Usage: relations.py [SET]..."""

import sys
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
from common import show
from fix_worlds import Reviewer, World, decision, measure, teach
from noisy_sets import noisy_set

from auditor.corpus.examples import Directed
from auditor.estimates.error_rate import rate_from
from auditor.estimates.relations import Estimate, missing_relations, tabulate_noise
from auditor.estimates.reviewed import Reviewed
from auditor.ranking.taught import Taught
from auditor.stats.designs import review_order, stratify
from auditor.store.ledger import Judgement
from auditor.store.samples import ESTIMATE, Sample, packed

RUNS, SUSPECTS, COMMON = 20, 300, 20

Played = tuple[Reviewed, Mapping[int, Judgement]]  # a sample, and all the verdicts by row


def world_of(name: str) -> World:
    """The rows that have truth, as a dataset of their own, with the shipped weights."""
    whole = noisy_set(name)
    known = whole.subset(np.flatnonzero(~np.isnan(whole.wrong)))
    holds = {
        row: tuple(Directed(each.removesuffix(":reversed"), each.endswith(":reversed")) for each in text.split("|"))
        for row, text in enumerate(known.truth["holds"])
        if text
    }
    return World(known.ranker, known.wrong == 1, holds)


def sampled(reviewer: Reviewer, size: int, suspects: int = 0, unsure: float = 0) -> Played:
    """As `sample --estimate` draws, and with the first suspects reviewed too."""
    world, random, verdicts = reviewer.world, reviewer.random, {}
    doubts = world.ranker.fit(Taught()).probability
    strata, design = stratify(world.ranker.missing, doubts)
    rows = review_order(strata, design, int(random.integers(2**32)), size)
    reviewer.review([*rows.tolist(), *np.argsort(-doubts)[:suspects].tolist()], verdicts)
    verdicts |= {row: Judgement("unsure") for row in verdicts if random.random() < unsure}
    sample = Sample(ESTIMATE, 0, [], design=design, packed_strata=packed(strata))
    return Reviewed(sample, rows, [decision(world, row, verdicts[row]) for row in rows.tolist()]), verdicts


def by_fix(reviewer: Reviewer) -> Played:
    """The sample is None if `fix` spent all its answers on single suspects."""
    measured = measure(reviewer, teach(reviewer))
    return measured.sample, measured.verdicts


CASES = {
    "sample of 400": lambda reviewer: sampled(reviewer, 400),
    "sample of 1,200": lambda reviewer: sampled(reviewer, 1200),
    "400 and suspects": lambda reviewer: sampled(reviewer, 400, SUSPECTS),
    "the same, 10% unsure": lambda reviewer: sampled(reviewer, 400, SUSPECTS, 0.1),
    "fix": by_fix,
}


def scored(world: World, played: Played) -> dict[str, float]:
    """Means over the relations. Widths and errors of wrong labels are shares of a relation's examples."""
    (reviewed, verdicts), ranker = played, world.ranker
    truth = [decision(world, row, world.answer(row, True, names=True)) for row in np.flatnonzero(world.wrong).tolist()]
    wrong = Counter(each.label for each in truth)
    missing = pd.DataFrame(filter(None, map(missing_relations, truth))).sum()
    decided = [decision(world, row, judgement) for row, judgement in verdicts.items()]
    estimate = Estimate(reviewed, rate_from(reviewed, ranker.missing, decided), ranker.fit(Taught(verdicts)))
    scores = []
    for each in tabulate_noise(ranker.examples["label"], ranker.negative, decided, estimate):
        if count := each.wrong_count:
            is_covered = count.low <= wrong[each.label] <= count.high
            scores.append(("covered" if each.examples >= COMMON else "rare: covered", is_covered))
        if each.examples >= COMMON:
            scores.append(("width", (count.high - count.low) / each.examples))
            scores.append(("error", abs(count.estimate - wrong[each.label]) / each.examples))
        if (count := each.missing_count) and max(each.examples, missing.get(each.label, 0)) >= COMMON:
            scores.append(("missing: covered", count.low <= missing.get(each.label, 0) + 1e-9 <= count.high + 2e-9))
            scores.append(("missing: width", count.high - count.low))
    return pd.DataFrame(scores).astype({1: float}).groupby(0)[1].mean().to_dict()


if __name__ == "__main__":
    for name in sys.argv[1:] or ("webred", "kbp", "mixed", "docred"):
        world, means = world_of(name), {}
        for case, play in CASES.items():
            runs = (play(Reviewer(world, 0, np.random.default_rng(seed))) for seed in range(RUNS))
            means[case] = pd.DataFrame(scored(world, each) for each in runs if each[0]).mean()
        show(f"{name}: relations with at least {COMMON} examples, and the rare ones", pd.DataFrame(means).T)
