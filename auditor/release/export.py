"""The corrected dataset or its patch, with its list of changes and its data card."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.corpus.examples import marked_sentence
from auditor.errors import AuditorError
from auditor.estimates.error_rate import rate_caveat
from auditor.files.outputs import table_bytes
from auditor.fixes.batches import settle
from auditor.release.best_guess import best_guess, refuse_test_split
from auditor.release.card import data_card
from auditor.release.in_memory import as_given
from auditor.release.outcome import Outcome, outcome_of, requests
from auditor.review.outputs import outputs
from auditor.review.policy import Decisions
from auditor.review.sheets import as_sheet
from auditor.store.folder import Store
from auditor.store.given import given_of


@dataclass(frozen=True)
class Exported:
    path: Path
    is_patch: bool
    outcome: Outcome
    unresolved: pd.DataFrame  # a sheet of the labels that stay, though they cannot stand or are disputed
    unresolved_path: Path
    card_path: Path | None  # None beside a pipe
    not_human: int  # corrections that were left out
    caveat: str
    is_best_guess: bool
    probabilities_path: Path | None  # where they are not a column of the release

    @property
    def changes(self) -> pd.DataFrame:
        return self.outcome.changes

    @property
    def changed(self) -> int:
        """Labels that were corrected, and relations that were added."""
        return len(self.changes) - self.removed

    @property
    def removed(self) -> int:
        return self.outcome.counts.removed

    def as_dict(self) -> dict[str, Any]:
        """What `export --json` prints."""
        outcome = self.outcome
        return {
            "path": str(self.path),
            "card": self.card_path and str(self.card_path),
            "examples": outcome.examples,
            "changes": len(self.changes),
            "changed": self.changed,
            **msgspec.structs.asdict(outcome.counts),
            "by": self.changes["by"].value_counts().to_dict(),
            "grounds": outcome.grounds,
            "best_guess": self.is_best_guess,
            "probabilities": self.probabilities_path and str(self.probabilities_path),
            "in_bulk": outcome.in_bulk,
            **outcome.precision.as_dict(),
            "unresolved": len(self.unresolved),
            "error_rate_after": msgspec.to_builtins(outcome.left),
            "caveat": self.caveat,
        }

    def __repr__(self) -> str:
        return f"Exported({str(self.path)!r}: {self.outcome.counts})"


def export(
    store: Store,
    output: Path | None,
    *,
    patch: bool = False,
    changes: Path | None = None,
    drop_rejected: bool = True,
    reviewed_only: bool = False,
    machine_verdicts: bool = False,
    guess: bool = False,
) -> Exported | Any:
    """With no `output` it returns the release itself, and writes only the `changes`."""
    if guess:
        refuse_test_split(store)
    if guess and reviewed_only:
        raise AuditorError("--best-guess adds to the batches, and --reviewed-only leaves them out. Choose one.")
    patch = patch or not store.dataset.has_text
    if patch and output is None:
        raise AuditorError("A patch is a file. Name it, as in export('patch.json', patch=True).")
    door, decisions = outputs(store), Decisions(store, machine_verdicts=machine_verdicts)
    door.check_table(changes)
    settled = settle(decisions)
    guessed = best_guess(decisions, settled, drop_rejected=drop_rejected) if guess else None
    in_bulk = settled.changes.iloc[:0] if reviewed_only else settled.changes
    asked = guessed.asked if guessed else requests(decisions, in_bulk, drop_rejected=drop_rejected)
    corrected = partial(store.snapshot.corrected, probabilities=guessed.probabilities if guessed else None)
    write = partial(store.snapshot.patch, output=output) if patch and output else partial(corrected, output=output)
    outcome = outcome_of(settled, asked, write)
    for notice in outcome.release.notices:
        store.progress.notice(notice)
    if output is None:
        assert outcome.release.unwritten
        door.write_table(changes, outcome.changes)
        return as_given(given_of(store), *outcome.release.unwritten)
    probabilities_path = None
    is_pipe = output.exists() and not output.is_file() and not output.is_dir()
    if guessed and not outcome.release.has_probabilities and not is_pipe:
        probabilities_path = output.with_name(f"{output.name}.probabilities.csv")
        beside = {probabilities_path: table_bytes(guessed.table(outcome.release), probabilities_path)}
        outcome = replace(outcome, release=replace(outcome.release, files=outcome.release.files | beside))
    files, unresolved = dict(outcome.release.files), _unresolved_sheet(decisions, outcome)
    unresolved_path, card_path = output.with_name(f"{output.name}.unresolved.csv"), None
    if not is_pipe:
        card_path = output.with_name(f"{output.name}.card.md")
        files[card_path] = data_card(decisions, settled, outcome, output.parent, is_guessed=guess).encode()
        if len(unresolved) or unresolved_path.exists():
            files[unresolved_path] = table_bytes(unresolved, unresolved_path)
    if changes:
        if changes.resolve() in {path.resolve() for path in files}:
            raise AuditorError(f"{changes} is one of the release's own files. Give --changes another name.")
        files[changes] = table_bytes(outcome.changes, changes)
    door.write(files, describing=card_path)
    not_human = sum(bool(each.correction) for id, each in decisions.evidence.items() if id not in decisions)
    return Exported(
        output,
        patch,
        outcome,
        unresolved,
        unresolved_path,
        card_path,
        not_human,
        rate_caveat(decisions),
        guess,
        probabilities_path,
    )


def _unresolved_sheet(decisions: Decisions, outcome: Outcome) -> pd.DataFrame:
    store = decisions.store
    examples = store.examples.iloc[sorted(store.rows_of(outcome.unresolved))]
    table = examples[["id", "label"]].assign(
        finding=examples["id"].map(outcome.unresolved), sentence=list(map(marked_sentence, examples.itertuples()))
    )
    return as_sheet(decisions, table, again=table["id"])
