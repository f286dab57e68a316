"""The tables of what `check` found. They stand apart from the sections, so that the command starts quickly."""

import msgspec

from auditor.model.settings import PAPER
from auditor.report.document import Cell, Percent, Table
from auditor.report.sentences import Sentence


class SplitStatistics(msgspec.Struct, frozen=True):
    split: str
    sentences: int
    examples: int
    skipped: int
    relations: int
    entity_types: int
    negative_share: float


class Instance(msgspec.Struct, frozen=True):
    id: str
    detail: str


class CheckResult(msgspec.Struct, frozen=True):
    check: str
    title: str
    split: str
    fault: bool
    count: int
    examples: list[Instance]


class Check(msgspec.Struct, frozen=True):
    sentences: int
    examples: int
    skipped: int
    relations: int
    negative: str
    splits: list[SplitStatistics]
    findings: list[CheckResult]


def statistics_table(result: object) -> Table:
    check = msgspec.convert(result, Check)
    columns = ["Split", "Sentences", "Examples", "Skipped", "Relations", "Entity types", "No relation"]
    rows = [[*msgspec.structs.astuple(each)[:-1], Percent(each.negative_share)] for each in check.splits]
    return Table("The dataset", columns, rows, f"As Table 1 of {PAPER}.", "table1")


def checks_table(result: object) -> Table:
    check = msgspec.convert(result, Check)
    rows: list[list[Cell]] = [
        [
            each.title,
            each.split,
            "fault" if each.fault else "note",
            each.count,
            Sentence.from_marks("\n".join(f"{one.id}  {one.detail}" for one in each.examples[:2])),
        ]
        for each in check.findings
    ]
    note = "A fault fails `auditor check --strict`. A note is common in sound datasets."
    columns = ["Finding", "Split", "Level", "Count", "For example"]
    return Table("Structural checks", columns, rows, note, "checks", folded=True)
