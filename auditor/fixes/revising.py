"""Moving an audit to a new version of its dataset."""

import sqlite3
from typing import Any

import msgspec

from auditor.corpus.matching import places_in
from auditor.corpus.options import DataOptions
from auditor.errors import AuditorError
from auditor.fixes import stored
from auditor.predictions.carrying import carry_predictions
from auditor.predictions.current import Chosen, has_predictions, predictions_of
from auditor.review.answers import in_words
from auditor.review.carrying import Move, carried_samples, moved_verdicts, write_move
from auditor.review.policy import Decisions
from auditor.store.datasets import OF_THE_CORPUS, keep_only, read_dataset, switch, with_defaults
from auditor.store.folder import Store
from auditor.store.ledger import Verdict
from auditor.store.records import STATEMENTS, Audited, Synthetic
from auditor.store.samples import ESTIMATE, Sample, read_samples
from auditor.store.versions import present_contents, retire_version, version_entries

KEPT = OF_THE_CORPUS | {STATEMENTS, Synthetic.entry, Audited.entry, *stored.ENTRIES}


class SetAside(msgspec.Struct, frozen=True):
    id: str  # in the old version
    label: str
    sentence: str
    verdict: str
    reviewer: str


class Revised(msgspec.Struct, frozen=True):
    """The first three count examples that have verdicts."""

    kept: int
    set_aside: int
    restored: int  # that an earlier revision had set aside
    added: int
    removed: int
    relabelled: int
    to_review: int  # for an error rate as good as the one before
    advice: str
    set_aside_verdicts: list[SetAside]


def revise(store: Store, named: Any, options: DataOptions) -> Revised:
    """Call it while the store is `changing`. The reading options that are not given are the audit's own."""
    if not store.dataset.has_text:
        raise AuditorError("This audit has no sentences by which verdicts could follow their examples.")
    own = msgspec.structs.replace(store.audited.origin.options, data=None, format=None, split=None, patches=())
    revised = read_dataset(store, named, with_defaults(options, own), preferred_split=store.dataset.split)
    old, about, old_contents = store.examples, store.dataset, present_contents(store)
    if (about.fingerprint, about.negative) == (revised.description.fingerprint, revised.description.negative):
        switch(store, revised)
        kept = {each.example for each in Decisions(store).verdicts.values() if not each.version}
        return Revised(len(kept), 0, 0, 0, 0, 0, 0, "The examples are the same as before.", [])
    chosen, decisions = store.state.get(Chosen), Decisions(store)
    predictions = predictions_of(store) if has_predictions(store) else None
    before, samples = list(decisions.verdicts.values()), read_samples(store.database)
    retire_version(store)
    keep_only(store, KEPT | version_entries(store))
    switch(store, revised)
    move = Move(store, old, about.fingerprint, decisions, places_in(present_contents(store), old_contents))
    if (move.places < 0).all():
        raise AuditorError(
            f"{revised.description.name} has none of the sentences and spans of {about.name}, so it is no revision "
            "of it. Audit it in a folder of its own, with --audit DIR."
        )
    sources, runs = places_in(old_contents, present_contents(store)), {}
    if predictions and chosen and about.negative == store.negative:
        carry_predictions(store, predictions, chosen.recipe, sources)
        runs = {predictions.run.key: predictions_of(store).run.key}
    after, carried = moved_verdicts(move, before), carried_samples(move, samples, runs)

    def write(connection: sqlite3.Connection) -> None:
        if connection.execute("SELECT count(*) FROM verdicts WHERE withdrawn IS NULL").fetchone()[0] != len(before):
            raise AuditorError("Someone is reviewing this audit, so it is left as it was. Try again when they pause.")
        write_move(connection, after, carried)

    store.state.change(write)
    changes = list(zip(before, after, strict=True))
    aside = [now for then, now in changes if now.version and not then.version]
    return Revised(
        len({then.example for then, now in changes if not then.version and not now.version}),
        len({each.example for each in aside}),
        len({now.example for then, now in changes if then.version and not now.version}),
        int((sources < 0).sum()),
        int((move.places < 0).sum()),
        int(((move.places >= 0) & (store.examples["label"].to_numpy()[move.places] != old["label"].to_numpy())).sum()),
        *_restoring_the_rate(samples, carried, after),
        [
            SetAside(each.example, each.label, each.sentence, in_words(each.facts, each.label), each.reviewer)
            for each in aside
        ],
    )


def _restoring_the_rate(before: list[Sample], after: list[Sample], verdicts: list[Verdict]) -> tuple[int, str]:
    was, now = (
        max((each for each in part if each.kind == ESTIMATE), key=lambda each: len(each.examples), default=None)
        for part in (before, after)
    )
    if was is None:
        return 0, ""
    if now is None:
        return len(was.examples), (
            "The error rate no longer holds: too much has changed, or labels that its sample found wrong have. "
            f"To measure it again, review `auditor sample --estimate {len(was.examples)}`."
        )
    left = len(set(now.examples) - {each.example for each in verdicts if not each.version})
    if not left:
        return 0, "The error rate still holds."
    return left, (
        f"The error rate's sample still holds for the unchanged examples. Review its {left:,} open rows, in "
        f"`auditor review` or `auditor sample --estimate {len(now.examples)} --seed {now.seed} --output FILE`."
    )
