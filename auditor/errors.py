"""The error that users are meant to read, and text that is safe to show them."""

import re
from collections.abc import Iterable

CONTROL = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


class AuditorError(Exception):
    """A problem that the user can fix. The message names the cause and the fix."""


def some(items: Iterable[object], *, most: int = 5, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts[most:] = [f"and {len(texts) - most:,} more"]
    return separator.join(texts)


def plain(text: str) -> str:
    """Without the control characters by which a dataset's text could steer a terminal."""
    return re.sub(CONTROL + "|\r", " ", text)
