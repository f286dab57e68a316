"""The suspects list, and examples as rows for people to read."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed, marked_sentence
from auditor.predictions.current import predictions_of
from auditor.signals.detectors import reasons
from auditor.signals.detectors.further import further_reason
from auditor.signals.ranking import Fitted, Ranker
from auditor.signals.signal import MISSING, UNSUPPORTED
from auditor.signals.stored import audit_relations, signals_of
from auditor.signals.taught import Taught
from auditor.store.folder import Store
from auditor.store.state import STATEMENTS
from auditor.wikidata.statements import with_statements

REASONS = 3
MUCH = 1.0  # log-odds
BLOCK_ROWS = 10_000


def _each_row(table: pd.DataFrame) -> Iterator[Any]:
    """As `itertuples`, which is several times slower on Arrow's strings than on Python's."""
    for start in range(0, len(table), BLOCK_ROWS):
        yield from table.iloc[start : start + BLOCK_ROWS].astype(object).itertuples()


class Listing:
    def __init__(self, store: Store) -> None:
        self.store, self.relations = store, audit_relations(store)
        self._predictions, self._statements = predictions_of(store).table, store.state.table(STATEMENTS)
        self._fitted: Fitted | None = None

    @cached_property
    def signals(self) -> pd.DataFrame:
        return signals_of(self.store)

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.store.examples, self.signals, self.store.negative)

    def fitted(self, taught: Taught) -> Fitted:
        """Reasons and suggestions follow the last fit."""
        if self._fitted is None or self._fitted.taught != taught:
            self._fitted = self.ranker.fit(taught)
        return self._fitted

    def scores(self, taught: Taught) -> np.ndarray:
        """Each example's probability of a wrong label."""
        return self.fitted(taught).probability

    def ranked(self, taught: Taught) -> np.ndarray:
        """The unreviewed rows, first to check first."""
        return self.fitted(taught).order()[0]

    def suggestions(self, rows: np.ndarray | list[int]) -> list[Directed | None]:
        """None where there is none, or a person has rejected it."""
        fitted = self._last_fit
        rejected = {(row, each) for row, finding in fitted.taught.findings.items() for each in finding.rejected}
        table = fitted.suggestions.iloc[rows]
        suggested = zip(rows, map(Directed, table["label"], table["reversed"]), strict=True)
        return [each if each.label and (row, each) not in rejected else None for row, each in suggested]

    def further(self, rows: np.ndarray | list[int]) -> list[Directed | None]:
        """The relation that may hold beside the example's own, where that is what it is listed for."""
        names, is_listed = self.signals["further"].iloc[rows], self._last_fit.lacks_further[rows]
        return [Directed(name) if listed else None for name, listed in zip(names, is_listed, strict=True)]

    def rows(self, rows: np.ndarray | list[int]) -> pd.DataFrame:
        """id, label, prediction, their names, the marked sentence, and what Wikidata states if it was asked."""
        examples, predictions = (self.store.examples.iloc[rows], self._predictions["prediction"].iloc[rows])
        names = {label: self.relations[label].name for label in {*examples["label"].unique(), *predictions.unique()}}
        table = examples[["id", "label"]].assign(
            prediction=predictions,
            label_name=examples["label"].map(names),
            prediction_name=predictions.map(names),
            sentence=[marked_sentence(example) for example in _each_row(examples)],
        )
        if self._statements is not None:
            table["wikidata"] = [
                self._stated(*pair) for pair in with_statements(examples, self._statements).itertuples(index=False)
            ]
        return table

    def reasons(self, rows: np.ndarray | list[int]) -> list[str]:
        parts = [table.iloc[rows] for table in (self.store.examples, self._predictions, self.signals)]
        examples = _each_row(pd.concat(parts, axis=1))
        texts = []
        for example, taught, further in zip(examples, self._taught_reasons(rows), self.further(rows), strict=True):
            found = [further_reason(example, self.relations)] if further else taught + reasons(example, self.relations)
            text = "; ".join(found[:REASONS]) or "no signal stands out"
            texts.append(f"{text[0].upper()}{text[1:]}.")
        return texts

    def suspects(self, taught: Taught, count: int, kind: str | None = None) -> pd.DataFrame:
        """The first `count` unreviewed examples, or all for 0, indexed by row."""
        fitted = self.fitted(taught)
        rows, scores = (values[: count or None] for values in fitted.order(kind))
        return self.rows(rows).assign(
            score=scores,
            probability=fitted.probability[rows],
            kind=np.where(fitted.missing[rows], MISSING, UNSUPPORTED),
            suggestion=self._as_verdicts(rows),
            reason=self.reasons(rows),
        )

    def _as_verdicts(self, rows: np.ndarray) -> list[str]:
        """Suggestions as a reviewer would write them. Where no label means "no relation", that is not suggested."""
        unknown = None if self.ranker.missing.any() else Directed(self.store.negative)
        labels = self.store.examples["label"].iloc[rows]
        return [
            f"{label}|{further}" if further else "" if instead in (None, unknown) else str(instead)
            for label, instead, further in zip(labels, self.suggestions(rows), self.further(rows), strict=True)
        ]

    @property
    def _last_fit(self) -> Fitted:
        return self._fitted or self.fitted(Taught())

    def _taught_reasons(self, rows: np.ndarray | list[int]) -> Iterator[list[str]]:
        fitted = self._last_fit
        judged = fitted.judge_log_odds[rows]
        learned = fitted.log_odds[rows] - judged - self.ranker.prior[rows]
        for by_judge, by_verdicts in zip(judged, learned, strict=True):
            found = {"a language model doubts it": by_judge, "reviewers found similar labels wrong": by_verdicts}
            yield [text for text, added in found.items() if added > MUCH]

    def _stated(self, forward: object, backward: object) -> str:
        if not isinstance(forward, str) or not isinstance(backward, str):
            return ""
        ways = (("head to tail", forward), ("tail to head", backward))
        stated = [f"{way}: {', '.join(map(self.relations.title, ids.split('|')))}" for way, ids in ways if ids]
        return "; ".join(stated) or "no statement"
