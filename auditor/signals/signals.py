"""Every signal as a contribution to the log-odds that a label is wrong, before any verdicts.

One set of weights serves every dataset; docs/suspects.md says how they were chosen.
"""

import numpy as np
import pandas as pd

from auditor.corpus.examples import reverse_rows
from auditor.corpus.relations import Relations
from auditor.signals import model_doubt, word_patterns
from auditor.signals.claims import entailment_by_example
from auditor.signals.stated import inverse_labels, wikidata_evidence
from auditor.signals.structure import implied_relations, usual_types
from auditor.wikidata.statements import PropertyLinks

SIGNALS = ["model", "words", "entailment", "label_entailment", "inverse", "chain", "elsewhere", "types", "wikidata"]
MISSING_BASE, UNSUPPORTED_BASE = 0.5, -1.6
USUAL_ENTAILMENT = 1.5  # log-odds for a relation that is stated in passing
STRONG_RULE = 0.5


def base_signals(
    examples: pd.DataFrame,
    predictions: pd.DataFrame,
    relations: Relations,
    *,
    votes: bool,
    statements: pd.DataFrame | None,
    links: PropertyLinks,
) -> pd.DataFrame:
    """All but entailment, with the suggested label and the evidence that reasons quote."""
    labels, negative = examples["label"], relations.negative
    missing = (labels == negative).to_numpy()
    related = model_doubt.related_log_odds(predictions, votes=votes)
    signals = pd.DataFrame(dict.fromkeys(SIGNALS, 0.0), index=examples.index)
    signals["base"] = np.where(missing, MISSING_BASE, UNSUPPORTED_BASE)
    signals["suggestion"] = model_doubt.likeliest_other(labels, predictions, negative)
    signals[["inverse_from", "chain_from", "elsewhere_from", "now_stated"]] = ""
    words = np.full(len(examples), np.nan)
    if (examples["text"] != "").any():
        words[missing] = word_patterns.related_log_odds(examples, negative, np.flatnonzero(missing))
        _add_structure(signals, examples, relations, statements, links)
    signals["words"] = 0.33 * np.nan_to_num(words)
    signals["model"] = np.where(
        missing,
        np.where(np.isnan(words), 0.75, 0.45) * related,
        0.6 * model_doubt.label_doubt(labels, predictions, votes=votes),
    )
    return _scored(signals)


def with_entailment(signals: pd.DataFrame, labels: pd.Series, negative: str, answers: pd.DataFrame) -> pd.DataFrame:
    own, usual = entailment_by_example(labels, answers)
    missing = (labels == negative).to_numpy()
    expected = np.where(np.isnan(own), usual, own)
    stated = np.where(missing, 0.2 * (own - USUAL_ENTAILMENT), -0.4 * (expected - USUAL_ENTAILMENT))
    return _scored(
        signals.assign(
            entailment=np.nan_to_num(stated),
            label_entailment=np.nan_to_num(np.where(missing, 0, -0.45 * (usual - USUAL_ENTAILMENT))),
            was_asked=~np.isnan(own),
        )
    )


def prior_log_odds(signals: pd.DataFrame) -> np.ndarray:
    return signals[["base", *SIGNALS]].to_numpy(float).sum(1)


def _scored(signals: pd.DataFrame) -> pd.DataFrame:
    signals = signals.astype(dict.fromkeys(["base", *SIGNALS], "float32"))
    return signals.assign(score=1 / (1 + np.exp(-prior_log_odds(signals))))


def _add_structure(
    signals: pd.DataFrame,
    examples: pd.DataFrame,
    relations: Relations,
    statements: pd.DataFrame | None,
    links: PropertyLinks,
) -> None:
    missing = examples["label"] == relations.negative
    names = [label for label in examples["label"].value_counts().index if label != relations.negative]
    wordings = {name: (relations[name].statement("A", "B"), relations[name].statement("B", "A")) for name in names}
    implied = implied_relations(examples, relations.negative)
    inverse = implied["inverse_from"].map(inverse_labels(names, wordings, links)).astype("str").fillna("")
    listed_once = pd.Series(reverse_rows(examples) < 0)
    evidence = wikidata_evidence(examples, relations.negative, statements, links, listed_once)
    # Any relation the other way round says that the two are connected; a known inverse says how.
    signals["inverse"] = missing * (
        1.0 * (implied["inverse_from"] != "") + np.maximum(inverse != "", implied["inverse"])
    )
    signals["chain"] = missing * 1.1 * implied["chain"]
    signals["elsewhere"] = missing * 0.5 * implied["elsewhere"]
    signals["types"] = ~missing * -0.15 * np.log(usual_types(examples))
    signals["wikidata"] = 2.0 * (evidence["now_stated"] != "") + 0.5 * evidence["not_stated"]
    signals["now_stated"] = evidence["now_stated"]
    for rule in ("chain", "elsewhere", "inverse"):
        signals[f"{rule}_from"] = implied[f"{rule}_from"].where(missing, "")
        signals["suggestion"] = signals["suggestion"].mask(
            missing & (implied[rule] > STRONG_RULE), implied[f"{rule}_relation"]
        )
    for better in (inverse, evidence["now_stated"]):
        signals["suggestion"] = signals["suggestion"].mask(missing & (better != ""), better)
