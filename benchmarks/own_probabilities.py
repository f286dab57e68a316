"""`auditor.rank` against cleanlab on the same probabilities, with planted noise. Usage: own_probabilities.py

The ranking was designed with noise that was planted in other sets: SemEval and CoNLL04.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from common import WORK, data_path, show
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import MultinomialNB

import auditor
from auditor.corpus.splits import COLUMNS

ROWS, RELATIONS, NOISE = 2000, 12, 0.1
MODELS = {
    "linear": SGDClassifier("log_loss", alpha=1e-4, max_iter=10, tol=None, random_state=0),
    "naive Bayes": MultinomialNB(alpha=0.05),
}


def clean_sets() -> Iterator[tuple[str, pd.DataFrame]]:
    """Examples of each set's commonest labels, without those that are known to be wrong."""
    for name, path in {"wiki80": "formats/wiki80/dev.txt", "kbp": "bench/kbp", "docred": "bench/docred"}.items():
        examples = auditor.Audit(WORK / name).load(data_path(path)).examples
        if (truth := data_path(path) / "truth.csv").exists():
            examples = examples[examples["id"].isin(pd.read_csv(truth, dtype={"id": str}).query("wrong == 0")["id"])]
        examples = examples[examples["label"].isin(examples["label"].value_counts().index[:RELATIONS])]
        yield name, examples.sample(frac=1, random_state=0)[:ROWS][COLUMNS]


def noisy_labels(true: np.ndarray) -> dict[str, np.ndarray]:
    """`true` numbers the labels from the commonest."""
    random, count = np.random.default_rng(0), true.max() + 1
    others = {
        "any other": (true + random.integers(1, count, len(true))) % count,
        "one fixed other": (true + 1) % count,
        "by frequency": random.permutation(true),
    }
    return {name: np.where(random.random(len(true)) < NOISE, other, true) for name, other in others.items()}


def words(example) -> list[str]:
    text, head, tail = (
        example.text.lower(),
        (example.head_start, example.head_end),
        (example.tail_start, example.tail_end),
    )
    first, second = sorted([head, tail])
    parts = {
        "head": text[slice(*head)],
        "tail": text[slice(*tail)],
        f"between {first == head}": text[first[1] : second[0]],
    }
    return [
        example.head_type + example.tail_type,
        *(f"{part} {word}" for part in parts for word in parts[part].split()),
    ]


def compare(examples: pd.DataFrame) -> Iterator[dict]:
    names, features = (
        examples["label"].value_counts().index,
        TfidfVectorizer(analyzer=words).fit_transform(examples.itertuples()),
    )
    true = names.get_indexer(examples["label"])
    for noise, given in noisy_labels(true).items():
        for name, model in MODELS.items():
            with warnings.catch_warnings(action="ignore"):  # labels with fewer examples than folds
                matrix = cross_val_predict(model, features, given, cv=5, method="predict_proba")
            ranked = auditor.rank(examples.assign(label=names[given]), matrix, names[np.unique(given)])
            scores, wrong = ranked["score"][examples.index], given != true
            quality = get_label_quality_scores(np.unique(given, return_inverse=True)[1], matrix)
            yield {
                "noise": noise,
                "model": name,
                "cleanlab": roc_auc_score(wrong, -quality),
                "auditor": roc_auc_score(wrong, scores),
                "wrong": wrong.mean(),
                "mean score": scores.mean(),
                "wrong over 0.5": wrong[scores > 0.5].mean(),
                "mean score over 0.5": scores[scores > 0.5].mean(),
            }


if __name__ == "__main__":
    for title, clean in clean_sets():
        show(title, pd.DataFrame(compare(clean)).set_index(["noise", "model"]))
