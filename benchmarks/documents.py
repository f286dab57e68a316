"""How well missing facts are found in whole documents, and how fast. Usage: documents.py [--time] [--copies N]

--time audits `docred` and `documents` afresh. --copies audits that many copies of the documents, each with other text.
"""

import argparse
import json
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from common import DOCUMENT_SETS, cost_of, data_path, show
from noisy_sets import NoisySet, noisy_set
from sklearn.metrics import average_precision_score, roc_auc_score
from weights import document_weights, held_out_weights, other_documents

from auditor.corpus.examples import DOCUMENT_COLUMNS
from auditor.ranking.claims import Ranker
from auditor.ranking.proposals import Proposals
from auditor.ranking.suspects import in_order
from auditor.ranking.taught import Taught
from auditor.signals.weights import Weights, bundled_weights

TOP = 1_000


def scored(noisy: NoisySet, weights: Weights) -> pd.DataFrame:
    """By example: what the list says with no verdicts, and what is true of the example and of its pair."""
    ranker = Ranker(noisy.ranker.examples, noisy.ranker.signals, noisy.ranker.negative, weights)
    fitted, examples = ranker.fit(Taught()), ranker.examples
    proposals = Proposals(fitted)
    best = proposals.of(np.arange(len(examples))).drop_duplicates("row").set_index("row").reindex(examples.index)
    holds = [set(each.split("|")) - {""} for each in noisy.truth["holds"]]
    given = examples.groupby(DOCUMENT_COLUMNS)["label"].agg(set).rename("given")
    return examples[DOCUMENT_COLUMNS].assign(
        score=in_order(proposals)["score"].reindex(examples.index, fill_value=0),
        probability=fitted.probability,
        further=best["probability"].fillna(0),
        no_fact=ranker.missing,
        wrong=noisy.wrong,
        lacks=[
            bool(true - own)
            for true, own in zip(holds, examples.join(given, on=DOCUMENT_COLUMNS)["given"], strict=True)
        ],
        suggestion_holds=[label in true for label, true in zip(best["label"], holds, strict=True)],
    )


def measure(table: pd.DataFrame) -> dict[str, float]:
    no_fact, facts = table[table["no_fact"]], table[~table["no_fact"]]
    pairs, related = (rows.groupby(DOCUMENT_COLUMNS).max() for rows in (table, facts))
    top = no_fact.nlargest(TOP, "probability")
    return {
        "AP, pairs with no fact": average_precision_score(no_fact["lacks"], no_fact["probability"]),
        "by score": average_precision_score(no_fact["lacks"], no_fact["score"]),
        "pairs with a fact": average_precision_score(related["lacks"], related["further"]),
        "all pairs, by score": average_precision_score(pairs["lacks"], pairs["score"]),
        "wrong facts": average_precision_score(facts["wrong"], facts["probability"]),
        "their ROC AUC": roc_auc_score(facts["wrong"], facts["probability"]),
        f"lacking in top {TOP}": top["lacks"].mean(),
        "right suggestions there": top["suggestion_holds"].mean(),
    }


def compare(name: str) -> pd.DataFrame:
    """On the documents that have truth."""
    noisy = noisy_set(name)
    noisy = noisy.subset(np.flatnonzero(~np.isnan(noisy.wrong)))
    shipped = scored(noisy, bundled_weights())
    chance = shipped.assign(score=0.0, probability=0.0, further=0.0).sample(frac=1, random_state=0)
    model = noisy.ranker.signals["model_related"] + noisy.ranker.signals["model_doubt"]
    halves = [scored(noisy.subset(rows), weights) for rows, weights in held_out_weights(noisy)]
    assumed = tuple(msgspec.structs.replace(formula, weights={}) for formula in bundled_weights())
    tables = {
        "random": chance,
        "the routing model alone": shipped.assign(score=model, probability=model, further=0.0),
        "the weights that the signals assume": scored(noisy, assumed),
        "weights fitted on the other set": scored(noisy, document_weights(other_documents(name))),
        "and on the other half of the documents": pd.concat(halves),
        "the shipped weights, which have seen this set": shipped,
    }
    return pd.DataFrame({name: measure(table) for name, table in tables.items()}).T


def audited(dataset: Path) -> dict[str, float]:
    """The cost of a default audit."""
    with tempfile.TemporaryDirectory() as folder:
        return cost_of(f"disagreements {dataset}", Path(folder))


def copied(documents: list[dict], copies: int) -> list[dict]:
    """Each copy's sentences end in a word of its own, so that no work on one serves another."""
    return [
        {**each, "title": f"{each['title']} {copy}", "sents": [[*words, str(copy)] for words in each["sents"]]}
        for copy in range(copies)
        for each in documents
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--copies", type=int)
    options, path = parser.parse_args(), data_path("bench/documents/documents.json")
    if options.copies:
        with tempfile.TemporaryDirectory() as scratch:
            larger = Path(scratch) / "documents.json"
            larger.write_text(json.dumps(copied(json.loads(path.read_bytes()), options.copies)))
            show(f"{options.copies} copies", pd.Series(audited(larger)))
    elif options.time:
        show("Audits", pd.DataFrame({"docred": audited(data_path("bench/docred")), "documents": audited(path)}).T)
    else:
        for name in DOCUMENT_SETS:
            show(name, compare(name))
