"""What the dataset's other labels imply about a pair. Every rule is learned from the dataset itself."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.corpus.examples import KEY_COLUMNS, entity_codes, mentions, of_documents, pair_columns, swapped
from auditor.relations import ITEM, Relations
from auditor.relations.relation import turned
from auditor.signals.signal import MISSING, Feature, Found, Offer, Reason, Signal, SignalInputs

NEIGHBOURS = 12  # a hub's other edges say little, and would make the join quadratic
LABELS_PER_PAIR = 2
CHAINS_PER_PAIR = 6
CAUTION = 3  # imagined counterexamples to each rule
INVERSE_RULE = "where the reverse pair is {}"
TEXTS = ["inverse_from", "elsewhere_from", "chain_from", "chain_first", "chain_second", "chain_via"]


def find(inputs: SignalInputs) -> Found:
    missing, index = inputs.missing, inputs.examples.index
    if not inputs.has_text or not missing.any():
        return Found(dict.fromkeys(TEXTS, pd.Series("", index, dtype="str")))
    implied = implied_relations(inputs.examples, inputs.relations.negative)
    texts = {name: implied[name].where(missing, "") for name in TEXTS}
    reverse = texts["inverse_from"]
    # An inverse is sure to hold only where the same sentence or document has the reverse pair.
    inverses, pair = inverse_labels(inputs), pair_columns(inputs.examples)
    having = inputs.examples[inputs.examples["label"].map(inverses) != ""]
    backward = swapped(having[[*pair, "label"]]).drop_duplicates(pair)
    opposite = inputs.examples[pair].merge(backward, how="left", on=pair)["label"].set_axis(index).where(missing)
    inverse = opposite.map(inverses).astype("str").fillna("")
    features = {
        "reverse_related": reverse != "",  # any relation the other way round says that the two are connected
        "known_inverse": inverse != "",
        "inverse": missing * implied["inverse"],
        "chain": missing * implied["chain"],
        "elsewhere": missing * implied["elsewhere"],
    }
    offers = [
        Offer(texts["elsewhere_from"], 0.7),
        Offer(implied["inverse_relation"].where(missing, ""), 0.8, rule=INVERSE_RULE.format("") + reverse),
        Offer(inverse, 0.9, rule=INVERSE_RULE.format("") + opposite),
    ]
    return Found({**features, **texts}, offers)


def inverse_labels(inputs: SignalInputs) -> dict[str, str]:
    """Each label's inverse among the labels: a property's own, or else one whose wording is its own turned round."""
    relations = {label: inputs.relations[label] for label in inputs.examples["label"].unique()}
    by_wording = {each.wording: label for label, each in relations.items() if not each.direction_is_guessed}
    inverses = {}
    for label, each in relations.items():
        if each.id:
            known = [each.inverse, *inputs.links.get(label, {}).get("inverse", ())]
        else:
            known = [] if each.direction_is_guessed else [by_wording.get(turned(each.wording), "")]
        inverses[label] = next((other for other in known if other in relations), "")
    return inverses


class Entities(NamedTuple):
    heads: np.ndarray
    tails: np.ndarray
    names: np.ndarray  # by code


def _entities(examples: pd.DataFrame) -> tuple[Entities, Entities]:
    """Those of the whole dataset, and those of the graph that inverses and chains are in.

    A document is a graph of its own, and sentences make one together. Across the dataset, entities of one name are
    one, unless they have a Wikidata id or a document's concept id: other ids may hold within one source only.
    """
    if in_documents := of_documents(examples):
        codes = pd.factorize(examples[KEY_COLUMNS].to_numpy().ravel("F"))[0]
    else:
        codes = np.concatenate(entity_codes(examples))
    first = np.unique(codes, return_index=True)[1]
    firsts = {
        "head": examples.iloc[first[first < len(examples)]],
        "tail": examples.iloc[first[first >= len(examples)] - len(examples)],
    }
    names = pd.Series([name for role, rows in firsts.items() for name in mentions(rows, role)], dtype="str")
    ids = pd.concat([rows[f"{role}_id"] for role, rows in firsts.items()], ignore_index=True)
    if in_documents:
        local = [rows["document"] + "#" + rows[f"{role}_entity"] for role, rows in firsts.items()]
        is_shared = ids != pd.concat(local, ignore_index=True)
    else:
        is_shared = ids.str.fullmatch(ITEM.pattern)
    merged = pd.factorize(ids.where(is_shared, names.str.lower()))[0]
    heads, tails = np.split(codes, 2)
    everywhere = Entities(merged[heads], merged[tails], names.groupby(merged).first().to_numpy(object))
    return everywhere, Entities(heads, tails, names.to_numpy(object)) if in_documents else everywhere


class EntityPairs(NamedTuple):
    """The work is done once for each entity pair and label, however many sentences repeat it."""

    rows: pd.DataFrame
    edges: pd.DataFrame
    row_of: np.ndarray  # [example]


def _entity_pairs(entities: Entities, labels: np.ndarray, related: np.ndarray) -> EntityPairs:
    rows = pd.DataFrame({"head": entities.heads, "tail": entities.tails, "label": labels, "related": related})
    groups = rows.groupby(list(rows.columns))
    rows = groups.size().rename("count").reset_index().reset_index(names="row")
    rows = rows[rows["head"] != rows["tail"]]
    edges = rows[rows["related"]].sort_values("count", ascending=False, kind="stable")
    edges = edges.groupby(["head", "tail"]).head(LABELS_PER_PAIR).rename(columns={"label": "pattern"})
    return EntityPairs(rows.drop(columns="count"), edges.drop(columns=["row", "related"]), groups.ngroup().to_numpy())


def implied_relations(examples: pd.DataFrame, negative: str) -> pd.DataFrame:
    """For each example and rule: how often pairs in its position have a relation, which one, and the evidence.

    `elsewhere`: the same pair has a relation in another sentence or document. `inverse`: the reverse pair has one.
    `chain`: both entities are related to a third.
    """
    everywhere, linked = _entities(examples)
    codes, labels = pd.factorize(examples["label"], sort=True)
    related = (examples["label"] != negative).to_numpy()
    whole = _entity_pairs(everywhere, codes, related)
    graph = whole if linked is everywhere else _entity_pairs(linked, codes, related)
    rows, edges = graph.rows, graph.edges
    backward = edges.rename(columns={"head": "tail", "tail": "head"})
    same = whole.rows.merge(whole.edges, on=["head", "tail"])
    matches = {
        "elsewhere": same[(same["label"] != same["pattern"]) | (same["count"] > 1)],
        "inverse": rows.merge(backward, on=["head", "tail"]),
        "chain": rows.merge(_chains(rows, edges, backward, len(labels)), on=["head", "tail"]),
    }
    names = np.array([*labels, ""], object)
    implied = {}
    for rule, matched in matches.items():
        best = _strongest(matched).reindex(whole.row_of if rule == "elsewhere" else graph.row_of)
        pattern = best["pattern"].fillna(-1).to_numpy(int)
        implied[rule] = best["rate"].fillna(0).to_numpy(np.float32)
        implied[f"{rule}_relation"] = names[best["implied"].fillna(-1).to_numpy(int)]
        if rule == "chain":
            steps = np.divmod(pattern, 2 * len(labels))
            first, second = (names[np.where(pattern < 0, -1, step % len(labels))] for step in steps)
            implied |= {"chain_first": first, "chain_second": second}
            implied["chain_from"] = np.where(pattern < 0, "", first + " and " + second)
            implied["chain_via"] = np.append(linked.names, "")[best["middle"].fillna(-1).to_numpy(int)]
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
        chains = chains[["head", "tail", "middle"]].assign(pattern=chains["first"] * 2 * labels + chains["second"])
        found.append(
            chains.drop_duplicates(["head", "tail", "pattern"]).groupby(["head", "tail"]).head(CHAINS_PER_PAIR)
        )
    return pd.concat(found)


def _strongest(matched: pd.DataFrame) -> pd.DataFrame:
    """By row: its pattern that most often comes with a relation, counting each entity pair once."""
    by_pattern = matched.groupby("pattern")["related"]
    usual = matched[matched["related"]].groupby(["pattern", "label"]).size().sort_values(kind="stable").reset_index()
    rules = pd.DataFrame(
        {"rate": by_pattern.sum() / (by_pattern.size() + CAUTION), "implied": usual.groupby("pattern")["label"].last()}
    )
    scored = matched.filter(["row", "pattern", "middle"]).join(rules, on="pattern")
    return scored.sort_values("rate", kind="stable").drop_duplicates("row", keep="last").set_index("row")


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if example.inverse_from:
        yield Reason(
            1 + example.inverse + example.known_inverse,
            f"the reverse pair is labelled {relations.title(example.inverse_from)}",
        )
    if example.chain_from:
        steps = " and ".join(map(relations.title, dict.fromkeys([example.chain_first, example.chain_second])))
        yield Reason(1.5 * example.chain, f"both are linked to {example.chain_via}, by {steps}")
    if example.elsewhere_from:
        yield Reason(
            example.elsewhere, f"the same pair is labelled {relations.title(example.elsewhere_from)} elsewhere"
        )


SIGNAL = Signal(
    "structure",
    (
        Feature("known_inverse", MISSING, 3.0),
        *(Feature(name, MISSING, 1.0) for name in ("reverse_related", "inverse", "chain", "elsewhere")),
    ),
    find,
    reasons,
)
