"""What several sections need to know of an audit, each computed once."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import document_columns
from auditor.experiments.running import word_credit
from auditor.fixes.batches import Settled, settle
from auditor.fixes.changes import Outcome, outcome_of, requests
from auditor.predictions.current import has_predictions, predictions_of
from auditor.predictions.runs import Predictions
from auditor.report.document import Cell, Table
from auditor.report.sentences import Piece, Sentence
from auditor.report.words import joined, verdict_words
from auditor.review.answers import in_words
from auditor.review.category_rates import Category, CategoryGroup, category_rates
from auditor.review.estimates import ErrorRate, error_rate
from auditor.review.fact_counts import FactCounts, fact_counts
from auditor.review.policy import Decisions
from auditor.review.reviewers import Reviews, reviews
from auditor.signals.listing import Listing
from auditor.signals.stored import audit_relations
from auditor.stats.intervals import Interval
from auditor.store.ledger import HUMAN, MODEL, SIMULATED, Verdict


class Findings:
    def __init__(self, decisions: Decisions) -> None:
        self.decisions, self.store = decisions, decisions.store
        self.dataset, self.relations = self.store.dataset, audit_relations(self.store)

    @cached_property
    def predictions(self) -> Predictions | None:
        return predictions_of(self.store) if has_predictions(self.store) else None

    @property
    def ensemble(self) -> str:
        """How several models' predictions became one, or nothing for a single model."""
        if not self.predictions or len((run := self.predictions.run).models) < 2:
            return ""
        return f"{'average' if run.has_probabilities else 'majority vote'} of {len(run.models)} models"

    @cached_property
    def listing(self) -> Listing:
        return Listing(self.store)

    @cached_property
    def label_counts(self) -> pd.Series:
        return self.store.examples["label"].value_counts()

    @cached_property
    def rate(self) -> ErrorRate | None:
        return error_rate(self.decisions)

    @cached_property
    def facts(self) -> FactCounts | None:
        return fact_counts(self.decisions) if self.dataset.has_documents else None

    @cached_property
    def reviews(self) -> Reviews:
        return reviews(self.decisions)

    @cached_property
    def categories(self) -> tuple[list[Category], list[CategoryGroup]]:
        return category_rates(self.decisions) if self.predictions else ([], [])

    @cached_property
    def settled(self) -> Settled:
        return settle(self.store, self.decisions)

    @cached_property
    def outcome(self) -> Outcome:
        """What `export` writes."""
        asked = requests(self.decisions, self.settled)
        return outcome_of(self.decisions, self.settled, asked, self.store.snapshot.tried)

    @property
    def changes(self) -> pd.DataFrame:
        return self.outcome.changes

    @property
    def left(self) -> Interval | None:
        return self.outcome.left

    @cached_property
    def _credit(self) -> dict[str, str]:
        return word_credit(self.store) if self.predictions else {}

    def sentences(self, rows: Sequence[int] | np.ndarray) -> list[Sentence]:
        examples = self.store.examples.iloc[rows].itertuples()
        return [Sentence.of(example, self._credit.get(example.id)) for example in examples]

    def pair_names(self, *labels: str) -> str:
        """`no relation → country`, or nothing where the labels are their own names."""
        named = any(self.relations.title(label) != label for label in labels if label != self.dataset.negative)
        return " → ".join(self.relations[label].name for label in labels) if named else ""

    def reviewing(self, command: str) -> str:
        """How to judge what a command draws. The review page needs sentences."""
        if self.dataset.has_text:
            return f"Run `auditor {command}`, and then `auditor review`."
        return (
            f"Run `auditor {command} --output sheet.csv`, judge its ids in your own copy of the data, "
            "and record it with `auditor verdicts sheet.csv`."
        )


SOURCES = {HUMAN: "", MODEL: "model-labelled", SIMULATED: "simulated"}
OUTCOMES = {True: "wrong", False: "right", None: "undecided"}


class ShownExample(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row of `Listing.rows` or `Listing.suspects`, for the JSON report."""

    id: str
    label: str
    prediction: str
    label_name: str
    prediction_name: str
    sentence: str
    pieces: list[Piece]
    verdict: str
    document: str | None = None
    head_entity: str | None = None
    tail_entity: str | None = None
    wikidata: str | None = None
    score: float | None = None
    probability: float | None = None
    kind: str | None = None
    suggestion: str | None = None
    reason: str | None = None

    @property
    def cell(self) -> Sentence:
        return Sentence(self.sentence, self.pieces)


def shown(found: Findings, listing: pd.DataFrame) -> list[ShownExample]:
    decided = found.decisions
    completed = listing.assign(
        pieces=[sentence.pieces for sentence in found.sentences(listing.index.to_numpy())],
        verdict=[in_words(decided[id].facts, decided[id].label) if id in decided else "" for id in listing["id"]],
        **document_columns(found.store.examples.iloc[listing.index]),
    )
    return [ShownExample(**row) for row in completed.filter(ShownExample.__struct_fields__).to_dict("records")]


def example_table(found: Findings, title: str, rows: Sequence[int] | np.ndarray, **more: Sequence[Cell]) -> Table:
    """Each of `more` is a further column."""
    examples = found.store.examples[["id", "label"]].iloc[rows]
    cells: list[list[Cell]] = [
        [id, sentence, found.relations.title(label), outcome(found, id), verdicts(found, id), _notes(found, id), *rest]
        for id, label, sentence, *rest in zip(
            examples["id"].tolist(), examples["label"].tolist(), found.sentences(rows), *more.values(), strict=True
        )
    ]
    columns = [
        "Id",
        found.dataset.unit.capitalize(),
        "Label",
        "Label is",
        "Verdicts",
        "Notes",
        *map(str.capitalize, more),
    ]
    return Table(title, columns, cells, folded=True).without_empty_columns()


def outcome(found: Findings, id: str) -> str:
    return OUTCOMES[found.decisions[id].wrong] if id in found.decisions else ""


def verdicts(found: Findings, id: str) -> str:
    """A line for each standing answer: the ruling, the reviewers', and then the models'."""
    given = [
        verdict
        for decision in (found.decisions.get(id), found.decisions.evidence.get(id))
        if decision
        for verdict in (decision.ruling, *decision.opinions.values())
        if verdict
    ]
    return "\n".join(f"{_who(verdict)}: {verdict_words(verdict.facts, found.relations)}" for verdict in given)


def _notes(found: Findings, id: str) -> str:
    return "\n".join(dict.fromkeys(f"{_who(each)}: {each.note}" for each in found.decisions.history(id) if each.note))


def _who(verdict: Verdict) -> str:
    source = SOURCES[verdict.source]
    roles = joined(", ", source not in verdict.reviewer and source, verdict.adjudicates and "ruling")
    return f"{verdict.reviewer} ({roles})" if roles else verdict.reviewer
