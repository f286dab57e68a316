"""Putting a dataset into an audit."""

import sqlite3
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.corpus.datasets import KNOWN_FORMATS, opened
from auditor.corpus.examples import fingerprint, without_text
from auditor.corpus.options import DataOptions
from auditor.corpus.snapshots import DESCRIPTION, Description, input_paths, take_snapshot
from auditor.errors import AuditorError
from auditor.files.digests import checksum
from auditor.files.writing import read_json
from auditor.progress import is_main_process
from auditor.store.contents import (
    BARE_LABELS,
    TYPES,
    Audited,
    Fetched,
    GivenFiles,
    Guidelines,
    Origin,
    OwnRelations,
    ReaderChoice,
)
from auditor.store.folder import DATA, Store
from auditor.store.ledger import HUMAN
from auditor.store.state import State

# Everything else in the state is about particular examples, and goes when they do.
OF_THE_USER = {ReaderChoice.entry, Fetched.entry}
OF_THE_CORPUS = OF_THE_USER | {TYPES, OwnRelations.entry, Guidelines.entry, GivenFiles.entry}
WAYS_ON = (
    "If this is a new version of it, `auditor revise DATASET` moves the audit there. "
    "Otherwise audit it in a folder of its own with --audit DIR."
)
# What models have computed, which can take hours. Imported predictions are still in their files.
COMPUTED = """
SELECT 1 FROM state
WHERE (name = 'predictions' AND json_extract(value, '$.recipe.source.type') != 'Files')
    OR (name = 'experiments' AND json_extract(value, '$.results') != '{}')
    OR name = 'read_so_far'
"""


def load_dataset(store: Store, named: Any, options: DataOptions) -> None:
    """Makes the `named` dataset the audit's.

    With no name, or only the known name that the audit has, its own is read again if `options` ask for something new.
    """
    name = named.casefold() if isinstance(named, str) else ""
    if named is None and options.data:
        raise AuditorError("--data goes with the dataset's name, as in `wikidata --data PATH`.")
    if named is None or (
        name in KNOWN_FORMATS and not options.data and store.has_dataset and store.dataset.name == name
    ):
        origin = store.audited.origin
        own = msgspec.structs.replace(origin.options, split=store.dataset.split)
        options = with_defaults(_absolute(options), own)
        if options in (own, msgspec.structs.replace(own, negative=store.negative)):
            return
        if (named := origin.named) is None:
            raise AuditorError("This audit's examples did not come from a dataset's files. Give them again.")
    try:
        audited = read_dataset(store, named, options)
    except AuditorError:
        if _is_unchanged(store, named, options):  # an earlier release read what this one refuses
            return
        raise
    adopt(store, audited)


def _is_unchanged(store: Store, named: Any, options: DataOptions) -> bool:
    """Whether this names the audit's own files, which are as they were, and asks for nothing new."""
    if not store.has_dataset or not isinstance(named, str | Path):
        return False
    origin = store.audited.origin
    checksums = [checksum(path) for path in map(Path, origin.paths) if path.is_file()]
    return (
        origin.named in (str(named), str(Path(named).resolve()))
        and sorted(checksums) == sorted(origin.checksums)
        and _has_read(store, with_defaults(_absolute(options), origin.options))
        and options.data is None
    )


def with_defaults(options: DataOptions, defaults: DataOptions) -> DataOptions:
    return msgspec.structs.replace(
        defaults, **{name: value for name, value in msgspec.structs.asdict(options).items() if value}
    )


def read_dataset(store: Store, named: Any, options: DataOptions, *, revising: bool = False) -> Audited:
    """Reads a dataset into a folder under `data`, and returns its record. The audit does not switch to it yet.

    If the audit has read these same files, it keeps those examples, even where a newer release would read them
    differently. Only `revising` reads them again.
    """
    is_file = isinstance(named, str | Path)
    if is_file and options.data is None and Path(named).exists() and str(named).casefold() not in KNOWN_FORMATS:
        named = Path(named).resolve()
    with opened(named, options, store.progress) as dataset:
        split = options.split or (store.dataset.split if revising and store.dataset.split in dataset.parts else None)
        options = msgspec.structs.replace(_absolute(options), split=dataset.audited_split(split))
        paths = tuple(str(path.resolve()) for path in input_paths(dataset)) if is_file else ()
        checksums = tuple(map(checksum, input_paths(dataset)))
        origin = Origin(str(named) if is_file else None, options, checksums, paths)
        if store.has_dataset and sorted(origin.checksums) == sorted(store.audited.origin.checksums):
            negative = dataset.wanted_negative = options.negative or store.audited.origin.options.negative
            origin = msgspec.structs.replace(origin, options=msgspec.structs.replace(options, negative=negative))
            if dataset.layout.format.has_documents and not (store.dataset.has_documents or revising):
                dataset = dataset.by_sentence()
                store.progress.notice(
                    "This audit is of single sentences. `auditor revise DATASET` moves it to documents."
                )
            if not revising and _has_read(store, origin.options):
                kept = store.audited
                origin = msgspec.structs.replace(origin, has_documents=kept.origin.has_documents)
                return Audited(origin, kept.key, msgspec.structs.replace(kept.description, name=dataset.name))
        origin = msgspec.structs.replace(origin, has_documents=dataset.layout.format.has_documents)

        def build(store: Store, origin: Origin, folder: Path) -> None:
            take_snapshot(dataset, origin.options, folder, store.progress)

        reading = replace(DATA, build=build, read=lambda folder: read_json(folder / DESCRIPTION))
        key = DATA.key(origin)
        return Audited(origin, key, msgspec.convert(reading.get(store, origin, key), Description))


