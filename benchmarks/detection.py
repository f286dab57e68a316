"""How well each method finds wrong labels. Usage: detection.py SEEDS BENCHMARK..."""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from cleanlab_recipe import recipe_probabilities
from common import default_audit, show, truth
from sklearn.metrics import average_precision_score, roc_auc_score

from auditor.signals.ranking import Ranker
from auditor.store.folder import Store

REVIEWS, ROUND = 500, 50
ABLATIONS = {
    "routing model": ["model"],
    "word patterns": ["words"],
    "entailment": ["entailment", "label_entailment"],
    "structure": ["inverse", "chain", "elsewhere", "types"],
}
Order = Callable[[dict[int, bool | None]], np.ndarray]


def measure(
    scores: np.ndarray, wrong: np.ndarray, missing: np.ndarray, next_rows: Order | None = None
) -> dict[str, float]:
    """On the rows that have truth. The simulated reviewer is shown only those."""
    known = ~np.isnan(wrong)
    found = {
        "AP": average_precision_score(wrong[known], scores[known]),
        "ROC AUC": roc_auc_score(wrong[known], scores[known]),
    }
    if missing.any():
        found["AP among P0"] = average_precision_score(wrong[known & missing], scores[known & missing])
    order = np.lexsort((np.random.default_rng(0).random(len(scores)), -scores))
    first = order[known[order]][:REVIEWS]
    found |= {"missing in 500": wrong[first] @ missing[first], "unsupported in 500": wrong[first] @ ~missing[first]}
    reviewed: dict[int, bool | None] = dict.fromkeys(np.flatnonzero(~known).tolist())
    for start in range(0, REVIEWS, ROUND):
        rows = next_rows(reviewed) if next_rows else first[start:]
        reviewed |= {int(row): bool(wrong[row]) for row in rows[:ROUND]}
    return found | {"errors in 500 reviews": sum(map(bool, reviewed.values()))}


def ours(store: Store, signals: pd.DataFrame, wrong: np.ndarray) -> dict[str, float]:
    ranker = Ranker(store.examples, signals, store.negative)
    rows, ranked_scores = ranker.rank({})
    return measure(ranked_scores[np.argsort(rows)], wrong, ranker.missing, lambda reviewed: ranker.rank(reviewed)[0])


def compare(name: str, seed: int) -> pd.DataFrame:
    store = Store(default_audit(name, seed).folder)
    examples, signals = store.examples, store.table("signals")
    wrong, missing = truth(name, examples["id"]), (examples["label"] == store.negative).to_numpy()
    codes = pd.factorize(examples["label"], sort=True)[0]
    baselines = {
        "disagreement": (examples["label"] != store.predictions["prediction"]).to_numpy(float),
        "cleanlab's text recipe": -get_label_quality_scores(codes, recipe_probabilities(name, examples)),
        "cleanlab on our probabilities": -get_label_quality_scores(codes, np.array(store.probabilities())),
    }
    results = {method: measure(scores, wrong, missing) for method, scores in baselines.items()}
    results["auditor"] = ours(store, signals, wrong)
    for signal, columns in ABLATIONS.items():
        results[f"  without {signal}"] = ours(store, signals.assign(**dict.fromkeys(columns, 0.0)), wrong)
    return pd.DataFrame(results).T


if __name__ == "__main__":
    for benchmark in sys.argv[2:]:
        runs = pd.concat([compare(benchmark, seed) for seed in range(int(sys.argv[1]))]).groupby(level=0, sort=False)
        show(f"{benchmark}: mean over {sys.argv[1]} seeds", runs.mean())
        show(f"{benchmark}: auditor's lowest and highest", runs.get_group("auditor").agg(["min", "max"]))
