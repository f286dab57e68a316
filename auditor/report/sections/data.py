"""The dataset's statistics, structural faults and entity types."""

import msgspec
import pandas as pd

from auditor.errors import counted
from auditor.files.writing import read_json
from auditor.presentation.checks import checks_table, statistics_table
from auditor.presentation.tables import Table
from auditor.presentation.words import sentences
from auditor.report.document import Block, Section
from auditor.report.findings import Findings
from auditor.store.contents import TYPES
from auditor.store.folder import Store
from auditor.wikidata.types import entity_types

TITLE = "Is the data well formed?"
LISTED = 100
NO_TEXT = (
    "These predictions came without their sentences, so examples are shown by id. "
    "`auditor disagreements DATASET --predictions PATH` adds the text."
)


class Types(msgspec.Struct, frozen=True):
    """Coverage is a share of the mentions, of which each example has two. `by_rule` counts entities."""

    coverage_before: float
    coverage_after: float
    by_rule: dict[str, int]
    commonest: dict[str, int]


def section(found: Findings) -> Section:
    if not found.dataset.has_text:
        return Section(
            "data", TITLE, {"skipped_examples": [], "check": None, "types": None}, answers={"No text": NO_TEXT}
        )
    stored = found.store.data
    check, types = read_json(stored.folder / "check.json"), _types(found.store)
    skipped = stored.part("skipped")[["id", "file", "row", "reason"]].head(LISTED).to_dict("records")
    faults = sum(each["count"] for each in check["findings"] if each["fault"])
    cut = f"These are the first {LISTED}. `auditor check --json` lists all." if found.dataset.skipped > LISTED else ""
    rows = [list(each.values()) for each in skipped]
    blocks: list[Block] = [
        sentences(
            f"Checks that need no model found {counted(faults, 'fault') if faults else 'no fault'}.",
            found.dataset.negative not in found.label_counts
            and "Every label names a relation, so no relation can be missing.",
        ),
        statistics_table(check),
        checks_table(check),
        *_type_tables(types),
        Table("Skipped examples", ["Id", "File", "Row", "Reason"], rows, cut, "skipped", folded=True),
    ]
    data = {"skipped_examples": skipped, "check": check, "types": types}
    return Section("data", TITLE, data, blocks, rests_on_verdicts=False)


def _types(store: Store) -> Types:
    own = store.data.examples
    before, after = (pd.concat([table["head_type"], table["tail_type"]]) for table in (own, store.examples))
    rules = {}
    if (resolved := store.state.table(TYPES)) is not None:
        untyped = entity_types(own).loc[lambda types: types == ""].index
        rules = resolved["rule"][resolved["entity"].isin(untyped)].value_counts().to_dict()
    commonest = after.value_counts().drop("", errors="ignore").head(10).to_dict()
    return Types(float((before != "").mean()), float((after != "").mean()), rules, commonest)


def _type_tables(types: Types) -> list[Table]:
    coverage = sentences(
        f"The dataset gives {types.coverage_before:.1%} of entity mentions a type.",
        types.by_rule and f"With resolved types, {types.coverage_after:.1%} have one.",
    )
    commonest, rules = list(types.commonest.items()), list(types.by_rule.items())
    return [
        Table("The commonest entity types", ["Type", "Mentions"], commonest, coverage, "types", folded=True),
        Table("Resolved types, by rule", ["Rule", "Entities"], rules, name="type-rules", folded=True),
    ]
