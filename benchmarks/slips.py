"""Coverage of the figures from an error-rate sample when the reviewer slips. Usage: slips.py [--draws N] [SET]...

The population is the rows that have truth. Each answer is turned round with the chance of a slip.
"""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd
from common import show
from noisy_sets import noisy_set

from auditor.corpus.examples import DOCUMENT_COLUMNS, Directed
from auditor.estimates.error_rate import rate_from
from auditor.estimates.fact_counts import lists_all, missing_total
from auditor.estimates.reviewed import Reviewed
from auditor.ranking.taught import Taught
from auditor.review.policy import Decision
from auditor.stats.designs import review_order, stratify
from auditor.stats.intervals import Interval, Rate
from auditor.stats.slips import MOST_LOOKS, NOT_ASKED, latest, needs_another_look
from auditor.store.ledger import Judgement
from auditor.store.samples import ESTIMATE, Sample, packed

SIZE, SLIPS = 400, (0, 0.02, 0.05, 0.1)


def reviewed_with_second_looks(strata: np.ndarray, would_say: np.ndarray) -> np.ndarray:
    """The answers that are asked for, when the sample's sheet is filled in until no row is empty."""
    looks, answers = np.zeros(len(strata), int), np.full_like(would_say, NOT_ASKED)
    while (asked := (looks == 0) | needs_another_look(strata, answers)).any():
        answers[asked, looks[asked]] = would_say[asked, looks[asked]]
        looks += asked
    return answers


class Population:
    def __init__(self, name: str) -> None:
        whole = noisy_set(name)
        noisy = whole.subset(np.flatnonzero(~np.isnan(whole.wrong)))
        examples, self.negative = noisy.ranker.examples.reset_index(drop=True), noisy.store.negative
        self.wrong, self.is_negative = noisy.wrong, (examples["label"] == self.negative).to_numpy()
        self.strata, design = stratify(self.is_negative, noisy.ranker.fit(Taught()).probability)
        self.sample = Sample(ESTIMATE, 0, [], design=design, packed_strata=packed(self.strata))
        self.labels, self.lacking = examples["label"].tolist(), None
        if noisy.store.dataset.has_documents:
            pairs = examples.groupby(DOCUMENT_COLUMNS).ngroup()
            given = pairs.map(examples["label"].groupby(pairs).agg(set))
            lacked = [
                set(holds.split("|")) - {""} - own for holds, own in zip(noisy.truth["holds"], given, strict=True)
            ]
            self.lacking = np.array(list(map(len, lacked))) / pairs.map(pairs.value_counts()).to_numpy()

    def reviewed(self, rows: np.ndarray, looks: np.ndarray, *, with_lists: bool) -> Reviewed:
        """Of a list, only whether it has the label is kept. `figures` counts the facts that it names."""
        judged: list[Decision | None] = []
        for row, is_wrong in zip(rows.tolist(), latest(looks).tolist(), strict=True):
            own = (Directed(self.labels[row]),)
            facts = (
                Judgement(rejected=own, complete=with_lists) if is_wrong else Judgement(holds=own, complete=with_lists)
            )
            judged.append(Decision(row, self.labels[row], self.negative, facts, {}, None, frozenset(), []))
        return Reviewed(self.sample, rows, judged, looks, needs_another_look(self.sample.strata[rows], looks).any())

    def figures(self, rows: np.ndarray, looks: np.ndarray) -> dict[str, tuple[Interval | Rate | None, float]]:
        """Each with its true value."""
        reviewed = self.reviewed(rows, looks, with_lists=True)
        rate = rate_from(reviewed, self.is_negative, list(filter(None, reviewed.judged)))
        figures: dict[str, tuple[Interval | Rate | None, float]] = {"rate": (rate, self.wrong.mean())}
        if self.lacking is None:
            return figures
        is_fact, says_wrong = ~self.is_negative[rows], reviewed.wrong == 1
        # A list that slips names one false fact for a pair that has none, and otherwise nothing new.
        listed = np.where(says_wrong == self.wrong[rows], self.lacking[rows], says_wrong & ~is_fact)
        for name, answers, counts in (
            ("missing, from lists", reviewed, listed),
            (
                "missing, from label and wrong",
                self.reviewed(rows, looks, with_lists=False),
                1.0 * says_wrong * ~is_fact,
            ),
        ):
            count = missing_total(answers, counts, is_fact)
            if count and not lists_all(answers):
                count = Interval(np.nan, count.low, np.inf)
            figures[name] = count, self.lacking.sum()
        return figures


def coverage(population: Population, draws: int) -> pd.DataFrame:
    random, results = np.random.default_rng(0), defaultdict(list)
    for seed in range(draws):
        rows = review_order(population.strata, population.sample.design, seed, SIZE)
        for slip in SLIPS:
            would_say = (population.wrong[rows, None] != (random.random((SIZE, MOST_LOOKS)) < slip)).astype(int)
            done = reviewed_with_second_looks(population.strata[rows], would_say)
            due = np.where(np.arange(MOST_LOOKS) == 0, would_say, NOT_ASKED)
            for way, looks in (("done", done), ("due", due)):
                answers = (looks != NOT_ASKED).sum()
                for name, (figure, true) in population.figures(rows, looks).items():
                    assert figure is not None
                    ends = figure.low, figure.high, figure.low <= true <= figure.high
                    results[name, way, slip].append((true, figure.estimate, *ends, answers))
    means = pd.DataFrame({key: np.mean(each, 0) for key, each in sorted(results.items())}).T
    columns = ["true", "estimate", "low", "high", "coverage", "answers"]
    return means.set_axis(columns, axis=1).rename_axis(["figure", "second looks", "slips"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("sets", nargs="*", default=["documents", "docred", "webred", "kbp"])
    options = parser.parse_args()
    for name in options.sets:
        show(f"{name}, {options.draws} samples of {SIZE}", coverage(Population(name), options.draws))
