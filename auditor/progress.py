"""How long jobs tell their caller what they are doing."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


def is_main_process() -> bool:
    """Under torchrun or `accelerate launch`, the first process alone writes and reports."""
    return os.environ.get("RANK", "0") == "0"


class Progress:
    """Receives notices and progress, and ignores them. Subclass it to show them."""

    def notice(self, message: str) -> None:
        """Something that the user should know."""

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        """A job of `total` units. The job calls the yielded function with each amount that it finishes."""
        yield lambda amount: None


SILENT = Progress()
