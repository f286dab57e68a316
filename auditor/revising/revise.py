"""Moving an audit to a new version of its dataset: its predictions, verdicts and samples, as far as each holds."""

import sqlite3
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from auditor.corpus.options import DataOptions
from auditor.errors import AuditorError, some
from auditor.estimates.error_rate import error_rate
from auditor.fixes import stored
from auditor.fixes.batches import settle
from auditor.predictions.current import Chosen, carry_predictions, has_predictions, predictions_of
from auditor.review.answers import in_words
from auditor.review.policy import Decisions
from auditor.review.rewording import EarlierWordings
from auditor.revising.documents import are_in_documents, confirmed_in_sentences
from auditor.revising.move import Move
from auditor.revising.samples import carried_samples, restoring_the_rate
from auditor.revising.verdicts import moved_verdicts, places_of_reviewed
from auditor.store.contents import QUESTIONS, STATEMENTS, Audited, NewNames, RecordedFiles, Synthetic
from auditor.store.datasets import OF_THE_CORPUS, keep_only, read_dataset, switch, with_defaults
from auditor.store.folder import Store
from auditor.store.ledger import Verdict, insert_verdict, move_verdict
from auditor.store.samples import Sample, insert_sample, read_samples
from auditor.store.versions import earlier_rows, new_names, retire_version, version_entries

KEPT = OF_THE_CORPUS | {
    STATEMENTS,
    QUESTIONS,
    Synthetic.entry,
    Audited.entry,
    RecordedFiles.entry,
    NewNames.entry,
    EarlierWordings.entry,
    *stored.ENTRIES,
}
TO_DOCUMENTS = (
    "It is now of whole documents. The relations that were confirmed still hold. A sentence cannot refute a fact of "
    "its document, so the verdicts themselves are set aside."
)
NEW_NAMES = "Verdicts and batches take the labels' new names ({}), and predictions must be made again."


class SetAside(msgspec.Struct, frozen=True):
    id: str  # in the old version
    label: str
    sentence: str
    verdict: str
    reviewer: str


class Revised(msgspec.Struct, frozen=True):
    """What `revise` did. `kept`, `set_aside` and `restored` count only the examples that have verdicts."""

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
    """Moves the audit to the dataset that is `named`, and returns what became of its examples and verdicts.

    Call it while the store is `changing`. The reading options that are not given are the audit's own.
    """
    if not store.dataset.has_text:
        raise AuditorError("This audit has no sentences by which verdicts could follow their examples.")
    own = msgspec.structs.replace(store.audited.origin.options, data=None, format=None, split=None, patches=())
    revised = read_dataset(store, named, with_defaults(options, own), revising=True)
    old, about = store.examples, store.dataset
    if (about.fingerprint, about.negative) == (revised.description.fingerprint, revised.description.negative):
        switch(store, revised)
        kept = {each.example for each in Decisions(store).verdicts.values() if not each.version}
        return Revised(len(kept), 0, 0, 0, 0, 0, 0, "The examples are the same as before.", [])
    chosen, decisions = store.state.get(Chosen), Decisions(store)
    predictions = predictions_of(store) if has_predictions(store) else None
    before, samples, rate = list(decisions.verdicts.values()), read_samples(store.database), error_rate(decisions)
    settle(decisions).conclude()
    retire_version(store)
    keep_only(store, KEPT | version_entries(store))
    switch(store, revised)
    move = Move(store, about.fingerprint, old, decisions)
    _rename_labels(store, move.new_names)
    places, rows = places_of_reviewed(move), move.earlier["row"].to_numpy(copy=True)
    rows[list(places)] = [each.row for each in places.values()]
    staying = move.earlier.assign(row=rows)[rows >= 0]
    to_documents = store.dataset.has_documents and not about.has_documents
    is_related = len(staying) or (earlier_rows(store, move.version) >= 0).any()
    if not (is_related or (to_documents and are_in_documents(store, old))):
        raise AuditorError(
            f"{revised.description.name} has none of the sentences and spans of {about.name}, so it is no revision "
            "of it. Audit it in a folder of its own, with --audit DIR."
        )
    runs = {}
    if predictions and chosen and not move.new_names and not to_documents:
        carry_predictions(store, predictions, chosen.recipe, move.version)
        runs = {predictions.run.key: predictions_of(store).run.key}
    after, carried = moved_verdicts(move, before, places), carried_samples(move, samples, runs, rate)
    confirmed = confirmed_in_sentences(move) if to_documents else []
    store.state.change(lambda connection: _write(connection, after, confirmed, carried))
    changes = list(zip(before, after, strict=True))
    aside = [now for then, now in changes if now.version and not then.version]
    to_review, advice = restoring_the_rate(samples, carried, after)
    if to_documents:
        advice = f"{TO_DOCUMENTS} {advice}".strip()
    elif move.new_names:
        names = some([f"{old} is now {new}" for old, new in sorted(move.new_names.items())])
        advice = f"{NEW_NAMES.format(names)} {advice}".strip()
    moved = [then for then, now in changes if not then.version and not now.version]
    return Revised(
        kept=len({each.example for each in [*moved, *confirmed]}),
        set_aside=len({each.example for each in aside}),
        restored=len({now.example for then, now in changes if then.version and not now.version}),
        added=int((~np.isin(store.twins, store.twins[staying["row"]])).sum()),
        removed=len(old) - len(staying),
        relabelled=int((store.examples["label"].iloc[staying["row"]].array != staying["label"].array).sum()),
        to_review=to_review,
        advice=advice,
        set_aside_verdicts=[
            SetAside(each.example, each.label, each.sentence, in_words(each.judgement, each.label), each.reviewer)
            for each in aside
        ],
    )


def _rename_labels(store: Store, names: dict[str, str]) -> None:
    """Remembers the new names, for the list of changes and for old sheets that are recorded later."""
    earlier = {old: names.get(new, new) for old, new in new_names(store).items()}
    in_use = set(store.examples["label"].unique())
    store.state.put(NewNames({old: new for old, new in (earlier | names).items() if old not in in_use}))


def _write(connection: sqlite3.Connection, verdicts: list[Verdict], new: list[Verdict], samples: list[Sample]) -> None:
    if connection.execute("SELECT count(*) FROM verdicts WHERE withdrawn IS NULL").fetchone()[0] != len(verdicts):
        raise AuditorError("Someone is reviewing this audit, so it is left as it was. Try again when they pause.")
    for table in ("sampled", "samples"):
        connection.execute(f"DELETE FROM {table}")
    for sample in samples:
        insert_sample(connection, sample)
    for verdict in verdicts:
        # The samples through which it was given are gone, and later ones did not choose it.
        move_verdict(connection, verdict if samples else replace(verdict, through=()))
    for verdict in new:
        insert_verdict(connection, verdict, {})
