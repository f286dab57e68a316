"""A second opinion on whether a pair is related at all, from a linear model of its types, distance and nearby words.

It errs differently from the routing model, so the two together are better than either. Its features and its
penalty were chosen on the benchmarks of missing relations.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import reverse_rows, sentence_keys, swapped
from auditor.relations import Relations
from auditor.signals.detectors import model_doubt
from auditor.signals.signal import MISSING, Feature, Found, Reason, Signal, SignalInputs

FOLDS = 5
TRAINING_ROWS = 100_000
SCORED_ROWS = 400_000  # those likeliest to be related, by the model and then by their distance
NEARBY_CHARACTERS = 40
CLOSE_WORDS = 12


def find(inputs: SignalInputs) -> Found:
    odds, first = np.full(len(inputs.examples), np.nan), model_doubt.related_log_odds(inputs)
    if inputs.has_text:
        examples = inputs.without_evidence
        order = np.lexsort(((examples["head_start"] - examples["tail_start"]).abs(), -first))
        rows = np.sort(order[inputs.no_relation[order]][:SCORED_ROWS])
        odds[rows] = related_log_odds(examples, inputs.relations.negative, rows)
    # With no second opinion, the first takes its weight.
    either = np.where(np.isnan(odds), first, odds)
    columns = {
        "words_related": inputs.no_relation * either,
        "words_above_usual": np.nan_to_num(odds - pd.Series(odds).mean()).astype(np.float32),
        "has_word_pattern": ~np.isnan(odds),
    }
    return Found(columns)


def related_log_odds(examples: pd.DataFrame, negative: str, rows: np.ndarray) -> np.ndarray:
    """Out of fold, for the examples at `rows`. NaN if either class is too small to learn from.

    A pair that is listed in one direction only is scored in both, and gets the mean odds.
    """
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.linear_model import LogisticRegression

    related = (examples["label"] != negative).to_numpy()
    if not len(rows) or min(related.sum(), (~related).sum()) < 10 * FOLDS:
        return np.full(len(rows), np.nan)
    fold = sentence_keys(examples["text"]) % FOLDS
    once = ~related & (reverse_rows(examples) < 0)
    training = np.random.default_rng(0).permutation(len(examples))[:TRAINING_ROWS]
    used = np.union1d(training, rows)
    origin = np.concatenate([used, used[once[used]]])
    table = pd.concat([examples.iloc[used], swapped(examples.iloc[used[once[used]]])])
    features = FeatureHasher(2**18, input_type="string").transform(map(_features, table.itertuples()))
    odds = np.full(len(origin), np.nan)
    for number in np.unique(fold[rows]):
        learn, judge = np.isin(origin, training) & (fold[origin] != number), fold[origin] == number
        if len(np.unique(related[origin[learn]])) == 2:
            model = LogisticRegression(C=0.2, solver="liblinear", dual=True, tol=0.1, random_state=0)
            model.fit(features[learn], related[origin[learn]], np.where(once[origin[learn]], 0.5, 1.0))
            odds[judge] = np.exp(model.decision_function(features[judge]))
    return np.log(pd.Series(odds).groupby(origin).mean()[rows].to_numpy())


def _features(example: Any) -> list[str]:
    text = example.text
    spans = {"head": (example.head_start, example.head_end), "tail": (example.tail_start, example.tail_end)}
    first, second = sorted(spans.values())
    order = "forward" if first == spans["head"] else "backward"
    written = text[first[1] : second[0]].split()
    between = [word.lower() for word in written]
    types = {
        "head": example.head_type or _shape(text, *spans["head"]),
        "tail": example.tail_type or _shape(text, *spans["tail"]),
    }
    pair = f"{types['head']} {types['tail']}"
    distance = int(1.5 * np.log2(len(between) + 1))
    features = [
        pair,
        f"{pair} {order}",
        f"{pair} {order} {distance}",
        f"{order} {distance}",
        f"{pair} {order} opens {first[0] < 5}",
    ]
    features += [f"{pair} {order} between {word}" for word in {*between[:2], *between[-3:]}]
    features += [f"{order} starts {between[:1]}", f"{order} ends {between[-1:]}", f"{order} closes {between[-2:]}"]
    outline = ["Name" if word[0].isupper() else word for word in written]
    features += [f"{pair} {order} among {word}" for word in {*outline} if len(outline) < CLOSE_WORDS]
    features += [f"{pair} {order} {mark} {min(4, outline.count(mark))}" for mark in ("Name", ",")]
    names = {role: text[start:end].lower().split() or [""] for role, (start, end) in spans.items()}
    features += [f"{order} outline {outline[:6]}", f"{pair} share {not set(names['head']).isdisjoint(names['tail'])}"]
    for role, other in (("head", "tail"), ("tail", "head")):
        (start, end), last = spans[role], names[role][-1]
        features += [f"{role} {types[other]} has {word}" for word in {*names[role][:CLOSE_WORDS]}]
        before = text[max(0, start - NEARBY_CHARACTERS) : start].lower().split()[-1:]
        after = text[end : end + NEARBY_CHARACTERS].lower().split()[:1]
        features += [
            f"{role} {types[other]} {each}"
            for each in (f"is {last}", f"ends {last[-3:]}", f"after {before}", f"before {after}")
        ]
    return features


def _shape(text: str, start: int, end: int) -> str:
    """Stands in for a missing type."""
    return "number" if text[end - 1].isdigit() else "name" if text[start].isupper() else "word"


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if example.has_word_pattern:
        typed = example.head_type and example.tail_type
        pairs = f"{example.head_type}-{example.tail_type} pairs" if typed else "pairs"
        yield Reason(f"{pairs} with such words around them usually have a relation", ("words_related",))


SIGNAL = Signal("word patterns", (Feature("words_related", MISSING, 0.3),), find, reasons)
