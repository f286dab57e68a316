"""Guessing an English statement from a label's name: `schools_attended` is "{head} attended the school {tail}"."""

import re
from functools import cache

from auditor.relations.bundled import properties
from auditor.relations.relation import turned

PREPOSITIONS = {"of", "in", "by", "to", "with", "at", "on", "for", "from", "as", "into", "after", "before", "within"}
PREPOSITIONS |= {"against", "about", "near", "under", "over", "than", "between", "through", "during"}
AUXILIARIES = {"is", "are", "was", "were", "has", "have", "had", "can", "may", "does"}
FILLERS = {"a", "an", "the", "of", "is", "was"}
# Nouns too, but in a label's name nearly always verbs.
VERBS = {"treat", "cause", "kill", "use", "work", "live", "cure", "block", "bind", "attack", "support", "help", "need"}
VERBS |= {"increase", "decrease", "trigger", "target", "control", "influence", "visit", "buy", "lead", "play", "study"}
# Their past is seldom a passive: `lived in` needs no `is`.
ACTIVE = {
    "lived",
    "worked",
    "died",
    "studied",
    "served",
    "played",
    "moved",
    "settled",
    "appeared",
    "tried",
    "graduated",
    "fought",
    "led",
    "belonged",
    "participated",
    "competed",
    "occurred",
    "happened",
    "originated",
    "began",
    "acted",
}
FORMS = 3  # the most guesses for one name, since the reader has to try each. Not tuned


@cache
def guesses(name: str) -> tuple[str, ...]:
    """Wordings for a label's name, likeliest first. A name seldom tells the direction, so each comes in both.

    There are none for a code.
    """
    words = _words(name)
    if not any(map(_is_word, words)):
        return ()
    forms = _like_a_property(words)
    if not forms or words[-1] not in PREPOSITIONS:
        forms += _two_roles(name) or _by_grammar(words)
    distinct: dict[str, str] = {}
    for form in forms:
        distinct.setdefault(re.sub(r" (an?|the) ", " ", min(form, turned(form))), form)
    forms = list(distinct.values())[:FORMS]
    return *forms, *map(turned, forms)


def as_phrase(predicate: str) -> str:
    """The wording of a triple's predicate that starts with a verb or ends in a preposition. Else the empty string.

    It stays as it is, apart from an `is` where a verb is lacking: `overlooks`, `is near`, `is located in`.
    """
    words = _words(predicate, with_numbers=True)
    if not words or not all(map(str.isascii, words)):
        return ""
    (first, *rest), phrase = words, " ".join(words)
    as_it_is, with_is = f"{{head}} {phrase} {{tail}}", f"{{head}} is {phrase} {{tail}}"
    if first in ("has", "have") and rest and PREPOSITIONS.isdisjoint(rest) and not _is_participle(rest[0]):
        return _as_noun(rest)[0]
    if first in AUXILIARIES:
        return as_it_is
    is_verb = first not in _lemmas(first).get("VERB", [first]) and not first.endswith("ing") and rest[:1] != ["of"]
    if words[-1] not in PREPOSITIONS:
        is_compound = re.search("[a-z][A-Z]", predicate)  # as `associatedBand` is
        return as_it_is if is_verb and not is_compound else ""
    if like := _like_a_property(words):
        return like[0]
    if is_verb:
        is_passive = PREPOSITIONS.intersection(rest[:1]) and first not in ACTIVE and not first.endswith("s")
        return with_is if is_passive else as_it_is
    return with_is if "ADJ" in _lemmas(first) or not rest else _before_preposition(words)[0]


def as_attribute(predicate: str) -> str:
    """The wording of a triple's predicate that is no phrase, such as `birthPlace` or `ceo`. There is none for `P9`."""
    if found := guesses(predicate):
        return found[0]
    return _as_noun([predicate])[0] if predicate.isalpha() else ""


def _is_word(word: str) -> bool:
    return len(word) > 4 or not word.isascii() or word in AUXILIARIES or (len(word) > 2 and bool(_lemmas(word)))


def _words(name: str, *, with_numbers: bool = False) -> list[str]:
    """`per:date_of_birth`, `/people/person/nationality` and `dbo:birthPlace` all end in the name."""
    last = re.split(r"[/#]" if re.match(r"/|\w+://", name) else r":", name.rstrip("/"))[-1]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last).replace("/", " or ").lower()
    return re.findall(r"[^\s_.,:;(){}\[\]|-]+", spaced if with_numbers else re.sub(r"\d", " ", spaced))


def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """By part of speech."""
    from lemminflect import getAllLemmas

    return getAllLemmas(word)


def _singular(word: str) -> str:
    return _lemmas(word).get("NOUN", (word,))[0]


