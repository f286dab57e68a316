"""Whether a document's pair that has a fact lacks a further one, and which. The pair's first row carries it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import KEY_COLUMNS, of_documents, swapped
from auditor.relations import Relations
from auditor.signals.detectors.inverses import inverse_labels
from auditor.signals.signal import FURTHER, Feature, Found, Reason, Signal, SignalInputs

FLOOR = 1e-4
RARE = 0.01  # a lower rate of keeping company is as good as none
CAUTION = 3  # imagined pairs that have a fact without its company
SOURCES = ["inverse", "company", "model"]


def find(inputs: SignalInputs) -> Found:
    """`further` is the likeliest of three sorts of relation.

    They are the inverse of the reverse pair's fact, one that keeps this fact company on other pairs, and the model's
    next choice.
    """
    examples = inputs.examples
    if not of_documents(examples):
        return Found({"further": pd.Series("", examples.index, dtype="str")})
    facts = examples.loc[~inputs.no_relation, [*KEY_COLUMNS, "label", "head_type", "tail_type"]].reset_index(
        names="row"
    )
    candidates = pd.concat([_inverses(facts, inputs), _company(facts), _next_choices(facts, inputs)])
    candidates = candidates.groupby([*KEY_COLUMNS, "further"])[SOURCES].max().fillna(0).reset_index()
    given = pd.MultiIndex.from_frame(facts[[*KEY_COLUMNS, "label"]])
    is_new = ~pd.MultiIndex.from_frame(candidates[[*KEY_COLUMNS, "further"]]).isin(given)
    for label, is_mirror in inputs.mirrors.items():
        mirrored = pd.MultiIndex.from_frame(examples.loc[is_mirror, KEY_COLUMNS])
        is_new &= ~(pd.MultiIndex.from_frame(candidates[KEY_COLUMNS]).isin(mirrored) & (candidates["further"] == label))
    candidates = candidates[is_new & (candidates["further"] != "")]
    best = candidates.iloc[candidates[SOURCES].sum(axis=1).argsort(kind="stable")].drop_duplicates(
        KEY_COLUMNS, keep="last"
    )
    best = facts.drop_duplicates(KEY_COLUMNS).merge(best, on=KEY_COLUMNS).set_index("row")
    features = {
        "further_inverse": best["inverse"],
        "further_company": np.log1p(best["company"] / RARE),
        "further_model": np.log(best["model"].clip(FLOOR)),
    }
    columns = {name: column.astype(float).reindex(examples.index, fill_value=0) for name, column in features.items()}
    return Found(columns | {"further": best["further"].astype("str").reindex(examples.index, fill_value="")})


def _inverses(facts: pd.DataFrame, inputs: SignalInputs) -> pd.DataFrame:
    return swapped(facts).assign(further=facts["label"].map(inverse_labels(inputs)).astype("str"), inverse=1.0)


def _company(facts: pd.DataFrame) -> pd.DataFrame:
    """The relations that come with each fact's own on other pairs of its types, and how often."""
    alike = ["label", "head_type", "tail_type"]
    together = facts.merge(facts[[*KEY_COLUMNS, "label"]].rename(columns={"label": "further"}), on=KEY_COLUMNS)
    counts = together.groupby([*alike, "further"]).size().rename("count").reset_index()
    sizes = counts.groupby(alike)["count"].transform("max")  # a fact always comes with itself
    rates = counts.assign(company=counts["count"] / (sizes + CAUTION))
    return facts.merge(rates[rates["company"] > RARE], on=alike)


def _next_choices(facts: pd.DataFrame, inputs: SignalInputs) -> pd.DataFrame:
    predictions = inputs.predictions.iloc[facts["row"]]
    return facts.assign(further=predictions["other_relation"].array, model=predictions["other_probability"].array)


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    if example.further:
        yield Reason("the reverse pair has its inverse", ("further_inverse",))
        yield Reason(f"other pairs have it together with {relations.title(example.label)}", ("further_company",))
        yield Reason("the model gives it a chance", ("further_model",))


SIGNAL = Signal(
    "further facts",
    (
        Feature("further_inverse", FURTHER, 3.0),
        Feature("further_company", FURTHER, 0.5),
        Feature("further_model", FURTHER, 0.3, neutral=np.log(RARE)),
    ),
    find,
    reasons,
)
