"""What an audit's outputs may never replace: its inputs, its own files, and work that is not recorded."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from auditor.corpus.listing import AUDIT_DATABASE
from auditor.errors import AuditorError
from auditor.files.outputs import Outputs
from auditor.files.records import WrongEncoding
from auditor.files.sources import Source
from auditor.files.tables import read_table
from auditor.predictions.current import Chosen
from auditor.relations import read_relation_details
from auditor.review.recording import adds_nothing
from auditor.review.sheets import Sheet, is_recorded, open_sheet
from auditor.signals.stored import audit_relations
from auditor.store.contents import GivenFiles
from auditor.store.folder import Store

OWN = (AUDIT_DATABASE, "data", "runs", "signals", "readings", "experiments", "wikidata")


def outputs(store: Store, *, replacing: str = "") -> Outputs:
    """A table that was taken in, such as the `relations`, may be replaced by a newer one of that kind."""
    origin, chosen = store.audited.origin, store.state.get(Chosen)
    given = [path for kind, path in store.state.or_default(GivenFiles).paths.items() if kind != replacing]
    inputs = [*map(Path, [*origin.paths, *given]), *(chosen.recipe.paths if chosen else [])]
    moved = {
        checksum for path, checksum in zip(origin.paths, origin.checksums, strict=False) if not Path(path).exists()
    }
    inputs += [store.folder / name for name in OWN]
    return Outputs(inputs, moved, partial(_has_unrecorded_work, store), [AUDIT_DATABASE])


def outputs_beside(store: Store, inputs: list[Path]) -> Outputs:
    """For work that needs no audit. Without one to tell what is recorded, any verdict or note in a file is safe."""
    door = (
        outputs(store) if store.has_dataset else Outputs((), (), partial(_has_unrecorded_work, None), [AUDIT_DATABASE])
    )
    return replace(door, inputs=[*door.inputs, *inputs])


def remember_input(store: Store, kind: str, given: object) -> None:
    if isinstance(given, Path):
        paths = store.state.or_default(GivenFiles).paths
        store.state.put(GivenFiles({**paths, kind: str(given.resolve())}))


def _has_unrecorded_work(store: Store | None, path: Path) -> bool:
    if path.suffix.casefold() in (".html", ".md", ".tex", ".svg"):
        return False
    try:
        sheet = open_sheet(path)
    except WrongEncoding:  # it cannot be read, so its headings have to tell
        with path.open("rb") as file:
            return bool(re.search(rb"verdict|wording", file.read(10_000), re.IGNORECASE))
    except AuditorError:
        with path.open("rb") as file:
            is_damaged_sheet = b"fingerprint" in file.readline(10_000) and path.suffix != ".json"
        return is_damaged_sheet or _has_unrecorded_wording(store, path)
    if store is None or sheet.filled.empty:
        return not sheet.filled.empty
    return not (is_recorded(store, sheet) or _lists_the_ledger(store, sheet))


def _lists_the_ledger(store: Store, sheet: Sheet) -> bool:
    """As `verdicts --output` wrote it. Any other sheet may be a second look or a second opinion that agrees."""
    if (sheet.filled["standing"] == "").any():
        return False
    try:
        return adds_nothing(store, sheet)
    except AuditorError:
        return False


def _has_unrecorded_wording(store: Store | None, path: Path) -> bool:
    try:
        read_table(Source(path), "id", "wording")
    except AuditorError:
        return False
    if store is None:
        return True
    relations = audit_relations(store)
    try:
        written = read_relation_details(path, present=relations)
    except AuditorError:
        return True
    return any(
        value != str(getattr(relations[label], field))
        for label, details in written.items()
        for field, value in details.items()
    )
