"""Which claims to put to the entailment model, and what its answers say about each label."""

import numpy as np
import pandas as pd

from auditor.corpus.relations import Relations
from auditor.signals.taught import REVERSED

MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
BUDGET = 50_000
WORTH_ASKING = 0.25  # a no-relation pair with a lower score stays low whatever the answer
AT_RANDOM_PER_LABEL = 30
CONTEXT_CHARACTERS = 300
SHRINKAGE = 5


def choose_claims(examples: pd.DataFrame, signals: pd.DataFrame, relations: Relations, budget: int) -> pd.DataFrame:
    """Rows with `row`, `sentence`, `claim`, and `typical` for those that stand for their label.

    A relation label is asked about itself, and a no-relation pair about its suggested relation. Within the budget,
    each label first gets some examples at random, and then the most doubted examples get the rest.
    """
    is_negative = (examples["label"] == relations.negative).to_numpy()
    claimed = signals["suggestion"].where(is_negative, examples["label"])
    known = {name: relations[name.removesuffix(REVERSED)] for name in claimed.unique()}
    sayable = claimed.isin([name for name, relation in known.items() if relation.can_be_said]).to_numpy()
    scores = signals["score"].to_numpy()
    doubted = np.argsort(-scores, kind="stable")
    negatives = doubted[(is_negative & sayable & (scores > WORTH_ASKING))[doubted]][: budget // 3]
    positives = doubted[(~is_negative & sayable)[doubted]]
    typical = positives
    if len(positives) > (room := budget - len(negatives)):
        shuffled = examples["label"].iloc[np.random.default_rng(0).permutation(positives)]
        typical = shuffled.groupby(shuffled).head(AT_RANDOM_PER_LABEL).index.to_numpy()[: room // 2]
        positives = pd.unique(np.concatenate([typical, positives]))[:room]
    rows = np.sort(np.concatenate([positives, negatives]))
    sentences, claims = [], []
    for example, name in zip(examples.iloc[rows].itertuples(), claimed.iloc[rows].tolist(), strict=True):
        spans = (example.head_start, example.head_end), (example.tail_start, example.tail_end)
        head, tail = (example.text[start:end][:CONTEXT_CHARACTERS] for start, end in spans)
        sentences.append(_around(example.text, *sorted(spans)))
        claims.append(known[name].statement(*((tail, head) if name.endswith(REVERSED) else (head, tail))))
    texts = pd.DataFrame({"sentence": sentences, "claim": claims}, dtype="str")
    return texts.assign(row=rows, typical=np.isin(rows, typical))


def _around(text: str, first: tuple[int, int], second: tuple[int, int]) -> str:
    """A long text is cut away from the entities, so that the model's own limit never cuts them off."""
    start, end = max(0, first[0] - CONTEXT_CHARACTERS), max(first[1], second[1]) + CONTEXT_CHARACTERS
    if second[0] - first[1] <= 2 * CONTEXT_CHARACTERS:
        return text[start:end]
    return f"{text[start : first[1] + CONTEXT_CHARACTERS]} ... {text[second[0] - CONTEXT_CHARACTERS : end]}"


def entailment_by_example(labels: pd.Series, answers: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each example's log-odds of entailment, and its label's usual log-odds. NaN where there are none."""
    own = np.full(len(labels), np.nan)
    if answers.empty:
        return own, own
    own[answers["row"]] = answers["log_odds"]
    typical = answers[answers["typical"]]
    overall = typical["log_odds"].mean()
    by_label = typical["log_odds"].groupby(labels.iloc[typical["row"]].to_numpy())
    usual = (by_label.sum() + SHRINKAGE * overall) / (by_label.size() + SHRINKAGE)
    return own, labels.map(usual).to_numpy(float)
