"""Commands about the data and Wikidata."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from auditor.cli import options as o


def check(
    dataset: o.Dataset,
    data: o.Data = None,
    format: o.Format = None,
    split: o.Split = None,
    negative: o.Negative = None,
    patches: o.Patches = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if there are faults.")] = False,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Show statistics and structural faults, without a model."""
    import shlex

    from auditor import functions
    from auditor.cli import display
    from auditor.report.tables import checks_table, statistics_table

    found = functions.check(
        dataset,
        data=data,
        format=format,
        split=split,
        negative=negative,
        patches=patches or (),
        progress=display.Terminal(),
    )
    if as_json:
        display.say_json(found)
    else:
        display.show(statistics_table(found))
        display.show(checks_table(found)) if found["findings"] else display.say("No structural faults.")
    if strict and (faults := sum(finding["count"] for finding in found["findings"] if finding["fault"])):
        display.notice(f"--strict: {faults:,} faults.")
        raise typer.Exit(1)
    display.hint(
        audit,
        f"`auditor disagreements {shlex.join([dataset, *(['--data', str(data)] if data else [])])}` starts an audit.",
    )


def resolve_types(
    dataset: o.OptionalDataset = None,
    data: o.Data = None,
    format: o.Format = None,
    split: o.Split = None,
    negative: o.Negative = None,
    patches: o.Patches = None,
    endpoint: o.Endpoint = None,
    contact: o.Contact = None,
    refresh: o.Refresh = False,
    types: Annotated[
        Path | None, Option(metavar="CSV", help="Take the types from a file that --output wrote, offline.")
    ] = None,
    output: o.Csv = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Fill in missing entity types from Wikidata."""
    from auditor.cli import display
    from auditor.files.tables import write_csv
    from auditor.report.cells import Table
    from auditor.review.outputs import refuse_to_overwrite
    from auditor.store.folder import Store

    opened = display.open_audit(audit).load(
        dataset, data=data, format=format, split=split, negative=negative, patches=patches or ()
    )
    if output:
        refuse_to_overwrite(output, Store(audit))
    table = opened.resolve_types(endpoint=endpoint, contact=contact, refresh=refresh, file=types)
    title = f"{(table['type_label'] != '').sum():,} of {len(table):,} entities got a type"
    display.show(
        Table(
            title,
            ["Rule", "Entities"],
            [[rule, count] for rule, count in table["rule"].value_counts().to_dict().items()],
        )
    )
    if output:
        write_csv(table, output)
        display.say(f"Wrote {output}")
    display.hint(
        audit, f"`auditor disagreements{' wikidata' if dataset == 'wikidata' else ''}` trains with these types."
    )


def statements(
    n: Annotated[
        int, Option("-n", metavar="N", min=0, help="How many of the top suspects, besides all samples; 0 for all.")
    ] = 5000,
    endpoint: o.Endpoint = None,
    contact: o.Contact = None,
    refresh: o.Refresh = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Ask Wikidata what links the suspects' entities now."""
    from auditor.cli import display

    found = display.open_audit(audit).statements(n=n, endpoint=endpoint, contact=contact, refresh=refresh)
    display.say(
        f"Wikidata links {found['linked']:,} of {found['pairs']:,} entity pairs. "
        f"{found['properties']:,} properties were looked up."
    )
    display.hint(audit, "`auditor suspects`, `auditor sample` and `auditor report` now show the statements.")


def apply_patch(
    dataset: o.Dataset,
    patch: Annotated[Path, Argument(metavar="PATCH", help="From `auditor export --patch`, TACREV or Re-TACRED.")],
    output: Annotated[Path, Option(metavar="PATH", help="Where to write the corrected file.")],
    data: o.Data = None,
    format: o.Format = None,
    split: o.Split = None,
    negative: o.Negative = None,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Write a dataset with a patch applied."""
    import shlex

    from auditor import functions
    from auditor.cli import display
    from auditor.store.datasets import DataOptions

    count = functions.apply_patch(
        DataOptions(dataset, data, format, split, negative), patch, output, display.Terminal()
    )
    display.say(f"Wrote {output}, with {count:,} labels from the patch.")
    display.hint(audit, f"`auditor check {shlex.quote(str(output))}` checks it.")
