"""The paths of one or two labelled relations between a pair's entities, within its document or sentence.

Noisy labels tend to omit what a rule implies throughout, such as "A is in B, and B is in C, so A is in C". The labels
cannot tell which paths make rules, but a few verdicts on a path's pairs can.
"""

import numpy as np
import pandas as pd

from auditor.corpus.examples import KEY_COLUMNS, of_documents

NO_STEP = -1
MOST_STEPS = 30  # from one entity; a hub's further relations would make the join quadratic


def find_paths(examples: pd.DataFrame, labels: np.ndarray, is_related: np.ndarray, texts: np.ndarray) -> pd.DataFrame:
    """A row for each path from an example's head to its tail.

    `labels` and `texts` are codes [example]. The columns are the example's `row`, the steps `first` and `second`, and
    the rows `first_row` and `second_row` that state them. A step is twice its label's code, plus 1 if it is reversed.
    In a sentence, an example's own label is not among its paths.
    """
    heads, tails = _entities(examples, texts)
    pairs = pd.DataFrame({"head": heads, "tail": tails, "row": np.arange(len(examples))})
    facts = pairs.assign(step=2 * labels)[is_related & (heads != tails)].drop_duplicates(["head", "tail", "step"])
    backward = facts.rename(columns={"head": "tail", "tail": "head"}).assign(step=facts["step"] + 1)
    steps = pd.concat([facts, backward], ignore_index=True)
    first = steps.rename(columns={"step": "first", "row": "first_row"})
    second = steps.groupby("head", sort=False).head(MOST_STEPS)
    second = second.rename(columns={"head": "middle", "step": "second", "row": "second_row"})
    chains = first.rename(columns={"tail": "middle"}).merge(second, on="middle").drop(columns="middle")
    every = pd.concat([first.assign(second=NO_STEP, second_row=NO_STEP), chains[chains["head"] != chains["tail"]]])
    paths = pairs.merge(every, on=["head", "tail"]).drop(columns=["head", "tail"])
    if not of_documents(examples):
        paths = paths[(paths["second"] != NO_STEP) | (paths["first"] != 2 * labels[paths["row"]])]
    return paths.reset_index(drop=True)


def _entities(examples: pd.DataFrame, texts: np.ndarray) -> list[np.ndarray]:
    """Numbers for the heads and the tails, which are shared only within a document or a sentence."""
    if of_documents(examples):
        return [examples[key].to_numpy() for key in KEY_COLUMNS]
    width = int(examples[["head_end", "tail_end"]].to_numpy().max()) + 1
    spans = ((examples[f"{role}_start"], examples[f"{role}_end"]) for role in ("head", "tail"))
    return [(texts.astype(np.int64) * width + start.to_numpy()) * width + end.to_numpy() for start, end in spans]
