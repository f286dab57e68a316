"""The share of wrong labels that a release still has."""

from math import hypot

import numpy as np
import pandas as pd

from auditor.fixes.batches import Settled
from auditor.fixes.changes import VERDICT
from auditor.fixes.evidence import Accepted
from auditor.review.estimates import error_rate
from auditor.review.policy import Decisions
from auditor.stats.intervals import Interval, Rate


def noise_after(decisions: Decisions, settled: Settled, changes: pd.DataFrame) -> Interval | None:
    """The share of wrong labels once these changes are made."""
    if (rate := error_rate(decisions)) is None:
        return None
    judged, removed = changes["by"] == VERDICT, changes["corrected"] == ""
    wrong = [decisions[id].wrong for id in changes["id"][judged]]
    return share_left(
        rate,
        len(decisions.store.examples),
        settled.accepted if not judged.all() else Accepted(),
        fixed=wrong.count(True),
        unclear=wrong.count(None),
        relabelled=int((~judged & ~removed).sum()),
        removed=int(removed.sum()),
    )


def share_left(
    before: Rate, examples: int, accepted: Accepted, *, fixed: int, unclear: int, relabelled: int, removed: int
) -> Interval | None:
    """The errors before, less those that verdicts `fixed`, less the bulk changes that were right.

    No fit enters it, so it stays honest although the sample's verdicts also shaped the batches. `unclear` examples
    were removed without being known to be wrong. A wrong relabelling may have made an error as well as leaving one.
    """
    if removed == examples:
        return None
    bulk = len(accepted.rows)
    likely, most = accepted.likely_wrong, accepted.most_wrong
    likely, most = likely * (1 + relabelled / max(1, bulk) / 2), most + min(most, relabelled)
    gone = fixed + bulk - likely
    # Two independent margins add as squares (Zou and Donner 2008).
    low = examples * before.best_case - gone - unclear - hypot(examples * (before.best_case - before.low), likely)
    high = max(0, examples * before.worst_case - gone) + hypot(
        examples * (before.high - before.worst_case), most - likely
    )
    return Interval(
        *np.clip(np.array([examples * before.estimate - gone, low, high]) / (examples - removed), 0, 1).tolist()
    )
