"""What an output file may never replace: an input, the audit's own files, or verdicts that are not recorded."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from auditor.errors import AuditorError
from auditor.files.sources import Source
from auditor.files.tables import read_table, text_column
from auditor.review.answers import BadAnswer, audit_answers
from auditor.store.folder import OWNED_FOLDERS, Store
from auditor.store.ledger import read_verdicts


def refuse_to_replace(output: Path, inputs: Collection[str | Path]) -> None:
    if output.is_dir():
        raise AuditorError(f"{output} is a folder. Give --output the name of a file.")
    if output.exists() and any(Path(each).exists() and output.samefile(each) for each in inputs):
        raise AuditorError(f"{output} is an input, and is never overwritten. Choose another --output.")


def refuse_to_overwrite(output: Path, store: Store) -> None:
    """Protects the audit's inputs and its own files."""
    refuse_to_replace(
        output, [*store.dataset["inputs"], *store.state.get("run", {}).get("inputs", []), store.database.path]
    )
    if any(output.resolve().is_relative_to((store.folder / owned).resolve()) for owned in OWNED_FOLDERS):
        raise AuditorError(f"{output} is among the audit's own files. Choose another --output.")
    if output.is_file() and _has_unrecorded_verdicts(store, output):
        raise AuditorError(
            f"{output} has verdicts that are not recorded, so it is left as it is. "
            f"Record them with `auditor verdicts {output}`, or choose another --output."
        )


def _has_unrecorded_verdicts(store: Store, path: Path) -> bool:
    if path.suffix.casefold() in (".html", ".json", ".md", ".tex"):
        return False
    try:
        table = read_table(Source(path), "id", "verdict")
    except AuditorError:
        return b"note,fingerprint" in path.read_bytes()[:10_000]  # one of ours, damaged
    rows = pd.DataFrame({name: text_column(table, name) for name in ("id", "verdict", "label", "prediction")})
    if (rows["verdict"] == "").all():
        return False
    recorded = {(verdict.example, verdict.facts) for verdict in read_verdicts(store.database).values()}
    answers = audit_answers(store)
    try:
        return any(
            (row.id, answers.facts(row.verdict, row.label, row.prediction)) not in recorded
            for row in rows.itertuples()
            if row.verdict
        )
    except BadAnswer:
        return True