def _gist(words: list[str]) -> frozenset[str]:
    """The same for `birthPlace` and `places of birth`. A last `of` stays: `capital of` is not `capital`."""
    return frozenset({*(_singular(word) for word in words if word not in FILLERS), *PREPOSITIONS & set(words[-1:])})


@cache
def _property_wordings() -> dict[frozenset[str], str]:
    """By a property's name, or by what its wording puts between head and tail, such as `born in`."""
    relations = list(properties().items())[::-1]  # of two that match, the older and commoner property wins
    said = (re.fullmatch(r"\{head\} (.* (\w+)) \{tail\}", relation.wording) for _, relation in relations)
    by_phrase = {_gist(_words(match[1])): match[0] for match in said if match and match[2] in PREPOSITIONS}
    return by_phrase | {_gist(_words(name)): relation.wording for name, relation in relations if name != relation.id}


def _like_a_property(words: list[str]) -> list[str]:
    wording = _property_wordings().get(_gist(words))
    return [wording] if wording else []


def _two_roles(name: str) -> list[str]:
    """`Drug-Dosage` names the head's role, and then the tail's."""
    if not (roles := re.fullmatch(r"([A-Z][A-Za-z]+)-([A-Z][A-Za-z]+)", name)) or roles[2].lower() in PREPOSITIONS:
        return []
    first, second = roles[1].lower(), roles[2].lower()
    return [f"{{tail}} is the {second} of {{head}}", f"{{head}} is the {first} of {{tail}}"]


def _by_grammar(words: list[str]) -> list[str]:
    first, last, phrase = words[0], words[-1], " ".join(words)
    if not phrase.isascii():
        return [f"{{tail}} is the {phrase} of {{head}}", f"{{head}} {phrase} {{tail}}"]
    if first in ("has", "have") and words[1:] and last not in PREPOSITIONS:
        return _as_noun(words[1:])
    if first in AUXILIARIES:
        return [f"{{head}} {phrase} {{tail}}"]
    if last in PREPOSITIONS:
        return _before_preposition(words)
    if _is_participle(last) and words[1:]:  # `schools attended`
        return [f"{{head}} {last} the {' '.join(map(_singular, words[:-1]))} {{tail}}", *_as_noun(words)]
    if _is_participle(first) and words[1:] and words[1] in PREPOSITIONS:  # `located in area`
        return _before_preposition([*words[:2], "the", *words[2:]])
    verb = _finite_verb(first)
    if not verb or "of" in words or (first.endswith("ing") and words[1:]):
        return _as_noun(words)
    acting = " ".join(["{head}", verb, *(["the", *words[1:]] if words[1:] else []), "{tail}"])
    return [acting] if _singular(first) in VERBS or "NOUN" not in _lemmas(first) else [*_as_noun(words), acting]


def _before_preposition(words: list[str]) -> list[str]:
    first, *rest = words
    phrase, is_noun = " ".join(words), "NOUN" in _lemmas(first)
    if any(map(_is_participle, words)):
        return [f"{{head}} {verb}{phrase} {{tail}}" for verb in ("is ", "was ", "")]
    if (verb := _finite_verb(first)) and not (is_noun and words[-1] == "of"):
        return [" ".join(["{head}", verb, *rest, "{tail}"])]
    if is_noun or words[-1] == "of":
        return [" ".join(["{head} is", _article(first), _singular(first), *rest, "{tail}"])]
    return [f"{{head}} is {phrase} {{tail}}"]


def _is_participle(word: str) -> bool:
    from lemminflect import getAllInflections

    parts = _lemmas(word)
    past = (getAllInflections(verb, upos="VERB") for verb in parts.get("VERB", ()) if verb != word)
    is_past = any(word in forms.get("VBN", forms.get("VBD", ())) for forms in past)
    return "NOUN" not in parts and (is_past or word.endswith("ed"))


def _finite_verb(word: str) -> str:
    """As it follows a singular subject, or the empty string for what is likelier a noun."""
    from lemminflect import getInflection

    parts = _lemmas(word)
    if _is_participle(word) or (not parts and word.endswith("tes")):  # the lexicon lacks `upregulates`
        return word
    if "VERB" not in parts or (word in parts.get("NOUN", ()) and word not in VERBS):
        return ""
    return getInflection(parts["VERB"][0], "VBZ")[0]


def _as_noun(words: list[str]) -> list[str]:
    """Not `{head} has the title {tail}`, which readers accept in either direction."""
    main = words.index("of") - 1 if "of" in words[1:] else len(words) - 1
    noun = " ".join([*words[:main], _singular(words[main]), *words[main + 1 :]])
    article = "the" if noun == " ".join(words) else _article(noun)
    return [f"{{tail}} is {article} {noun} of {{head}}"]


def _article(noun: str) -> str:
    return "an" if noun[0] in "aeio" else "a"
