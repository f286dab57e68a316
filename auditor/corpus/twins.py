"""For each example, the row of another that repeats it, contradicts it or shares its sentence, or else -1."""

import re
from collections.abc import Collection, Iterator
from itertools import accumulate, takewhile

import numpy as np
import pandas as pd

from auditor.corpus.examples import entity_codes

WORD = re.compile(r"\w+")
MOST_ADDED, LEAST_SHARED = 50, 12  # letters and digits


def repeats_and_rivals(pairs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An earlier example with the same pair and label, and one with the same pair and another label. Both are codes."""
    same, first = _first_with([pairs, labels], [pairs, labels]), _first_with([pairs], [pairs])
    differs = labels != labels[first]
    rival = np.where(differs, first, _first_with([pairs], [np.where(differs, pairs, -1)]))
    return np.where(same < np.arange(len(pairs)), same, -1), rival


def twins_between(first: pd.DataFrame, second: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For `second`'s examples: one in `first` with its sentence, if possible about its pair, and one with its pair."""
    codes = np.array(entity_codes(pd.concat([first, second], ignore_index=True)))
    earlier, later = np.split(codes, [len(first)], axis=1)
    (known, texts), (own, others) = pd.factorize(first["text"]), pd.factorize(second["text"])
    shared = shared_sentences(texts.tolist(), others.tolist())[own]
    whole = _first_with([shared, *later], [known, *earlier])
    return np.where(whole >= 0, whole, _first_with([shared], [known])), _first_with([*later], [*earlier])


def shared_sentences(first: list[str], second: list[str]) -> np.ndarray:
    """For each of `second`, the place in `first` of the same sentence, whatever its case, spacing and punctuation.

    Either may have a few words more at its ends, such as a source's tag. An exact match comes first.
    """
    earlier, later = ([_bare(text) for text in texts] for texts in (first, second))
    places: dict[str, int] = {}
    for place, bare in enumerate(earlier):
        places.setdefault(bare, place)
    longer: dict[str, int] = {}
    for place, part in _containing(first, earlier, set(later)):
        longer.setdefault(part, place)
    shorter = {place: places[part] for place, part in _containing(second, later, places.keys())}
    return np.array([places.get(bare, shorter.get(place, longer.get(bare, -1))) for place, bare in enumerate(later)])


def _bare(text: str) -> str:
    return "".join(WORD.findall(text.casefold()))


def _containing(texts: list[str], bares: list[str], sought: Collection[str]) -> Iterator[tuple[int, str]]:
    """The places of the texts that are one of the `sought` with a little added, and less than they share.

    Each text is trimmed in a bounded number of ways and looked up, so no two texts are ever compared.
    """
    openings = {bare[:LEAST_SHARED] for bare in sought}
    for place, (text, bare) in enumerate(zip(texts, bares, strict=True)):
        lengths = list(map(len, WORD.findall(text.casefold())))
        spare = min(MOST_ADDED, (len(bare) - 1) // 2, len(bare) - LEAST_SHARED)
        for start in _boundaries(lengths, spare):
            if bare[start : start + LEAST_SHARED] in openings:
                for trimmed in _boundaries(lengths[::-1], spare - start):
                    if (part := bare[start : len(bare) - trimmed]) in sought:
                        yield place, part


def _boundaries(lengths: list[int], most: int) -> Iterator[int]:
    return takewhile(lambda total: total <= most, accumulate(lengths, initial=0))


def _first_with(keys: list[np.ndarray], among: list[np.ndarray]) -> np.ndarray:
    """For each row of the columns `keys`, the first equal row of the columns `among`, or -1."""
    own, others = (pd.DataFrame(dict(enumerate(columns))) for columns in (keys, among))
    return own.merge(others.drop_duplicates().reset_index(), how="left")["index"].fillna(-1).to_numpy(int)
