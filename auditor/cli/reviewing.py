"""Commands for choosing and judging examples."""

import shlex
import sys
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from auditor.cli import display
from auditor.cli import options as o
from auditor.errors import AuditorError, counted

if TYPE_CHECKING:
    import pandas as pd

SHOWN_WITH_FILE = 10
DEFAULT_PORT = 8750
Port = Annotated[int, Option(metavar="P", min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")]
PageReviewer = Annotated[str | None, Option(metavar="NAME", help="Who is reviewing. Default: the page asks.")]
Browser = Annotated[bool, Option(help="Open the page in a browser, when run from a terminal.")]


def sample(
    pair: Annotated[
        str | None, Option(metavar="P0-P17", help="A label and a prediction. Default: the commonest disagreements.")
    ] = None,
    n: Annotated[
        int, Option("-n", metavar="N", min=1, help="How many for each pair. A larger number extends the sample.")
    ] = 10,
    estimate: Annotated[
        int | None, Option(metavar="N", min=2, help="Draw N from the whole dataset, for its error rate.")
    ] = None,
    seed: Annotated[int, Option(metavar="S", max=2**31, help="The same seed gives the same examples.")] = 0,
    output: o.Csv = None,
    label_studio: Annotated[
        Path | None, Option(metavar="DIR", help="Write Label Studio's tasks and config here.")
    ] = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Draw a random sample to review."""
    if pair and estimate:
        raise AuditorError("Choose --pair or --estimate. An error rate needs a sample of the whole dataset.")
    opened = display.open_audit(audit)
    if estimate:
        table = opened.estimate_sample(estimate, seed=seed, output=output, label_studio=label_studio)
    else:
        table = opened.sample(pair, n=n, seed=seed, output=output, label_studio=label_studio)
    if label_studio:
        display.notice(
            f"Wrote {label_studio / 'tasks.json'} and {label_studio / 'config.xml'}. "
            "`auditor verdicts` reads Label Studio's export."
        )
    columns = ["id", "sentence", "claim"] if estimate else ["id", "label", "prediction", "sentence"]
    _deliver(audit, table, output, f"{len(table):,} examples", [*columns, "wikidata"])


def suspects(
    *,
    dataset: o.OptionalDataset = None,
    reading: o.ForData,
    n: Annotated[int, Option("-n", metavar="N", min=0, help="How many; 0 for all.")] = 50,
    kind: Annotated[str | None, Option(metavar="NAME", help="missing or unsupported. Default: both.")] = None,
    output: o.Csv = None,
    relations: o.Relations = None,
    entailment_model: o.EntailmentModel = None,
    entailment_budget: o.EntailmentBudget = None,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """List the unreviewed labels, most likely wrong first."""
    table = display.open_audit(audit, device).suspects(
        n,
        dataset=dataset,
        kind=kind,
        output=output,
        relations=relations,
        entailment_model=entailment_model,
        entailment_budget=entailment_budget,
        **reading,
    )
    _deliver(
        audit, table, output, f"{len(table):,} suspects", ["id", "score", "label", "suggestion", "sentence", "reason"]
    )


def _deliver(audit: Path, table: "pd.DataFrame", output: Path | None, title: str, columns: list[str]) -> None:
    display.show_frame(title, (table.head(SHOWN_WITH_FILE) if output else table).filter(columns))
    if output and (table["verdict"] != "").all():
        display.say(f"Wrote {len(table):,} rows to {output}. None needs an answer.")
        display.hint(audit, "`auditor report` shows what the verdicts say.")
    elif output:
        display.say(f"Wrote {len(table):,} rows to {output}, with {(table['verdict'] == '').sum():,} to answer.")
        display.hint(
            audit,
            f"write yes or no under `verdict`, from the top, and run `auditor verdicts {shlex.quote(str(output))}`. "
            "Or use `auditor review`.",
        )
    else:
        display.hint(audit, "`auditor review` opens them in your browser. For a spreadsheet, add --output FILE.xlsx.")


def clean(
    *,
    dataset: o.OptionalDataset = None,
    reading: o.ForData,
    relations: o.Relations = None,
    port: Port = DEFAULT_PORT,
    reviewer: PageReviewer = None,
    browser: Browser = True,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Clean a dataset from start to end, in your browser."""
    opened = display.open_audit(audit, device)
    _serve(opened.clean(dataset, relations=relations, port=port, reviewer=reviewer, **reading), browser)
    display.hint(audit, "`auditor clean` goes on where you stopped.")


def review(
    port: Port = DEFAULT_PORT,
    reviewer: PageReviewer = None,
    browser: Browser = True,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Review samples, batches and suspects in your browser."""
    _serve(display.open_audit(audit).review(port=port, reviewer=reviewer), browser)
    display.hint(audit, "`auditor report` shows what the verdicts say.")


def _serve(page: Any, browser: bool) -> None:
    display.say(page.url)
    display.notice("Open that address in a browser. Every answer is saved as you give it. Ctrl-C stops the server.")
    if browser and sys.stdout.isatty():
        webbrowser.open(page.url)
    page.wait()


def verdicts(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A table with id and verdict, or Label Studio's export.")
    ] = None,
    reviewer: o.ReviewerName = None,
    source: Annotated[
        str, Option(metavar="NAME", help="Who judged: human, model or simulated. Only people's verdicts decide.")
    ] = "human",
    adjudicate: Annotated[bool, Option("--adjudicate", help="Record rulings, which override other verdicts.")] = False,
    output: Annotated[
        Path | None, Option(metavar="CSV", help="Write every verdict here, with its reviewer, source and note.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Withdraw the last recorded file.")] = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Record verdicts from a file, write them all out, or undo the last file."""
    if (file and undo) or not (file or undo or output):
        raise AuditorError("Give a FILE to record, or --undo, or --output FILE.")
    opened = display.open_audit(audit)
    if undo:
        undone = opened.undo_verdicts()
        display.say(
            f"Withdrew {counted(undone.verdicts, 'verdict')} by {', '.join(undone.reviewers)}, from {undone.origin}."
        )
    if file:
        recorded = opened.verdicts(file, reviewer=reviewer, source=source, adjudicate=adjudicate)
        display.say(
            f"Recorded {counted(recorded.added, 'verdict')}; {recorded.unchanged:,} were already there, "
            f"and {recorded.empty:,} rows are empty."
        )
        for name, text in REMARKS.items():
            if count := getattr(recorded, name):
                display.notice(text.format(verdicts=counted(count, "verdict"), examples=counted(count, "example")))
        if recorded.habit:
            display.notice(recorded.habit)
        if source != "human":
            display.notice("These verdicts are evidence for the ranking. People's decide the rate and the export.")
    if output:
        display.say(f"Wrote {counted(len(opened.list_verdicts(output)), 'verdict')} to {output}")
    if file and recorded.habit:
        display.hint(audit, "run the `auditor fix` or `auditor sample --estimate` that wrote the sheet once more.")
    elif file and recorded.unsettled:
        display.hint(audit, "write the sheet again. It asks whether some other relation holds where you said no.")
    elif file and recorded.second_looks:
        display.hint(audit, f"write the sheet again, for a second look at {counted(recorded.second_looks, 'answer')}.")
    else:
        display.hint(audit, "`auditor fix` builds on the verdicts, and `auditor report` shows what they say.")


REMARKS = {
    "revised": "{verdicts} revised this reviewer's earlier answers. If the file is another person's or a model's, "
    "run `auditor verdicts --undo`, and add --reviewer NAME or --source model.",
    "outdated": "{verdicts} came from this file before, and later answers have replaced them. The later ones stand.",
}
