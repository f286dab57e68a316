"""The suspects list, and examples as rows for people to read."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import Directed, marked_sentence
from auditor.errors import AuditorError
from auditor.predictions.guesses import guesses_of
from auditor.ranking.claims import Fitted, Ranker
from auditor.ranking.proposals import Proposals
from auditor.ranking.taught import Taught
from auditor.signals.reasons import further_reason, reasons
from auditor.signals.signal import KINDS, MISSING, UNSUPPORTED
from auditor.signals.stored import audit_relations, signals_of
from auditor.store.contents import STATEMENTS
from auditor.store.folder import Store
from auditor.wikidata.statements import with_statements

REASONS = 3
MUCH = 1.0  # log-odds
BLOCK_ROWS = 10_000


def _each_row(table: pd.DataFrame) -> Iterator[Any]:
    """As `itertuples`, which is several times slower on Arrow's strings than on Python's."""
    for start in range(0, len(table), BLOCK_ROWS):
        yield from table.iloc[start : start + BLOCK_ROWS].astype(object).itertuples()


def in_order(proposals: Proposals, kind: str | None = None) -> pd.DataFrame:
    """The unreviewed examples by row, one of each set of duplicates, with the highest `score` first.

    That is the probability of a wrong label or, if a document's pair is likelier to lack a further fact, of that. It is
    then of the `kind` MISSING, as a pair with no relation is.
    """
    if kind not in (None, *KINDS):
        raise AuditorError(f"There is no kind {kind!r}. Use {' or '.join(KINDS)}.")
    fitted, ranker = proposals.fitted, proposals.ranker
    rows = np.flatnonzero(ranker.is_first & ~fitted.is_reviewed)
    wrong, further = fitted.probability[rows], np.zeros(len(rows))
    if ranker.in_documents:
        offers = proposals.of(rows[~ranker.missing[rows]]).query("outcome != 0")
        further = offers.groupby("row")["probability"].max().reindex(rows, fill_value=0).to_numpy()
    is_missing = ranker.missing[rows] | (further > wrong)
    table = pd.DataFrame({"score": np.maximum(wrong, further), "is_missing": is_missing}, rows)
    return table[(kind is None) | (is_missing == (kind == MISSING))].sort_values(
        "score", ascending=False, kind="stable"
    )


class Listing:
    def __init__(self, store: Store) -> None:
        self.store, self.relations = store, audit_relations(store)
        self._predictions, self._statements = guesses_of(store).table, store.state.table(STATEMENTS)
        self._proposals: Proposals | None = None

    @cached_property
    def signals(self) -> pd.DataFrame:
        return signals_of(self.store)

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker(self.store.examples, self.signals, self.store.negative)

    def fitted(self, taught: Taught) -> Fitted:
        """Reasons and suggestions follow the last fit."""
        if self._proposals is None or self._proposals.fitted.taught != taught:
            self._proposals = Proposals(self.ranker.fit(taught))
        return self._proposals.fitted

    @property
    def proposals(self) -> Proposals:
        """Of the last fit."""
        return self._proposals or Proposals(self.fitted(Taught()))

    def scores(self, taught: Taught) -> np.ndarray:
        """Each example's probability of a wrong label."""
        return self.fitted(taught).probability

    def ranked(self, taught: Taught) -> np.ndarray:
        """The unreviewed rows, first to check first."""
        self.fitted(taught)
        return in_order(self.proposals).index.to_numpy()

    def suggestions(self, rows: np.ndarray | list[int]) -> pd.DataFrame:
        """For each of the rows: the likeliest `relation` that no person has rejected, or None.

        It `adds` if it is a further fact of a document's pair, and likelier than a wrong label.
        """
        fitted, rows = self.proposals.fitted, np.asarray(rows, int)
        best = self.proposals.of(np.unique(rows)).query("outcome != 0").drop_duplicates("row").set_index("row")
        best = best[~best["adds"] | (best["probability"] > fitted.probability[best.index])]
        relations = dict(zip(best.index, map(Directed, best["label"].tolist(), best["reversed"].tolist()), strict=True))
        otherwise = Directed(self.store.negative) if self.ranker.in_documents else None
        suggested = [relations.get(row, None if self.ranker.missing[row] else otherwise) for row in rows.tolist()]
        return pd.DataFrame({"relation": suggested, "adds": best["adds"].reindex(rows, fill_value=False)})

    def rows(self, rows: np.ndarray | list[int]) -> pd.DataFrame:
        """id, label, prediction, their names, the marked sentence, and what Wikidata states if it was asked."""
        examples, guesses = self.store.examples.iloc[rows], self._predictions.iloc[rows]
        predictions = guesses["prediction"].where(guesses.get("predicted", pd.Series(True, guesses.index)), "")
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

    def reasons(self, suggestions: pd.DataFrame) -> list[str]:
        """Why each row of a table of `suggestions` is a suspect."""
        rows, fitted = suggestions.index.to_numpy(), self.proposals.fitted
        parts = [table.iloc[rows] for table in (self.store.examples, self._predictions, self.signals)]
        judged = fitted.judge_log_odds[rows]
        learned = fitted.log_odds[rows] - judged - self.ranker.prior[rows]
        texts = []
        for at, (example, suggested) in enumerate(
            zip(_each_row(pd.concat(parts, axis=1)), suggestions.itertuples(), strict=True)
        ):
            taught = {"a language model doubts it": judged[at], "reviewers found similar labels wrong": learned[at]}
            found = [text for text, added in taught.items() if added > MUCH] + reasons(
                example, self.relations, self.ranker.weights
            )
            if suggested.adds:
                found = [further_reason(example, suggested.relation, self.relations, self.ranker.weights)]
            text = "; ".join(found[:REASONS]) or "no signal stands out"
            texts.append(f"{text[0].upper()}{text[1:]}.")
        return texts

    def suspects(self, taught: Taught, count: int, kind: str | None = None) -> pd.DataFrame:
        """The first `count` unreviewed examples, or all for 0, indexed by row. A suggestion is written as a verdict."""
        fitted = self.fitted(taught)
        listed = in_order(self.proposals, kind).iloc[: count or None]
        table, suggestions = self.rows(listed.index.to_numpy()), self.suggestions(listed.index.to_numpy())
        suggested = zip(table["label"].tolist(), suggestions["relation"], suggestions["adds"], strict=True)
        return table.assign(
            score=listed["score"],
            probability=fitted.probability[listed.index],
            kind=np.where(listed["is_missing"], MISSING, UNSUPPORTED),
            suggestion=[f"{label}|{new}" if adds else str(new or "") for label, new, adds in suggested],
            reason=self.reasons(suggestions),
        )

    def _stated(self, forward: object, backward: object) -> str:
        if not isinstance(forward, str) or not isinstance(backward, str):
            return ""
        ways = (("head to tail", forward), ("tail to head", backward))
        stated = [f"{way}: {', '.join(map(self.relations.title, ids.split('|')))}" for way, ids in ways if ids]
        return "; ".join(stated) or "no statement"
