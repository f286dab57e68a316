"""Wrong and missing labels by relation: the error rate's counts, shared out.

Only the random sample shapes the shares. Other verdicts were not drawn by chance, so they only set limits: a count is
at least what they found, and at most what they leave open.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd
from scipy import special

from auditor.estimates.error_rate import ErrorRate, error_rate
from auditor.estimates.fact_counts import NOT_NAMED, fact_counts, missing_facts, unjudged
from auditor.estimates.reviewed import Reviewed, reviewed_estimate
from auditor.predictions.current import has_predictions
from auditor.ranking.suspects import Listing
from auditor.review.policy import MISSING, Decision, Decisions
from auditor.signals.relation_table import relation_table
from auditor.signals.stored import audit_relations
from auditor.stats.group_rates import TAILS, apportion, share_out, simulate_wrong
from auditor.stats.intervals import Interval

PARTS = {"estimate": "", "low": "_low", "high": "_high"}


class RelationNoise(msgspec.Struct, frozen=True):
    label: str
    examples: int
    reviewed: int
    wrong: int  # found by verdicts
    missing: float  # found by verdicts
    error_rate: Interval | None  # None too where it could be anything
    wrong_count: Interval | None
    missing_count: Interval | None  # as `Lacking` counts


@dataclass(frozen=True)
class Estimate:
    """An error-rate sample with its rate, and by row the ranking as it was before any verdict."""

    reviewed: Reviewed
    rate: ErrorRate
    log_odds: np.ndarray
    suggestions: pd.Series

    @cached_property
    def missing(self) -> Interval | None:
        share, examples = self.rate.kinds[MISSING], len(self.log_odds)
        if share is None:
            return None
        return Interval(share.estimate * examples, share.low * examples, share.high * examples)


@dataclass(frozen=True)
class Lacking:
    """What is missing, counted as the headline counts it.

    In documents that is facts. In sentences it is examples, so one that lacks several relations is divided among them.
    """

    by_row: dict[int, dict[str, float]]  # what verdicts found
    unjudged: int  # the rows that may lack more
    total: Interval | None


def relations_with_noise(decisions: Decisions) -> pd.DataFrame:
    """The table of `auditor relations`: each row of `noise_by_relation`, with its wording.

    Only the dataset's labels have an `id`, since only they can be reworded by handing the table back.
    """
    relations, rows = audit_relations(decisions.store), noise_by_relation(decisions)
    table = relation_table(decisions.store).set_index("id").reindex([each.label for each in rows]).reset_index()
    table["id"] = [each.label if each.examples else "" for each in rows]
    table["name"] = [relations[each.label].name if each.examples else relations.title(each.label) for each in rows]
    table["symmetric"] = [relations[each.label].symmetric for each in rows]
    for name in ("label", "examples", "reviewed", "wrong"):
        table[name] = [getattr(each, name) for each in rows]
    for name in ("error_rate", "wrong_count", "missing_count"):
        for part, suffix in PARTS.items():
            table[name + suffix] = [getattr(getattr(each, name), part, np.nan) for each in rows]
    return table.fillna(dict.fromkeys(("wording", "source", "flag", "offered"), ""))


def noise_by_relation(decisions: Decisions) -> list[RelationNoise]:
    """Every label, commonest first, and then the missing relations that no label has."""
    store, labels, estimate = decisions.store, decisions.store.examples["label"], None
    if (rate := error_rate(decisions)) and (reviewed := reviewed_estimate(decisions)):
        estimate = Estimate(reviewed, rate, np.zeros(len(labels)), labels)
        if has_predictions(store):
            listing = Listing(store)
            estimate = Estimate(reviewed, rate, listing.ranker.prior, listing.signals["suggestion"])
    facts = None
    if store.dataset.has_documents:
        facts = Lacking(missing_facts(decisions), unjudged(decisions), fact_counts(decisions).missing)
    return tabulate_noise(labels, store.negative, decisions.values(), estimate, facts)


def tabulate_noise(
    labels: pd.Series,
    negative: str,
    decided: Collection[Decision],
    estimate: Estimate | None,
    facts: Lacking | None = None,
) -> list[RelationNoise]:
    """Without an estimate, there is a count only where the verdicts leave nothing open."""
    sizes = labels.value_counts()
    reviewed = Counter(each.label for each in decided)
    wrong, right = (Counter(each.label for each in decided if each.wrong is answer) for answer in (True, False))
    least = np.array([wrong[label] for label in sizes.index], float)
    most = np.array([size - right[label] for label, size in sizes.items()], float)
    guesses = _wrong_counts(labels, sizes.index, negative, least, most, estimate) if estimate else [None] * len(sizes)
    wrong_counts = dict(zip(sizes.index, map(_limited, guesses, least, most), strict=True))

    lacking = facts or Lacking(
        {each.row: missing_relations(each) for each in decided},
        int(sizes.get(negative, 0)) - wrong[negative] - right[negative],
        estimate.missing if estimate else None,
    )
    found = dict.fromkeys(sizes.index.drop(negative, errors="ignore"), 0.0)
    for lacked in lacking.by_row.values():
        for name, part in lacked.items():
            found[name] = found.get(name, 0.0) + part
    missing_counts = {}
    if facts or negative in sizes.index:
        missing_counts = _missing_counts(labels, negative, pd.Series(found, dtype=float), lacking, estimate)

    rows = []
    for label in [*sizes.index, *sorted(found.keys() - set(sizes.index), key=lambda name: (name == NOT_NAMED, name))]:
        size, count, rate = int(sizes.get(label, 0)), wrong_counts.get(label), None
        if count and count.high - count.low < size:
            rate = Interval(count.estimate / size, count.low / size, count.high / size)
        seen = (reviewed[label], wrong[label], found.get(label, 0.0))
        rows.append(RelationNoise(label, size, *seen, rate, count, missing_counts.get(label)))
    return rows


def missing_relations(decision: Decision | None) -> dict[str, float]:
    """The relations that a no-relation pair lacks, in equal parts so that the pair counts once."""
    if decision is None or decision.kind != MISSING:
        return {}
    names = sorted({each.label for each in decision.judgement.holds} - {decision.negative}) or [NOT_NAMED]
    return dict.fromkeys(names, 1 / len(names))


def _wrong_counts(
    labels: pd.Series, names: pd.Index, negative: str, least: np.ndarray, most: np.ndarray, estimate: Estimate
) -> list[Interval | None]:
    """For each of `names`. The no-relation label has the missing kind's count, and the others share the rest."""
    related, total = np.asarray(names != negative), estimate.rate.estimate * len(labels)
    counts = np.array([least, least, most])
    if missing := estimate.missing:
        counts[:, ~related] = [[missing.estimate], [missing.low], [missing.high]]
    if related.any():
        rows = np.flatnonzero(labels != negative)
        own = np.isin(estimate.reviewed.rows, rows)
        drawn, wrong = np.searchsorted(rows, estimate.reviewed.rows[own]), estimate.reviewed.wrong[own]
        groups, scores = names[related].get_indexer(labels.iloc[rows]), estimate.log_odds[rows]
        # As in the error rate, undecided draws count as right for the low end and as wrong for the high end.
        known = ~np.isnan(wrong)
        likely, best, worst = (
            simulate_wrong(groups, scores, drawn[used], np.nan_to_num(wrong[used], nan=unknown), related.sum())
            for used, unknown in ((known, 0), (slice(None), 0), (slice(None), 1))
        )
        limits = least[related], most[related]
        counts[0, related] = apportion(total - counts[0, ~related].sum(), likely.clip(*limits).mean(0), *limits)
        counts[1, related] = np.quantile(best, TAILS[0], 0, method="lower")
        counts[2, related] = np.quantile(worst, TAILS[1], 0, method="higher")
    return [Interval(*each) for each in counts.T.tolist()]


