"""What the page sends."""

from typing import Annotated, Literal

import msgspec

Word = Annotated[str, msgspec.Meta(pattern=r"^[\w-]*$", max_length=100)]
Count = Annotated[int, msgspec.Meta(ge=0, le=10**7)]


class Sender(msgspec.Struct, frozen=True):
    """In every request."""

    reviewer: str = ""
    audit: str = ""  # that the page was opened for
    place: Word = ""
    second_opinions: bool = False


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    """Relations are written as people type them, such as `P17:reversed`."""

    example: str
    queue: Word = ""  # that dealt the example, wherever the reviewer is by now
    status: Literal["decided", "unsure", "bad-span"] = "decided"
    holds: list[str] = []
    offered: list[str] = []
    note: str = ""
    token: Word = ""  # the same when a save is sent again
    seen: int = 0  # the audit's last verdict when the question was shown
    wordings: dict[str, str] = {}  # as they were on the screen, by label


class Wanted(msgspec.Struct, frozen=True):
    example: str = ""
    queue: Word = ""  # the list that `example` came from, if it is not the sender's
    pair: tuple[str, str] | None = None  # two other entities of its document
    offered: list[str] = []  # relations that its question must have
    verdict: int = 0  # to reopen or undo
    token: Word = ""  # of an answer to undo, if its verdict is not known


class Search(msgspec.Struct, frozen=True):
    search: str = ""
    example: str = ""
    skip: Count = 0


class Browsing(msgspec.Struct, frozen=True):
    search: Annotated[str, msgspec.Meta(max_length=200)] = ""
    batch: str = ""  # its name, or `verdict`
    document: str = ""
    skip: Count = 0


class Wording(msgspec.Struct, frozen=True):
    label: str
    example: str = ""  # that is being judged, and so must not be shown with its label
    wording: str = ""
    turn: bool = False
    guideline: str | None = None


class Effort(msgspec.Struct, frozen=True):
    minutes: Count = 0
    reviews: Count = 0
    seed: int = 0  # of a sample


class Acceptance(msgspec.Struct, frozen=True):
    precision: float | None = None
    cut: Count | None = None
    withdraw: str = ""
    restore: str = ""


class ReleaseChoice(msgspec.Struct, frozen=True):
    name: str
    best_guess: bool = False
