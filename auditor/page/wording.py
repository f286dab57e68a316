"""Correcting a relation's wording on the spot."""

import msgspec
import numpy as np

from auditor.corpus.relations.relation import turned
from auditor.errors import AuditorError
from auditor.predictions.current import predictions_of
from auditor.report.sentences import Piece, pieces
from auditor.review.questions import Questions
from auditor.store.folder import Store
from auditor.store.records import OwnRelations

SHOWN = 3
LOOKED_AT = 200
LONGEST = 300


class Typical(msgspec.Struct, frozen=True):
    pieces: list[Piece]
    head: str
    tail: str


def typical_examples(store: Store, questions: Questions, label: str, besides: int) -> list[Typical]:
    """They show which way round the dataset uses a label. The sentence of row `besides` is being judged blind."""
    rows = np.flatnonzero(store.examples["label"] == label)
    sureness = predictions_of(store).table["label_probability"].to_numpy()[rows]
    surest = store.examples.iloc[rows[np.argsort(-sureness, kind="stable")[:LOOKED_AT]]].drop_duplicates("text")
    others = surest[surest["text"] != store.examples["text"].iloc[besides]]
    shortest = others.loc[others["text"].iloc[: 4 * SHOWN].str.len().nsmallest(SHOWN).index]
    return [Typical(pieces(each, None, shorten=True), *questions.names(each.Index)) for each in shortest.itertuples()]


def correct_wording(store: Store, questions: Questions, label: str, wording: str) -> None:
    """It becomes the user's own, as if `--relations` had given it."""
    wording = " ".join(wording.split()).rstrip(".")
    if not ("{head}" in wording and "{tail}" in wording) or len(wording) > LONGEST:
        raise AuditorError("The wording is one short statement with both {head} and {tail} in it.")
    if label == store.negative:
        raise AuditorError(f"{label} means no relation, so it has no wording.")
    details = dict((store.state.get(OwnRelations) or OwnRelations()).details)
    for each, its_wording in {questions.other_way(label): turned(wording), label: wording}.items():
        details[each] = {**details.get(each, {}), "wording": its_wording}
    store.state.put(OwnRelations(details))
