"""Each label with its wording and its noise, as one table."""

import pandas as pd

from auditor.fixes.batches import settle
from auditor.fixes.noise import noise
from auditor.review.policy import Decisions
from auditor.signals.relation_table import relation_table

PARTS = {"estimate": "", "low": "_low", "high": "_high"}


def relations_with_noise(decisions: Decisions) -> pd.DataFrame:
    """Largest first. The rates and counts are missing until random draws have been reviewed."""
    store = decisions.store
    table = relation_table(store)
    found = {each.label: each for each in noise(store, decisions, settle(store, decisions)).relations}
    own = [found[label] for label in table["id"]]
    columns = {name: [getattr(each, name) for each in own] for name in ("reviewed", "wrong")}
    for name in ("error_rate", "wrong_count", "missing_count"):
        for part, suffix in PARTS.items():
            columns[name + suffix] = [getattr(getattr(each, name), part, float("nan")) for each in own]
    return table.assign(**columns)
