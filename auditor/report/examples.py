"""Examples with their verdicts, as the report lists them."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import document_columns
from auditor.presentation.sentences import Piece, Sentence
from auditor.presentation.tables import Cell, Table
from auditor.presentation.words import joined, verdict_words
from auditor.report.findings import Findings
from auditor.review.answers import in_words
from auditor.review.queues import standing_notes
from auditor.store.ledger import HUMAN, MODEL, SIMULATED, Verdict

SOURCES = {HUMAN: "", MODEL: "model-labelled", SIMULATED: "simulated"}
OUTCOMES = {True: "wrong", False: "right", None: "undecided"}


class ShownExample(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row of `Listing.rows` or `Listing.suspects`, for the JSON report."""

    id: str
    label: str
    prediction: str
    label_name: str
    prediction_name: str
    sentence: str
    pieces: list[Piece]
    verdict: str
    document: str | None = None
    head_entity: str | None = None
    tail_entity: str | None = None
    wikidata: str | None = None
    score: float | None = None
    probability: float | None = None
    kind: str | None = None
    suggestion: str | None = None
    reason: str | None = None

    @property
    def cell(self) -> Sentence:
        return Sentence(self.sentence, self.pieces)


def shown(found: Findings, listing: pd.DataFrame) -> list[ShownExample]:
    decided = found.decisions
    completed = listing.assign(
        pieces=[sentence.pieces for sentence in found.sentences(listing.index.to_numpy())],
        verdict=[in_words(decided[id].judgement, decided[id].label) if id in decided else "" for id in listing["id"]],
        **document_columns(found.store.examples.iloc[listing.index]),
    )
    return [ShownExample(**row) for row in completed.filter(ShownExample.__struct_fields__).to_dict("records")]


def example_table(
    found: Findings,
    title: str,
    rows: Sequence[int] | np.ndarray,
    *,
    name: str = "",
    note: str = "",
    sample: Sequence[str] = (),
) -> Table:
    """`sample` says of each example how it stands to a random sample."""
    examples = found.store.examples.iloc[rows]
    ids = examples["id"].tolist()
    columns: dict[str, Sequence[Cell]] = {
        "Id": ids,
        found.dataset.unit.capitalize(): found.sentences(rows),
        "Label": [found.relations.title(label) for label in examples["label"].tolist()],
        "Label is": [outcome(found, id) for id in ids],
        "Verdicts": [verdicts(found, id) for id in ids],
        "Notes": [_notes(found, id) for id in ids],
        "Sample": sample or [""] * len(ids),
    }
    cells = list(zip(*columns.values(), strict=True))
    return Table(title, list(columns), cells, note, name, folded=True).without_empty_columns()


def outcome(found: Findings, id: str) -> str:
    return OUTCOMES[found.decisions[id].wrong] if id in found.decisions else ""


def verdicts(found: Findings, id: str) -> str:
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
