"""How `fix` spends its answers: first on teaching the model, and then on one random sample that measures the result."""

from collections.abc import Collection
from math import ceil

import numpy as np
import pandas as pd

from auditor.fixes.listing import likely_changes
from auditor.ranking.claims import Fitted
from auditor.ranking.proposals import Proposals
from auditor.ranking.teaching import most_telling
from auditor.stats.designs import stratify
from auditor.store.samples import KNOWN, Stratum

TEACHING_ROUNDS, SMALLEST_ROUND = 7, 10
# Teaching gains little beyond this many answers, so further ones measure, up to half of all.
ENOUGH_TEACHING, LEAST_MEASURING, MOST_MEASURING = 220, 0.25, 500
SMALLEST_SAMPLE = 30
FIRST_LOOKS = 0.8  # of the answers that measure; the rest are kept for second looks
BANDS = 4  # equal parts of the list, after any of which it can be cut
OTHER_STRATA = 4
FROM_CHANGES = {"estimate": 0.45, "promise": 0.8}  # the share of the draws, by what the sample must give
UNPROMISING = 0.1
WITHIN_REACH = 1.5  # errors for each answer, up to which a dataset may be reviewed one by one
TRIAL = 0.2  # of the answers, after which teaching shows what list it will make
BULK = 0.9  # the probability from which a change will probably be made without being asked about
TEACHING_FINDS, MEASURING_FINDS = 0.5, 0.1  # the share of answers that find a wrong label


def teaching_round(proposals: Proposals, budget: int, left: int, *, promises: bool) -> list[int]:
    """The rows to ask about next, when `left` answers remain of a `budget`. Empty once it is time to measure."""
    fitted, measuring = proposals.fitted, measuring_share(budget, promises)
    if singly := _is_quicker_singly(proposals, budget, left, measuring):
        measuring = 0
    size = min(left - measuring, max(SMALLEST_ROUND, ceil((budget - measuring) / TEACHING_ROUNDS)))
    if size < 1:
        return []
    return likeliest_errors(fitted, size) if singly else most_telling(proposals, size)


def likeliest_errors(fitted: Fitted, count: int, besides: Collection[int] = ()) -> list[int]:
    """The `count` unreviewed rows that are likeliest to be wrong, without those that are `besides`."""
    is_open = ~fitted.is_reviewed & fitted.ranker.is_first
    is_open[list(besides)] = False
    rows = np.flatnonzero(is_open)
    return rows[np.argsort(-fitted.probability[rows], kind="stable")[:count]].tolist()


def _is_quicker_singly(proposals: Proposals, budget: int, left: int, measuring: int) -> bool:
    """Whether spending all that is `left` on the likeliest errors would mend more than a list and its sample.

    Where errors far outnumber the answers, teaching finds more changes than are likely now. But a document gains a fact
    only if the model can name it. So there teaching is tried, and dropped if its list mends less than its sample costs.
    """
    fitted = proposals.fitted
    if fitted.probability.sum() > WITHIN_REACH * budget:
        was_tried = fitted.ranker.in_documents and budget - left >= TRIAL * budget
        return was_tried and bool((2 * likely_changes(proposals)["probability"] - 1).sum() < measuring)
    doubts = fitted.probability[~fitted.is_reviewed]
    with_list = (2 * doubts[doubts > BULK] - 1).sum() + TEACHING_FINDS * max(0, left - measuring)
    with_list += MEASURING_FINDS * min(left, measuring)
    return bool(fitted.probability[likeliest_errors(fitted, left)].sum() > with_list)


def measuring_share(budget: int, promises: bool) -> int:
    wanted = budget / 2 if promises else np.clip(budget - ENOUGH_TEACHING, LEAST_MEASURING * budget, budget / 2)
    return int(np.clip(wanted, SMALLEST_SAMPLE, MOST_MEASURING))


def with_bands(changes: pd.DataFrame) -> pd.DataFrame:
    """Each change's `band`, from 1 for the likeliest. An example's changes are checked together, so they share one."""
    by_row = changes.groupby("row")["probability"].mean()
    bands = np.ceil(BANDS * by_row.rank(method="first", ascending=False) / len(by_row)).astype(int)
    return changes.assign(band=changes["row"].map(bands).astype(int))


def sample_design(fitted: Fitted, changes: pd.DataFrame, promised: float) -> tuple[np.ndarray, list[Stratum]]:
    """Each example's stratum, and the strata: the list's bands, the other examples by doubt, and those reviewed.

    The reviewed ones are all known, so nothing is drawn from them.
    """
    strata = np.zeros(len(fitted.probability), np.uint8)
    design: list[Stratum] = []

    def add(rows: np.ndarray | pd.Series, stratum: Stratum) -> None:
        strata[rows] = len(design)
        design.append(stratum)

    listed = changes[~fitted.is_reviewed[changes["row"]]].drop_duplicates("row")
    listed, from_changes = (
        listed.assign(band=listed["band"].clip(0)),
        FROM_CHANGES["promise" if promised else "estimate"],
    )
    # A promise needs many checks, so few go to a band that is not expected to keep it.
    weights = np.where(listed.groupby("band")["probability"].transform("mean") < promised, UNPROMISING, 1)
    for band, own in listed.assign(weight=weights / weights.sum()).groupby("band"):
        name = f"changes, part {band} of {BANDS}" if band else "changes accepted before"
        add(own["row"], Stratum(name, len(own), float(from_changes * own["weight"].sum())))
    others = np.flatnonzero(~fitted.is_reviewed & ~np.isin(np.arange(len(strata)), listed["row"]))
    if len(others):
        numbers, parts = stratify(fitted.ranker.missing[others], fitted.probability[others], OTHER_STRATA)
        for number, part in enumerate(parts):
            add(others[numbers == number], Stratum(part.name, part.size, (1 - from_changes) * part.share))
    if fitted.is_reviewed.any():
        add(np.flatnonzero(fitted.is_reviewed), Stratum("reviewed before", int(fitted.is_reviewed.sum()), KNOWN))
    return strata, design
