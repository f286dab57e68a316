"""A dataset of documents counted in facts: those that it gives, those that it lacks, and those that are wrong."""

from collections import defaultdict
from math import hypot, sqrt

import msgspec
import numpy as np

from auditor.corpus.examples import DOCUMENT_COLUMNS, Directed
from auditor.review.estimates import Reviewed, reviewed_estimate
from auditor.review.policy import MISSING, Decisions
from auditor.stats.intervals import Interval, Stratified, Z, bounded_share, share_where_possible

NOT_NAMED = "(not named)"  # stands for a missing relation that the verdict did not name
Pair = tuple[str, str, str]  # a document, its head entity and its tail entity


class FactCounts(msgspec.Struct, frozen=True):
    """The intervals are of counts. They are None until an error-rate sample is reviewed."""

    documents: int
    pairs: int
    given: int
    found_missing: int
    found_wrong: int
    missing: Interval | None
    wrong: Interval | None  # of those given


def fact_counts(decisions: Decisions) -> FactCounts:
    examples = decisions.store.examples
    is_fact = (examples["label"] != decisions.negative).to_numpy()
    found_wrong = sum(bool(each.wrong and is_fact[each.row]) for each in decisions.values())
    shares = np.zeros(len(examples))
    for row, lacked in missing_facts(decisions).items():
        shares[row] = sum(lacked.values())
    found_missing = round(shares.sum())
    missing = wrong = None
    if reviewed := reviewed_estimate(decisions):
        missing = _within(found_missing, unjudged(decisions), total(reviewed, shares[reviewed.rows]))
        if rate := share_where_possible(reviewed.sample.strata, is_fact, reviewed.rows, reviewed.wrong):
            counts = (len(examples) * share for share in (rate.estimate, rate.low, rate.high))
            wrong = _within(found_wrong, unjudged(decisions), Interval(*counts))
    pairs = int((~examples.duplicated(DOCUMENT_COLUMNS)).sum())
    documents = examples["document"].nunique()
    return FactCounts(documents, pairs, int(is_fact.sum()), found_missing, found_wrong, missing, wrong)


def unjudged(decisions: Decisions) -> int:
    return decisions.store.dataset.examples - sum(each.wrong is not None for each in decisions.values())


def missing_facts(decisions: Decisions) -> dict[int, dict[str, float]]:
    """By row, the facts that verdicts found missing. A pair's are shared among its rows, so each counts once."""
    examples = decisions.store.examples
    naming = [each for each in decisions.values() if any(held.label != each.negative for held in each.facts.holds)]
    judged = examples.iloc[[each.row for each in naming]]
    rows: dict[Pair, list[int]] = defaultdict(list)
    given: dict[Pair, set[str]] = defaultdict(set)
    nearby = examples[examples["document"].isin(judged["document"])]
    for row, label, *pair in nearby[["label", *DOCUMENT_COLUMNS]].itertuples(name=None):
        rows[tuple(pair)].append(row)
        given[tuple(pair)].add(label)
    lacking: dict[Pair, set[str]] = defaultdict(set)
    for each, (document, head, tail) in zip(naming, judged[DOCUMENT_COLUMNS].to_numpy().tolist(), strict=True):
        for label, is_reversed in set(each.facts.holds) - {Directed(each.negative)}:
            # Where relations have no direction, a pair has rows in one direction only.
            pair = (document, tail, head) if is_reversed and (document, tail, head) in rows else (document, head, tail)
            lacking[pair] |= {label} - given[pair]
    unnamed = (each.row for each in decisions.values() if each.kind == MISSING and not each.facts.holds)
    by_row = {row: {NOT_NAMED: 1.0} for row in unnamed}
    for pair, labels in lacking.items():
        if labels:
            by_row |= dict.fromkeys(rows[pair], dict.fromkeys(sorted(labels), 1 / len(rows[pair])))
    return by_row


def total(reviewed: Reviewed, counts: np.ndarray) -> Interval | None:
    """The sum over all examples of what is `counts` [draw] in the sample, with a 95% interval.

    It is the stratified share of examples with a count, times their mean count. The share has a score interval, the
    mean a normal one, and the two margins add as squares (Zou and Donner 2008). An undecided draw counts as in
    `bounded_share`. None if a stratum has no decided verdict.
    """
    design, known = reviewed.design, ~np.isnan(reviewed.wrong) | (counts > 0)
    if (share := bounded_share(design.sizes, design.strata, np.where(known, counts > 0, np.nan))) is None:
        return None
    decided = Stratified(design.sizes, design.strata[known])
    mean = decided.mean(counts[known])
    size = mean / share.estimate if share.estimate else 1.0
    spread = Z * sqrt(decided.variance(counts[known] - size * (counts[known] > 0)))
    low = mean - hypot(size * (share.estimate - share.low), spread)
    high = mean + hypot(size * (share.high - share.estimate), spread)
    return Interval(*(float(design.sizes.sum() * each) for each in (mean, low, high)))


def _within(found: int, unjudged: int, count: Interval | None) -> Interval | None:
    """At least what verdicts found. The estimate adds at most one for each row that is still unjudged."""
    if count is None:
        return None
    estimate = float(np.clip(count.estimate, found, found + unjudged))
    high = max(count.high, estimate) if unjudged else estimate
    return Interval(estimate, float(np.clip(count.low, found, estimate)), high)
