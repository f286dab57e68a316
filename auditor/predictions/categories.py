"""Disagreements, by category."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from auditor.errors import AuditorError, some

MISSING_GROUP, UNSUPPORTED_GROUP, CONFUSED_GROUP = GROUPS = ("P0-P*", "P*-P0", "P*-P*")
TOP_PER_GROUP = 5


def count_categories(labels: pd.Series, predictions: pd.Series, negative: str) -> pd.DataFrame:
    """Largest first: label, prediction, count, group, and the count of the mirror category."""
    pairs = pd.DataFrame({"label": labels, "prediction": predictions})[labels != predictions]
    table = pairs.value_counts().reset_index()
    table = table.sort_values(["count", "label", "prediction"], ascending=[False, True, True], ignore_index=True)
    table["group"] = np.select(
        [table["label"] == negative, table["prediction"] == negative], GROUPS[:2], CONFUSED_GROUP
    )
    mirrors = table[["prediction", "label", "count"]].set_axis(["label", "prediction", "mirror"], axis=1)
    return table.merge(mirrors, how="left").fillna({"mirror": 0}).astype({"mirror": int})


def top_pairs(categories: pd.DataFrame) -> list[tuple[str, str]]:
    """The label and the prediction of the largest categories, group by group."""
    tops = (categories[categories["group"] == group].head(TOP_PER_GROUP) for group in GROUPS)
    return [pair for top in tops for pair in zip(top["label"], top["prediction"], strict=True)]


def parse_pair(pair: str, labels: Iterable[str], negative: str) -> tuple[str, str]:
    """`P0-P17` as a label and a prediction. Labels may contain hyphens themselves."""
    known = {"p0": negative} | {label.casefold(): label for label in labels}
    sides = (
        (pair[: dash.start()].strip().casefold(), pair[dash.end() :].strip().casefold())
        for dash in re.finditer("–" if "–" in pair else "-", pair)
    )
    readings = [(known[left], known[right]) for left, right in sides if left in known and right in known]
    if len(readings) > 1:
        raise AuditorError(
            f"--pair {pair} can be read in several ways: {some(readings)}. Join the two labels with –, an en dash."
        )
    if not readings:
        raise AuditorError(
            f"--pair takes a label and a prediction joined by a hyphen, and {pair!r} is not that. "
            "`auditor disagreements` lists the pairs."
        )
    return readings[0]
