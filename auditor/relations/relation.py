"""One label's name and wording."""

import re
from dataclasses import dataclass
from typing import Literal

ITEM = re.compile(r"Q[1-9][0-9]*")
PROPERTY = re.compile(r"P[1-9][0-9]*")
DIRECTED = re.compile(r"(?P<stem>.+?)\s*\(e(?P<first>[12]),\s*e[12]\)")  # a label that carries its direction
SLOT = re.compile(r"\{head\}|\{tail\}")
SYMMETRIC_PROPERTIES = re.compile(r"P(26|47|190|197|451|460|461|530|1327|1889|2789|3373)")
SYMMETRIC_NAMES = re.compile(
    r"(per:)?(spouses?|siblings?|other_family|compare|conjunction|association|(positive|negative)_correlation"
    r"|bind|cid|cotreatment|comparison|drug_interaction)",
    re.IGNORECASE,
)

# `turned` is bundled wording that this dataset's sentences support the other way round.
# `literal` is a triple's predicate that is a phrase already, and so shows its direction.
Origin = Literal["user", "bundled", "turned", "literal", "guessed", "none"]


@dataclass(frozen=True)
class Relation:
    name: str
    description: str = ""
    wording: str = ""  # a statement with {head} and {tail}; empty for a bare code such as P9999 or 17
    id: str = ""  # of its Wikidata property
    source: Origin = "none"
    aliases: tuple[str, ...] = ()  # other words that people search for
    inverse: str = ""  # a property that holds from tail to head wherever this one holds
    # For the reader to choose from: each form, likeliest first, and then each turned round.
    candidates: tuple[str, ...] = ()
    symmetric: bool = False  # it holds from tail to head wherever it holds from head to tail
    guideline: str = ""  # the user's sentence on what counts

    def statement(self, head: str, tail: str) -> str:
        if not self.wording:
            return f"{head} has the relation {self.name} to {tail}."
        return filled(self.wording, head, tail)

    @property
    def is_open_guess(self) -> bool:
        """Whether the wording is one of several guesses, of which none may be right."""
        return self.source == "guessed" and bool(self.candidates)

    @property
    def direction_is_guessed(self) -> bool:
        """If so, a statement that holds only in reverse may be the wording's fault, and not the example's."""
        return self.source not in ("user", "bundled", "literal")


def canonical_label(label: str) -> str:
    """`P17` for `p17`. Other labels stay as they are."""
    return label.upper() if re.fullmatch(r"p\d+", label) else label


def filled(wording: str, head: str, tail: str) -> str:
    return SLOT.sub(lambda slot: head if slot[0] == "{head}" else tail, wording).rstrip(".") + "."


def turned(wording: str) -> str:
    return SLOT.sub(lambda slot: "{tail}" if slot[0] == "{head}" else "{head}", wording)
