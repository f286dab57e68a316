"""Which claims to ask next, and what the answers say of each example."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from auditor.corpus.examples import of_documents
from auditor.signals.detectors import entailment, with_signals
from auditor.signals.reader.answers import KeptAnswers
from auditor.signals.reader.claims import ClaimWriter
from auditor.signals.reader.plan import MUCH, ReadingPlan, asked_outright
from auditor.signals.reader.small import SMALL_COST, Trust, agreement, sample_size
from auditor.signals.reader.student import Student
from auditor.signals.reader.wording import in_turn
from auditor.signals.signal import SignalInputs
from auditor.signals.weights import bundled_weights, prior_log_odds

# Chosen on the benchmarks of detection.
AT_RANDOM_PER_LABEL = 8
WORTH_ASKING = -2.94  # a no-relation pair with lower log-odds, under 5%, stays low whatever the answer
# An answer on a no-relation pair moves its score less than one on a label, and least in a document.
FOR_SUGGESTIONS = {"sentences": 0.6, "documents": 0.15}


class Interview:
    """The claims that the reader may be asked, and what its answers say of each example.

    A relation label is asked about itself, and a doubted no-relation pair about its suggested relation.
    `signals` are those without the reader.
    """

    def __init__(self, inputs: SignalInputs, signals: pd.DataFrame, writer: ClaimWriter, plan: ReadingPlan) -> None:
        self.inputs, self.writer, self.plan = inputs, writer, plan
        self.signals = signals.assign(imported_odds=np.nan)  # the reader's answers go with the fitted weights
        no_relation, labels = inputs.no_relation, inputs.examples["label"]
        is_reversed = no_relation & signals["suggestion_reversed"].to_numpy()
        claimed = signals["suggestion"].where(no_relation, labels).where(~no_relation | self._is_doubted(), "")
        self.own = writer.of_relations(claimed, is_reversed, inputs.relations)
        self.rows = self.own["row"].to_numpy()
        self.of_labels = self.own[~no_relation[self.rows]]
        # A suggested relation is stated far less often than a given one, so the student tells them apart.
        kinds = 2 * pd.factorize(self.own["wording"])[0] + no_relation[self.rows]
        self.student = Student(inputs.examples.iloc[self.rows], kinds, signals["model_doubt"].to_numpy()[self.rows])

    def _is_doubted(self) -> np.ndarray:
        """[example] whether, with no relation, it is worth a claim."""
        log_odds = pd.Series(prior_log_odds(self.signals, self.inputs.no_relation, bundled_weights()))
        places = log_odds.where(self.inputs.no_relation).rank(ascending=False)
        return ((log_odds > WORTH_ASKING) | (places <= asked_outright(self.inputs))).to_numpy()

    @cached_property
    def small(self) -> pd.DataFrame:
        """The claims, for the small reader."""
        return self.writer.for_small_reader(self.own)

    @cached_property
    def compared(self) -> np.ndarray:
        """A random sample of the labels' claims, by place, which both readers are asked."""
        places = np.flatnonzero(~self.inputs.no_relation[self.rows])
        return np.random.default_rng(0).permutation(places)[: sample_size(self.plan.budget)]

    def agreement(self, answers: KeptAnswers) -> Trust | None:
        if not self.plan.small_model:
            return None
        is_scarce = self.plan.budget < MUCH * len(self.of_labels)
        return agreement(answers.to(self.own), answers.to(self.small), self.compared, is_scarce=is_scarce)

    def with_answers(self, answers: KeptAnswers) -> pd.DataFrame:
        """The signals, with the reader's."""
        own, expected = np.full((2, len(self.signals)), np.nan)
        own[self.rows] = answers.to(self.own)
        if trust := self.agreement(answers):
            own[self.rows] = trust.combined(own[self.rows])
        expected[self.rows] = self.student.expected(own[self.rows])
        read = pd.DataFrame({"log_odds": own, "expected": expected})
        return with_signals(self.signals, replace(self.inputs, entailment=read), [entailment.SIGNAL])

    def newly_worded(self, answers: KeptAnswers, budget: int) -> pd.DataFrame:
        """Random claims of each label whose wording the user has just changed, as many as its share of `budget`."""
        labels = self.inputs.examples["label"]
        claims = self.of_labels
        own = labels.iloc[claims["row"]].reset_index(drop=True)
        is_users = own.isin([label for label in own.unique() if self.inputs.relations[label].source == "user"])
        is_unread = pd.Series(np.isnan(answers.to(claims))).groupby(own).transform("all")
        share = (own.groupby(own).transform("size") * budget / len(own)).clip(AT_RANDOM_PER_LABEL)
        return claims[(is_users & is_unread & (in_turn(own) < share)).to_numpy(bool)]

    def wanted(self, signals: pd.DataFrame, answers: KeptAnswers) -> pd.DataFrame:
        """Claims, most useful first, given these `signals`.

        Each label first gets a few examples at random, which show how it fares. After that, an answer is worth most
        where the label is most uncertain. If the small reader is trusted, the base one only rereads doubtful claims.
        """
        from scipy.special import expit

        no_relation, labels = self.inputs.no_relation, self.inputs.examples["label"]
        log_odds = prior_log_odds(signals, no_relation, bundled_weights())
        probability = expit(log_odds)
        # Some chance in the choice of labelled examples gives the student all sorts to learn from.
        chance = np.random.default_rng(0).uniform(0.5, 1.5, len(labels))
        for_suggestions = FOR_SUGGESTIONS["documents" if of_documents(self.inputs.examples) else "sentences"]
        worth = np.where(
            no_relation,
            for_suggestions * probability * np.sqrt(1 - probability),
            chance * probability * (1 - probability),
        )
        places = in_turn(labels).to_numpy()
        first_worth = np.where(~no_relation & (places < AT_RANDOM_PER_LABEL), 1 + AT_RANDOM_PER_LABEL - places, worth)
        parts = [(self.own, first_worth)]
        if trust := self.agreement(answers):
            for_base = np.zeros(len(labels), bool)
            for_base[self.rows] = trust.to_reread(log_odds[self.rows])
            for_base[self.rows] |= ~np.isnan(answers.to(self.own))  # kept answers count towards the budget
            parts = [(self.small, first_worth / SMALL_COST), (self.own, for_base * worth)]
        claims = pd.concat([part.assign(worth=by_row[part["row"]]) for part, by_row in parts])
        return claims[claims["worth"] > 0].sort_values("worth", ascending=False, kind="stable")
