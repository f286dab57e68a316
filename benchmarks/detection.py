"""How well each method finds wrong labels. Usage: detection.py [--cleanlab] SET...

With --cleanlab, its text recipe is run too, which takes minutes.
"""

import sys

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from common import TRIPLE_SETS, show
from noisy_sets import NoisySet, noisy_set
from sklearn.metrics import average_precision_score, roc_auc_score
from weights import unseen_weights

from auditor.corpus.examples import Directed
from auditor.predictions.current import predictions_of
from auditor.ranking.claims import Ranker
from auditor.ranking.proposals import Proposals
from auditor.ranking.suspects import in_order
from auditor.ranking.taught import Taught
from auditor.signals.weights import Weights, bundled_weights
from auditor.store.ledger import Judgement

REVIEWS, ROUND = 500, 50


def measure(scores: np.ndarray, wrong: np.ndarray, missing: np.ndarray) -> dict[str, float]:
    found = {"AP": average_precision_score(wrong, scores), "ROC AUC": roc_auc_score(wrong, scores)}
    if missing.any():
        found["AP among P0"] = average_precision_score(wrong[missing], scores[missing])
    first = np.lexsort((np.random.default_rng(0).random(len(scores)), -scores))[:REVIEWS]
    return found | {"errors in 500 reviews": wrong[first].sum()}


def reviewed(ranker: Ranker, truth: pd.DataFrame) -> dict[str, float]:
    """The truth plays the reviewer. A review of an exact duplicate settles its copies, and counts once."""
    holds = [tuple(map(_directed, filter(None, each.split("|")))) for each in truth["holds"]]
    wrong, findings, labels = truth["wrong"].to_numpy(bool), {}, ranker.examples["label"]
    for _ in range(REVIEWS // ROUND):
        for row in in_order(Proposals(ranker.fit(Taught(findings)))).index[:ROUND].tolist():
            own = (Directed(labels[row]),)
            findings[row] = Judgement(holds=holds[row], rejected=own) if wrong[row] else Judgement(holds=own)
    found = {"errors in 500 reviews": wrong[list(findings)].sum()}
    if (lacking := wrong & ranker.missing).any():
        before, after = (_right_suggestions(ranker, each, holds)[lacking] for each in (Taught(), Taught(findings)))
        is_open = ~np.isin(np.flatnonzero(lacking), list(findings))
        found |= {
            "right suggestions": before.mean(),
            "after reviews": after.mean(),
            "unreviewed": after[is_open].mean(),
        }
    return found


def _right_suggestions(ranker: Ranker, taught: Taught, holds: list[tuple[Directed, ...]]) -> np.ndarray:
    best = Proposals(ranker.fit(taught)).of(np.flatnonzero(ranker.missing)).drop_duplicates("row")
    right = np.zeros(len(holds), bool)
    right[best["row"]] = [Directed(each.label, each.reversed) in holds[each.row] for each in best.itertuples()]
    return right


def _directed(written: str) -> Directed:
    label = written.removesuffix(":reversed")
    return Directed(label, label != written)


def ours(noisy: NoisySet, weights: Weights) -> dict[str, float]:
    """On the rows that have truth. The reviewer is shown only those."""
    known = np.flatnonzero(~np.isnan(noisy.wrong))
    ranker = Ranker(noisy.ranker.examples, noisy.ranker.signals, noisy.ranker.negative, weights).subset(known)
    scores = ranker.fit(Taught()).probability
    return measure(scores, noisy.wrong[known], ranker.missing) | reviewed(ranker, noisy.truth.iloc[known])


def compare(name: str, *, with_recipe: bool) -> pd.DataFrame:
    noisy = noisy_set(name)
    examples, known = noisy.store.examples, ~np.isnan(noisy.wrong)
    if name in TRIPLE_SETS:  # no classifier is trained on them
        signals = noisy.ranker.signals
        baselines = {"names' words alone": signals["words_absent"], "the reader alone": signals["label_not_stated"]}
    else:
        predictions = predictions_of(noisy.store)
        codes = pd.Index(predictions.run.labels).get_indexer(examples["label"])
        baselines = {
            "disagreement": (examples["label"] != predictions.table["prediction"]).to_numpy(float),
            "cleanlab on our probabilities": -get_label_quality_scores(codes, np.array(predictions.probabilities())),
        }
    if with_recipe:
        from cleanlab_recipe import recipe_probabilities

        codes = pd.factorize(examples["label"], sort=True)[0]
        baselines["cleanlab's text recipe"] = -get_label_quality_scores(codes, recipe_probabilities(name, examples))
    wrong, missing = noisy.wrong[known], noisy.ranker.missing[known]
    results = {"random": measure(np.zeros(len(wrong)), wrong, missing)}
    results["random"]["errors in 500 reviews"] = REVIEWS * wrong.mean()
    results |= {method: measure(np.asarray(scores)[known], wrong, missing) for method, scores in baselines.items()}
    results["auditor"] = ours(noisy, unseen_weights(name))
    results["auditor, with weights that have seen this set"] = ours(noisy, bundled_weights())
    return pd.DataFrame(results).T


if __name__ == "__main__":
    for benchmark in (argument for argument in sys.argv[1:] if argument != "--cleanlab"):
        show(benchmark, compare(benchmark, with_recipe="--cleanlab" in sys.argv))