def _has_read(store: Store, options: DataOptions) -> bool:
    """Whether the audit has its copy of the examples, and read them with these options from wherever."""
    own = msgspec.structs.replace(store.audited.origin.options, data=options.data)
    return own == options and DATA.has(store, store.audited.key)


def load_labels_alone(store: Store, rows: pd.DataFrame, name: str, negative: str) -> None:
    """For predictions that come without a dataset: examples with an id and a label, and no text."""
    examples = without_text(rows)
    described = Description(name, "predictions", "all", name, fingerprint(examples), negative, len(examples), False)
    origin = Origin(None, DataOptions(negative=negative), (described.fingerprint,))
    adopt(store, Audited(origin, DATA.key(origin), described), bare_labels=examples)


def adopt(store: Store, audited: Audited, *, bare_labels: pd.DataFrame | None = None) -> None:
    """Makes these examples the audit's.

    A first dataset replaces nothing, so it is stored at once: after Ctrl-C, `resolve-types` can work on it.
    """
    if store.has_dataset:
        _make_way(store, audited.description)
    elif is_main_process():
        with (at_once := State(store.database)).together():
            at_once.put(audited)
            if bare_labels is not None:
                at_once.put_table(BARE_LABELS, bare_labels)
    switch(store, audited)
    if bare_labels is not None:
        store.state.put_table(BARE_LABELS, bare_labels)


def _make_way(store: Store, new: Description) -> None:
    """Drops what the audit holds about its old examples. Refuses if that has reviews, wording or a model's results."""
    old = store.dataset
    if (old.fingerprint, old.negative) == (new.fingerprint, new.negative):
        return
    refusal = _refusal(store, new, "samples or verdicts")
    reviews = "SELECT 1 FROM samples UNION SELECT 1 FROM verdicts LIMIT 1"
    if store.is_demo:
        reviews = f"SELECT 1 FROM verdicts WHERE source = '{HUMAN}' LIMIT 1"

    def refuse_if_reviewed(connection: sqlite3.Connection) -> None:
        if connection.execute(reviews).fetchall():
            raise refusal

    with store.database.reading() as connection:
        refuse_if_reviewed(connection)
        if not store.is_demo and connection.execute(COMPUTED).fetchall():
            raise _refusal(store, new, "a model's results")
    is_same_corpus = old.name == new.name or not old.has_text
    own, guidelines = store.state.or_default(OwnRelations), store.state.or_default(Guidelines)
    if not is_same_corpus and (any(own.details.values()) or guidelines.labels):
        raise AuditorError(
            f"{store.folder} holds your own names or wording for the labels of {old.name}, which {new.name} would "
            f"replace. {WAYS_ON}"
        )
    store.state.change(refuse_if_reviewed)  # again, since someone may begin while a model trains
    store.state.change(_discard_demo_reviews)
    keep_only(store, OF_THE_CORPUS if is_same_corpus else OF_THE_USER)
    notice = (
        f"Nobody had reviewed {old.name} in {store.folder}, so this dataset replaces it and any imported predictions."
    )
    store.state.afterwards(lambda: store.progress.notice(notice))


def keep_only(store: Store, names: Collection[str]) -> None:
    store.state.drop(store.state.names() - set(names))


def switch(store: Store, audited: Audited) -> None:
    if audited != store.state.get(Audited):
        store.state.put(audited)
    store.state.afterwards(lambda: DATA.keep_only(store, store.audited.key))


def _discard_demo_reviews(connection: sqlite3.Connection) -> None:
    for table in ("sampled", "samples", "verdicts"):
        connection.execute(f"DELETE FROM {table}")


def _refusal(store: Store, new: Description, held: str) -> AuditorError:
    old = store.dataset
    if old.fingerprint == new.fingerprint:
        return AuditorError(
            f"{store.folder} holds {held} in which {old.negative} means no relation. "
            f"Pass --negative {old.negative} to go on so. `auditor revise DATASET` with the same options moves the "
            f"audit to {new.negative}."
        )
    return AuditorError(
        f"{store.folder} holds {held} for {old.name} (split {old.split}), and these examples are different. {WAYS_ON}"
    )


def _absolute(options: DataOptions) -> DataOptions:
    """So that the same files are found from any folder."""
    return msgspec.structs.replace(
        options,
        data=options.data and str(Path(options.data).resolve()),
        patches=tuple(str(patch.resolve()) for patch in options.patch_files),
    )
