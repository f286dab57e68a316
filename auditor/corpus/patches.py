"""Text-free corrections: TACREV's and Re-TACRED's files, and our own."""

import codecs
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import (
    SKIPPED_COLUMNS,
    Correction,
    Corrections,
    Directed,
    Split,
    fingerprint,
    of_documents,
    swapped,
    without_text,
)
from auditor.corpus.matching import contents, places_in
from auditor.corpus.unjoined import without_unjoined
from auditor.errors import AuditorError
from auditor.files.records import decode_json
from auditor.files.sources import Source
from auditor.progress import Progress

PATCH_VERSION = 2  # version 1, which is still read, has no removals, further relations or unlisted pairs
DROPPED = "not in Re-TACRED"
CONTENT_TYPES = {"id": "str", "label": "str", "pair": "uint64"}
REMOVED = "a patch removes it"


class NoPatch(AuditorError):
    """A file that is something else."""


class _Relation(msgspec.Struct):
    label: str
    swap: bool


class _Change(msgspec.Struct, omit_defaults=True):
    id: str
    label: str | None
    swap: bool
    also: list[_Relation] = []
    example: str = ""  # its pair's hash and its label, by which it is found in a revised dataset


class _OwnPatch(msgspec.Struct, omit_defaults=True):
    auditor_patch: int
    split: str
    fingerprint: str
    changes: list[_Change]
    all_pairs: bool = False


@dataclass(frozen=True)
class Patch:
    source: Source
    kind: str  # tacrev, retacred or auditor
    changes: Corrections
    split: str = ""
    fingerprint: str = ""
    head_first: dict[str, bool] = field(default_factory=dict)  # for TACREV entries that give the spans
    contents: pd.DataFrame | None = None  # of the examples that it changes
    all_pairs: bool = False

    @property
    def is_of_sentences(self) -> bool:
        """Whether it was made of an audit of sentences. The examples of whole documents have ids such as `d12e3`."""
        return not all(re.fullmatch(r"d\d+e\d+", id) for id in self.changes)


def read_patch(source: Source) -> Patch:
    data = source.read().removeprefix(codecs.BOM_UTF8)
    try:
        content = decode_json(data, source)
    except AuditorError as error:
        raise NoPatch(error) from None
    try:
        if isinstance(content, list) and not any("token" in row for row in content):
            changes = _once_each(source, ((str(row["id"]), Correction(row["relation"])) for row in content))
            order = {str(row["id"]): row["subj_start"] < row["obj_start"] for row in content if "subj_start" in row}
            return Patch(source, "tacrev", changes, head_first=order)
        if "auditor_patch" in content:
            if content["auditor_patch"] > PATCH_VERSION:
                raise AuditorError(f"{source} was written by a newer auditor. Upgrade to apply it.")
            return _own_patch(source, msgspec.convert(content, _OwnPatch))
        if all(isinstance(label, str) for label in content.values()):
            entries = json.loads(data, object_pairs_hook=list)  # which keeps a key that stands twice
            return Patch(source, "retacred", _once_each(source, ((id, Correction(label)) for id, label in entries)))
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError, msgspec.ValidationError):
        pass
    raise NoPatch(f"{source} is not a patch from TACREV, Re-TACRED or `auditor export --patch`.")


def _own_patch(source: Source, own: _OwnPatch) -> Patch:
    def correction(change: _Change) -> Correction | None:
        also = tuple(Directed(each.label, each.swap) for each in change.also)
        return None if change.label is None else Correction(change.label, change.swap, also)

    changes = _once_each(source, ((change.id, correction(change)) for change in own.changes))
    rows = [(each.id, each.example[17:], int(each.example[:16], 16)) for each in own.changes if each.example]
    old = pd.DataFrame(rows, columns=["id", "label", "pair"], dtype=object).astype(CONTENT_TYPES) if rows else None
    return Patch(source, "auditor", changes, own.split, own.fingerprint, contents=old, all_pairs=own.all_pairs)


def _once_each(source: Source, entries: Iterable[tuple[str, Correction | None]]) -> Corrections:
    changes: Corrections = {}
    for id, change in entries:
        if changes.setdefault(id, change) != change:
            raise AuditorError(f"{source} has the id {id!r} twice, with different labels. Keep one of them.")
    return changes


