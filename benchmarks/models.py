"""The differences between models' estimated F1 on `tacred`, with truth as the reviewer. Usage: models.py [DRAWS]"""

import sys

import numpy as np
import pandas as pd
from common import data_path, default_audit, show

from auditor.corpus.examples import Directed
from auditor.estimates.corrected_f1 import Corrected, differences_from_best, estimated_f1
from auditor.estimates.reviewed import Reviewed
from auditor.predictions.current import predictions_of
from auditor.ranking.suspects import Listing
from auditor.ranking.taught import Taught
from auditor.review.policy import Decision
from auditor.stats.designs import dispute, review_order, stratify
from auditor.stats.intervals import Interval, Rate
from auditor.stats.scores import score
from auditor.store.folder import Store
from auditor.store.ledger import Judgement
from auditor.store.samples import ESTIMATE, Sample, packed

SIZE, TOP = 400, 5


def verdict(row: int, label: str, holds: str, negative: str, *, is_bare: bool) -> Decision:
    is_named = label == holds or not is_bare
    said = Judgement(holds=(Directed(holds),), complete=True) if is_named else Judgement(rejected=(Directed(label),))
    return Decision(row, label, negative, said, {}, None, frozenset(), [])


def holding(intervals: dict[str, Interval] | dict[str, Rate], truth: pd.Series) -> pd.DataFrame:
    rows = {
        name: (each.low <= truth[name] <= each.high, 100 * (each.high - each.low)) for name, each in intervals.items()
    }
    return pd.DataFrame(rows, ["coverage", "width"], dtype=float).T


def draws(store: Store, truth: pd.Series, models: pd.DataFrame, count: int, *, leans: bool, is_bare: bool) -> pd.Series:
    labels, negative = store.examples["label"], store.negative
    true_f1 = models.apply(lambda predicted: score(truth, predicted, negative).f1).sort_values(ascending=False)
    is_negative, scores = (labels == negative).to_numpy(), Listing(store).scores(Taught())
    strata, design = stratify(is_negative, scores, disputed=dispute(models) if leans else None)
    sample, results = Sample(ESTIMATE, 0, [], design=design, packed_strata=packed(strata)), []
    for seed in range(count):
        rows = review_order(strata, design, seed, SIZE)
        drawn = zip(rows, labels.iloc[rows], truth.iloc[rows], strict=True)
        reviewed = Reviewed(sample, rows, [verdict(*each, negative, is_bare=is_bare) for each in drawn])
        corrected = {name: own for name in models if (own := Corrected.of(labels, models[name], reviewed, negative))}
        f1s = {name: f1 for name, own in corrected.items() if (f1 := estimated_f1(own))}
        differences = differences_from_best(corrected, {name: each.estimate for name, each in f1s.items()})
        best = next(iter(differences))
        paired, alone = holding(differences, true_f1 - true_f1[best]).drop(best), holding(f1s, true_f1)
        _, low, high = reviewed.design.share(reviewed.wrong)
        results.append(
            {
                **paired.mean(),
                **paired[paired.index.isin(true_f1.index[:TOP])].mean().add_prefix("top five's "),
                "true best kept": differences[true_f1.index[0]].high >= 0,
                "told apart": np.mean([differences[name].high < 0 for name in paired.index]),
                **alone.mean().add_prefix("F1's "),
                "rate's coverage": low <= (labels != truth).mean() <= high,
                "rate's width": 100 * (high - low),
            }
        )
    return pd.DataFrame(results).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    store = Store(default_audit("tacred").folder)
    holds = pd.read_csv(data_path("bench/tacred/truth.csv"), dtype=str).set_index("id")["holds"]
    truth, models = store.examples["id"].map(holds), predictions_of(store).by_model()
    given_f1 = models.apply(lambda predicted: score(store.examples["label"], predicted, store.negative).f1)
    five, two = (models[given_f1.nlargest(size).index] for size in (TOP, 2))
    cases = {
        "all": (models, True, False),
        "all, bare": (models, True, True),
        "five": (five, True, False),
        "five, not leaning": (five, False, False),
        "five, bare": (five, True, True),
        "two": (two, True, False),
    }
    table = {
        name: draws(store, truth, own, count, leans=leans, is_bare=is_bare)
        for name, (own, leans, is_bare) in cases.items()
    }
    show(f"{count} draws of {SIZE}", pd.DataFrame(table))
