"""What the dataset's other labels imply about a pair. Every rule is learned from the dataset itself."""

import numpy as np
import pandas as pd

from auditor.corpus.examples import entity_codes

NEIGHBOURS = 12  # a hub's other edges say little, and would make the join quadratic
LABELS_PER_PAIR = 2
CHAINS_PER_PAIR = 6
CAUTION = 3  # imagined counterexamples to each rule


def implied_relations(examples: pd.DataFrame, negative: str) -> pd.DataFrame:
    """For each example and rule: how often pairs in its position have a relation, which one, and the evidence.

    `elsewhere`: the same pair has a relation in another sentence. `inverse`: the reverse pair has one.
    `chain`: both entities are related to a third.
    """
    heads, tails = entity_codes(examples)
    codes, labels = pd.factorize(examples["label"], sort=True)
    rows = pd.DataFrame(
        {"head": heads, "tail": tails, "label": codes, "related": (examples["label"] != negative).to_numpy()}
    )
    # The work is done once for each entity pair and label, however many sentences repeat it.
    keys = ["head", "tail", "label", "related"]
    row_of = rows.groupby(keys).ngroup().to_numpy()
    rows = rows.groupby(keys).size().rename("count").reset_index().reset_index(names="row")
    rows = rows[rows["head"] != rows["tail"]]
    edges = rows[rows["related"]].sort_values("count", ascending=False, kind="stable")
    edges = edges.groupby(["head", "tail"]).head(LABELS_PER_PAIR).rename(columns={"label": "pattern"})
    edges, rows = edges.drop(columns=["row", "related"]), rows.drop(columns="count")
    backward = edges.rename(columns={"head": "tail", "tail": "head"})
    same = rows.merge(edges, on=["head", "tail"])
    matches = {
        "elsewhere": same[(same["label"] != same["pattern"]) | (same["count"] > 1)],
        "inverse": rows.merge(backward, on=["head", "tail"]),
        "chain": rows.merge(_chains(rows, edges, backward, len(labels)), on=["head", "tail"]),
    }
    names = np.array([*labels, ""], object)
    implied = {}
    for rule, matched in matches.items():
        best = _strongest(matched).reindex(row_of)
        pattern = best["pattern"].fillna(-1).to_numpy(int)
        implied[rule] = best["rate"].fillna(0).to_numpy(np.float32)
        implied[f"{rule}_relation"] = names[best["implied"].fillna(-1).to_numpy(int)]
        if rule == "chain":
            first, second = np.divmod(pattern, 2 * len(labels))
            implied["chain_from"] = np.where(
                pattern < 0, "", names[first % len(labels)] + " and " + names[second % len(labels)]
            )
        else:
            implied[f"{rule}_from"] = names[pattern]
    return pd.DataFrame(implied)


def _chains(rows: pd.DataFrame, edges: pd.DataFrame, backward: pd.DataFrame, labels: int) -> pd.DataFrame:
    steps = pd.concat([edges, backward.assign(pattern=backward["pattern"] + labels)])
    steps = steps.sort_values("count", ascending=False, kind="stable").drop(columns="count")
    first = steps.groupby("head").head(NEIGHBOURS).rename(columns={"tail": "middle", "pattern": "first"})
    second = steps.rename(columns={"head": "middle", "pattern": "second"})
    pairs = rows[["head", "tail"]].drop_duplicates()
    found = []
    for start in range(0, len(pairs) + 1, 200_000):
        chains = pairs.iloc[start : start + 200_000].merge(first, on="head").merge(second, on=["middle", "tail"])
        chains = chains[["head", "tail"]].assign(pattern=chains["first"] * 2 * labels + chains["second"])
        found.append(chains.drop_duplicates().groupby(["head", "tail"]).head(CHAINS_PER_PAIR))
    return pd.concat(found)


def _strongest(matched: pd.DataFrame) -> pd.DataFrame:
    """By row: its pattern that most often comes with a relation, counting each entity pair once."""
    by_pattern = matched.groupby("pattern")["related"]
    usual = matched[matched["related"]].groupby(["pattern", "label"]).size().sort_values(kind="stable").reset_index()
    rules = pd.DataFrame(
        {"rate": by_pattern.sum() / (by_pattern.size() + CAUTION), "implied": usual.groupby("pattern")["label"].last()}
    )
    scored = matched[["row", "pattern"]].join(rules, on="pattern")
    return scored.sort_values("rate", kind="stable").drop_duplicates("row", keep="last").set_index("row")


def usual_types(examples: pd.DataFrame) -> np.ndarray:
    """How usual the rarer of an example's two types is for its label, from near 0 to 1."""
    usual = np.ones(len(examples), np.float32)
    for role in ("head", "tail"):
        typed = examples.loc[examples[f"{role}_type"] != "", ["label", f"{role}_type"]]
        seen = typed.groupby(["label", f"{role}_type"])["label"].transform("size")
        # Where a label's types are all rare, one more rare type is no surprise.
        typical = seen.groupby(typed["label"]).transform("median")
        usual[typed.index] = np.minimum(usual[typed.index], seen / typical)
    return usual
