"""What a step or a list shows when it asks no question, as HTML."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from flask import render_template

from auditor.corpus.examples import Directed
from auditor.corpus.parts import splits_named
from auditor.errors import counted
from auditor.estimates.error_rate import error_rate
from auditor.estimates.fact_counts import fact_counts
from auditor.estimates.reviewed import reviewed_estimate
from auditor.files.writing import read_json
from auditor.fixes.rounds import teaching_share
from auditor.fixes.stored import promised_precision
from auditor.page.changes import changes_panel
from auditor.page.choices import choice
from auditor.page.desk import Desk
from auditor.page.releases import newest_release, releases, report_of
from auditor.page.steps import ANSWERS_A_MINUTE, CHANGES, READ, RELEASE, STEPS, WORDING, answers_in, unreviewed
from auditor.predictions.current import has_predictions, predictions_of
from auditor.presentation.sentences import Sentence, pieces
from auditor.presentation.words import about, between
from auditor.relations.relation import SLOT
from auditor.release.outcome import tried_outcome
from auditor.review.queues import FIX, MEASURE, Queue
from auditor.review.rewording import earlier_wordings
from auditor.signals.relation_table import relation_table

MINUTES = (15, 30, 60, 120)
SAMPLE = 200  # answers, where `fix` draws none
FIRST_EXAMPLES, TYPICAL_EXAMPLES, LOOKED_AT = 5, 2, 12
COMMON_SHARE, MOST_WORDINGS, MOST_DOUBTED = 0.01, 20, 50

FILTERS = {
    "number": "{:,}".format,
    "percent": "{:.1%}".format,
    "promised": lambda share: f"{100 * share:g}%",
    "counted": counted,
    "quoted": shlex.quote,
    "about": about,
    "between": between,
    "marks": lambda marked: Sentence.from_marks(marked).pieces,
    "slots": lambda wording: zip(SLOT.split(wording), [*SLOT.findall(wording), ""], strict=True),
}


class WordingCard(msgspec.Struct, frozen=True):
    wording: str
    html: str


def is_preparing(desk: Desk, place: str, lists: Mapping[str, Queue]) -> bool:
    """With no answers, a release has only the models to go on, so it waits for them."""
    if place == RELEASE:
        return desk.is_scoring and not desk.decisions
    return place in lists and lists[place].preparing


def panel(desk: Desk, place: str, lists: Mapping[str, Queue]) -> str:
    if is_preparing(desk, place, lists):
        awaits_list = place == MEASURE and desk.is_scoring and lists[MEASURE].left
        return render_template("waiting.html", is_release=place == RELEASE, awaits_list=awaits_list)
    if place not in STEPS:
        others = [each for each in lists.values() if each.has_work]
        return render_template("finished.html", finished=lists[place], others=others)
    if place == READ:
        return _read(desk)
    if place == WORDING:
        return _wording(desk)
    if place == MEASURE:
        return _measure(desk, lists)
    if place == FIX:
        return _teach(desk, lists)
    if place == CHANGES:
        return changes_panel(desk, lists[FIX] if lists[FIX].left else lists[MEASURE])
    return _release(desk, lists)


def _read(desk: Desk) -> str:
    """The examples are of the commonest labels, so that a wrong column or offset shows in any of them."""
    store, labels = desk.store, desk.questions.counts.index[:FIRST_EXAMPLES]
    by_label = [np.flatnonzero(store.examples["label"] == label) for label in labels]
    each = -(-FIRST_EXAMPLES // len(labels))
    rows = [row for own in by_label for row in own[:: max(1, len(own) // each)][:each]][:FIRST_EXAMPLES]
    return render_template(
        "read.html",
        dataset=store.dataset,
        check=read_json(store.data.folder / "check.json"),
        documents=len(store.documents) if store.dataset.has_documents else 0,
        relations=len(desk.questions.labels),
        unrelated=desk.questions.counts.get(store.negative, 0),
        examples=[_example(desk, row) for row in rows],
    )


def _example(desk: Desk, row: int) -> dict[str, Any]:
    example, (head, tail) = desk.store.examples.iloc[row], desk.questions.names(row)
    title = desk.questions.relations.title(example.label)
    return {"pieces": pieces(example, None, shorten=True), "head": head, "tail": tail, "title": title}


def _wording(desk: Desk) -> str:
    questions = desk.questions
    counts = questions.counts[questions.labels]
    common = counts.index[counts >= COMMON_SHARE * counts.sum()][:MOST_WORDINGS]
    doubts = _wording_doubts(desk)
    listed = list(dict.fromkeys([*list(doubts)[:MOST_DOUBTED], *common]))
    labels = {questions.offered_as(Directed(label)).label: doubts.get(label, "") for label in listed}
    cards = [(wording_card(desk, label).html, doubt) for label, doubt in labels.items()]
    return render_template("wording.html", cards=cards, doubted=len(doubts), others=len(counts) - len(listed))


def _wording_doubts(desk: Desk) -> dict[str, str]:
    """The report's, by label, commonest first. Until the reader has finished, only the guesses are known."""
    if desk.is_scoring:
        return dict.fromkeys(filter(desk.questions.is_guessed, desk.questions.labels), "guessed")
    return dict(relation_table(desk.store).query("flag != ''")[["id", "flag"]].itertuples(index=False))


