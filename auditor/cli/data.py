"""Commands about the data and Wikidata."""

import json
import shlex
from math import isnan
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import auditor
from auditor.cli import display
from auditor.cli import options as o
from auditor.errors import counted

SHOWN = 10


def check(
    dataset: o.Dataset,
    reading: o.ForData,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if there are faults.")] = False,
    output: Annotated[Path | None, Option(metavar="CSV", help="Write the examples here, as they were read.")] = None,
    findings: Annotated[Path | None, Option(metavar="CSV", help="Write every example of every finding here.")] = None,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Show statistics and structural faults, without a model."""
    from auditor.presentation.checks import checks_table, statistics_table

    found = auditor.check(
        dataset, **reading, output=output, findings=findings, audit=audit, progress=display.Terminal()
    )
    if as_json:
        display.say_json(found)
    else:
        display.show(statistics_table(found))
        if found["findings"]:
            display.show(checks_table(found))
        else:
            display.say("No structural faults.")
    if output:
        display.notice(f"Wrote {counted(found['examples'], 'example')} to {output}")
    if findings:
        display.notice(f"Wrote {counted(sum(each['count'] for each in found['findings']), 'row')} to {findings}")
    if strict and (faults := sum(finding["count"] for finding in found["findings"] if finding["fault"])):
        display.notice(f"--strict: {counted(faults, 'fault')}.")
        raise typer.Exit(1)
    display.hint(audit, f"`auditor disagreements {shlex.join([dataset, *o.as_typed(reading)])}` starts an audit.")


def resolve_types(
    *,
    dataset: o.OptionalDataset = None,
    reading: o.ForData,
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
    with display.open_audit(audit).together() as opened:
        opened.load(dataset, **reading)
        table = opened.resolve_types(endpoint=endpoint, contact=contact, refresh=refresh, file=types, output=output)
    if table.empty:
        display.say("There were no types to fill in.")
    else:
        rules = table["rule"].value_counts().reset_index(name="entities")
        typed = (table["type_label"] != "").sum()
        display.show_frame(f"{typed:,} of {counted(len(table), 'entity', 'entities')} got a type", rules)
    if output:
        display.say(f"Wrote {output}")
    display.hint(
        audit, f"`auditor disagreements{' wikidata' if dataset == 'wikidata' else ''}` trains with these types."
    )


def statements(
    n: Annotated[
        int, Option("-n", metavar="N", min=0, help="How many top suspects, besides the samples; 0 for all.")
    ] = 5000,
    endpoint: o.Endpoint = None,
    contact: o.Contact = None,
    refresh: o.Refresh = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Ask Wikidata what links the suspects' entities now."""
    found = display.open_audit(audit).statements(n=n, endpoint=endpoint, contact=contact, refresh=refresh)
    display.say(
        f"Wikidata links {found['linked']:,} of {counted(found['pairs'], 'entity pair')}. "
        f"{counted(found['properties'], 'property was', 'properties were')} looked up."
    )
    display.hint(audit, "`auditor suspects`, `auditor sample` and `auditor report` now show the statements.")


def apply_patch(
    dataset: o.Dataset,
    patch: Annotated[Path, Argument(metavar="PATCH", help="From `auditor export --patch`, TACREV or Re-TACRED.")],
    output: Annotated[Path, Option(metavar="PATH", help="Where to write the corrected file.")],
    reading: o.ForFiles,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """Write a dataset with a patch applied."""
    count = auditor.apply_patch(dataset, patch, output, **reading, audit=audit, progress=display.Terminal())
    display.say(f"Wrote {output}, with {counted(count, 'change')} from the patch.")
    display.hint(audit, f"`auditor check {shlex.quote(str(output))}` checks it.")


def revise(
    dataset: o.Dataset, reading: o.ForData, as_json: o.Json = False, audit: o.AuditFolder = o.DEFAULT_AUDIT
) -> None:
    """Move the audit to a new version of its dataset."""
    import pandas as pd

    done = display.open_audit(audit).revise(dataset, **reading)
    if as_json:
        display.say_json(done)
    else:
        display.say(
            f"{counted(done['added'], 'example is', 'examples are')} new or edited, "
            f"{counted(done['removed'], 'is', 'are')} gone, and {counted(done['relabelled'], 'has', 'have')} "
            f"another label.\nVerdicts on {counted(done['kept'], 'example')} are kept, "
            f"and on {done['set_aside']:,} are set aside."
            + (f" Those on {done['restored']:,} have come back." if done["restored"] else "")
        )
        if aside := done["set_aside_verdicts"]:
            note = "`auditor verdicts --output FILE` lists them all. They return if their examples do."
            display.show_frame("Set aside", pd.DataFrame(aside).head(SHOWN), note)
    predict = " `auditor disagreements` gives the new examples predictions." if done["added"] else ""
    display.hint(audit, f"`auditor report` shows the audit as it is now. {done['advice']}{predict}".strip())


def relations(
    relations: o.Relations = None,
    output: o.Csv = None,
    as_json: o.Json = False,
    audit: o.AuditFolder = o.DEFAULT_AUDIT,
) -> None:
    """List each relation with its count, its wording and its error rate."""
    opened = display.open_audit(audit)
    if relations:
        opened.name_relations(relations)
    table = opened.relations(output)
    if as_json:
        display.say_json([_with_rates(row) for row in json.loads(table.to_json(orient="records"))])
    else:
        rates = [
            f"{rate:.0%} ({100 * low:.0f}–{100 * high:.0f})" if not isnan(rate) else ""
            for rate, low, high in table[["error_rate", "error_rate_low", "error_rate_high"]].to_numpy()
        ]
        shown = table.assign(name=table["name"].where(table["name"] != table["id"], ""), wrong_labels=rates)
        shown["symmetric"] = table["symmetric"].map({True: "yes"})
        columns = ["id", "name", "examples", "wrong_labels", "wording", "symmetric", "source", "support", "flag"]
        shown = shown[columns].dropna(axis=1, how="all").round(3).astype(object).fillna("")
        display.show_frame(counted(int((table["wording"] != "").sum()), "relation"), shown)
    edit = f"edit the wording in {output}, and" if output else "--output FILE writes a table to edit, and"
    measure = (
        "" if table["error_rate"].notna().any() else " Reviewing `auditor sample --estimate 400` gives error rates."
    )
    display.hint(
        audit, f"{edit} `auditor relations --relations {shlex.quote(str(output or 'FILE'))}` takes it back.{measure}"
    )


def _with_rates(row: dict[str, Any]) -> dict[str, Any]:
    """As the report's JSON has them: each is `estimate`, `low` and `high`, or null."""
    for name in ("error_rate", "wrong_count", "missing_count"):
        rate = {"estimate": row[name], "low": row.pop(f"{name}_low"), "high": row.pop(f"{name}_high")}
        row[name] = None if row[name] is None else rate
    return row
