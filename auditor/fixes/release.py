"""The corrected dataset or its patch, with its list of changes and its data card."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from auditor.corpus.examples import Directed, marked_sentence
from auditor.errors import AuditorError
from auditor.files.outputs import table_bytes
from auditor.fixes.batches import settle
from auditor.fixes.card import data_card
from auditor.fixes.changes import VERDICT, list_changes
from auditor.fixes.left import noise_after
from auditor.review.answers import in_words
from auditor.review.outputs import outputs
from auditor.review.policy import CONFLICT, Decisions
from auditor.review.sheets import as_sheet
from auditor.store.folder import Store


@dataclass(frozen=True)
class Exported:
    path: Path
    is_patch: bool
    changed: int  # labels that were corrected
    removed: int
    in_bulk: int  # of both
    precision_low: float | None  # of those in bulk
    promise: str  # that bound in words
    changes: pd.DataFrame  # id, label, corrected, by
    unresolved: pd.DataFrame  # a sheet of the labels that stay, though they cannot stand or are disputed
    unresolved_path: Path
    card_path: Path | None  # None beside a pipe
    not_human: int  # corrections that were left out
    caveat: str


def export(
    store: Store,
    output: Path,
    *,
    patch: bool = False,
    changes: Path | None = None,
    drop_rejected: bool = False,
    reviewed_only: bool = False,
    machine_verdicts: bool = False,
) -> Exported:
    door, decisions = outputs(store), Decisions(store, machine_verdicts=machine_verdicts)
    door.check_table(changes)
    settled = settle(store, decisions)
    made = list_changes(decisions, settled, drop_rejected=drop_rejected, reviewed_only=reviewed_only)
    in_bulk, removed = made["by"] != VERDICT, made["corrected"] == ""
    corrections = {id: each.correction for id, each in decisions.items()} | (
        {} if reviewed_only else settled.corrections
    )
    patch = patch or not store.dataset.has_text
    release = (store.snapshot.patch if patch else store.snapshot.corrected)(
        {id: change for id in made["id"].tolist() if (change := corrections[id])}, set(made["id"][removed]), output
    )
    unresolved, listed = _unresolved(decisions, made), _for_people(made)
    unresolved_path, card_path = (output.with_name(output.name + ending) for ending in (".unresolved.csv", ".card.md"))
    beside = {}
    if not output.exists() or output.is_file() or output.is_dir():
        card = data_card(decisions, settled, made, noise_after(decisions, settled, made), len(unresolved))
        beside[card_path] = card.encode()
        if len(unresolved) or unresolved_path.exists():
            beside[unresolved_path] = table_bytes(unresolved, unresolved_path)
    if changes and changes.resolve() in {path.resolve() for path in [*release.files, *beside]}:
        raise AuditorError(f"{changes} is one of the release's own files. Give --changes another name.")
    door.write(release.files | beside | ({changes: table_bytes(listed, changes)} if changes else {}))
    for notice in release.notices:
        store.progress.notice(notice)
    return Exported(
        path=output,
        is_patch=patch,
        changed=int((~removed).sum()),
        removed=int(removed.sum()),
        in_bulk=int(in_bulk.sum()),
        precision_low=settled.precision_low if in_bulk.any() else None,
        promise=settled.promise if in_bulk.any() else "",
        changes=listed,
        unresolved=unresolved,
        unresolved_path=unresolved_path,
        card_path=card_path if beside else None,
        not_human=sum(bool(each.correction) for id, each in decisions.evidence.items() if id not in decisions),
        caveat=decisions.caveat,
    )


def _for_people(changes: pd.DataFrame) -> pd.DataFrame:
    corrected = [
        str(Directed(*new)) for new in zip(changes["corrected"].tolist(), changes["swap"].tolist(), strict=True)
    ]
    return changes[["id", "label", "corrected", "by"]].assign(corrected=pd.Series(corrected, dtype="str"))


def _unresolved(decisions: Decisions, changes: pd.DataFrame) -> pd.DataFrame:
    changed = set(changes["id"].tolist())
    left = sorted(
        (each.row, in_words(each.facts, each.label))
        for id, each in decisions.items()
        if (each.lacks_label or each.facts == CONFLICT) and id not in changed
    )
    examples = decisions.store.examples.iloc[[row for row, _ in left]]
    table = examples[["id", "label"]].assign(
        finding=[finding for _, finding in left], sentence=list(map(marked_sentence, examples.itertuples()))
    )
    return as_sheet(decisions, table).assign(verdict="")