def wording_card(desk: Desk, label: str, besides: str = "") -> WordingCard:
    """Its examples show which way round the dataset uses the label. The example `besides` is being judged blind."""
    store, relation = desk.store, choice(desk.questions, Directed(label))
    rows = np.flatnonzero(store.examples["label"] == relation.label)
    count = len(rows)
    if has_predictions(store):
        rows = rows[np.argsort(-predictions_of(store).table["label_probability"].to_numpy()[rows], kind="stable")]
    texts = store.examples["text"].iloc[rows[: LOOKED_AT**2]].drop_duplicates()
    if besides:
        texts = texts[texts != store.examples["text"].iloc[desk.row_of(besides)]]
    shortest = texts.iloc[:LOOKED_AT].str.len().nsmallest(TYPICAL_EXAMPLES).index
    html = render_template(
        "card.html",
        relation=relation,
        count=count,
        besides=besides,
        is_own=desk.questions.relations[relation.label].source == "user",
        has_earlier=bool(earlier_wordings(store, relation.label)),
        examples=[_example(desk, row) for row in shortest],
    )
    return WordingCard(relation.wording, html)


def _teach(desk: Desk, lists: Mapping[str, Queue]) -> str:
    if lists[FIX].total or not unreviewed(desk):
        return render_template("taught.html", done=lists[FIX].done, left=lists[MEASURE].left)
    precision, budgets = promised_precision(desk.store), {each: answers_in(each, desk) for each in MINUTES}
    offers = {each: (budget, teaching_share(budget, promises=bool(precision))) for each, budget in budgets.items()}
    is_test = "test" in splits_named(desk.store.dataset.split)
    return render_template(
        "time.html",
        offers=offers,
        pace=60 // ANSWERS_A_MINUTE,
        precision=precision,
        is_test=is_test,
        has_documents=desk.store.dataset.has_documents,
    )


def _measure(desk: Desk, lists: Mapping[str, Queue]) -> str:
    dataset, teaching, reviewed = desk.store.dataset, lists[FIX], reviewed_estimate(desk.decisions)
    if teaching.has_work or reviewed is None:
        size, is_whole = max(2, min(SAMPLE, dataset.examples)), not unreviewed(desk)
        return render_template("unmeasured.html", teaching=teaching, size=size, is_whole=is_whole)
    settled = desk.settled
    sample = settled.sample or reviewed.sample
    return render_template(
        "measured.html",
        rate=error_rate(desk.decisions),
        facts=fact_counts(desk.decisions) if dataset.has_documents else None,
        outcome=tried_outcome(settled),
        advice=settled.advice,
        sample=sample,
        is_largest=sample.seed == reviewed.sample.seed,
        is_taught=bool(teaching.total),
        unreviewed=unreviewed(desk),
        dataset=dataset,
    )


def _release(desk: Desk, lists: Mapping[str, Queue]) -> str:
    written = releases(desk.decisions)
    newest = next(reversed(written), None)
    is_current = newest is not None and written[newest]
    released = newest_release(desk.decisions) if is_current else None
    return render_template(
        "release.html",
        dataset=desk.store.dataset,
        folder=desk.store.folder.resolve(),
        name=(newest or Path(desk.store.dataset.file)).name,
        is_current=is_current,
        earlier={path: each for path, each in written.items() if not (released and path == newest)},
        released=released,
        newest=newest,
        has_report=newest is not None and report_of(newest).exists(),
        before=error_rate(desk.decisions),
        left=lists[MEASURE].left + lists[FIX].left,
        has_answers=bool(desk.decisions),
    )
