"""The claim that a sheet's row asks about, and what a yes or no says of it.

A row asks what the page asks first. Where the page would go on to a list of choices, the next sheet asks one more
claim. So a no to one relation never stands for "no relation", which would hide the missing ones from the error rate.
"""

import re
import time
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import pandas as pd

from auditor.corpus.examples import Directed
from auditor.review.answers import YES_OR_NO, BadAnswer
from auditor.review.names import names_of
from auditor.review.policy import Decisions
from auditor.review.questions import Questions
from auditor.store.contents import SHEET_CLAIMS
from auditor.store.folder import Store
from auditor.store.ledger import SHEET, Judgement

ANY_RELATION = "{} has some relation of this dataset to {}."
GUESSED = "The wording is a guess, and may be backwards. If the claim holds only the other way round, write unsure."
COLUMNS = ["claim", "guideline", "asks"]
REMEMBERED = 50_000  # rows of the latest sheets
CLOCK_TICK = 0.01  # the seconds by which a file's time may be behind


def follow_up(decisions: Decisions, id: str, changes: Sequence[Directed] = ()) -> Directed | None:
    """What a yes or no has left to ask: the label, and then the relations that `changes` would give the example."""
    decision = decisions.get(id)
    if decision is None or decision.judgement.status != "decided" or decision.answers[-1].queue != SHEET:
        return None
    may_gain = decision.wrong or (decisions.store.dataset.has_documents and decision.label != decisions.negative)
    asked = {each for answer in decisions.history(id) if answer.queue == SHEET for each in answer.judgement.named}
    claims = [Directed(decision.label), *(changes if may_gain else ())]
    return next((each for each in claims if each not in asked and decision.truth_of(each) is None), None)


def claim_columns(questions: Questions, table: pd.DataFrame, chosen: dict[str, Directed]) -> pd.DataFrame:
    """For each row of `table`: the `claim` in words, its `guideline`, and the verdict that it `asks` for.

    A row's claim may have been `chosen`, by id. Otherwise it follows the row's label, and any `suggestion`.
    """
    ids, cells = table["id"].tolist(), []
    suggestions = table["suggestion"].tolist() if "suggestion" in table else [""] * len(ids)
    rows = questions.store.rows_of(ids)
    examples = questions.examples.iloc[rows]
    heads, tails = (names_of(questions.store, examples, role) for role in ("head", "tail"))
    listed = zip(ids, rows.tolist(), examples["label"].tolist(), suggestions, heads, tails, strict=True)
    for id, row, label, suggestion, head, tail in listed:
        new = [questions.answers.offered(suggestion.removeprefix(f"{label}|"))] if suggestion else []
        if id in chosen:
            claim = chosen[id]
        elif suggestion.startswith(f"{label}|"):
            claim = new[0]
        else:
            claim = Directed(label) if label != questions.negative else questions.likeliest(row, new)
        asks = f"not {claim}" if claim.label == questions.negative else str(claim)
        cells.append((_statement(questions, claim, head, tail), _guidance(questions, row, claim), asks))
    return pd.DataFrame(cells, table.index, COLUMNS, dtype="str")


def remember_claims(store: Store, sheet: pd.DataFrame) -> None:
    """Call it as a sheet is handed out, so that a yes or no is understood even beside an `id` alone."""
    new = sheet[["id", "look", "asks", "claim"]].head(REMEMBERED).assign(written=time.time() - CLOCK_TICK)
    table = pd.concat([store.state.table(SHEET_CLAIMS), new]).drop_duplicates(["id", "look", "asks", "claim"])
    if len(new):
        store.state.put_table(SHEET_CLAIMS, table.tail(REMEMBERED))


def yes_or_no(questions: Questions, row: Any, at: int, label: str, saved: float) -> tuple[Judgement, str]:
    """What a sheet's `row` says of the example `at` that place, or -1, and the `look` that it answers."""
    asked = [row] if row.asks else _handed_out(questions.store, row, saved)
    claims = {_as_worded(questions, at, each.asks, each.claim) for each in asked}
    if (
        not claims
        and label != questions.negative
        and (not row.claim or _reads(questions, at, Directed(label), row.claim))
    ):
        claims = {Directed(label)}
    if len(claims) != 1:
        cause = "sheets have asked several things" if claims else "no sheet is known to have asked this"
        raise BadAnswer(
            f"{row.verdict!r} answers a claim, but {cause} of {row.id}. "
            "Keep the sheet's columns `claim` and `asks`, or write `label`, `wrong` or the relation"
        )
    [claim], nothing = claims, Directed(questions.negative)
    look = row.look or (asked[0].look if asked else "")
    if YES_OR_NO[row.verdict.casefold()] != (claim == nothing):
        return Judgement(holds=(claim,)), look
    is_the_only_one = label == questions.negative and questions.labels == [claim.label] and not claim.reversed
    return Judgement(holds=(nothing,) if is_the_only_one else (), rejected=(claim,)), look


def _handed_out(store: Store, row: Any, saved: float) -> list[Any]:
    """The rows that asked about this example: those with its `claim` or `look`, or the last before it was `saved`."""
    if (table := store.state.table(SHEET_CLAIMS)) is None:
        return []
    asked = [
        each
        for each in table[table["id"] == row.id].itertuples()
        if row.look in ("", each.look) and _words(row.claim) in ("", _words(each.claim))
    ]
    earlier = [each for each in asked if each.written <= saved] or asked
    return [each for each in earlier if each.look == earlier[-1].look]


def _as_worded(questions: Questions, row: int, asks: str, statement: str) -> Directed:
    """If the wording has been turned round since the sheet was written, its statement is now the other direction's."""
    if asks == f"not {questions.negative}":
        return Directed(questions.negative)
    claim = questions.answers.offered(asks)
    opposite = questions.answers.directed(claim.label, not claim.reversed)
    is_turned = _reads(questions, row, opposite, statement) and not _reads(questions, row, claim, statement)
    return opposite if is_turned and not questions.is_symmetric(claim.label) else claim


def _reads(questions: Questions, row: int, claim: Directed, statement: str) -> bool:
    return row >= 0 and _words(_statement(questions, claim, *questions.names(row))) == _words(statement)


def _words(statement: str) -> str:
    return re.sub(r"\W", "", normalize("NFC", statement).casefold())


def _statement(questions: Questions, claim: Directed, head: str, tail: str) -> str:
    if claim.label == questions.negative:
        return ANY_RELATION.format(head, tail)
    return questions.statement(claim, head, tail)


def _guidance(questions: Questions, row: int, claim: Directed) -> str:
    """For "some relation", the choices that the page would list."""
    parts = [questions.relations[claim.label].guideline]
    if claim.label == questions.negative:
        others = [
            questions.statement(each, *questions.names(row)) for each in questions.statements(row) if not each.reversed
        ]
        parts += ["For example:", *others] if others else []
    elif questions.is_guessed(claim.label):
        parts.append(GUESSED)
    return " ".join(filter(None, parts))
