"""The step that shows the changes."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from flask import render_template

from auditor.corpus.examples import Directed
from auditor.fixes.batches import EXAMPLES, settle
from auditor.fixes.stored import BUDGET
from auditor.page.choices import choice
from auditor.page.desk import Desk
from auditor.page.steps import unreviewed
from auditor.presentation.sentences import pieces
from auditor.relations.relation import turned
from auditor.release.outcome import VERDICT, Counts, Request, outcome_of, requests
from auditor.review.queues import Queue

PRECISIONS = (0.95, 0.9, 0.8, 0)


def changes_panel(desk: Desk, checks: Queue) -> str:
    settled = settle(desk.decisions)
    asked = requests(desk.decisions, settled.changes)
    outcome = outcome_of(desk.decisions, settled, asked, desk.store.snapshot.tried)
    own = {id: each for id, each in asked.items() if each.by == VERDICT}
    by_verdict = outcome.changes[outcome.changes["by"] == VERDICT]

    def shown(changes: pd.DataFrame) -> list[dict[str, Any]]:
        return [
            _change(desk, each.row, [Directed(each.new, each.reversed)] if each.new else [], keeps_label=each.adds)
            for each in changes.sample(min(EXAMPLES, len(changes)), random_state=0).itertuples()
        ]

    return render_template(
        "changes.html",
        settled=settled,
        outcome=outcome,
        # A batch keeps its place when it is left out.
        batches=sorted(settled.batches, key=lambda each: (each.status not in ("accepted", "withdrawn"), -each.size)),
        examples={settled.names[kind]: shown(changes) for kind, changes in settled.members.items()},
        by_verdict=Counts.of(by_verdict),
        unrelated=int((by_verdict["corrected"] == desk.store.negative).sum()),
        more=BUDGET,
        own_examples=[_own_change(desk, id, each) for id, each in list(own.items())[:EXAMPLES]],
        precisions=sorted({*PRECISIONS, settled.measured.promised}, reverse=True),
        left=checks.left,
        unreviewed=unreviewed(desk),
    )


def _own_change(desk: Desk, id: str, request: Request) -> dict[str, Any]:
    row, correction = desk.row_of(id), request.correction
    if correction is None:
        return _change(desk, row, [], keeps_label=False)
    new = Directed(correction.label, correction.swap)
    if new == Directed(desk.decisions[id].label):
        return _change(desk, row, correction.also, keeps_label=True)
    return _change(desk, row, [new, *correction.also], keeps_label=False)


def _change(desk: Desk, row: int, new: Iterable[Directed], *, keeps_label: bool) -> dict[str, Any]:
    """The example, with the statement that goes and those that come."""
    old = [] if keeps_label else [Directed(desk.store.examples["label"].iloc[row])]
    (head, tail), text = desk.questions.names(row), pieces(desk.store.examples.iloc[row], None, shorten=True)
    return {"pieces": text, "head": head, "tail": tail, "old": _wordings(desk, old), "new": _wordings(desk, new)}


def _wordings(desk: Desk, relations: Iterable[Directed]) -> list[str]:
    offered = [choice(desk.questions, each) for each in relations if each.label != desk.store.negative]
    return [turned(each.wording) if each.reversed else each.wording for each in offered]
