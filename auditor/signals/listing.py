"""The suspects list, and examples as rows for people to read."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import marked_sentence
from auditor.corpus.relations import Relations
from auditor.signals.ranking import Ranker
from auditor.signals.reasons import reason
from auditor.signals.signals import base_signals
from auditor.store.folder import Store
from auditor.wikidata.statements import with_statements


def audit_relations(store: Store) -> Relations:
    fetched, own = store.state.get("fetched_relations", {}), store.state.get("user_relations", {})
    return Relations(
        store.negative, {label: {**fetched.get(label, {}), **own.get(label, {})} for label in {*fetched, *own}}
    )


def model_free_signals(store: Store) -> pd.DataFrame:
    return base_signals(
        store.examples,
        store.predictions,
        audit_relations(store),
        votes=not store.run.get("has_probabilities", True),
        statements=store.table("statements"),
        links=store.state.get("property_links", {}),
    )


class Listing:
    def __init__(self, store: Store) -> None:
        self.store, self.relations = store, audit_relations(store)

    @cached_property
    def signals(self) -> pd.DataFrame:
        stored = self.store.table("signals")
        return model_free_signals(self.store) if stored is None else stored

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.store.examples, self.signals, self.store.negative)

    @cached_property
    def _statements(self) -> pd.DataFrame | None:
        return self.store.table("statements")

    def rows(self, rows: np.ndarray | list[int]) -> pd.DataFrame:
        """id, label, prediction, their names, the marked sentence, and what Wikidata states if it was asked."""
        examples, predictions = (self.store.examples.iloc[rows], self.store.predictions["prediction"].iloc[rows])
        names = {label: self.relations[label].name for label in {*examples["label"].unique(), *predictions.unique()}}
        table = examples[["id", "label"]].assign(
            prediction=predictions,
            label_name=examples["label"].map(names),
            prediction_name=predictions.map(names),
            sentence=[marked_sentence(example) for example in examples.itertuples()],
        )
        if self._statements is not None:
            table["wikidata"] = [
                self._stated(*pair) for pair in with_statements(examples, self._statements).itertuples(index=False)
            ]
        return table

    def reasons(self, rows: np.ndarray | list[int]) -> list[str]:
        parts = [table.iloc[rows] for table in (self.store.examples, self.store.predictions, self.signals)]
        return [reason(example, self.relations) for example in pd.concat(parts, axis=1).itertuples()]

    def suspects(self, wrong: Mapping[int, bool | None], count: int, kind: str | None = None) -> pd.DataFrame:
        """The first `count` unreviewed examples, or all for 0, indexed by row."""
        rows, scores = (values[: count or None] for values in self.ranker.rank(wrong, kind))
        kinds = np.where(self.ranker.missing[rows], "missing", "unsupported")
        return self.rows(rows).assign(
            score=scores, kind=kinds, suggestion=self.signals["suggestion"].iloc[rows], reason=self.reasons(rows)
        )

    def _stated(self, forward: object, backward: object) -> str:
        if not isinstance(forward, str) or not isinstance(backward, str):
            return ""
        ways = (("head to tail", forward), ("tail to head", backward))
        stated = [f"{way}: {', '.join(map(self.relations.title, ids.split('|')))}" for way, ids in ways if ids]
        return "; ".join(stated) or "no statement"
