"""Telling how a file's positions count, from the spans that each way of counting would give."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from auditor.corpus.dataset_files import OpenSplit, pairs_of
from auditor.corpus.examples import Entity
from auditor.corpus.formats.base import Pair
from auditor.corpus.formats.names import cuts_word, find_name, fits, same_name
from auditor.corpus.formats.spans import COUNTINGS, NOT_FOUND
from auditor.corpus.passages import GAP
from auditor.errors import AuditorError
from auditor.files.records import Record

# These only bound the work, on documents with many pairs.
SAMPLE_PAIRS = 20_000
PAIRS_A_RECORD = 10
# Neither is tuned. A wrong way of counting breaks most of the spans that it moves, and sound files have few bad ones.
MENDED_SHARE = 0.2
CUT_SHARE, FEWEST_CUT = 0.8, 10


def sampled_pairs(split: OpenSplit, records: Sequence[Record]) -> list[Pair]:
    """Some of the usable pairs that each record lists."""
    listed = replace(split.reading, all_pairs=False)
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


def _spans(split: OpenSplit, records: Sequence[Record]) -> list[tuple[str, Entity]]:
    pairs = sampled_pairs(split, records)
    return [(pair.text, each) for pair in pairs for each in (pair.head, pair.tail) if each.start != NOT_FOUND]


def gives_names(split: OpenSplit, records: Sequence[Record]) -> bool:
    """Whether the records name their entities with words of the text, and not with codes."""
    return any(each.name and find_name(text, each.name) for text, each in _spans(split, records))


def best_offsets(split: OpenSplit, records: Sequence[Record], candidates: Iterable[str], *, named: bool) -> str | None:
    """The way in which the records' positions count: the split's own, or one of the `candidates`.

    A candidate is taken only if it puts every span on its name. If one merely does better, this raises, so that the
    user says. Without names, it has to put most of the bad spans on whole words, and those have to be a good share of
    the spans that it moves.
    """
    spans = _spans(split, records)
    if not (wrong := [span for span in spans if not fits(*span, named=named)]):
        return split.reading.offsets
    tried = {offsets: _spans(split.read_with(offsets=offsets), records) for offsets in candidates}
    amiss = {offsets: len(spans) - sum(fits(*span, named=named) for span in own) for offsets, own in tried.items()}
    best = min(amiss, key=amiss.__getitem__)
    mended, moved = len(wrong) - amiss[best], len(tried[best]) - sum(map(set(spans).__contains__, tried[best]))
    if mended <= (0 if named else max(len(wrong) / 2, MENDED_SHARE * moved)):
        return split.reading.offsets
    nowhere = (each for text, each in spans if each.name and text != GAP and not find_name(text, each.name))
    if named and amiss[best] <= sum(1 for _ in nowhere):
        return best  # the names that it misses are nowhere in their texts
    text, entity = wrong[0]
    shown = f", such as {words[:40]!r}," if (words := text[entity.start : entity.end]) else ""
    raise AuditorError(
        f"{split.part}: {len(wrong):,} of {len(spans):,} sampled spans{shown} are not "
        f"{'the names that the file gives' if named else 'whole words'}. Only {amiss[best]:,} would be amiss if "
        f"positions counted {COUNTINGS[best].description}. If they do, pass --offsets {best}. "
        f"The other choices: {', '.join(name for name in COUNTINGS if name != best)}."
    )


def refuse_cut_words(split: OpenSplit, records: Sequence[Record]) -> None:
    """For positions that count in a way that we do not know."""
    spans = _spans(split, records)
    cut = sum(
        cuts_word(text, *each[:2]) and not same_name(text[each.start : each.end], each.name) for text, each in spans
    )
    if cut >= FEWEST_CUT and cut > CUT_SHARE * len(spans):
        raise AuditorError(
            f"{split.part}: nearly every span starts or ends inside a word. Say how its positions count with "
            f"--offsets: {', '.join(COUNTINGS)}."
        )
