"""What was fixed, on what evidence, and what is left."""

from dataclasses import replace

from msgspec.structs import asdict

from auditor.errors import counted
from auditor.fixes.batches import Batch
from auditor.fixes.stored import started
from auditor.presentation.tables import Cell, Share, Table
from auditor.presentation.words import sentences
from auditor.release.outcome import VERDICT, Counts, Outcome, counts_by_relation, slips_in_words
from auditor.report.document import Block, Section
from auditor.report.examples import example_table
from auditor.report.findings import Findings
from auditor.review.queues import standing_notes

WORTH_FIXING = 0.01  # a share of wrong labels
SHARE = "Wrong (95% interval)"
EXPORT = "`auditor export --output FILE`"
WRITE = f"If you have not yet written the corrected dataset, run {EXPORT}."


def section(found: Findings) -> Section:
    settled, outcome = found.settled, found.outcome
    judged = Counts.of(outcome.changes[outcome.changes["by"] == VERDICT])
    answer = _answer(outcome, judged)
    accepted = [batch for batch in settled.batches if batch.status == "accepted"]
    others = [batch for batch in settled.batches if batch.status != "accepted"]
    blocks: list[Block] = [
        sentences(answer or "Nothing is fixed yet.", _campaign(found), answer and f"{EXPORT} applies the fixes."),
        sentences(
            outcome.unresolved
            and f"The release keeps {counted(len(outcome.unresolved), 'rejected, doubted or disputed label')}.",
            *outcome.release.notices,
        ),
        _before_and_after(found) if answer else "",
        _by_relation(found),
        _batch_table(found, "Accepted batches", "batches", accepted),
        replace(_batch_table(found, "Batches that are not applied", "batches-not-applied", others), folded=True),
        *_verdict_tables(found),
    ]
    share = outcome.precision.share
    data = {
        "error_rate_after": outcome.left,
        "fixes": {
            "corrected": judged.relabelled + judged.added,  # by a verdict
            "removed": judged.removed,  # by a verdict that rejects the label and names no other
            "in_batches": outcome.in_bulk,
            "precision_low": share.low if share else None,
            "measured_precision": share,
        },
        "release": asdict(outcome.counts) | {"examples": outcome.examples, "unresolved": len(outcome.unresolved)},
        "batches": settled.batches,
        "slips": outcome.slips,
        "advice": settled.advice,
    }
    return Section("fixes", "What was fixed, and what is left?", data, blocks, {"Fixed": answer}, _steps(found))


def _answer(outcome: Outcome, judged: Counts) -> str:
    if outcome.changes.empty:
        return ""
    return sentences(
        f"The release has {counted(len(outcome.changes), 'change')}: {outcome.counts}.",
        str(outcome.precision),
        outcome.in_bulk and (outcome.changes["by"] == VERDICT).any() and f"By single verdicts: {judged}.",
    )


def _campaign(found: Findings) -> str:
    settled, campaign = found.settled, found.settled.campaign
    return sentences(
        campaign.rounds
        and f"`auditor fix` has used {settled.reviewed:,} of its {campaign.budget:,} reviews, "
        f"in {counted(campaign.rounds, 'round')}.",
        settled.advice,
        slips_in_words(found.outcome.slips),
    )


def _steps(found: Findings) -> list[str]:
    settled, left, has_changes = found.settled, found.outcome.left, len(found.outcome.changes)
    export = [WRITE] if has_changes and found.dataset.has_text else []
    if not found.has_ranking or (found.rate and not (left and left.estimate)):
        return export
    if not started(found.store):
        return [f"Fix labels in checked batches. {found.reviewing('fix')}", *export]
    if not settled.is_over:
        return [f"Go on fixing. {found.reviewing('fix')}", *export]
    if settled.more_reviews and left and left.low > WORTH_FIXING:
        return [*export, f"Or fix more. {found.reviewing(f'fix --reviews {settled.more_reviews}')}"]
    return export


def _before_and_after(found: Findings) -> Table | str:
    if not (found.rate and found.outcome.left):
        return "To measure the noise that is left, people must review a random sample."
    return Table(
        "Wrong labels, before and after the fixes",
        ["Dataset", SHARE],
        [["As given", Share(found.rate)], ["After the fixes", Share(found.outcome.left)]],
        "The second row is a share of the examples that the release keeps.",
        name="error-rate-after",
        charted=SHARE,
    )


def _by_relation(found: Findings) -> Table:
    counts = counts_by_relation(found.store, found.outcome.changes)
    rows: list[list[Cell]] = [[found.relations.title(label), *both] for label, *both in counts.itertuples()]
    return Table(
        "Examples by relation, before and after",
        ["Relation", "Before", "After"],
        rows,
        name="relations-after",
        folded=True,
    )


def _batch_table(found: Findings, title: str, name: str, batches: list[Batch]) -> Table:
    rows: list[list[Cell]] = [
        [each.name, "" if each.status == "accepted" else each.status, each.size, each.checks, each.confirmed]
        for each in batches
    ]
    opens = {
        at: example_table(found, f"{len(each.examples):,} of its examples.", found.store.rows_of(each.examples))
        for at, each in enumerate(batches)
    }
    note = (
        "A batch is a set of similar changes. All are measured together, by checks that fall at random, so a small "
        "batch gets few. A verdict on an example overrides its batch. `auditor fix --withdraw BATCH` leaves one out."
    )
    columns = ["Batch", "Status", "Examples", "Random checks", "Checks that agreed"]
    return Table(title, columns, rows, note, name, opens=opens)


def _verdict_tables(found: Findings) -> list[Table]:
    decisions = found.decisions
    decided = sorted(decisions.values(), key=lambda each: (each.label, each.row))
    noted = {each.example for each in decisions.verdicts.values() if standing_notes(decisions.history(each.example))}
    wrong, unclear = ([each.row for each in decided if each.wrong is answer] for answer in (True, None))
    with_notes = sorted(found.store.rows_of(noted).tolist())
    note = "Reviewers are shown suspects first, so this count does not measure the noise."
    return [
        example_table(found, "Labels that reviews found wrong", wrong, name="found-wrong", note=note),
        example_table(found, "Undecided and disputed examples", unclear, name="undecided"),
        example_table(found, "Examples with notes", with_notes, name="notes"),
    ]
