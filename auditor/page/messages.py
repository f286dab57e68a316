"""What the page sends. Relations are written as people type them, such as `P17:reversed`."""

from typing import Annotated, Literal

import msgspec

Word = Annotated[str, msgspec.Meta(pattern=r"^[\w-]*$", max_length=100)]


class Message(msgspec.Struct, kw_only=True):
    reviewer: str
    audit: str = ""  # that the page was opened for
    queue: Word = ""
    second_opinions: bool = False
    example: str = ""
    dealt_in: Word = ""  # the list that `example` came from, if it is not the chosen one
    verdict: int = 0  # to reopen or undo


class Answer(Message, kw_only=True):
    """`queue` is the one that dealt the example, whichever list is chosen by now."""

    status: Literal["decided", "unsure", "bad-span"] = "decided"
    holds: list[str] = []
    offered: list[str] = []
    note: str = ""
    token: Word = ""  # the same when a save is sent again
    ruling: int = 0  # the one that was on the screen
    wordings: dict[str, str] = {}  # as they were on the screen, by label


class Search(Message, kw_only=True):
    search: str = ""
    skip: Annotated[int, msgspec.Meta(ge=0)] = 0


class Wording(Message, kw_only=True):
    label: str
    wording: str = ""
