"""Relations as the statements that the page offers, and the search for one that it did not offer."""

import re
from itertools import takewhile

import msgspec

from auditor.corpus.examples import Directed
from auditor.relations import PROPERTY, property_named
from auditor.relations.relation import SLOT
from auditor.review.answers import new_name
from auditor.review.questions import Questions

RESULTS = 8
# Wikidata numbers its properties in order, and has not come near this. A higher number is a slip of the hand.
PROPERTIES_BELOW = 20_000


class Choice(msgspec.Struct, frozen=True):
    label: str
    reversed: bool
    title: str
    description: str
    guideline: str
    wording: str  # a statement with {head} and {tail}
    guessed: bool


def choice(questions: Questions, relation: Directed) -> Choice:
    label, is_reversed = questions.offered_as(relation)
    found = questions.relations[label]
    return Choice(
        label,
        is_reversed,
        questions.relations.title(label),
        found.description,
        found.guideline,
        found.statement("{head}", "{tail}"),
        questions.is_guessed(label),
    )


def search(questions: Questions, row: int, typed: str) -> list[Choice]:
    """By label, name, alias, wording or description. The closest come first, and then the dataset's commonest.

    `new: NAME` offers that name alone, as a sheet's answer would write it.
    """
    text, turned = re.subn(r"\s*:\s*rev\w*$", "", typed.strip().casefold())
    if new := new_name(re.sub(r"\s*:\s*rev\w*$", "", typed.strip())):
        label = questions.answers.label(new) or f"new: {new}"
        ways = questions.askable(row, [Directed(label, way) for way in ([True] if turned else [False, True])])
        return [choice(questions, each) for each in questions.distinct(row, ways)]
    own = [*questions.labels, *(label for label in questions.answers.respelled.values() if label != questions.negative)]
    labels = list(own)
    if any(map(PROPERTY.fullmatch, own)) or questions.negative == "P0":
        is_id = PROPERTY.fullmatch(text.upper()) and len(text) < 10 and int(text[1:]) < PROPERTIES_BELOW
        labels += [*questions.relations.properties(), *([text.upper()] if is_id else [])]
    distances = {label: _distance(questions, label, text) for label in labels} if _words(text) else {}
    found = sorted((label for label in distances if distances[label]), key=distances.__getitem__)
    found = [label for label in found if label != questions.negative][:RESULTS]

    def is_offered(relation: Directed) -> bool:
        return not relation.reversed or bool(questions.askable(row, [relation]))

    if turned:
        # If the best match cannot be asked that way round, no other may stand in for it.
        relations = list(takewhile(is_offered, (Directed(label, not questions.is_symmetric(label)) for label in found)))
    else:
        relations = list(filter(is_offered, (Directed(label, way) for label in found for way in (False, True))))
    return [choice(questions, each) for each in questions.distinct(row, relations)[:RESULTS]]


def _distance(questions: Questions, label: str, text: str) -> int:
    """From 1 for the label itself, or 0 for no match."""
    relation, typed = questions.relations[label], _words(text)
    # `per:spouse` is found by the aliases of Wikidata's spouse too.
    namesake = property_named(" ".join(_words(re.split("[:/]", label)[-1])))
    aliases = relation.aliases or (questions.relations[namesake].aliases if namesake else ())
    names = [_words(name) for name in (label, relation.name, *aliases)]
    described = _words(f"{SLOT.sub(' ', relation.wording)} {relation.description}")
    matches = (
        text == label.casefold(),
        typed in names,
        _begins(typed, names[0] + names[1]),
        _begins(typed, sum(names, described)),
        text in f"{label} {relation.name}".casefold(),  # for scripts without spaces, and compounds
    )
    return matches.index(True) + 1 if any(matches) else 0


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _begins(typed: list[str], words: list[str]) -> bool:
    return all(any(word.startswith(part) for word in words) for part in typed)
