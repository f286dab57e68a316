"""The corrected dataset, or its patch."""

import gzip
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from auditor.corpus.examples import Correction
from auditor.corpus.patches import DROPPED, patch_content
from auditor.corpus.splits import DatasetFile, corrected_bytes, open_dataset_file
from auditor.errors import AuditorError
from auditor.files.digests import checksum
from auditor.files.sources import Source
from auditor.files.tables import write_csv
from auditor.files.writing import read_json, replacing, write_json
from auditor.review.answers import in_words
from auditor.review.outputs import refuse_to_overwrite
from auditor.review.policy import CONFLICT, judge
from auditor.store.folder import SOURCE_COPY, Store
from auditor.store.ledger import HUMAN


@dataclass(frozen=True)
class Exported:
    path: Path
    is_patch: bool
    changed: int
    unresolved: pd.DataFrame  # id, label, finding: labels left as they were, though they cannot stand or are disputed
    not_human: int  # corrections that were left out


def export(store: Store, output: Path, *, as_patch: bool, machine_verdicts: bool) -> Exported:
    refuse_to_overwrite(output, store)
    judged = judge(store)
    trusted = {
        id: each
        for id, each in sorted(judged.items(), key=lambda item: item[1].row)
        if machine_verdicts or each.source == HUMAN
    }
    corrections = {id: each.correction for id, each in trusted.items() if each.correction}
    # The input may have moved since it was read, so it is also known by its content.
    if (corrections or as_patch) and output.is_file() and checksum(output) == store.dataset["checksum"]:
        raise AuditorError(f"{output} holds the audited data, and is never overwritten. Choose another --output.")
    as_patch = as_patch or not store.dataset["has_text"]
    if not as_patch:
        _write_dataset(store, corrections, output)
    elif store.dataset["format"] == "tacred" or (not store.dataset["has_text"] and store.negative == "no_relation"):
        write_json(output, _tacrev_patch(store, _with_applied_patches(store, corrections)))
    else:
        fingerprint = store.dataset.get("unpatched_fingerprint") or store.dataset["fingerprint"]
        write_json(
            output, patch_content(store.dataset["split"], fingerprint, _with_applied_patches(store, corrections))
        )
    unresolved = pd.DataFrame(
        [
            (id, each.label, in_words(each.facts))
            for id, each in trusted.items()
            if each.lacks_label or each.facts == CONFLICT
        ],
        columns=["id", "label", "finding"],
    )
    if len(unresolved) or unresolved_path(output).exists():
        write_csv(unresolved, unresolved_path(output))
    not_human = sum(bool(each.correction) for each in judged.values()) - len(corrections)
    return Exported(output, as_patch, len(corrections), unresolved, not_human)


def unresolved_path(output: Path) -> Path:
    return output.with_name(output.name + ".unresolved.csv")


def write_corrected(
    file: DatasetFile, corrections: Mapping[str, Correction], negative: str, output: Path, dropped: Collection[str] = ()
) -> None:
    data = corrected_bytes(file, corrections, negative, dropped)
    with replacing(output) as scratch:
        scratch.write_bytes(gzip.compress(data, 6, mtime=0) if output.suffix == ".gz" else data)


def _with_applied_patches(store: Store, corrections: Mapping[str, Correction]) -> dict[str, Correction]:
    """Corrections to the file on disk, which the audit may have read through a patch."""
    applied = read_json(store.data_folder / "patch.json") if store.dataset["has_text"] else {}
    combined = {id: Correction(*change) for id, change in applied.items()}
    return combined | {
        id: Correction(label, swap != (id in combined and combined[id].swap))
        for id, (label, swap, _) in corrections.items()
    }


def _source_file(store: Store) -> DatasetFile:
    file = open_dataset_file(Source(store.data_folder / SOURCE_COPY), store.dataset["format"])
    assert file is not None
    return file


def _write_dataset(store: Store, corrections: Mapping[str, Correction], output: Path) -> None:
    if store.dataset["file"].endswith(".parquet") and output.suffix.casefold() in (".csv", ".tsv", ".jsonl", ".xlsx"):
        raise AuditorError(f"The data is exported as it came, in Parquet. Name the output {output.stem}.parquet.")
    skipped = store.untyped("skipped")
    dropped = set(skipped["id"][(skipped["reason"] == DROPPED) & (skipped["file"] == store.dataset["file"])])
    write_corrected(_source_file(store), _with_applied_patches(store, corrections), store.negative, output, dropped)


def _tacrev_patch(store: Store, corrections: Mapping[str, Correction]) -> list[dict[str, Any]]:
    """TACREV's script updates each record with its entry, so a reversed relation brings its spans along."""
    entries: dict[str, dict[str, Any]] = {id: {"id": id, "relation": each.label} for id, each in corrections.items()}
    if turned := {id for id, each in corrections.items() if each.swap}:
        if not store.dataset["has_text"]:
            raise AuditorError(
                "A reversed relation needs the entities' places. Export from an audit of the DATASET itself."
            )
        file = _source_file(store)
        for _, record, found in file.pairs():
            if (id := found[0][0]) in turned:
                file.format.correct(record, {(0, 0): corrections[id]}, store.negative)
                entries[id] |= {name: value for name, value in record.items() if name.startswith(("subj_", "obj_"))}
    return list(entries.values())