def composed(first: Corrections, second: Corrections) -> Corrections:
    """Corrections to the file itself that do what the `first` and then the `second` would."""
    changes = dict(first)
    for id, correction in second.items():
        if correction and (earlier := first.get(id)) and earlier.swap:
            also = tuple(Directed(each.label, not each.reversed) for each in correction.also)
            correction = Correction(correction.label, not correction.swap, also)
        changes[id] = correction
    return changes


def patch_content(
    split: str, fingerprint: str, changes: Corrections, examples: pd.DataFrame | None, all_pairs: bool
) -> Any:
    """Our own patch, as JSON's values. `examples` are the split's before any patch, and give the changes' hashes."""
    changed = () if examples is None else contents(examples[examples["id"].isin(changes)]).itertuples()
    keys = {each.id: f"{each.pair:016x} {each.label}" for each in changed}
    entries = [
        _Change(id, *each[:2], [_Relation(*also) for also in each.also], keys.get(id, ""))
        if each
        else _Change(id, None, False, [], keys.get(id, ""))
        for id, each in changes.items()
    ]
    return msgspec.to_builtins(_OwnPatch(PATCH_VERSION, split, fingerprint, entries, all_pairs))


def changes_for(
    split: Split, patch: Patch, negative: str, progress: Progress, *, by_content: bool
) -> Corrections | None:
    """What the patch changes in this split. None if it is for other examples."""
    examples = split.examples
    views = (pd.DataFrame, without_text, lambda examples: without_unjoined(split, negative).examples)
    if patch.kind == "auditor" and not any(patch.fingerprint == fingerprint(view(examples)) for view in views):
        if not by_content or patch.contents is None:
            return None
        return _changes_by_content(split, patch, patch.contents, progress)
    head_first = dict(zip(examples["id"].tolist(), examples["head_start"] < examples["tail_start"], strict=True))
    changes: Corrections = {
        id: change._replace(swap=bool(patch.head_first[id] != head_first[id]))
        if change and id in patch.head_first
        else change
        for id, change in patch.changes.items()
        if id in head_first
    }
    return changes if changes or not patch.changes else None


def _changes_by_content(split: Split, patch: Patch, old: pd.DataFrame, progress: Progress) -> Corrections | None:
    """The changes to examples that a revised dataset still has, by their new ids. `old` is what it was made for."""
    old, new = old[old["id"].isin(patch.changes)], contents(split.examples)
    places = places_in(new, old)
    if of_documents(split.examples):  # where facts have no direction, a pair that has none may be read either way round
        places = np.where(places < 0, places_in(contents(swapped(split.examples)), old), places)
    same = (places >= 0) & (new["label"].to_numpy()[places] == old["label"].to_numpy())
    changes = {
        now: patch.changes[then] for now, then in zip(new["id"].iloc[places[same]], old["id"][same], strict=True)
    }
    if changes:
        progress.notice(
            f"{patch.source} was made for another version of {split.file}. {len(changes):,} of its "
            f"{len(patch.changes):,} changes are to examples that are still the same, and only those are applied."
        )
    return changes or None


def patched(split: Split, changes: Mapping[str, Correction | None], *, drop_unlisted: bool) -> Split:
    """The split with its examples relabelled or turned round. Those that go are listed as skipped."""
    examples = split.examples.copy()
    labels = examples["id"].map({id: change.label for id, change in changes.items() if change})
    turn = examples["id"].isin([id for id, change in changes.items() if change and change.swap])
    examples.loc[turn] = swapped(examples[turn])[examples.columns]
    examples["label"] = labels.where(labels.notna(), examples["label"]).astype("str")
    goes = labels.isna() & (drop_unlisted | examples["id"].isin(changes))
    gone = [(id, split.file, 0, REMOVED if id in changes else DROPPED) for id in examples["id"][goes]]
    skipped = pd.DataFrame([*split.skipped.itertuples(index=False), *gone], columns=SKIPPED_COLUMNS)
    return replace(split, examples=examples[~goes].reset_index(drop=True), skipped=skipped)
