"""The sets that detection is fitted and measured on: each one's default audit, with its truth."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from common import DOCUMENT_SETS, WORK, data_path, default_audit, document_truth

from auditor import Audit
from auditor.predictions.current import predictions_of
from auditor.ranking.claims import Ranker
from auditor.ranking.suspects import Listing
from auditor.store.folder import Store

# Sets of one family share sentences, so they are left out of a fit together.
FAMILIES = (("docred", "webred", "mixed"), ("kbp", "kbp-guessed"), ("korean",), ("pgr",), ("conll04-planted",))
NAMES = tuple(name for family in FAMILIES for name in family)
# Random noise is easier for a model to see than real noise, and the two kbp sets are one.
WORTH = {"conll04-planted": 0.3, "kbp": 0.5, "kbp-guessed": 0.5}
WORTH["chemdisgene"] = 0.3  # it has a third as many documents with truth as `documents`
PLANTED_SENTENCES = 600
HIDDEN, SWAPPED, INVENTED = 0.25, 0.06, 0.1  # as shares of the true relations


@dataclass(frozen=True)
class NoisySet:
    store: Store
    truth: pd.DataFrame  # by row: `wrong` is NaN where it is withheld, and `holds` joins relations by |
    ranker: Ranker
    name: str
    worth: float = 1.0  # of each row, in a fit

    @property
    def wrong(self) -> np.ndarray:
        return self.truth["wrong"].to_numpy(float)

    @property
    def further_holds(self) -> np.ndarray:
        """1 where the further relation that the signals name does hold."""
        named = zip(self.ranker.signals["further"], self.truth["holds"], strict=True)
        return np.where(np.isnan(self.wrong), np.nan, [further in holds.split("|") for further, holds in named])

    def with_signals(self, signals: pd.DataFrame) -> "NoisySet":
        return replace(self, ranker=Ranker(self.ranker.examples, signals, self.ranker.negative))

    def subset(self, rows: np.ndarray) -> "NoisySet":
        return replace(self, truth=self.truth.iloc[rows], ranker=self.ranker.subset(rows))


@cache
def noisy_set(name: str) -> NoisySet:
    if name == "conll04-planted":
        audit, truth = _planted()
    elif name in DOCUMENT_SETS:
        audit = default_audit(name)
        truth = document_truth(audit.examples, Store(audit.folder).negative, name)
    else:
        audit = _guessed() if name == "kbp-guessed" else default_audit(name)
        truth = pd.read_csv(data_path(f"bench/{name.removesuffix('-guessed')}/truth.csv"), dtype={"id": str})
    store = Store(audit.folder)
    truth = truth.set_index("id").reindex(store.examples["id"]).reset_index().fillna({"holds": ""})
    ranker = Listing(store).ranker
    if name == "conll04-planted":  # its types decide its relations, so they would give every swap away
        ranker = Ranker(ranker.examples, ranker.signals.assign(unusual_types=0.0), ranker.negative)
    return NoisySet(store, truth, ranker, name, WORTH.get(name, 1.0))


def _guessed() -> Audit:
    """`kbp` with the same predictions, under a prefix that no bundled wording has."""
    store = Store(default_audit("kbp").folder)
    audit = Audit(WORK / "kbp-guessed").load(store.examples.assign(label="own:" + store.examples["label"]))
    if not audit.overview.predictions:
        predictions = predictions_of(store)
        audit.use_probabilities(predictions.probabilities(), [f"own:{label}" for label in predictions.run.labels])
    audit.entail()
    return audit


def _planted() -> tuple[Audit, pd.DataFrame]:
    """Every pair of CoNLL04's entities, with relations hidden, swapped and invented at random.

    It is the only set with missing relations of several kinds that shares nothing with `docred`.
    """
    source = Audit(WORK / "conll04").load(data_path("formats/conll04"), split="train", all_pairs=True)
    store, random = Store(source.folder), np.random.default_rng(0)
    examples = store.examples[store.examples["text"].isin(store.examples["text"].unique()[:PLANTED_SENTENCES])]
    true, types = examples["label"], examples["head_type"] + examples["tail_type"]
    related, draw = true != store.negative, random.random(len(examples))
    fitting = types.map(true[related].groupby(types).first())
    open_pairs = ~related & fitting.notna()
    labels = true.mask(related & (draw < HIDDEN + SWAPPED), random.choice(true[related].unique(), len(examples)))
    labels = labels.mask(related & (draw < HIDDEN), store.negative)
    labels = labels.mask(open_pairs & (draw < INVENTED * related.sum() / open_pairs.sum()), fitting)
    audit = Audit(WORK / "conll04-planted").load(examples.assign(label=labels))
    audit.disagreements()
    return audit, examples[["id"]].assign(wrong=labels != true, holds=true)
