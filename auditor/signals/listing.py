"""The suspects list, and examples as rows for people to read."""

from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import marked_sentence
from auditor.predictions.current import predictions_of
from auditor.signals.ranking import Ranker
from auditor.signals.reasons import reason
from auditor.signals.stored import audit_relations, signals_of
from auditor.signals.taught import Taught
from auditor.store.folder import Store
from auditor.store.records import STATEMENTS
from auditor.wikidata.statements import with_statements


class Listing:
    def __init__(self, store: Store) -> None:
        self.store, self.relations = store, audit_relations(store)
        self._predictions, self._statements = predictions_of(store).table, store.state.table(STATEMENTS)

    @cached_property
    def signals(self) -> pd.DataFrame:
        return signals_of(self.store)

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.store.examples, self.signals, self.store.negative)

    def scores(self, taught: Taught) -> np.ndarray:
        """Each example's probability of a wrong label."""
        return self.signals["score"].to_numpy()

    def ranked(self, taught: Taught) -> np.ndarray:
        """The unreviewed rows, first to check first."""
        return self.ranker.rank({row: each.wrong for row, each in taught.findings.items()})[0]

    def rows(self, rows: np.ndarray | list[int]) -> pd.DataFrame:
        """id, label, prediction, their names, the marked sentence, and what Wikidata states if it was asked."""
        examples, predictions = (self.store.examples.iloc[rows], self._predictions["prediction"].iloc[rows])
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
        parts = [table.iloc[rows] for table in (self.store.examples, self._predictions, self.signals)]
        return [reason(example, self.relations) for example in pd.concat(parts, axis=1).itertuples()]

    def suspects(self, taught: Taught, count: int, kind: str | None = None) -> pd.DataFrame:
        """The first `count` unreviewed examples, or all for 0, indexed by row."""
        wrong = {row: each.wrong for row, each in taught.findings.items()}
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
