"""How many of a document's facts end in a pair's tail. A country that has several usually lacks more."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import of_documents
from auditor.relations import Relations
from auditor.signals.signal import MISSING, Feature, Found, Reason, Signal, SignalInputs


def find(inputs: SignalInputs) -> Found:
    if not of_documents(inputs.examples):
        return Found({})
    facts = pd.Series(~inputs.no_relation).groupby(inputs.examples["tail_key"]).transform("sum")
    return Found({"tail_has_facts": inputs.no_relation * np.log1p(facts)})


def reasons(example: Any, relations: Relations) -> Iterator[Reason]:
    yield Reason("the tail is in other facts of this document", ("tail_has_facts",))


SIGNAL = Signal("entities' facts", (Feature("tail_has_facts", MISSING),), find, reasons)
