"""The figures by relation."""

import numpy as np
import pytest

from auditor.stats.group_rates import Population, simulate_wrong


@pytest.mark.parametrize("skill", [2, 0, -1])
def test_rates_by_group_cover_the_truth_whatever_the_scores_are_worth(skill):
    random, covered, widths = np.random.default_rng(0), [], []
    for _ in range(8):
        groups = random.integers(30, size=3000)
        wrong = random.random(3000) < np.append(0.99, random.beta(1, 4, 29))[groups]
        scores = 2 * (skill * (wrong - 0.5) + random.normal(size=3000))
        drawn, rest = np.split(random.permutation(3000), [300])
        counts = simulate_wrong(Population(groups, scores, np.zeros(3000, bool)), drawn, wrong[drawn], rest, 30)
        (low, high), truth = np.quantile(counts, [0.025, 0.975], 0), np.bincount(groups[rest], wrong[rest])
        covered.append((low <= truth) & (truth <= high))
        widths.append((high - low).mean() / 90)
    assert np.mean(covered) >= 0.92 and np.mean(widths) < (0.3 if skill == 2 else 0.45)
