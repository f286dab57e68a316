"""Examples as the report lists them: with their verdicts, who gave them, and their notes."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pandas as pd

from auditor.report.cells import Cell, Table
from auditor.report.findings import Findings
from auditor.report.sentences import Piece, Sentence
from auditor.report.words import joined, verdict_words
from auditor.review.answers import in_words
from auditor.store.ledger import HUMAN, MODEL, SIMULATED, Verdict

SOURCES = {HUMAN: "", MODEL: "model-labelled", SIMULATED: "simulated"}
OUTCOMES = {True: "wrong", False: "right", None: "undecided"}


class Shown(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row of `Listing.rows` or `Listing.suspects`, for the JSON report."""

    id: str
    label: str
    prediction: str
    label_name: str
    prediction_name: str
    sentence: str
    pieces: list[Piece]
    verdict: str
    wikidata: str | None = None
    score: float | None = None
    probability: float | None = None
    kind: str | None = None
    suggestion: str | None = None
    reason: str | None = None

    @property
    def cell(self) -> Sentence:
        return Sentence(self.sentence, self.pieces)


def shown(found: Findings, listing: pd.DataFrame) -> list[Shown]:
    decided = found.decisions
    completed = listing.assign(
        pieces=[sentence.pieces for sentence in found.sentences(listing.index.to_numpy())],
        verdict=[in_words(decided[id].facts, decided[id].label) if id in decided else "" for id in listing["id"]],
    )
    return [Shown(**row) for row in completed.filter(Shown.__struct_fields__).to_dict("records")]


def example_table(found: Findings, title: str, rows: Sequence[int] | np.ndarray, **more: Sequence[Cell]) -> Table:
    """Each of `more` is a further column."""
    examples = found.store.examples[["id", "label"]].iloc[rows]
    cells: list[list[Cell]] = [
        [id, sentence, found.relations.title(label), outcome(found, id), verdicts(found, id), _notes(found, id), *rest]
        for id, label, sentence, *rest in zip(
            examples["id"].tolist(), examples["label"].tolist(), found.sentences(rows), *more.values(), strict=True
        )
    ]
    columns = ["Id", "Sentence", "Label", "Label is", "Verdicts", "Notes", *map(str.capitalize, more)]
    return Table(title, columns, cells, folded=True).without_empty_columns()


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
    return "\n".join(f"{_who(verdict)}: {verdict_words(verdict.facts, found.relations)}" for verdict in given)


def _notes(found: Findings, id: str) -> str:
    return "\n".join(dict.fromkeys(f"{_who(each)}: {each.note}" for each in found.decisions.history(id) if each.note))


def _who(verdict: Verdict) -> str:
    source = SOURCES[verdict.source]
    roles = joined(", ", source not in verdict.reviewer and source, verdict.adjudicates and "ruling")
    return f"{verdict.reviewer} ({roles})" if roles else verdict.reviewer
