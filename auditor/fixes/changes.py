"""Every change that a release makes, with its ground."""

import pandas as pd

from auditor.corpus.examples import Correction
from auditor.fixes.batches import Settled
from auditor.review.policy import Decisions

VERDICT = "verdict"
COLUMNS = {"row": int, "id": "str", "label": "str", "corrected": "str", "swap": bool, "by": "str"}


def list_changes(
    decisions: Decisions, settled: Settled, *, drop_rejected: bool, reviewed_only: bool = False
) -> pd.DataFrame:
    """As `Settled.changes`, in the dataset's order. A batch holds no example that a person has judged."""
    bulk = settled.changes.iloc[: 0 if reviewed_only else None]
    judged = pd.DataFrame(
        [
            (each.row, id, each.label, *(each.correction or Correction(""))[:2], VERDICT)
            for id, each in decisions.items()
            if each.correction or (drop_rejected and each.lacks_label)
        ],
        columns=list(COLUMNS),
    ).astype(COLUMNS)
    # Where a model's verdicts count, a batch that people vouched for still comes first.
    return pd.concat([bulk, judged]).drop_duplicates("row").sort_values("row", ignore_index=True)
