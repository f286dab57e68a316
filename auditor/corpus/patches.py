"""Text-free corrections: TACREV's and Re-TACRED's files, and our own."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from auditor.corpus.examples import SKIPPED_COLUMNS, Correction, Split, fingerprint, swapped, without_text
from auditor.errors import AuditorError
from auditor.files.containers import decode_json
from auditor.files.sources import Source

PATCH_VERSION = 1
DROPPED = "not in Re-TACRED"


@dataclass(frozen=True)
class Patch:
    source: Source
    kind: str  # tacrev, retacred or auditor
    corrections: dict[str, Correction]
    split: str = ""
    fingerprint: str = ""
    head_first: dict[str, bool] = field(default_factory=dict)  # for TACREV entries that give the spans


def read_patch(source: Source) -> Patch:
    content = decode_json(source.read().removeprefix(codecs.BOM_UTF8), source)
    try:
        if isinstance(content, list) and not any("token" in row for row in content):
            changes = {str(row["id"]): Correction(row["relation"]) for row in content}
            order = {str(row["id"]): row["subj_start"] < row["obj_start"] for row in content if "subj_start" in row}
            return Patch(source, "tacrev", changes, head_first=order)
        if "auditor_patch" in content:
            if content["auditor_patch"] > PATCH_VERSION:
                raise AuditorError(f"{source} was written by a newer auditor. Upgrade to apply it.")
            changes = {row["id"]: Correction(row["label"], row["swap"]) for row in content["changes"]}
            return Patch(source, "auditor", changes, content["split"], content["fingerprint"])
        if all(isinstance(label, str) for label in content.values()):
            return Patch(source, "retacred", {id: Correction(label) for id, label in content.items()})
    except (KeyError, TypeError, AttributeError):
        pass
    raise AuditorError(f"{source} is not a patch from TACREV, Re-TACRED or `auditor export --patch`.")


def patch_content(split: str, fingerprint: str, corrections: Mapping[str, Correction]) -> dict[str, Any]:
    changes = [{"id": id, "label": each.label, "swap": each.swap} for id, each in corrections.items()]
    return {"auditor_patch": PATCH_VERSION, "split": split, "fingerprint": fingerprint, "changes": changes}


def corrections_for(split: Split, patch: Patch) -> dict[str, Correction] | None:
    """What the patch changes in this split. None if it is for other examples."""
    examples = split.examples
    if patch.kind == "auditor" and not any(
        patch.fingerprint == fingerprint(view(examples)) for view in (pd.DataFrame, without_text)
    ):
        return None
    head_first = dict(zip(examples["id"].tolist(), examples["head_start"] < examples["tail_start"], strict=True))
    corrections = {
        id: Correction(label, patch.head_first[id] != head_first[id] if id in patch.head_first else swap)
        for id, (label, swap, _) in patch.corrections.items()
        if id in head_first
    }
    return corrections if corrections or not patch.corrections else None


def patched(split: Split, corrections: Mapping[str, Correction], *, drop_unlisted: bool) -> Split:
    examples, skipped = split.examples.copy(), split.skipped
    labels = examples["id"].map({id: change.label for id, change in corrections.items()})
    turn = examples["id"].isin([id for id, change in corrections.items() if change.swap])
    examples.loc[turn] = swapped(examples[turn])[examples.columns]
    examples["label"] = labels.where(labels.notna(), examples["label"]).astype("str")
    if drop_unlisted:
        gone = pd.DataFrame(
            [(id, split.file, 0, DROPPED) for id in examples["id"][labels.isna()]], columns=SKIPPED_COLUMNS
        )
        examples, skipped = (
            examples[labels.notna()].reset_index(drop=True),
            pd.concat([skipped, gone], ignore_index=True),
        )
    return replace(split, examples=examples, skipped=skipped)
