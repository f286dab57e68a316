"""The paper's Table 6, from examples that nobody chose: a random sample of a category, or all of it."""

from collections import defaultdict

import msgspec
import numpy as np

from auditor.corpus.examples import Directed
from auditor.predictions.categories import CONFUSED_GROUP, GROUPS, TOP_PER_GROUP, top_pairs
from auditor.predictions.current import categories_of, predictions_of
from auditor.predictions.guesses import guesses_of
from auditor.review.policy import Decision, Decisions
from auditor.review.sampling import category_order, counted_part
from auditor.stats.intervals import Rate, bounded_share
from auditor.store.contents import Fetched
from auditor.store.folder import Store
from auditor.store.samples import CATEGORY, read_samples
from auditor.wikidata.statements import how_related

EXAMPLES_PER_CATEGORY = 2
Answered = tuple[int, np.ndarray]  # a category's size, and for each counted example: P* holds, the label is wrong


class Category(msgspec.Struct, frozen=True):
    label: str
    prediction: str
    count: int
    group: str
    mirror: int
    is_sampled: bool
    with_verdicts: int  # however they came to be reviewed
    reviewed: int  # of the sample, or of the whole where all have verdicts: those that are decided
    undecided: int
    counted: int  # the reviewed ones that the rates rest on
    relation_holds: Rate | None
    error_rate: Rate | None
    note: str


class CategoryGroup(msgspec.Struct, frozen=True):
    """Its estimates weight the measured categories by their size. Their intervals allow the others to be anything."""

    group: str
    count: int
    categories: int
    reviewed: int
    undecided: int
    sampled_categories: int
    sampled_share: float
    relation_holds: Rate | None
    error_rate: Rate | None


def category_samples(store: Store) -> dict[tuple[str, str], list[tuple[list[str], set[int]]]]:
    """For each sampled category, an order and its sizes per seed. After retraining, the same lots order it."""
    sizes: dict[tuple[str, str, int], set[int]] = defaultdict(set)
    current = {}
    for sample in read_samples(store.database, CATEGORY):
        key = sample.label, sample.prediction, sample.seed
        sizes[key].update(sample.sizes)
        if sample.run == predictions_of(store).run.key:
            current[key] = sample.examples
    orders = defaultdict(list)
    for key, asked in sizes.items():
        orders[key[:2]].append((current.get(key) or category_order(store, key[:2], key[2], max(asked)), asked))
    return orders


def example_rows(store: Store) -> np.ndarray:
    """Random examples of the top categories: the first of their samples, where they have any."""
    samples = category_samples(store)
    pairs = top_pairs(categories_of(store))
    orders = (
        samples[pair][0][0] if pair in samples else category_order(store, pair, 0, EXAMPLES_PER_CATEGORY)
        for pair in pairs
    )
    return store.rows_of([id for order in orders for id in order[:EXAMPLES_PER_CATEGORY]])


def category_rates(decisions: Decisions) -> tuple[list[Category], list[CategoryGroup]]:
    """How often P* holds and how often the label is wrong, in each category of disagreement and in each group.

    A category whose examples all have verdicts is counted whole. Any other is estimated from its random sample, with
    Wilson's (1927) interval, since verdicts from elsewhere favour suspects. A rate is None where no counted example
    answers its question.
    """
    store = decisions.store
    samples, links = category_samples(store), store.state.or_default(Fetched).links
    judged = judged_by_category(decisions)
    rows = []
    answers: dict[str, list[Answered]] = defaultdict(list)
    sampled: dict[str, list[Answered]] = defaultdict(list)
    for label, prediction, count, group, mirror in categories_of(store).to_numpy().tolist():
        orders, own = samples.get((label, prediction), []), judged.get((label, prediction), [])
        if sum(not decisions[id].is_open for id in own) == count:
            counted = seen = set(own)
        else:
            counted = {id for order, sizes in orders for id in counted_part(order, sizes, CATEGORY, decisions)}
            seen = {id for order, _ in orders for id in order if id in decisions and not decisions[id].is_open}
            seen = {id for id in seen if id in counted or CATEGORY in decisions[id].through}
        decided = {id for id in seen if decisions[id].wrong is not None}
        relation = Directed(label if prediction == store.negative else prediction)
        found = np.array([_answers(decisions.get(id), relation) for id in counted], float).reshape(-1, 2)
        tally = bool(orders), len(own), len(decided), len(seen - decided), len(counted & decided)
        note = how_related(label, prediction, links) if group == CONFUSED_GROUP else ""
        rows.append(Category(label, prediction, count, group, mirror, *tally, *_weighted([(count, found)]), note))
        if rows[-1].error_rate:
            answers[group].append((count, found))
            if any(CATEGORY in decisions[id].through for id in counted & decided):
                sampled[group].append((count, found))
    totals = []
    for group in GROUPS:
        members = [row for row in rows if row.group == group]
        # A category may be reviewed whole because it is suspect, or one sentence repeated. It cannot stand for others.
        totals.append(_total(group, members, answers[group] if len(answers[group]) == len(members) else sampled[group]))
    return rows, totals


def judged_by_category(decisions: Decisions) -> dict[tuple[str, str], list[str]]:
    """The ids that have verdicts, by label and prediction."""
    predicted = guesses_of(decisions.store).table["prediction"].iloc[[each.row for each in decisions.values()]]
    judged = defaultdict(list)
    for (id, decision), prediction in zip(decisions.items(), predicted.tolist(), strict=True):
        judged[decision.label, prediction].append(id)
    return judged


def listed_categories(members: list[Category]) -> list[Category]:
    """Of one group's categories, those that get a row: the largest, and any other whose sample was reviewed."""
    smaller = members[TOP_PER_GROUP:]
    return members[:TOP_PER_GROUP] + [each for each in smaller if each.is_sampled and each.reviewed + each.undecided]


def _total(group: str, members: list[Category], answers: list[Answered]) -> CategoryGroup:
    count, reviewed, undecided = (
        sum(getattr(row, name) for row in members) for name in ("count", "reviewed", "undecided")
    )
    share = sum(size for size, _ in answers) / count if count else 0.0
    rates = (rate and _of_whole(rate, share) for rate in _weighted(answers))
    return CategoryGroup(group, count, len(members), reviewed, undecided, len(answers), share, *rates)


def _of_whole(rate: Rate, share: float) -> Rate:
    """From the `rate` of a `share` of the whole. The rest counts as 0 for the low end, and as 1 for the high end."""
    rest = 1 - share
    low, best = share * rate.low, share * rate.best_case
    return Rate(rate.estimate, low, share * rate.high + rest, best, share * rate.worst_case + rest)


def _answers(decision: Decision | None, relation: Directed) -> tuple[bool | None, bool | None]:
    return (decision.truth_of(relation), decision.wrong) if decision else (None, None)


def _weighted(categories: list[Answered]) -> tuple[Rate | None, Rate | None]:
    if not any(len(found) for _, found in categories):
        return None, None
    sizes = np.array([size for size, _ in categories])
    strata = np.repeat(np.arange(len(sizes)), [len(found) for _, found in categories])
    holds, wrong = np.concatenate([found for _, found in categories]).T
    return bounded_share(sizes, strata, holds), bounded_share(sizes, strata, wrong)
