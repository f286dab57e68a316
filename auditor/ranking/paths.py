"""The paths of one or two labelled relations between a pair's entities, within its document or sentence.

Noisy labels tend to omit what a rule implies throughout, such as "A is in B, and B is in C, so A is in C". The labels
cannot tell which paths make rules, but a few verdicts on a path's pairs can.
"""

import numpy as np
import pandas as pd

from auditor.corpus.examples import KEY_COLUMNS, entity_places, of_documents

NO_STEP = -1
MOST_STEPS = 30  # from one entity; a hub's further relations would make the join quadratic


def find_paths(examples: pd.DataFrame, labels: np.ndarray, is_related: np.ndarray, texts: np.ndarray) -> pd.DataFrame:
    """A row for each path from an example's head to its tail.

    `labels` and `texts` are codes [example]. The columns are the example's `row`, the steps `first` and `second`, and
    the rows `first_row` and `second_row` that state them. A step is twice its label's code, plus 1 if it is reversed.
    In a sentence, an example's own label is not among its paths.
    """
    heads, tails = np.split(pd.factorize(np.concatenate(_entities(examples, texts)))[0], 2)
    width = 2 * len(examples)  # more than there are entities, so that one number stands for a pair
    rows = np.flatnonzero(is_related & (heads != tails))
    starts, ends = np.append(heads[rows], tails[rows]), np.append(tails[rows], heads[rows])
    steps = pd.DataFrame({"first": np.append(2 * labels[rows], 2 * labels[rows] + 1), "first_row": np.tile(rows, 2)})
    direct = steps.assign(pair=starts * width + ends, second=NO_STEP, second_row=NO_STEP)

    onward = np.flatnonzero(np.bincount(starts, minlength=width)[starts] > 1)  # from an entity that can be a middle
    onward = pd.DataFrame({"middle": starts[onward], "step": onward}).groupby("middle", sort=False).head(MOST_STEPS)
    first, second = pd.Series(ends, name="middle").reset_index().merge(onward)[["index", "step"]].to_numpy().T
    chains = steps.iloc[first].assign(
        pair=starts[first] * width + ends[second],
        second=steps["first"].to_numpy()[second],
        second_row=steps["first_row"].to_numpy()[second],
    )
    pairs = pd.DataFrame({"pair": heads * width + tails, "row": np.arange(len(examples))})[heads != tails]
    every = pd.concat([direct, chains[starts[first] != ends[second]]])
    paths = pairs.merge(every[every["pair"].isin(pairs["pair"])], on="pair").drop(columns="pair")
    if not of_documents(examples):
        paths = paths[(paths["second"] != NO_STEP) | (paths["first"] != 2 * labels[paths["row"]])]
    return paths.reset_index(drop=True)


def _entities(examples: pd.DataFrame, texts: np.ndarray) -> list[np.ndarray]:
    """Numbers for the heads and the tails, which are shared only within a document or a sentence."""
    if of_documents(examples):
        return [examples[key].to_numpy() for key in KEY_COLUMNS]
    places = entity_places(examples)
    return list(texts.astype(np.int64) * (places.max() + 1) + places)
