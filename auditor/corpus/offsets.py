"""Telling how a file's positions count, from the names that it gives its entities and from word boundaries."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from auditor.corpus.dataset_files import OpenSplit, pairs_of
from auditor.corpus.examples import Entity
from auditor.corpus.formats import table
from auditor.corpus.formats.base import Pair, ReadingRules
from auditor.corpus.formats.markers import has_square_heads
from auditor.corpus.formats.names import cuts_word, find_name, same_name
from auditor.corpus.formats.spans import COUNTINGS, NOT_FOUND
from auditor.errors import AuditorError
from auditor.files.records import Record

SAMPLE_RECORDS = 200
SAMPLE_PAIRS = 20_000
PAIRS_A_RECORD = 10
# These differ from plain characters only in some sentences, which the start of a file may not have.
SUBTLE = ("utf16", "bytes", "characters-lf")
UNSPACED_SCRIPTS = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]")  # Japanese, Chinese and Thai

Spans = list[tuple[str, Entity]]


class Preview(NamedTuple):
    """A split with its first records, and what they show of how to read it."""

    split: OpenSplit
    records: list[Record]
    named: bool  # what the file gives as names are words of its texts, and not codes


def previewed(split: OpenSplit) -> Preview:
    """The split, to be read as its first records show. Offsets that the user named stand."""
    sample = list(islice(split.records(), SAMPLE_RECORDS))
    given = split.reading.offsets
    split = with_conventions(
        replace(split, reading=replace(split.reading, offsets=given or split.format.usual_offsets(sample)))
    )
    spans = _spans(split, sample, split.reading)
    preview = Preview(split, sample, any(each.name and find_name(text, each.name) for text, each in spans))
    if given:
        return preview
    preview = with_best_offsets(preview, sample, COUNTINGS)
    spans = _spans(split, sample, preview.split.reading)
    cut = sum(
        cuts_word(text, *each[:2]) and not same_name(text[each.start : each.end], each.name) for text, each in spans
    )
    if cut >= 10 and cut > 0.8 * len(spans):
        raise AuditorError(
            f"{split.part}: nearly every span starts or ends inside a word. Say how its positions count with "
            f"--offsets: {', '.join(COUNTINGS)}."
        )
    return preview


def with_conventions(split: OpenSplit) -> OpenSplit:
    """Most sentences decide, so that an English one keeps the spaces between the Chinese words that it quotes."""
    sample = list(islice(split.records(), SAMPLE_RECORDS))
    pairs = _sampled_pairs(split, sample, split.reading)
    texts = {pair.text for pair in pairs if (pair.head, pair.tail) != (NOT_FOUND, NOT_FOUND)}
    unspaced = sum(5 * len(UNSPACED_SCRIPTS.findall(text)) > len(text) for text in texts)
    square_head = split.format.is_table and has_square_heads([table.text_cell(each, split.reading) for each in sample])
    reading = replace(
        split.reading,
        unspaced=2 * unspaced > len(texts),
        square_head=square_head,
        numbered_labels=any(type(pair.label) is int for pair in pairs),
    )
    return replace(split, reading=reading)


def with_best_offsets(preview: Preview, records: Sequence[Record], candidates: Iterable[str]) -> Preview:
    """Names decide. Word boundaries only hint, so where they point elsewhere the user is asked."""
    split = preview.split
    spans = _spans(split, records, split.reading)
    if not (wrong := [span for span in spans if not fits(*span, named=preview.named)]):
        return preview

    def misfits(offsets: str) -> int:
        tried = _spans(split, records, replace(split.reading, offsets=offsets))
        return len(spans) - sum(fits(*span, named=preview.named) for span in tried)

    scores = {offsets: misfits(offsets) for offsets in candidates}
    best = min(scores, key=scores.__getitem__)
    if preview.named and scores[best] <= len(wrong) / 2:
        return preview._replace(split=replace(split, reading=replace(split.reading, offsets=best)))
    if scores[best] <= len(wrong) / 5 and (best == "utf16" or len(wrong) >= max(2, len(spans) / 4)):
        text, entity = wrong[0]
        shown = f", such as {words[:40]!r}," if (words := text[entity.start : entity.end]) else ""
        raise AuditorError(
            f"{split.part}: {len(wrong):,} of {len(spans):,} sampled spans{shown} are not whole words. "
            f"They would be if positions counted {COUNTINGS[best].description}. If they do, pass --offsets {best}. "
            f"The other choices: {', '.join(name for name in COUNTINGS if name != best)}."
        )
    return preview


def fits(text: str, entity: Entity, *, named: bool) -> bool:
    if not 0 <= entity.start < entity.end <= len(text):
        return False
    words = text[entity.start : entity.end]
    if named and entity.name:
        return same_name(words, entity.name) and (words == words.strip() or words == entity.name)
    return words == words.strip() and not cuts_word(text, entity.start, entity.end)


def is_misnamed(text: str, entity: Entity) -> bool:
    return bool(entity.name) and entity.start >= 0 and not same_name(text[entity.start : entity.end], entity.name)


def moved_to_name(text: str, entity: Entity) -> Entity:
    """A span that has slipped goes to the nearest mention of its name. One on other whole words may be meant so."""
    if not is_misnamed(text, entity) or not (mentions := find_name(text, entity.name)):
        return entity
    start, end = min(mentions, key=lambda span: abs(span[0] - entity.start))
    shifted = end - start == entity.end - entity.start and abs(start - entity.start) < end - start
    return entity._replace(start=start, end=end) if shifted or not fits(text, entity, named=False) else entity


def _spans(split: OpenSplit, records: Sequence[Record], reading: ReadingRules) -> Spans:
    pairs = _sampled_pairs(split, records, reading)
    return [(pair.text, each) for pair in pairs for each in (pair.head, pair.tail) if each != NOT_FOUND]


def _sampled_pairs(split: OpenSplit, records: Sequence[Record], reading: ReadingRules) -> list[Pair]:
    listed = replace(reading, all_pairs=False)
    sampled: list[Pair] = []
    count = 0
    for record in records:
        try:
            pairs = pairs_of(record, split.format, listed)
        except AuditorError:
            break  # reading the split reports it, with its row
        usable = [pair for pair in pairs if not pair.unusable and isinstance(pair.text, str)]
        sampled += usable[:: 1 + len(usable) // PAIRS_A_RECORD]
        if (count := count + len(pairs)) > SAMPLE_PAIRS:
            break
    return sampled
