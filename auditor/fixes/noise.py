"""The figures by relation, under the name that the report's findings use."""

from auditor.fixes.relations import RelationNoise, noise_by_relation
from auditor.review.policy import Decisions

Noise = list[RelationNoise]


def noise(store: object, decisions: Decisions, settled: object) -> Noise:
    return noise_by_relation(decisions)
