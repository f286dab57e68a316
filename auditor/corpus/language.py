"""Which language a dataset is written in."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Any

ENGLISH = "en"
SAMPLE, CHARACTERS = 200, 500  # texts, and the start of each. They only bound the work
NOT_ENGLISH = 0.003  # short English sentences that are full of names get as little as 0.02
FOREIGN_SHARE = 0.25  # with this much of other languages, a multilingual model does better than an English one


def language_of(texts: Iterable[str]) -> str:
    """An ISO 639 code: `en`, unless a good share is clearly in other languages, and then the commonest of those."""
    distinct = [text for text in dict.fromkeys(texts) if text]
    if not distinct:
        return ENGLISH
    sample = list(islice(distinct, 0, None, max(1, len(distinct) // SAMPLE)))
    rankings = (_identifier().rank(text[:CHARACTERS]) for text in sample)
    foreign = Counter(ranking[0][0] for ranking in rankings if dict(ranking)[ENGLISH] < NOT_ENGLISH)
    return foreign.most_common(1)[0][0] if foreign.total() >= FOREIGN_SHARE * len(sample) else ENGLISH


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