def _missing_counts(
    labels: pd.Series, negative: str, found: pd.Series, lacking: Lacking, estimate: Estimate | None
) -> dict[str, Interval | None]:
    """For each name in `found`. A missing relation that is not named may be any, so it raises every high end."""
    unnamed = found.get(NOT_NAMED, 0.0) * (found.index != NOT_NAMED)
    guesses: list[Interval | None] = [None] * len(found)
    if estimate and (total := lacking.total) and len(found):
        drawn = [lacking.by_row.get(row, {}) for row in estimate.reviewed.rows.tolist()]
        counts = _shared_missing(
            labels, negative, pd.DataFrame(drawn, columns=found.index, dtype=float), estimate, total
        )
        # What verdicts have not found yet goes to the relations that the sample expects more of.
        expected = (counts[0] - found.to_numpy()).clip(0)
        counts[0] = found + expected * max(total.estimate - found.sum(), 0) / max(expected.sum(), 1e-12)
        counts[2] = np.maximum(counts[2], counts[0] + unnamed).clip(max=total.high)
        guesses = [Interval(*each) if each[0] or NOT_NAMED not in found else None for each in counts.T.tolist()]
    return dict(zip(found.index, map(_limited, guesses, found, found + lacking.unjudged + unnamed), strict=True))


def _shared_missing(
    labels: pd.Series, negative: str, lacked: pd.DataFrame, estimate: Estimate, total: Interval
) -> np.ndarray:
    """[3, name] the estimate and its ends, from what the draws `lacked`. Suggestions are the first guess."""
    design, names, amounts = estimate.reviewed.design, lacked.columns, lacked.sum(axis=1).to_numpy(float)
    is_missing, is_named = amounts > 0, np.asarray(names != NOT_NAMED)
    weights = ((design.sizes / design.drawn)[design.strata] * amounts)[is_missing]
    parts = lacked.fillna(0).to_numpy()[is_missing] / amounts[is_missing, None]

    chances = pd.Series(special.expit(estimate.log_odds) * (labels == negative).to_numpy())
    suggested = chances.groupby(estimate.suggestions.to_numpy()).sum().reindex(names, fill_value=0).to_numpy() + 1e-9
    # The guess expects as many unnamed as the sample has, so that no relation is made up where none was named.
    unnamed = np.average(parts[:, ~is_named].sum(1), weights=weights) if len(weights) else float(not is_named.any())
    guess = np.where(is_named, (1 - unnamed) * suggested / max(suggested[is_named].sum(), 1e-9), unnamed)
    counts = share_out(total, weights, parts, guess)
    counts[2, is_named] += counts[2, ~is_named].sum()
    return counts


def _limited(count: Interval | None, least: float, most: float) -> Interval | None:
    """Within what the verdicts allow, and exact only if they allow one value."""
    least, most = float(least), float(most)
    if least == most:
        return Interval(least, least, least)
    if count is None:
        return None
    estimate = min(max(count.estimate, least), most)
    low = max(min(count.low, estimate, most - 1), least)
    return Interval(estimate, low, min(max(count.high, estimate, low + 1), most))
