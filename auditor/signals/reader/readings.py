"""What the reader's answers so far say of each example, and which claims are most worth asking next."""

from dataclasses import replace

import numpy as np
import pandas as pd

from auditor.signals.detectors import SIGNALS
from auditor.signals.reader.answers import Answers
from auditor.signals.reader.claims import Claims
from auditor.signals.reader.student import Student
from auditor.signals.reader.wording import in_turn
from auditor.signals.signal import Evidence
from auditor.signals.table import with_signals
from auditor.signals.weights import bundled_weights, prior_log_odds

AT_RANDOM_PER_LABEL = 8
WORTH_ASKING = 0.05  # a no-relation pair with a lower probability stays low whatever the answer
FOR_SUGGESTIONS = 0.6  # an answer on a no-relation pair moves its score less than one on a label
FOR_RIVALS = 0.3


class Readings:
    """A relation label is asked about itself, and a no-relation pair about its two likeliest relations.

    `signals` are those without the reader.
    """

    def __init__(self, evidence: Evidence, signals: pd.DataFrame, claims: Claims) -> None:
        self.evidence, self.signals = evidence, signals
        missing, labels = evidence.missing, evidence.examples["label"]
        self.own, self.rivals = (
            claims.of_relations(
                signals[place].where(missing, other),
                missing & signals[f"{place}_reversed"].to_numpy(),
                evidence.relations,
            )
            for place, other in (("suggestion", labels), ("rival", ""))
        )
        self.labelled = self.own["row"].to_numpy()[~missing[self.own["row"]]]
        self.student = Student(evidence.examples.iloc[self.labelled])

    def with_answers(self, answers: Answers) -> pd.DataFrame:
        """The signals, with the reader's."""
        own, rival, expected = np.full((3, len(self.signals)), np.nan)
        own[self.own["row"]], rival[self.rivals["row"]] = answers.to(self.own), answers.to(self.rivals)
        expected[self.labelled] = self.student.expected(own[self.labelled])
        readings = self.signals.assign(log_odds=own, rival_log_odds=rival, expected=expected)
        reading = [signal for signal in SIGNALS if any(feature.needs_reader for feature in signal.features)]
        return with_signals(self.signals, replace(self.evidence, readings=readings), reading)

    def wanted(self, signals: pd.DataFrame, answers: Answers) -> pd.DataFrame:
        """Claims, most useful first, given these `signals`.

        Each label first gets a few examples at random, which show how it fares. After that, an answer is worth most
        where the label is most uncertain.
        """
        from scipy.special import expit

        missing, labels = self.evidence.missing, self.evidence.examples["label"]
        probability = expit(prior_log_odds(signals, missing, bundled_weights()))
        # Some chance in the choice of labelled examples gives the student all sorts to learn from.
        chance = np.random.default_rng(0).uniform(0.5, 1.5, len(labels))
        worth = np.where(
            missing,
            FOR_SUGGESTIONS * probability * np.sqrt(1 - probability) * (probability > WORTH_ASKING),
            chance * probability * (1 - probability),
        )
        places = in_turn(labels).to_numpy()
        worth = np.where(~missing & (places < AT_RANDOM_PER_LABEL), 1 + AT_RANDOM_PER_LABEL - places, worth)
        doubted = self.rivals[self.rivals["row"].isin(self.own["row"][answers.to(self.own) < 0])]
        claims = pd.concat(
            [self.own.assign(worth=worth[self.own["row"]]), doubted.assign(worth=FOR_RIVALS * worth[doubted["row"]])]
        )
        return claims[claims["worth"] > 0].sort_values("worth", ascending=False, kind="stable")
