"""Examples with their verdicts, as the report lists them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import document_columns
from auditor.presentation.tables import Cell, Table
from auditor.presentation.words import joined, verdict_words
from auditor.report.findings import Findings
from auditor.review.answers import in_words
from auditor.review.queues import standing_notes
from auditor.store.ledger import HUMAN, MODEL, SIMULATED, Verdict

SOURCES = {HUMAN: "", MODEL: "model-labelled", SIMULATED: "simulated"}
OUTCOMES = {True: "wrong", False: "right", None: "undecided"}


def shown(found: Findings, listing: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows of `Listing.rows` or `Listing.suspects`, for the JSON report."""
    decided = found.decisions
    return listing.assign(
        pieces=[sentence.pieces for sentence in found.sentences(listing.index.to_numpy())],
        verdict=[in_words(decided[id].judgement, decided[id].label) if id in decided else "" for id in listing["id"]],
        **document_columns(found.store.examples.iloc[listing.index]),
    ).to_dict("records")


def example_table(
    found: Findings,
    title: str,
    rows: Sequence[int] | np.ndarray,
    first: Mapping[str, Sequence[Cell]] | None = None,
    *,
    folded: bool = True,
    **options: Any,
) -> Table:
    """The examples at these `rows`, after the columns `first`, or else their labels. The `options` are `Table`'s."""
    examples = found.store.examples.iloc[rows]
    ids = examples["id"].tolist()
    columns: dict[str, Sequence[Cell]] = {
        **(first or {"Label": list(map(found.relations.title, examples["label"]))}),
        found.dataset.unit.capitalize(): found.sentences(rows),
        "Label is": [OUTCOMES[found.decisions[id].wrong] if id in found.decisions else "" for id in ids],
        "Verdicts": [_verdicts(found, id) for id in ids],
        "Notes": [_notes(found, id) for id in ids],
        "Document": list(examples.get("document", [""] * len(ids))),
        "Id": ids,
    }
    return Table.of(title, columns, folded=folded, **options)


def _verdicts(found: Findings, id: str) -> str:
    """A line for each standing answer: the ruling, the reviewers', and then the models'."""
    given = [
        verdict
        for decision in (found.decisions.get(id), found.decisions.evidence.get(id))
        if decision
        for verdict in (decision.ruling, *decision.opinions.values())
        if verdict
    ]
    return "\n".join(f"{_who(verdict)}: {verdict_words(verdict.judgement, found.relations)}" for verdict in given)


def _notes(found: Findings, id: str) -> str:
    noted = standing_notes(found.decisions.history(id))
    return "\n".join(dict.fromkeys(f"{_who(each)}: {each.note}" for each in noted))


def _who(verdict: Verdict) -> str:
    source = SOURCES[verdict.source]
    roles = joined(", ", source not in verdict.reviewer and source, verdict.adjudicates and "ruling")
    return f"{verdict.reviewer} ({roles})" if roles else verdict.reviewer
