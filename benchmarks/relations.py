"""Coverage and width of the figures by relation, with the truth as the reviewer. Usage: relations.py [SET]..."""

import sys
from collections import Counter

import numpy as np
import pandas as pd
from common import show
from noisy_sets import noisy_set
from scipy import special

from auditor.corpus.examples import Directed
from auditor.estimates.error_rate import rate_from
from auditor.estimates.relations import Estimate, missing_relations, tabulate_noise
from auditor.estimates.reviewed import Reviewed
from auditor.review.policy import Decision
from auditor.stats.designs import review_order, stratify
from auditor.store.ledger import Judgement
from auditor.store.samples import ESTIMATE, Sample, packed

DRAWS, SAMPLE, SUSPECTS, COMMON = 40, 400, 300, 20


class Truth:
    """The rows that have truth, as a dataset of their own."""

    def __init__(self, name: str) -> None:
        whole = noisy_set(name)
        rows, self.negative = np.flatnonzero(~np.isnan(whole.wrong)), whole.store.negative
        self.ranker = whole.ranker.subset(rows)
        self.labels = self.ranker.examples["label"]
        answers = zip(self.labels, whole.wrong[rows], whole.truth["holds"].iloc[rows], strict=True)
        self.decisions = [self.decision(row, _facts(*answer)) for row, answer in enumerate(answers)]
        self.wrong = Counter(each.label for each in self.decisions if each.wrong)
        self.missing = pd.DataFrame(filter(None, map(missing_relations, self.decisions))).sum()

    def decision(self, row: int, facts: Judgement) -> Decision:
        return Decision(row, self.labels[row], self.negative, facts, {}, None, frozenset(), [])


def _facts(label: str, wrong: float, holds: str) -> Judgement:
    if not wrong:
        return Judgement(holds=(Directed(label),))
    named = (Directed(each.removesuffix(":reversed"), each.endswith(":reversed")) for each in holds.split("|") if each)
    return Judgement(holds=tuple(named), rejected=(Directed(label),))


def one_draw(truth: Truth, seed: int, unsure: float, suspects: int) -> dict[str, float]:
    odds, is_negative = truth.ranker.prior, (truth.labels == truth.negative).to_numpy()
    strata, design = stratify(is_negative, special.expit(odds))
    rows, random = review_order(strata, design, seed, SAMPLE), np.random.default_rng(seed)
    decided = {
        row: truth.decision(row, Judgement("unsure")) if random.random() < unsure else truth.decisions[row]
        for row in [*rows.tolist(), *np.argsort(-odds)[:suspects].tolist()]
    }
    sample = Sample(ESTIMATE, seed, [], design=design, packed_strata=packed(strata))
    reviewed = Reviewed(sample, rows, [decided[row] for row in rows])
    rate = rate_from(reviewed, is_negative, decided.values())
    estimate = Estimate(reviewed, rate, odds, truth.ranker.signals["suggestion"])
    found = tabulate_noise(truth.labels, truth.negative, decided.values(), estimate)
    common = [each for each in found if each.examples >= COMMON]
    wrong = [(each.wrong_count, truth.wrong[each.label], each.examples) for each in common]
    results = {
        "covered": np.mean([count.low <= true <= count.high for count, true, _ in wrong]),
        "width": np.mean([(count.high - count.low) / size for count, _, size in wrong]),
        "error": np.mean([abs(count.estimate - true) / size for count, true, size in wrong]),
    }
    if missing := [(each.missing_count, truth.missing.get(each.label, 0)) for each in common if each.missing_count]:
        results["missing: covered"] = np.mean([count.low <= true <= count.high for count, true in missing])
        results["missing: width"] = np.mean([count.high - count.low for count, _ in missing])
    return results


if __name__ == "__main__":
    cases = {"sample": (0, 0), "with suspects": (0, SUSPECTS), "10% unsure": (0.1, SUSPECTS)}
    for name in sys.argv[1:] or ("webred", "kbp", "mixed", "docred"):
        truth = Truth(name)
        means = {
            case: pd.DataFrame(one_draw(truth, seed, *options) for seed in range(DRAWS)).mean()
            for case, options in cases.items()
        }
        show(f"{name}, over relations with at least {COMMON} examples", pd.DataFrame(means).T)
