"""Wrong and missing labels by relation.

Each count is what verdicts have found, and what the model of claims expects of the other examples. Those expectations
are moved until the counts add up to the error-rate sample's total.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from auditor.estimates.error_rate import ErrorRate, error_rate
from auditor.estimates.fact_counts import NOT_NAMED, fact_counts, missing_facts, unjudged_rows
from auditor.estimates.reviewed import Reviewed, reviewed_estimate
from auditor.ranking.claims import Fitted
from auditor.ranking.proposals import Proposals
from auditor.ranking.suspects import Listing
from auditor.review.policy import MISSING, Decision, Decisions
from auditor.signals.relation_table import relation_table
from auditor.signals.stored import audit_relations
from auditor.stats.group_rates import counts_by_group, model_worth, parts_of_total
from auditor.stats.intervals import Interval, Z

PARTS = {"estimate": "", "low": "_low", "high": "_high"}


class RelationNoise(msgspec.Struct, frozen=True):
    label: str
    examples: int
    reviewed: int
    wrong: int  # found by verdicts
    missing: float  # found by verdicts
    error_rate: Interval | None
    wrong_count: Interval | None
    missing_count: Interval | None  # as `Lacking` counts


@dataclass(frozen=True)
class Estimate:
    """An error-rate sample, its rate, and the model of claims once it has learned from all the verdicts."""

    reviewed: Reviewed
    rate: ErrorRate
    fitted: Fitted

    @property
    def worth(self) -> float:
        """The `model_worth`, judged by the ranking as it was before it saw any answer."""
        drawn = slice(self.reviewed.draws)
        return model_worth(self.fitted.ranker.prior[self.reviewed.rows[drawn]], self.reviewed.wrong[drawn])

    @property
    def missing(self) -> Interval | None:
        """How many examples are wrongly labelled as having no relation."""
        share = self.rate.kinds[MISSING]
        return share.count_in(len(self.fitted.probability)) if share else None


@dataclass(frozen=True)
class Lacking:
    """What is missing, counted as the headline counts it.

    In documents that is facts. In sentences it is examples, so one that lacks several relations is divided among them.
    """

    by_row: dict[int, dict[str, float]]  # what verdicts found
    unjudged: np.ndarray  # the rows that may lack more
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
    table["guideline"] = [relations[each.label].guideline for each in rows]
    for name in ("label", "examples", "reviewed", "wrong"):
        table[name] = [getattr(each, name) for each in rows]
    for name in ("error_rate", "wrong_count", "missing_count"):
        for part, suffix in PARTS.items():
            table[name + suffix] = [getattr(getattr(each, name), part, np.nan) for each in rows]
    return table.fillna(dict.fromkeys(("wording", "source", "flag", "offered"), ""))


def noise_by_relation(decisions: Decisions) -> list[RelationNoise]:
    """Every label, commonest first, and then the missing relations that no label has."""
    store, estimate, facts = decisions.store, None, None
    if (rate := error_rate(decisions)) and (reviewed := reviewed_estimate(decisions)):
        estimate = Estimate(reviewed, rate, Listing(store).fitted(decisions.taught()))
    if store.dataset.has_documents:
        facts = Lacking(missing_facts(decisions), unjudged_rows(decisions), fact_counts(decisions).missing)
    return tabulate_noise(store.examples["label"], store.negative, decisions.values(), estimate, facts)


def tabulate_noise(
    labels: pd.Series,
    negative: str,
    decided: Collection[Decision],
    estimate: Estimate | None,
    facts: Lacking | None = None,
) -> list[RelationNoise]:
    """`noise_by_relation` from its parts. Without an `estimate`, a count is given only if verdicts leave nothing open.

    `labels` is [example], and `facts` is given for documents.
    """
    sizes, is_negative = labels.value_counts(), (labels == negative).to_numpy()
    wrong = np.full(len(labels), np.nan)
    wrong[[each.row for each in decided]] = np.array([each.wrong for each in decided], float)
    wrong_counts = _wrong_counts(labels, negative, wrong, estimate)

    lacking = facts or Lacking(
        {each.row: missing_relations(each) for each in decided},
        np.flatnonzero(is_negative & np.isnan(wrong)),
        estimate.missing if estimate else None,
    )
    found = dict.fromkeys(sizes.index.drop(negative, errors="ignore"), 0.0)
    for lacked in lacking.by_row.values():
        for name, part in lacked.items():
            found[name] = found.get(name, 0.0) + part
    missing_counts = _missing_counts(pd.Series(found), lacking, estimate) if facts or is_negative.any() else {}

    rows, reviewed, rejected = [], Counter(each.label for each in decided), Counter(labels[wrong == 1])
    for label in [*sizes.index, *sorted(found.keys() - set(sizes.index), key=lambda name: (name == NOT_NAMED, name))]:
        size, count = int(sizes.get(label, 0)), wrong_counts.get(label)
        rate = count and Interval(count.estimate / size, count.low / size, count.high / size)
        seen = (reviewed[label], rejected[label], found.get(label, 0.0))
        rows.append(RelationNoise(label, size, *seen, rate, count, missing_counts.get(label)))
    return rows


def missing_relations(decision: Decision | None) -> dict[str, float]:
    """The relations that a no-relation pair lacks, in equal parts so that the pair counts once."""
    if decision is None or decision.kind != MISSING:
        return {}
    names = sorted({each.label for each in decision.judgement.holds} - {decision.negative}) or [NOT_NAMED]
    return dict.fromkeys(names, 1 / len(names))


def _wrong_counts(
    labels: pd.Series, negative: str, wrong: np.ndarray, estimate: Estimate | None
) -> dict[str, Interval | None]:
    """By label, where `wrong` [example] is 1, 0 or NaN.

    The label for no relation has the sample's count of missing relations, and the other labels share the rest.
    """
    codes, names = pd.factorize(labels)
    is_open, is_related = np.isnan(wrong), (labels != negative).to_numpy()
    found, room = (np.bincount(codes, each, len(names)) for each in (wrong == 1, is_open))
    more: list[Interval | None] = [None] * len(names)
    slipped = np.zeros(len(names))
    if estimate:
        sample, rows, related = estimate.reviewed, np.flatnonzero(is_open & is_related), names != negative
        missing = estimate.missing or Interval(found[~related].sum(), 0, len(labels))
        ends = sample.total(is_related.astype(float), wrong)
        total = Interval(estimate.rate.estimate * len(labels) - missing.estimate, ends.low, ends.high)
        drawn = sample.rows[: sample.draws]
        weights = sample.weights[:, None] * (codes[drawn, None] == np.arange(len(names)))
        left, log_odds = _beyond(total, found[related].sum()), estimate.fitted.log_odds[rows]
        counts = counts_by_group(left, log_odds, codes[rows], weights, is_open[drawn], estimate.worth)
        more = [Interval(*each) for each in counts.T.tolist()]
        if negative in names:
            more[names.get_loc(negative)] = _beyond(missing, found[~related].sum())
        expected = np.bincount(codes[sample.rows], sample.slips.max(0) * (sample.wrong == 1), len(names))
        slipped = np.floor(expected + Z * np.sqrt(expected)).clip(max=found)
    return dict(zip(names, map(_count, found, more, room, slipped), strict=True))


def _missing_counts(found: pd.Series, lacking: Lacking, estimate: Estimate | None) -> dict[str, Interval | None]:
    """For each name in `found`. A missing relation that is not named may be any, so it raises every high end."""
    is_named = np.asarray(found.index != NOT_NAMED)
    more: list[Interval | None] = [None] * len(found)
    if estimate and lacking.total and len(found):
        sample = estimate.reviewed
        amounts = [sum(lacking.by_row.get(row, {}).values()) for row in sample.rows[: sample.draws].tolist()]
        expected = _expected_missing(found, lacking.unjudged, estimate.fitted)
        counts = parts_of_total(_beyond(lacking.total, found.sum()), expected, sample.weights * amounts, estimate.worth)
        counts[2, is_named] += (found + counts[2])[~is_named].sum()
        counts[2] = counts[2].clip(max=lacking.total.high - found)
        more = [Interval(*each) for each in counts.T.tolist()]
    room = len(lacking.unjudged) + found.get(NOT_NAMED, 0.0) * is_named
    return dict(zip(found.index, map(_count, found, more, room), strict=True))


def _expected_missing(found: pd.Series, rows: np.ndarray, fitted: Fitted) -> np.ndarray:
    """For each name in `found`, its share of what these `rows` lack: the sum of its open claims' probabilities.

    What pairs without any claim may lack is shared as verdicts have found it. As large a share stays unnamed as
    verdicts have left unnamed, so that no relation is made up where none was named.
    """
    claims = Proposals(fitted).of(rows)
    by_label = claims[claims["outcome"].isna()].groupby("label")["probability"].sum()
    is_named = np.asarray(found.index != NOT_NAMED)
    unclaimed = fitted.probability[np.setdiff1d(rows[fitted.ranker.missing[rows]], claims["row"])].sum()
    proposed = by_label.reindex(found.index, fill_value=0) + unclaimed * found / max(found.sum(), 1)
    proposed = (proposed.to_numpy(float) + 1e-9) * is_named
    unnamed = found[NOT_NAMED] / found.sum() if NOT_NAMED in found else 0
    return np.where(is_named, (1 - unnamed) * proposed / max(proposed.sum(), 1e-9), unnamed)


def _beyond(total: Interval, found: float) -> Interval:
    """What is left of a total, once verdicts have `found` some of it."""
    return Interval(total.estimate - found, total.low - found, total.high - found).within(np.inf)


def _count(found: float, more: Interval | None, room: float, slipped: float = 0) -> Interval | None:
    """What verdicts `found`, of which so many may have `slipped`, and `more`, for which there is so much `room`."""
    if not room:
        more = Interval(0, 0, 0)
    if more is None:
        return None
    low = max(min(more.low, more.estimate, room - 1), 0)
    ends = more.estimate, low - slipped, max(more.high, more.estimate, low + 1)
    return Interval(*(float(found + min(each, room)) for each in ends))
