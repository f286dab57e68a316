"""The corrected dataset, or its patch."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from auditor.files.outputs import table_bytes
from auditor.review.answers import in_words
from auditor.review.outputs import outputs
from auditor.review.policy import CONFLICT, Decisions
from auditor.store.folder import Store


@dataclass(frozen=True)
class Exported:
    path: Path
    is_patch: bool
    changed: int
    unresolved: pd.DataFrame  # id, label, finding: labels left as they were, though they cannot stand or are disputed
    unresolved_path: Path
    not_human: int  # corrections that were left out
    caveat: str


def export(store: Store, output: Path, *, patch: bool, machine_verdicts: bool) -> Exported:
    door, decisions = outputs(store), Decisions(store, machine_verdicts=machine_verdicts)
    in_order = dict(sorted(decisions.items(), key=lambda item: item[1].row))
    corrections = {id: each.correction for id, each in in_order.items() if each.correction}
    patch = patch or not store.dataset.has_text
    release = (store.snapshot.patch if patch else store.snapshot.corrected)(corrections, (), output)
    unresolved = pd.DataFrame(
        [
            (id, each.label, in_words(each.facts, each.label))
            for id, each in in_order.items()
            if each.lacks_label or each.facts == CONFLICT
        ],
        columns=["id", "label", "finding"],
    )
    beside = output.with_name(output.name + ".unresolved.csv")
    door.write(
        release.files | ({beside: table_bytes(unresolved, beside)} if len(unresolved) or beside.exists() else {})
    )
    for notice in release.notices:
        store.progress.notice(notice)
    not_human = sum(bool(each.correction) for id, each in decisions.evidence.items() if id not in decisions)
    return Exported(output, patch, len(corrections), unresolved, beside, not_human, decisions.caveat)
