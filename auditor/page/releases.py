"""The releases that the page writes, and whether each still says what the audit does."""

from pathlib import Path

import msgspec

from auditor.errors import AuditorError, counted
from auditor.files.digests import digest
from auditor.release.export import Exported, export
from auditor.release.outcome import slips_in_words
from auditor.report.writing import write_report
from auditor.review.policy import Decisions
from auditor.stats.intervals import Interval
from auditor.store.contents import RecordedFiles, StoredRecord


class Summary(msgspec.Struct, frozen=True):
    """What the page says of a release. It is stored, so that it outlasts the server."""

    path: str  # inside the audit
    examples: int
    counts: dict[str, int]  # of changes, by kind
    guesses: str  # what the changes rest on, in a release for training. Otherwise empty.
    remarks: list[str]
    left: Interval | None  # the share of wrong labels
    files: dict[str, str]  # what each is, by name


class Releases(StoredRecord, frozen=True):
    """What each was made from, by its path inside the audit. The newest is last."""

    entry = "releases"
    grounds: dict[str, str] = {}
    newest: Summary | None = None


def write_release(decisions: Decisions, name: str, steps: list[str], *, best_guess: bool) -> None:
    """Inside the audit, so that nobody at the page can write over a file elsewhere, nor guesses over checked labels.

    `steps` are what its report says to do next.
    """
    store, name = decisions.store, name.strip()
    if not name.strip(".") or any(mark in name for mark in "/\\:\0"):
        raise AuditorError("Give a file's name, without a folder. `auditor export --output PATH` writes elsewhere.")
    inside = f"{'release-for-training' if best_guess else 'release'}/{name}"
    output, ground = store.folder.resolve() / inside, _ground(decisions)
    changes = output.with_name(f"{name}.changes.csv")
    report_of(output).unlink(missing_ok=True)  # or a crash could leave it beside the new release
    exported = export(store, output, changes=changes, guess=best_guess)
    write_report(decisions, report_of(output), None, steps)
    others = {path: each for path, each in _stored(decisions).grounds.items() if path != inside}
    store.reopened().state.put(Releases(others | {inside: ground}, _summary(inside, exported, changes)))


def report_of(release: Path) -> Path:
    return release.with_name(f"{release.name}.report.html")


def newest_release(decisions: Decisions) -> Summary | None:
    """None if it has been moved or deleted."""
    newest = _stored(decisions).newest
    return newest if newest and (decisions.store.folder / newest.path).exists() else None


def releases(decisions: Decisions) -> dict[Path, bool]:
    """Those that are still there, with the newest last, and whether each is up to date."""
    paths = {decisions.store.folder.resolve() / path: ground for path, ground in _stored(decisions).grounds.items()}
    present = _ground(decisions)
    return {path: ground == present for path, ground in paths.items() if path.exists()}


def _stored(decisions: Decisions) -> Releases:
    return decisions.store.state.or_default(Releases)


def _summary(inside: str, exported: Exported, changes: Path) -> Summary:
    outcome, doubted = exported.outcome, len(exported.unresolved)
    files = {
        exported.path: "The data",
        exported.card_path: "Its data card, to publish with it",
        changes: "Every change, and what made it",
        exported.probabilities_path: "Each label's probability",
        exported.unresolved_path if doubted else None: f"{counted(doubted, 'doubted label')}, left as they were",
        report_of(exported.path): "The report",
    }
    remarks = [str(outcome.precision), slips_in_words(outcome.slips)]
    return Summary(
        path=inside,
        examples=outcome.examples,
        counts=msgspec.structs.asdict(outcome.counts),
        guesses=outcome.grounds_in_words if exported.is_best_guess else "",
        remarks=list(filter(None, remarks)),
        left=outcome.left,
        files={path.name: caption for path, caption in files.items() if path},
    )


def _ground(decisions: Decisions) -> str:
    """Verdicts' ids only grow, so a new one changes the last, and an undone one the count."""
    state, verdicts = decisions.store.state, decisions.verdicts
    entries = state.identities(*sorted(state.names() - {Releases.entry, RecordedFiles.entry}))
    return digest(len(verdicts), next(reversed(verdicts), 0), entries)
