"""The releases that the page writes, and whether each still says what the audit does."""

from dataclasses import dataclass
from pathlib import Path

from auditor.errors import AuditorError
from auditor.files.digests import digest
from auditor.fixes.release import Exported, export
from auditor.report.writing import write_report
from auditor.review.policy import Decisions
from auditor.review.sheets import RecordedFiles
from auditor.store.state import Record


class Releases(Record, frozen=True):
    """What each was made from, by its path inside the audit. The newest is last."""

    entry = "releases"
    grounds: dict[str, str] = {}


@dataclass(frozen=True)
class Released:
    exported: Exported
    changes: Path
    report: Path


def write_release(decisions: Decisions, name: str, *, best_guess: bool) -> Released:
    """Inside the audit, so that nobody at the page can write over a file elsewhere, nor guesses over checked labels."""
    store, name = decisions.store, name.strip()
    if not name.strip(".") or any(mark in name for mark in "/\\:\0"):
        raise AuditorError("Give a file's name, without a folder. `auditor export --output PATH` writes elsewhere.")
    inside = f"{'release-for-training' if best_guess else 'release'}/{name}"
    output, ground = store.folder.resolve() / inside, _ground(decisions)
    changes, report = (output.with_name(f"{name}.{ending}") for ending in ("changes.csv", "report.html"))
    exported = export(store, output, changes=changes, guess=best_guess)
    write_report(decisions, report, None)
    others = {path: each for path, each in _grounds(decisions).items() if path != inside}
    store.reopened().state.put(Releases(others | {inside: ground}))
    return Released(exported, changes, report)


def releases(decisions: Decisions) -> dict[Path, bool]:
    """Those that are still there, with the newest last, and whether each is up to date."""
    paths = {decisions.store.folder.resolve() / path: ground for path, ground in _grounds(decisions).items()}
    present = _ground(decisions)
    return {path: ground == present for path, ground in paths.items() if path.exists()}


def _grounds(decisions: Decisions) -> dict[str, str]:
    return (decisions.store.state.get(Releases) or Releases()).grounds


def _ground(decisions: Decisions) -> str:
    """Verdicts' ids only grow, so a new one changes the last, and an undone one the count."""
    state, verdicts = decisions.store.state, decisions.verdicts
    entries = state.identities(*sorted(state.names() - {Releases.entry, RecordedFiles.entry}))
    return digest(len(verdicts), next(reversed(verdicts), 0), entries)
