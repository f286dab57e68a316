"""Commands for choosing and judging examples."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from auditor.cli import options as o
from auditor.errors import AuditorError

if TYPE_CHECKING:
    import pandas as pd

SHOWN_WITH_FILE = 10


def sample(
    pair: Annotated[
        str | None, Option(metavar="P0-P17", help="One category. Default: the top five of each group.")
    ] = None,
    n: Annotated[
        int, Option("-n", metavar="N", min=1, help="Examples a category. A larger number extends the sample.")
    ] = 10,
    estimate: Annotated[
        int | None, Option(metavar="N", min=2, help="Draw N from the whole dataset, for its error rate.")
    ] = None,
    seed: Annotated[int, Option(metavar="S", min=0, max=2**31, help="The same seed gives the same examples.")] = 0,
    output: o.Csv = None,
    label_studio: Annotated[
        Path | None, Option(metavar="DIR", help="Write Label Studio's tasks and config here.")
    ] = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Draw a random sample to review, and store it."""
    from auditor.cli import display
    from auditor.review.label_studio import write_project
    from auditor.store.folder import Store

    if pair and estimate:
        raise AuditorError("Choose --pair or --estimate. An error rate needs a sample of the whole dataset.")
    opened = display.open_audit(audit)
    table = opened.estimate_sample(estimate, seed=seed) if estimate else opened.sample(pair, n=n, seed=seed)
    if label_studio:
        write_project(Store(audit), table["id"].tolist(), label_studio, shuffle=not estimate)
        display.notice(
            f"Wrote {label_studio / 'tasks.json'} and {label_studio / 'config.xml'}. "
            "`auditor verdicts` reads Label Studio's JSON export."
        )
    _deliver(audit, table, output, f"{len(table):,} examples", ["id", "label", "prediction", "sentence", "wikidata"])


def suspects(
    n: Annotated[int, Option("-n", metavar="N", min=0, help="How many; 0 for all.")] = 50,
    kind: Annotated[str | None, Option(metavar="NAME", help="missing or unsupported. Default: both.")] = None,
    output: o.Csv = None,
    relations: o.Relations = None,
    entailment_model: o.EntailmentModel = None,
    entailment_budget: o.EntailmentBudget = None,
    device: o.Device = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """List unreviewed examples, most likely wrong first."""
    from auditor.cli import display

    opened = display.open_audit(audit, device)
    if relations:
        opened.name_relations(relations)
    opened.entail(model=entailment_model, budget=entailment_budget)
    table = opened.suspects(n, kind=kind)
    _deliver(
        audit, table, output, f"{len(table):,} suspects", ["id", "score", "label", "suggestion", "sentence", "reason"]
    )


def _deliver(audit: Path, table: "pd.DataFrame", output: Path | None, title: str, columns: list[str]) -> None:
    from auditor.cli import display
    from auditor.files.tables import write_csv
    from auditor.report.cells import Table
    from auditor.review.outputs import refuse_to_overwrite
    from auditor.store.folder import Store

    if output:
        refuse_to_overwrite(output, Store(audit))
        write_csv(table, output)
    shown = (table.head(SHOWN_WITH_FILE) if output else table).filter(columns).round(3)
    display.show(Table(title, [name.capitalize() for name in shown], shown.to_numpy().tolist()).without_empty_columns())
    if output:
        display.say(f"Wrote {len(table):,} rows to {output}")
        display.hint(
            audit,
            f"fill in its verdict column, from the top, and run `auditor verdicts {shlex.quote(str(output))}`. "
            "Or use `auditor review`.",
        )
    else:
        display.hint(audit, "`auditor review` opens them in your browser. For a spreadsheet, add --output FILE.csv.")


def review(
    port: Annotated[
        int, Option(metavar="P", min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")
    ] = 8750,
    reviewer: o.Reviewer = None,
    browser: Annotated[bool, Option(help="Open the page in a browser, when run from a terminal.")] = True,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Review samples and suspects on a local page."""
    import sys
    import webbrowser

    from auditor.audit import default_reviewer
    from auditor.cli import display
    from auditor.page.server import LOOPBACK, review_server
    from auditor.store.folder import Store

    server = review_server(Store(audit, contiguous=True), port, reviewer or default_reviewer())
    url = f"http://{LOOPBACK}:{server.effective_port}/"
    display.say(url)
    display.notice("Every verdict is saved as you give it. Ctrl-C stops the server.")
    if browser and sys.stdout.isatty():
        webbrowser.open(url)
    server.run()
    display.hint(audit, "`auditor report` shows what the verdicts say.")


def verdicts(
    file: Annotated[Path, Argument(metavar="FILE", help="A table with id and verdict, or Label Studio's JSON export.")],
    reviewer: o.Reviewer = None,
    source: Annotated[str, Option(metavar="NAME", help="Who judged: human, model or simulated.")] = "human",
    adjudicate: Annotated[
        bool, Option("--adjudicate", help="These verdicts settle conflicts between reviewers.")
    ] = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Record verdicts from a file."""
    from auditor.cli import display

    recorded = display.open_audit(audit).verdicts(file, reviewer=reviewer, source=source, adjudicate=adjudicate)
    display.say(
        f"Recorded {recorded.added:,} verdicts; {recorded.unchanged:,} were already there, "
        f"and {recorded.empty:,} rows are empty."
    )
    if recorded.revised:
        display.notice(
            f"{recorded.revised:,} revise this reviewer's earlier verdicts, which stay in the history. "
            "For a second person, use --reviewer NAME."
        )
    if recorded.conflicts:
        display.notice(
            f"Reviewers conflict on {recorded.conflicts:,} examples. Settle them in `auditor review`, "
            "or with --adjudicate."
        )
    display.hint(audit, "`auditor report` shows what the verdicts say, and `auditor suspects` learns from them.")
