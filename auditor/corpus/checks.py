"""Statistics and structural faults of a dataset, found without a model."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import (
    ABSENT_COLUMNS,
    KEY_COLUMNS,
    PAIR_COLUMNS,
    ROLES,
    Split,
    by_name,
    marked_sentence,
    mentions,
    of_documents,
    pair_columns,
)
from auditor.corpus.formats.base import NO_FAULT
from auditor.corpus.formats.names import cuts_word
from auditor.corpus.labels import labels_of
from auditor.corpus.patches import DROPPED, REMOVED
from auditor.corpus.twins import repeats_and_rivals, twins_between

GARBLED = "Ã[\u00a0-\u00bf]|â€|[À-ÿ]{4}"  # UTF-8, or another alphabet, that was taken for Windows-1252
RARE_BELOW = 5
SHOWN = 3
CHUNK_ROWS = 50_000  # whose texts are Python's strings at one time
SKIPPED_ON_PURPOSE = (*NO_FAULT, DROPPED, REMOVED)
SHIFTED = "A span is misplaced: one end is a space, and one is inside a word"
OF_DOCUMENTS = ("documents", "entities", "facts")  # counts that sentences do not have
FINDING_COLUMNS = dict.fromkeys(["finding", "split", "id", "other_id", "other_split", "title"], "str") | {
    "fault": "bool"
}


@dataclass(frozen=True)
class Finding:
    """Those with `fault` set fail a strict check, and the others are common in sound datasets."""

    check: str
    title: str
    split: str
    fault: bool
    rows: pd.DataFrame  # `id`, and `other_id` and `other_split` where an example has a twin
    details: list[str]  # of the first few

    def summary(self) -> dict[str, Any]:
        shown = [{"id": id, "detail": detail} for id, detail in zip(self.rows["id"], self.details, strict=False)]
        about = {"check": self.check, "title": self.title, "split": self.split, "fault": self.fault}
        return about | {"count": len(self.rows), "examples": shown}


def statistics(split: Split, negative: str) -> dict[str, Any]:
    """A row of the paper's Table 1: the split's counts, and the share of its examples that have no relation."""
    examples, counts = split.examples, dict.fromkeys(OF_DOCUMENTS)
    if split.documents is not None and split.mentions is not None:
        counts = {
            "documents": len(split.documents),
            "entities": len(split.mentions.drop_duplicates(["document", "entity"])),
            "facts": int((examples["label"] != negative).sum()),
        }
    return {
        "split": split.name,
        **counts,
        "sentences": split.sentences,
        "examples": len(examples),
        "skipped": len(split.skipped),
        "relations": len(set(examples["label"].unique()) - {negative}),
        "entity_types": len({*examples["head_type"].unique(), *examples["tail_type"].unique()} - {""}),
        "negative_share": float((examples["label"] == negative).mean()),
    }


def findings_in(splits: list[Split]) -> list[Finding]:
    findings = [finding for split in splits for finding in _within(split)]
    for first, second in combinations(sorted(splits, key=lambda split: split.name != "train"), 2):
        findings += _between(first, second)
    return [finding for finding in findings if len(finding.rows)]


def check_splits(splits: list[Split], negative: str, findings: list[Finding]) -> dict[str, Any]:
    """The counts over all splits, each split's `statistics` under `splits`, and each finding's summary."""
    by_split = [statistics(split, negative) for split in splits]
    counts = {name: [row[name] for row in by_split] for name in (*OF_DOCUMENTS, "sentences", "examples", "skipped")}
    return {
        **{name: None if None in own else sum(own) for name, own in counts.items()},
        "relations": len(set(labels_of(splits)) - {negative}),
        "negative": negative,
        "splits": by_split,
        "findings": [finding.summary() for finding in findings],
    }


def finding_rows(findings: list[Finding]) -> pd.DataFrame:
    """A row for each example in each finding."""
    parts = [
        each.rows.assign(finding=each.check, split=each.split, fault=each.fault, title=each.title) for each in findings
    ]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    return table.reindex(columns=list(FINDING_COLUMNS)).astype(FINDING_COLUMNS).fillna("")


def examples_as_read(splits: list[Split]) -> pd.DataFrame:
    """In our own table format, with the words that each span marks."""
    tables = [
        split.examples.assign(split=split.name, **{role: mentions(split.examples, role) for role in ROLES})
        for split in splits
    ]
    table = pd.concat(tables, ignore_index=True).drop(columns=KEY_COLUMNS + ABSENT_COLUMNS, errors="ignore")
    first = ["id", "split", "text", "head", "tail", "label"]
    return table[[*first, *table.columns.drop(first)]]


def _finding(name: str, title: str, split: Split, where: Any, *, fault: bool) -> Finding:
    rows = np.flatnonzero(where)
    remarks = {id: f" (named {given[:80]!r})" for id, given in split.misnamed.items()} if name == "misnamed" else {}
    details = [
        f"{example.label}: {marked_sentence(example)[:400]}{remarks.get(example.id, '')}"
        for example in split.examples.iloc[rows[:SHOWN]].itertuples()
    ]
    return Finding(name, title, split.name, fault, split.examples[["id"]].iloc[rows], details)


def _twins(name: str, title: str, split: Split, other: Split, twins: np.ndarray, *, fault: bool) -> Finding:
    """`twins` [example] is a row of the `other` split, or -1."""
    found = _finding(name, title, split, twins >= 0, fault=fault)
    ids = other.examples["id"].iloc[twins[twins >= 0]].array
    return replace(found, rows=found.rows.assign(other_id=ids, other_split=other.name))


def _within(split: Split) -> list[Finding]:
    examples = split.examples
    skipped = []
    for reason, own in split.skipped.groupby(split.skipped["reason"].astype("str").str.split(":").str[0]):
        places = [f"{row.file}, row {row.row}" for row in own.head(SHOWN).itertuples()]
        fault = reason not in SKIPPED_ON_PURPOSE
        skipped.append(Finding("skipped", f"Skipped: {reason}", split.name, fault, own[["id"]], places))
    pair, label = examples.groupby(pair_columns(examples), sort=False).ngroup(), pd.factorize(examples["label"])[0]
    same_span = (examples["head_start"] == examples["tail_start"]) & (examples["head_end"] == examples["tail_end"])
    same_span &= examples["head_end"] > 0
    overlap = (examples["head_start"] < examples["tail_end"]) & (examples["tail_start"] < examples["head_end"])
    absent = examples[["head_end", "tail_end"]].min(axis=1) == 0
    is_rare = np.bincount(label)[label] < RARE_BELOW
    chunks = (examples.iloc[start : start + CHUNK_ROWS] for start in range(0, len(examples), CHUNK_ROWS))
    rows = (row for chunk in chunks for row in zip(*(chunk[name].tolist() for name in PAIR_COLUMNS), strict=True))
    cut = np.array([cuts_word(text, a, b) or cuts_word(text, c, d) for text, a, b, c, d in rows], dtype=bool)
    shifted = cut.copy()
    shifted[cut] = [
        head != head.strip() or tail != tail.strip()
        for head, tail in zip(mentions(examples[cut], "head"), mentions(examples[cut], "tail"), strict=True)
    ]
    # Documents and triples may give a pair several facts, and a document may give a mention several concepts.
    in_sentences = not of_documents(examples)
    one_label_a_pair = in_sentences and not by_name(examples)
    repeated, rival = repeats_and_rivals(pair.to_numpy(), label)
    misnamed, moved = examples["id"].isin(split.misnamed), examples["id"].isin(split.moved)
    garbled, untyped = examples["text"].str.contains(GARBLED), (examples[["head_type", "tail_type"]] == "").any(axis=1)
    return [
        *skipped,
        _finding("misnamed", "A span is not the entity that the file names", split, misnamed, fault=True),
        _finding("moved_spans", "A span is misplaced, and is read at its name", split, moved, fault=True),
        _finding("garbled_text", "Garbled text, which --encoding may mend", split, garbled, fault=False),
        _finding("shifted_spans", SHIFTED, split, shifted, fault=True),
        _finding("cut_words", "A span starts or ends inside a word", split, cut & ~shifted, fault=False),
        _twins("duplicates", "Repeats of an earlier example", split, split, repeated, fault=True),
        _twins("conflicting_labels", "One pair with several labels", split, split, rival, fault=one_label_a_pair),
        _finding("same_span", "Head and tail on the same span", split, same_span, fault=in_sentences),
        _finding("absent_names", "A name is not in the text", split, absent, fault=False),
        _finding("overlapping_spans", "Head and tail overlap", split, overlap & ~same_span, fault=False),
        _finding("rare_labels", f"Labels with fewer than {RARE_BELOW} examples", split, is_rare, fault=False),
        _finding("missing_types", "An entity has no type", split, untyped, fault=False),
    ]


def _between(first: Split, second: Split) -> list[Finding]:
    same_sentence, same_pair = twins_between(first.examples, second.examples)
    unseen = ~second.examples["label"].isin(first.examples["label"].unique()) & (first.name == "train")
    return [
        _twins("shared_sentences", f"Sentence also in {first.name}", second, first, same_sentence, fault=True),
        _twins("shared_pairs", f"Entity pair also in {first.name}", second, first, same_pair, fault=False),
        _finding("unseen_labels", f"Label not in {first.name}", second, unseen, fault=False),
    ]
