"""The error that users are meant to read, and helpers for the text that they are shown."""

import re
from collections.abc import Iterable

CONTROL = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


class AuditorError(Exception):
    """A problem that the user can fix. The message names the cause and the fix."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 verdict`, or `1,200 verdicts`. Give `plural` where it is not the noun with an s."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def some(items: Iterable[object], *, most: int = 5, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts[most:] = [f"and {len(texts) - most:,} more"]
    return separator.join(texts)


def plain(text: str) -> str:
    """Without the control characters by which a dataset's text could steer a terminal."""
    return re.sub(CONTROL + "|\r", " ", text)
