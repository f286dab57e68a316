"""Choosing among a label's candidate wordings, by what its own sentences state."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from auditor.relations import Relation, Relations
from auditor.signals.reader.claims import ClaimWriter

# Chosen on the benchmarks' own labels, with their wording guessed.
FEWEST_EXAMPLES = 3
EXAMPLES = (5, 16)  # for every candidate, and then for the best two if they are close
# A reader is lenient with clumsy claims, so a less likely candidate must be stated by this much more of the sentences.
OTHER_FORM, OTHER_DIRECTION = 0.1, {"guessed": 0.12, "bundled": 0.3}
CLEAR_LEAD = 0.25

Ask = Callable[[pd.DataFrame], np.ndarray]  # the claims' log-odds, and NaN where the budget has run out


def in_turn(labels: pd.Series) -> pd.Series:
    """Each example's place in a fixed, random order of its label's examples."""
    shuffled = labels.sample(frac=1, random_state=0)
    return shuffled.groupby(shuffled).cumcount().sort_index()


def choose_wording(writer: ClaimWriter, relations: Relations, ask: Ask) -> dict[str, str]:
    """The candidate that a label's own sentences state most, where that is not its first.

    The largest labels are tried first. `relations` has no choices yet.
    """
    from scipy.special import expit

    labels = writer.examples["label"]
    sizes, places = labels.value_counts(), in_turn(labels)
    members = places[places < max(EXAMPLES)].sort_values().groupby(labels).groups
    open_labels = [label for label in sizes.index[sizes >= FEWEST_EXAMPLES] if relations[label].candidates]
    contenders = {label: list(relations[label].candidates) for label in open_labels}
    chosen = {}
    for count in EXAMPLES:
        trials = [(row, each) for label, ways in contenders.items() for row in members[label][:count] for each in ways]
        if not trials:
            break
        rows, wordings = zip(*trials, strict=True)
        asked = writer.worded(np.array(rows), wordings)
        # Tempered, so that a few sentences that state a wording outweigh how firmly the others do not.
        asked["stated"] = expit(ask(asked) / 2)
        for label, table in asked.groupby(labels.iloc[asked["row"]].to_numpy()):
            relation = relations[str(label)]
            stated = table.pivot(index="row", columns="wording", values="stated").dropna()
            contenders[str(label)] = []
            if len(stated) >= FEWEST_EXAMPLES:
                best = (stated.mean() - _handicaps(relation)).nlargest(2)
                chosen[str(label)] = best.index[0]
                contenders[str(label)] = best.index.tolist() if best.iloc[0] - best.iloc[1] < CLEAR_LEAD else []
    return {label: wording for label, wording in chosen.items() if wording != relations[label].wording}


def _handicaps(relation: Relation) -> pd.Series:
    is_turned, form = np.divmod(np.arange(len(relation.candidates)), len(relation.candidates) // 2)
    return pd.Series(OTHER_FORM * (form > 0) + OTHER_DIRECTION[relation.source] * is_turned, relation.candidates)
