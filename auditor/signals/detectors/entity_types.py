"""Whether an example's entity types are usual for its label."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from auditor.relations import Relations
from auditor.signals.signal import UNSUPPORTED, Feature, Found, Reason, Signal, SignalInputs

RAREST = 0.05  # among thousands of fine types, a very rare one is no surer a sign than a rare one


def find(inputs: SignalInputs) -> Found:
    examples = inputs.examples
    usual = np.ones(len(examples), np.float32)  # of the rarer of the two types, from near 0 to 1
    for role in ("head", "tail"):
        typed = examples.loc[examples[f"{role}_type"] != "", ["label", f"{role}_type"]]
        seen = typed.groupby(["label", f"{role}_type"])["label"].transform("size")
        # Where a label's types are all rare, one more rare type is no surprise.
        typical = seen.groupby(typed["label"]).transform("median")
        usual[typed.index] = np.minimum(usual[typed.index], seen / typical)
    pair = examples["head_type"] + "-" + examples["tail_type"]
    unusual = ~inputs.no_relation * -np.log(usual.clip(RAREST))
    return Found({"unusual_types": unusual, "types": pair.mask(pair == "-", "")})


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    types = f"{example.head_type or 'none'}, {example.tail_type or 'none'}"
    yield Reason(f"the types ({types}) are unusual for it", ("unusual_types",))


SIGNAL = Signal("types", (Feature("unusual_types", UNSUPPORTED, 0.25),), find, reasons)
