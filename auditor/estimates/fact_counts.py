"""A dataset of documents counted in facts: those that it gives, those that it lacks, and those that are wrong."""

from collections import defaultdict
from math import hypot, inf, sqrt

import msgspec
import numpy as np

from auditor.corpus.examples import DOCUMENT_COLUMNS, Directed
from auditor.estimates.reviewed import Reviewed, reviewed_estimate
from auditor.review.policy import MISSING, Decision, Decisions
from auditor.stats.intervals import Interval, Rate, Stratified, Z, bounded_share

NOT_NAMED = "(not named)"  # stands for a missing relation that the verdict did not name
Pair = tuple[str, str, str]  # a document, its head entity and its tail entity


class FactCounts(msgspec.Struct, frozen=True):
    """The estimates are of counts. They are None until an error-rate sample is reviewed."""

    documents: int
    pairs: int
    given: int
    found_missing: int
    found_wrong: int
    missing: Interval | None  # also None unless the sample's answers list all that holds
    missing_at_least: int | None  # the low end of the interval, which any answers can give
    wrong: Interval | None  # of those given

    @property
    def least_missing(self) -> tuple[str, str]:
        """Where `missing` is None: the words to go before "facts are missing", and what they rest on."""
        least = max(self.missing_at_least or 0, self.found_missing)
        caution = "There may be many more, since a yes to one fact does not say that a pair has no other."
        if not least:
            return "an unknown number of", "None has been found so far."
        basis = "That is with 95% confidence." if least == self.missing_at_least else "Answers have found those."
        return f"at least {least:,}", f"{basis} {caution}"


def fact_counts(decisions: Decisions) -> FactCounts:
    examples = decisions.store.examples
    is_fact = (examples["label"] != decisions.negative).to_numpy()
    found_wrong = sum(bool(each.wrong and is_fact[each.row]) for each in decisions.values())
    shares = np.zeros(len(examples))
    for row, lacked in missing_facts(decisions).items():
        shares[row] = sum(lacked.values())
    found_missing = round(shares.sum())
    missing = least = wrong = None
    if reviewed := reviewed_estimate(decisions):
        if shown := missing_total(reviewed, shares[reviewed.rows], is_fact[reviewed.rows]):
            shown = _within(found_missing, len(unjudged_rows(decisions)), shown, reviewed)
            missing, least = shown if lists_all(reviewed) else None, round(shown.low)
        if shown and (rate := reviewed.share(is_fact, reviewed.wrong)):
            rate = reviewed.with_slips(rate, is_fact[reviewed.rows] * (1 - 2 * reviewed.wrong))
            undecided = is_fact.sum() - sum(each.wrong is not None and is_fact[each.row] for each in decisions.values())
            wrong = _within(found_wrong, undecided, rate.count_in(len(examples)), reviewed)
    pairs = int((~examples.duplicated(DOCUMENT_COLUMNS)).sum())
    documents = examples["document"].nunique()
    return FactCounts(documents, pairs, int(is_fact.sum()), found_missing, found_wrong, missing, least, wrong)


def lists_all(reviewed: Reviewed) -> bool:
    """Whether the sample can count missing facts. One answer that leaves its pair open may hide any number of them."""
    return all(_is_closed(each) for each in reviewed.judged[: reviewed.draws] if each and each.wrong is not None)


def unjudged_rows(decisions: Decisions) -> np.ndarray:
    """The rows whose pair may lack more facts than their verdicts name."""
    closed = [each.row for each in decisions.values() if _is_closed(each)]
    return np.delete(np.arange(decisions.store.dataset.examples), closed)


def _is_closed(decision: Decision) -> bool:
    """A full list says that nothing else holds, and so does "no relation". A yes to one fact does not."""
    return decision.judgement.complete or Directed(decision.negative) in decision.judgement.holds


def missing_facts(decisions: Decisions) -> dict[int, dict[str, float]]:
    """By row, the facts that verdicts found missing. A pair's are shared among its rows, so each counts once."""
    examples = decisions.store.examples
    naming = [each for each in decisions.values() if any(held.label != each.negative for held in each.judgement.holds)]
    judged = examples.iloc[[each.row for each in naming]]
    rows: dict[Pair, list[int]] = defaultdict(list)
    given: dict[Pair, set[str]] = defaultdict(set)
    nearby = examples[examples["document"].isin(judged["document"])]
    for row, label, *pair in nearby[["label", *DOCUMENT_COLUMNS]].itertuples(name=None):
        rows[tuple(pair)].append(row)
        given[tuple(pair)].add(label)
    lacking: dict[Pair, set[str]] = defaultdict(set)
    for each, (document, head, tail) in zip(naming, judged[DOCUMENT_COLUMNS].to_numpy().tolist(), strict=True):
        for label, is_reversed in set(each.judgement.holds) - {Directed(each.negative)}:
            # Where relations have no direction, a pair has rows in one direction only.
            pair = (document, tail, head) if is_reversed and (document, tail, head) in rows else (document, head, tail)
            lacking[pair] |= {label} - given[pair]
    unnamed = (each.row for each in decisions.values() if each.kind == MISSING and not each.judgement.holds)
    by_row = {row: {NOT_NAMED: 1.0} for row in unnamed}
    for pair, labels in lacking.items():
        if labels:
            by_row |= dict.fromkeys(rows[pair], dict.fromkeys(sorted(labels), 1 / len(rows[pair])))
    return by_row


def missing_total(reviewed: Reviewed, counts: np.ndarray, is_fact: np.ndarray) -> Interval | None:
    """The missing facts that such answers would show in all examples, from their `counts` [draw] in the sample.

    It is the stratified share of examples with a count, times their mean count. The share has a score interval, the
    mean a normal one, and the two margins add as squares (Zou and Donner 2008). An undecided draw counts as in
    `bounded_share`. None if a stratum has no decided verdict.
    """
    design, known = reviewed.design, ~np.isnan(reviewed.wrong)
    if (share := bounded_share(design.sizes, design.strata, np.where(known, counts > 0, np.nan))) is None:
        return None
    decided = Stratified(design.sizes, design.strata[known])
    mean = decided.mean(counts[known])
    size = mean / share.estimate if share.estimate else 1.0
    spread = Z * sqrt(decided.variance(counts[known] - size * (counts[known] > 0)))
    low = mean - hypot(size * (share.estimate - share.low), spread)
    high = mean + hypot(size * (share.high - share.estimate), spread)
    if_slipped = np.where(reviewed.wrong == 1, -counts, size * ~is_fact)
    return reviewed.with_slips(Rate(mean, low, high, mean, mean), if_slipped, inf).count_in(design.sizes.sum())


def _within(found: int, unjudged: int, count: Interval, reviewed: Reviewed) -> Interval:
    """The estimate is what verdicts found, and at most one more for each row that is still unjudged.

    What was found limits the interval too, unless some of it may be slips.
    """
    estimate = float(np.clip(count.estimate, found, found + unjudged))
    if reviewed.slips.any():
        return Interval(estimate, float(np.clip(count.low, 0, estimate)), max(count.high, estimate))
    high = max(count.high, estimate) if unjudged else estimate
    return Interval(estimate, float(np.clip(count.low, found, estimate)), high)
