"""Commands that clean a dataset."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from auditor.cli import display
from auditor.cli import options as o
from auditor.errors import AuditorError, counted, some

if TYPE_CHECKING:
    from auditor import Fixing


def fix(
    reviews: Annotated[
        int | None,
        Option(metavar="N", min=0, help="How many questions to ask in all. Default: 300. Remembered."),
    ] = None,
    precision: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Make only as many changes as are shown to be this share right. "
            "Default: 0.9 on a test or validation split, and otherwise 0, for no such promise. Remembered.",
        ),
    ] = None,
    cut: Annotated[
        int | None,
        Option(
            metavar="POINT", min=0, help="Make the changes down to this point of the list. 0 lets the sample decide."
        ),
    ] = None,
    output: Annotated[Path | None, Option(metavar="CSV", help="Write this round's sheet here.")] = None,
    withdraw: Annotated[
        list[str] | None, Option(metavar="BATCH", help="Leave a batch out, by its name or a word of it. May repeat.")
    ] = None,
    restore: Annotated[list[str] | None, Option(metavar="BATCH", help="Bring a batch back. May repeat.")] = None,
    seed: Annotated[
        int | None, Option(metavar="S", min=0, max=2**31, help="Makes the draw repeatable. Default: a fresh one.")
    ] = None,
    status: Annotated[bool, Option("--status", help="Show the progress, and change nothing.")] = False,
    as_json: o.Json = False,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Fix many labels from a few reviews. Run it again after each round of questions."""
    opened = display.open_audit(audit, device)
    if status and (output or withdraw or restore or {reviews, precision, cut, seed} != {None}):
        raise AuditorError("--status only looks. Leave it out to change a setting or to write a sheet.")
    if status:
        done = opened.fix_status()
    else:
        out, back = withdraw or (), restore or ()
        done = opened.fix(
            reviews=reviews, precision=precision, cut=cut, output=output, withdraw=out, restore=back, seed=seed
        )
    settled = done.settled
    if as_json:
        display.say_json(done.as_dict())
    else:
        _show_state(done)
    if not done.to_review and not (settled.is_over and settled.campaign.rounds):
        display.hint(audit, "`auditor fix` draws the next round.")
    elif not done.to_review:
        steps = ["`auditor export --output FILE` writes the release."]
        if opened.error_rate() is None:
            steps.append("`auditor sample --estimate 400` measures the noise.")
        if settled.without_promise > 0:
            steps.append("`auditor fix --precision 0` makes the changes with no promise.")
        if sum(each.can_be_picked for each in settled.measured.points) > 1:
            steps.append("`auditor fix --cut POINT` makes fewer changes, or more.")
        if settled.more_reviews:
            steps.append(f"`auditor fix --reviews {settled.more_reviews}` goes on.")
        display.hint(audit, " ".join(steps))
    elif output:
        sheet = shlex.quote(str(output))
        display.hint(
            audit,
            f"write yes or no under `verdict` in {sheet}, then run `auditor verdicts {sheet}` "
            f"and `auditor fix --output {sheet}`.",
        )
    else:
        display.hint(audit, "`auditor review` takes you through the rounds. For a spreadsheet, add --output FILE.xlsx.")


def _show_state(done: "Fixing") -> None:
    import pandas as pd

    settled = done.settled
    rows = [
        (
            each.name,
            each.size,
            each.status,
            f"{each.confirmed} of {each.checks}" if each.checks else "none drawn",
            ", ".join(each.examples[:3]),
        )
        for each in settled.batches
    ]
    if rows:
        columns = ["batch", "size", "status", "own_checks_that_agreed", "examples"]
        display.show_frame("Batches", pd.DataFrame(rows, columns=columns))
    statuses = {each.cut: "open" if each.can_be_picked else "ruled out" for each in settled.measured.points}
    statuses[settled.measured.cut] = "made"
    points = [
        (each.cut, each.changes, f"{each.precision.estimate:.0%}", each.ends, statuses[each.cut])
        for each in settled.measured.points
    ]
    if points:
        title = "Points (95% interval at the sample's own, and 99% at the others)"
        display.show_frame(title, pd.DataFrame(points, columns=["point", "changes", "right", "interval", "status"]))
    state = (
        f"Round {settled.campaign.rounds} has {done.to_review:,} to review" if done.to_review else "No round is open"
    )
    for line in (
        str(settled.precision)
        or f"No batch is accepted{'' if settled.is_over else ' yet'}. Each verdict fixes its own example.",
        settled.advice,
        f"{settled.reviewed:,} of {counted(settled.campaign.budget, 'review')} done. {state}. {done.caveat}".strip(),
    ):
        if line:
            display.say(line)


def export(
    output: Annotated[Path, Option(metavar="PATH", help="The file to write. It is gzipped if it ends in .gz.")],
    patch: Annotated[bool, Option("--patch", help="Write only the changes, with no text.")] = False,
    changes: Annotated[Path | None, Option(metavar="CSV", help="List every change here, and what it rests on.")] = None,
    drop_rejected: Annotated[
        bool,
        Option("--drop-rejected/--keep-rejected", help="Remove examples whose label is rejected with no replacement."),
    ] = True,
    reviewed_only: Annotated[bool, Option("--reviewed-only", help="Apply the verdicts, and no batch.")] = False,
    best_guess: Annotated[
        bool, Option("--best-guess", help="For training: give unchecked examples their likeliest label.")
    ] = False,
    machine_verdicts: o.MachineVerdicts = False,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Write the corrected dataset or its patch, with a data card."""
    done = display.open_audit(audit).export(
        output,
        patch=patch,
        changes=changes,
        drop_rejected=drop_rejected,
        reviewed_only=reviewed_only,
        best_guess=best_guess,
        machine_verdicts=machine_verdicts,
    )
    if as_json:
        display.say_json(done.as_dict())
    else:
        display.say(f"Wrote {'the patch ' if done.is_patch else ''}{output}: {done.outcome.counts}.")
        if done.is_best_guess:
            display.say(f"It is for training, and not for testing. {done.outcome.grounds_in_words}")
        if done.probabilities_path:
            display.say(f"{done.probabilities_path} has each label's probability.")
        if done.outcome.in_bulk:
            display.say(str(done.outcome.precision))
        if done.card_path:
            display.say(f"{done.card_path} is its data card. {done.caveat}".strip())
        if len(done.unresolved):
            display.say(
                f"Rejected, doubted or disputed labels that stay: {len(done.unresolved):,} "
                f"({some(done.unresolved['id'])}). {done.unresolved_path} lists them."
            )
    if done.not_human:
        display.notice(
            f"{done.not_human:,} corrections are not from people, and were left out. --machine-verdicts applies them."
        )
    name = shlex.quote(str(output))
    if done.is_patch:
        display.hint(audit, f"`auditor apply-patch DATASET {name} --output FILE` applies it.")
    elif done.is_best_guess:
        display.hint(audit, "`auditor experiment cleaning --test DATASET` shows what it gains on your test set.")
    else:
        display.hint(audit, f"`auditor check {name}` checks it.")
