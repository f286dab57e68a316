"""What several sections need to know of an audit, each computed once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.estimates.category_rates import Category, CategoryGroup, category_rates
from auditor.estimates.error_rate import ErrorRate, error_rate
from auditor.estimates.fact_counts import FactCounts, fact_counts
from auditor.experiments.running import word_credit
from auditor.fixes.batches import Settled, settle
from auditor.predictions.current import has_predictions, predictions_of
from auditor.predictions.runs import Predictions
from auditor.presentation.sentences import Sentence
from auditor.ranking.suspects import Listing
from auditor.release.outcome import Outcome, tried_outcome
from auditor.review.policy import Decisions
from auditor.review.reviewers import Reviews, reviews
from auditor.signals.reading import has_ranking
from auditor.signals.stored import audit_relations


class Findings:
    def __init__(self, decisions: Decisions) -> None:
        self.decisions, self.store = decisions, decisions.store
        self.dataset, self.relations = self.store.dataset, audit_relations(self.store)

    @cached_property
    def predictions(self) -> Predictions | None:
        return predictions_of(self.store) if has_predictions(self.store) else None

    @cached_property
    def has_ranking(self) -> bool:
        return has_ranking(self.store)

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
        return settle(self.decisions)

    @cached_property
    def outcome(self) -> Outcome:
        return tried_outcome(self.settled)

    @cached_property
    def _credit(self) -> dict[str, str]:
        return word_credit(self.store)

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
