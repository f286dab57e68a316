"""The step that shows the changes: how many are made and how many are right, and then each one with its reason."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from flask import render_template

from auditor.corpus.examples import ROLES, Directed
from auditor.fixes.batches import settle
from auditor.fixes.listing import PREMISES
from auditor.fixes.stored import BUDGET, ENTRIES
from auditor.page.choices import choice
from auditor.page.desk import Desk
from auditor.page.history import in_statements
from auditor.page.messages import Browsing
from auditor.page.steps import unreviewed
from auditor.presentation.sentences import pieces
from auditor.ranking.suspects import Listing
from auditor.relations.relation import filled, turned
from auditor.release.outcome import VERDICT, counts_by_relation, requests, tried_outcome
from auditor.review.names import names_of
from auditor.review.policy import Decisions
from auditor.review.queues import ASIDE, Queue, Reviewer
from auditor.signals.stored import audit_relations
from auditor.store.folder import Store

PRECISIONS = (0.95, 0.9, 0.8, 0)
PAGE, DOCUMENTS = 25, 6


def changes_panel(desk: Desk, checks: Queue) -> str:
    settled = desk.settled
    return render_template(
        "changes.html",
        settled=settled,
        # A batch keeps its place when it is left out.
        batches=sorted(settled.batches, key=lambda each: (each.status not in ("accepted", "withdrawn"), -each.size)),
        more=BUDGET,
        precisions=sorted({*PRECISIONS, settled.measured.promised}, reverse=True),
        left=checks.left,
        unreviewed=unreviewed(desk),
    )


def totals(store: Store) -> str:
    """What the release will have. That takes a trial of its writer, so it is asked for apart, and needs no desk."""
    outcome = tried_outcome(settle(Decisions(store)))
    counts = counts_by_relation(store, outcome.changes).rename(audit_relations(store).title)
    unrelated = int((outcome.changes["corrected"] == store.negative).sum())
    return render_template("totals.html", outcome=outcome, counts=counts, unrelated=unrelated)


class ChangeList:
    """The examples that change, with the least sure first, and then those that verdicts change."""

    def __init__(self, desk: Desk, reviewer: Reviewer, wanted: Browsing) -> None:
        self.desk, self.store, self.reviewer, self.wanted = desk, desk.store, reviewer, wanted
        self.settled = desk.settled
        self.by_verdict = requests(desk.decisions, self.settled.changes.iloc[:0])

    def html(self) -> str:
        rows, words = self._rows(), self.wanted.search.casefold().split()
        for word in words:
            rows = rows[self._have(rows, word)]
        skip = min(self.wanted.skip, max(0, len(rows) - 1) // PAGE * PAGE)
        return render_template(
            "changed.html",
            entries=[self._entry(row) for row in rows[skip : skip + PAGE].tolist()],
            total=len(rows),
            skip=skip,
            page=PAGE,
            seen=next(reversed(self.desk.decisions.verdicts), 0),
            documents=self._documents(words),
            document=self.wanted.document,
            first=self.store.examples["id"].iloc[self._of_document[:1]].tolist(),
        )

    @cached_property
    def _listed(self) -> pd.DataFrame:
        """The changes that are made, or those of the batch that is wanted, made or not."""
        names, made = self.settled.names, self.settled.changes
        if self.wanted.batch in ("", VERDICT):
            return made.iloc[:0] if self.wanted.batch else made
        own = [each for kind, each in self.settled.members.items() if names[kind] == self.wanted.batch]
        return pd.concat([made.iloc[:0], *own]).assign(by=self.wanted.batch)

    @cached_property
    def _of_document(self) -> np.ndarray:
        name = self.wanted.document
        return np.flatnonzero(self.store.examples["document"] == name) if name else np.array([], int)

    @cached_property
    def _overruled(self) -> np.ndarray:
        return self.store.rows_of([each.example for each in self.reviewer.verdicts if each.queue == ASIDE])

    @cached_property
    def _placed(self) -> pd.DataFrame:
        """As `_listed`, and those that were overruled, which keep their places so that that can be undone."""
        every, batch = self.settled.measured.changes, self.wanted.batch
        overruled = every[every["row"].isin(self._overruled)]
        overruled = overruled.assign(by=overruled["kind"].map(self.settled.names).astype("str"))
        placed = pd.concat([self._listed, overruled[overruled["by"] == batch] if batch else overruled])
        return placed.sort_values(["probability", "row"])

    def _rows(self) -> np.ndarray:
        """A document has all its facts too."""
        answered = np.union1d(self.store.rows_of(list(self.by_verdict)), self._overruled)
        rows = self._placed["row"].to_numpy()
        rows = pd.unique(np.append(rows, answered) if self.wanted.batch in ("", VERDICT) else rows)
        if not self.wanted.document:
            return rows
        own = self._of_document
        return own[np.isin(own, rows) | (self.store.examples["label"].iloc[own] != self.store.negative)]

    def _have(self, rows: np.ndarray, word: str) -> np.ndarray:
        """Whether each row shows the word: in its text, its names, its relations or its batch."""
        examples, listed, relations = self.store.examples.iloc[rows], self._placed, self.desk.questions.relations
        texts = [examples[name] for name in ("id", "text", "document") if name in examples]
        if self.store.dataset.has_documents:  # an entity's name may be outside the passage
            texts += [pd.Series(names_of(self.store, examples, role), dtype="str") for role in ROLES]
        found = np.any([each.str.contains(word, case=False, regex=False) for each in texts], axis=0)
        gained = {id: each.correction.relations for id, each in self.by_verdict.items() if each.correction}
        labels = {*self.desk.questions.labels, *listed["new"].unique()} - {""}
        labels |= {each.label for own in gained.values() for each in own}
        named = {each for each in labels if word in f"{relations.title(each)} {self._wording(each)}".casefold()}
        ids = [id for id, own in gained.items() if any(each.label in named for each in own)]
        changed = listed["row"][listed["new"].isin(named) | listed["by"].str.contains(word, case=False, regex=False)]
        return found | examples["label"].isin(named).to_numpy() | np.isin(rows, [*changed, *self.store.rows_of(ids)])

    def _documents(self, words: list[str]) -> list[str]:
        """Those whose names have the words, the shortest first."""
        if not (words and self.store.dataset.has_documents):
            return []
        names = self.store.documents["document"]
        for word in words:
            names = names[names.str.contains(word, case=False, regex=False)]
        return sorted(names, key=len)[:DOCUMENTS]

    def _entry(self, row: int) -> dict[str, Any]:
        """The example, with what goes, comes and stays, and the answer that would leave it as it was."""
        example, (head, tail) = self.store.examples.iloc[row], self.desk.questions.names(row)
        label, own = Directed(example.label), self._listed[self._listed["row"] == row]
        if request := self.by_verdict.get(example.id):
            after = request.correction.relations if request.correction else []
        else:
            after = [label] if own["adds"].all() else []
            after += [Directed(each.new, each.reversed) for each in own.itertuples() if each.new]
        old, new = self._stated({label} - set(after)), self._stated(each for each in after if each != label)
        # To deny a new relation does not confirm that the pair has none.
        holds = old if new else [label]
        last = next(reversed(self.reviewer.verdicts_on(example.id)), None)
        parts = {"del": old, "ins": new, "span": [] if old or new else self._stated({label} & set(after))}
        return {
            "id": example.id,
            "document": example.get("document", ""),
            "pieces": pieces(example, None, shorten=True),
            "head": head,
            "tail": tail,
            "statements": [(tag, self._wording(*each)) for tag, relations in parts.items() for each in relations],
            "changes": after != [label],
            "offered": list(map(str, new)),
            "answers": self._answers(example.id),
            "reasons": [self._reason(each) for each in own.itertuples()],
            "holds": list(map(str, holds)),
            "to_undo": last.id if last and last.queue == ASIDE else 0,
        }

    def _answers(self, id: str) -> list[str]:
        decision = self.desk.decisions.get(id)
        return [
            f"{each.reviewer} answered: {in_statements(self.desk.questions, self.desk.row_of(each.example), each)}"
            for each in (decision.deciders if decision else [])
        ]

    def _reason(self, change: Any) -> dict[str, Any]:
        """A rule's facts, or else the signals."""
        premises = [row for row in (getattr(change, name) for name in PREMISES) if row >= 0]
        facts = {
            example.id: filled(self._wording(example.label), *self.desk.questions.names(row))
            for row, example in zip(premises, self.store.examples.iloc[premises].itertuples(), strict=True)
        }
        signals = ""
        if not facts:
            listing = self.store.kept("listing", self.store.state.names() - set(ENTRIES), lambda: Listing(self.store))
            suggestion = {
                "relation": Directed(change.new, change.reversed) if change.new else None,
                "adds": change.adds,
            }
            [signals] = listing.reasons(pd.DataFrame([suggestion], [change.row]))
        is_made = change.Index in self.settled.changes.index
        return {"facts": facts, "signals": signals, "probability": change.probability, "is_made": is_made}

    def _stated(self, relations: Iterable[Directed]) -> list[Directed]:
        return [each for each in relations if each.label != self.store.negative]

    def _wording(self, label: str, is_reversed: bool = False) -> str:
        offered = choice(self.desk.questions, Directed(label, is_reversed))
        return turned(offered.wording) if offered.reversed else offered.wording
