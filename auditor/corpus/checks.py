"""Statistics and structural faults of a dataset, found without a model."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from auditor.corpus.examples import (
    ABSENT_COLUMNS,
    KEY_COLUMNS,
    PAIR_COLUMNS,
    Split,
    entity_codes,
    marked_sentence,
    mentions,
    of_documents,
    pair_columns,
    sentence_keys,
)
from auditor.corpus.formats.base import NO_FAULT
from auditor.corpus.formats.names import cuts_word
from auditor.corpus.labels import labels_of
from auditor.corpus.patches import DROPPED, REMOVED

GARBLED = "Ã[\u00a0-\u00bf]|â€|[À-ÿ]{4}"  # UTF-8, or another alphabet, that was taken for Windows-1252
RARE_BELOW = 5
SHOWN = 3
CHUNK_ROWS = 50_000  # whose texts are Python's strings at one time
SKIPPED_ON_PURPOSE = (*NO_FAULT, DROPPED, REMOVED)


def statistics(split: Split, negative: str) -> dict[str, Any]:
    """A row of the paper's Table 1: the split's counts, and the share of its examples that have no relation."""
    examples = split.examples
    return {
        "split": split.name,
        "sentences": split.sentences,
        "examples": len(examples),
        "skipped": len(split.skipped),
        "relations": len(set(examples["label"].unique()) - {negative}),
        "entity_types": len({*examples["head_type"].unique(), *examples["tail_type"].unique()} - {""}),
        "negative_share": float((examples["label"] == negative).mean()),
    }


def check_splits(splits: list[Split], negative: str) -> dict[str, Any]:
    """The counts over all splits, each split's `statistics` under `splits`, and the `findings`.

    A finding has a `count` and a few `examples`. Those with `fault` set fail a strict check, and the others are common
    in sound datasets.
    """
    by_split = [statistics(split, negative) for split in splits]
    findings = [finding for split in splits for finding in _within(split)]
    for first, second in combinations(sorted(splits, key=lambda split: split.name != "train"), 2):
        findings += _between(first, second)
    return {
        **{name: sum(row[name] for row in by_split) for name in ("sentences", "examples", "skipped")},
        "relations": len(set(labels_of(splits)) - {negative}),
        "negative": negative,
        "splits": by_split,
        "findings": [finding for finding in findings if finding["count"]],
    }


def examples_as_read(splits: list[Split]) -> pd.DataFrame:
    """In our own table format, with the words that each span marks."""
    tables = [
        split.examples.assign(split=split.name, **{role: mentions(split.examples, role) for role in ("head", "tail")})
        for split in splits
    ]
    table = pd.concat(tables, ignore_index=True).drop(columns=KEY_COLUMNS + ABSENT_COLUMNS, errors="ignore")
    first = ["id", "split", "text", "head", "tail", "label"]
    return table[[*first, *table.columns.drop(first)]]


def _finding(name: str, title: str, split: Split, where: Any, *, fault: bool) -> dict[str, Any]:
    rows = np.flatnonzero(where)
    remarks = {id: f" (named {given[:80]!r})" for id, given in split.misnamed.items()} if name == "misnamed" else {}
    shown = [
        {"id": example.id, "detail": f"{example.label}: {marked_sentence(example)[:400]}{remarks.get(example.id, '')}"}
        for example in split.examples.iloc[rows[:SHOWN]].itertuples()
    ]
    return {"check": name, "title": title, "split": split.name, "fault": fault, "count": len(rows), "examples": shown}


def _within(split: Split) -> list[dict[str, Any]]:
    examples = split.examples
    findings = [
        {
            "check": "skipped",
            "title": f"Skipped: {reason}",
            "split": split.name,
            "fault": reason not in SKIPPED_ON_PURPOSE,
            "count": len(rows),
            "examples": [
                {"id": row.id, "detail": f"{row.file}, row {row.row}"} for row in rows.head(SHOWN).itertuples()
            ],
        }
        for reason, rows in split.skipped.groupby(split.skipped["reason"].astype("str").str.split(":").str[0])
    ]
    pair = examples.groupby(pair_columns(examples), sort=False).ngroup()
    labelled = pd.DataFrame({"pair": pair, "label": pd.factorize(examples["label"])[0]})
    same_span = (examples["head_start"] == examples["tail_start"]) & (examples["head_end"] == examples["tail_end"])
    same_span &= examples["head_end"] > 0
    overlap = (examples["head_start"] < examples["tail_end"]) & (examples["tail_start"] < examples["head_end"])
    label_count = labelled.groupby("label")["pair"].transform("size")
    chunks = (examples.iloc[start : start + CHUNK_ROWS] for start in range(0, len(examples), CHUNK_ROWS))
    rows = (row for chunk in chunks for row in zip(*(chunk[name].tolist() for name in PAIR_COLUMNS), strict=True))
    cut = np.array([cuts_word(text, a, b) or cuts_word(text, c, d) for text, a, b, c, d in rows], dtype=bool)
    shifted = cut.copy()
    shifted[cut] = [
        head != head.strip() or tail != tail.strip()
        for head, tail in zip(mentions(examples[cut], "head"), mentions(examples[cut], "tail"), strict=True)
    ]
    # A document may give a pair several facts, and a mention several concepts.
    in_sentences = not of_documents(examples)
    checks = [
        ("misnamed", "A span is not the entity that the file names", examples["id"].isin(split.misnamed), True),
        ("moved_spans", "A span is misplaced, and is read at its name", examples["id"].isin(split.moved), True),
        ("garbled_text", "Garbled text, which --encoding may mend", examples["text"].str.contains(GARBLED), False),
        ("shifted_spans", "A span is misplaced: one end is a space, and one is inside a word", shifted, True),
        ("cut_words", "A span starts or ends inside a word", cut & ~shifted, False),
        ("duplicates", "Repeats of an earlier example", labelled.duplicated(), True),
        (
            "conflicting_labels",
            "One pair with several labels",
            labelled.groupby("pair")["label"].transform("nunique") > 1,
            in_sentences,
        ),
        ("same_span", "Head and tail on the same span", same_span, in_sentences),
        ("absent_names", "A name is not in the text", examples[["head_end", "tail_end"]].min(axis=1) == 0, False),
        ("overlapping_spans", "Head and tail overlap", overlap & ~same_span, False),
        ("rare_labels", f"Labels with fewer than {RARE_BELOW} examples", label_count < RARE_BELOW, False),
        (
            "missing_types",
            "An entity has no type",
            (examples["head_type"] == "") | (examples["tail_type"] == ""),
            False,
        ),
    ]
    return findings + [_finding(name, title, split, where, fault=fault) for name, title, where, fault in checks]


def _between(first: Split, second: Split) -> list[dict[str, Any]]:
    sentences = np.isin(sentence_keys(second.examples["text"]), sentence_keys(first.examples["text"]))
    heads, tails = entity_codes(pd.concat([first.examples, second.examples], ignore_index=True))
    earlier, later = np.split(heads * (max(heads.max(), tails.max()) + 1) + tails, [len(first.examples)])
    unseen = ~second.examples["label"].isin(first.examples["label"].unique()) & (first.name == "train")
    return [
        _finding("shared_sentences", f"Sentence also in {first.name}", second, sentences, fault=True),
        _finding("shared_pairs", f"Entity pair also in {first.name}", second, np.isin(later, earlier), fault=False),
        _finding("unseen_labels", f"Label not in {first.name}", second, unseen, fault=False),
    ]
