"""The paper's experiments: Tables 2 to 5, and Figure 4."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import ROLES, mentions
from auditor.errors import AuditorError
from auditor.experiments.trials import MEASURES, Trials, scores_of
from auditor.model.documents import MENTION_COLUMNS
from auditor.model.settings import ENTITY_MARKER, MARKINGS, ONE_PASS, PAPER_HEADS, Settings, choose_settings

SOLVED_F1 = 0.9
COMPARED_EXAMPLES = 500


def granularity(trials: Trials) -> dict[str, Any]:
    rows = [
        {"marking": marking, "heads": heads, **trials.scores(heads, marking)}
        for marking in MARKINGS
        for heads in ("h3", "decoder")
    ]
    return {"title": "How much the marking reveals", "follows": "Table 2", "rows": rows}


def type_subsets(trials: Trials) -> dict[str, Any]:
    """Uses the largest pair of types that has more than one label, if any has."""
    training, test = (_type_pairs(table) for table in (trials.training, trials.test))
    typed = (trials.training["head_type"] != "") & (trials.training["tail_type"] != "") & training.isin(test)
    if not typed.any():
        raise AuditorError(
            "type-subsets needs entity types, and these examples have none. Try `auditor resolve-types`."
        )
    sizes = trials.training["label"][typed].groupby(training).agg(["size", "nunique"])
    pair = max(sizes.index, key=lambda name: (sizes.loc[name, "nunique"] > 1, sizes.loc[name, "size"]))
    subset = replace(trials, training=trials.training[training == pair], test=trials.test[test == pair])
    rows = []
    for heads in ("h3", "decoder"):
        rows += [
            {"heads": heads, "trained_on": "all", "tested_on": "all", **trials.scores(heads)},
            {"heads": heads, "trained_on": pair, "tested_on": pair, **subset.scores(heads)},
            {"heads": heads, "trained_on": "all", "tested_on": pair, **trials.scores(heads, among=test == pair)},
        ]
    note = (
        "" if sizes.loc[pair, "nunique"] > 1 else "Every pair of types has a single label here, so a subset is trivial."
    )
    return {"title": "One pair of types against all", "follows": "Table 3", "rows": rows, "note": note}


def shortcuts(trials: Trials) -> dict[str, Any]:
    labels = trials.training["label"].sort_values(kind="stable")
    commonest = labels.mode().iloc[0]
    by_types = labels.groupby(_type_pairs(trials.training)).agg(lambda group: group.mode().iloc[0])
    guesses = {
        "nothing (always the commonest label)": pd.Series(commonest, index=trials.test.index),
        "types (lookup)": _type_pairs(trials.test).map(by_types).fillna(commonest),
    }
    scores = scores_of(trials.test["label"], list(guesses.values()), trials.store.negative)
    rows = scores.assign(reads=list(guesses))[["reads", *MEASURES]].to_dict("records")
    trials.store.progress.notice(
        f"A lookup of the two entities' types gives F1 {rows[1]['f1']:.1%} and accuracy {rows[1]['accuracy']:.1%}, "
        f"against {rows[0]['accuracy']:.1%} for always the commonest label."
    )
    network, title = "h2", "H2"
    if choose_settings(**trials.options).preset != "paper":  # H2 takes hours on a laptop
        network, title = ONE_PASS, "fast model"
        trials = replace(trials, training=_entities_alone(trials.training), test=_entities_alone(trials.test))
    for reads, marking in (("types", "abstract"), ("names", "entities"), ("names and types", "mix")):
        rows.append({"reads": f"{reads} ({title})", **trials.scores(network, marking)})
    best = max(rows[1:], key=lambda row: row["f1"])
    finding = f"This dataset can be solved without reading the sentence: {best['reads']} give F1 {best['f1']:.1%}."
    return {
        "title": "The label without the sentence",
        "follows": "Table 4",
        "rows": rows,
        "types_only_accuracy": rows[1]["accuracy"],
        "finding": finding if best["f1"] >= SOLVED_F1 else "",
    }


def heads(trials: Trials) -> dict[str, Any]:
    rows = [{"heads": names, **trials.scores(names)} for names in (ENTITY_MARKER, "h3", ",".join(PAPER_HEADS))]
    return {"title": "Routing against a plain entity-marker classifier", "follows": "Table 5", "rows": rows}


def _entities_alone(examples: pd.DataFrame) -> pd.DataFrame:
    """Each sentence becomes its pair's two names, in alphabetical order, which tells nothing of the sentence."""
    head, tail = (pd.Series(mentions(examples, role), index=examples.index) for role in ROLES)
    head_first = head <= tail
    head_start, tail_start = (tail.str.len() + 1) * ~head_first, (head.str.len() + 1) * head_first
    return examples.drop(columns=MENTION_COLUMNS, errors="ignore").assign(
        text=(head + " " + tail).where(head_first, tail + " " + head),
        head_start=head_start,
        head_end=head_start + head.str.len(),
        tail_start=tail_start,
        tail_end=tail_start + tail.str.len(),
    )


def _type_pairs(examples: pd.DataFrame) -> pd.Series:
    return examples["head_type"] + " → " + examples["tail_type"]


def re_representation(trials: Trials) -> dict[str, Any]:
    """Do entities in the same relation grow alike in training?"""
    related = trials.test[trials.test["label"] != trials.store.negative]
    examples = related.sample(min(COMPARED_EXAMPLES, len(related)), random_state=0)
    if not 1 < examples["label"].nunique() < len(examples):
        raise AuditorError("re-representation needs test examples of two relations or more, and two of the same one.")
    rows = []
    for name, heads in (("before training", "marker"), ("h3", "h3"), ("decoder", "decoder")):
        runs = [
            trials.kept("likeness", settings, partial(_measure, trials, settings, examples, trained=name == heads))
            for settings in trials.settings(heads)
        ]
        for same in zip(*runs, strict=True):
            rows.append({"model": name, **same[0], "layers": np.mean([run["layers"] for run in same], 0).tolist()})
    return {"title": "Likeness of entities, layer by layer", "follows": "Figure 4", "rows": rows}


def _measure(trials: Trials, settings: Settings, examples: pd.DataFrame, *, trained: bool) -> list[dict[str, Any]]:
    from auditor.model.classifier import Classifier
    from auditor.model.explaining import entity_states

    model = trials.model(settings) if trained else Classifier.untrained(settings, ["any"], trials.store.negative)
    return likeness(entity_states(model, examples, trials.runner.hardware), examples["label"].to_numpy())


def likeness(states: np.ndarray, labels: np.ndarray) -> list[dict[str, Any]]:
    """Mean cosine and distance per layer, over all pairs of examples. `states` is [example, head or tail, layer, d]."""
    from scipy.spatial.distance import pdist

    first, second = np.triu_indices(len(labels), 1)
    same = labels[first] == labels[second]
    rows = []
    for side, entity in enumerate(("heads", "tails")):
        layers = states[:, side].transpose(1, 0, 2)
        measures = {
            "cosine": [1 - pdist(layer, "cosine") for layer in layers],
            "distance": [pdist(layer) for layer in layers],
        }
        for measure, values in measures.items():
            for relation, chosen in (("same", same), ("different", ~same)):
                means = [float(np.nanmean(layer[chosen])) for layer in values]
                rows.append({"measure": measure, "entities": entity, "relation": relation, "layers": means})
    return rows
