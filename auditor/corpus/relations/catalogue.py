"""Any label's relation, from the best source that knows it: the user, the bundled wording, or a guess from its name."""

import csv
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from auditor.corpus.examples import Directed
from auditor.corpus.relations.relation import (
    DIRECTED,
    PROPERTY,
    SYMMETRIC_NAMES,
    SYMMETRIC_PROPERTIES,
    Relation,
    turned,
)

NO_RELATION = Relation("no relation", "None of the dataset's relations is stated between the two entities.")

PREPOSITIONS = {"of", "in", "by", "to", "with", "at", "on", "for", "from", "as", "into", "after", "before", "within"}
PREPOSITIONS |= {"against", "about", "near", "under", "over", "than", "between", "through", "during"}
AUXILIARIES = {"is", "are", "was", "were", "has", "have", "had", "can", "may", "does"}
FILLERS = {"a", "an", "the", "of", "is", "was"}
# Nouns too, but in a label's name nearly always verbs.
VERBS = {"treat", "cause", "kill", "use", "work", "live", "cure", "block", "bind", "attack", "support", "help", "need"}
VERBS |= {"increase", "decrease", "trigger", "target", "control", "influence", "visit", "buy", "lead", "play", "study"}
FORMS = 3


class Relations:
    """`known` has each label's `name`, `description`, `wording` and `symmetric`, as far as anyone gave them.

    `chosen` has the reader's choice among a label's candidates.
    """

    def __init__(
        self,
        negative: str,
        known: Mapping[str, Mapping[str, str]] | None = None,
        chosen: Mapping[str, str] | None = None,
    ) -> None:
        self.negative, self.known, self.chosen = negative, known or {}, chosen or {}
        self._found = {negative: NO_RELATION}

    def __getitem__(self, label: str) -> Relation:
        if label not in self._found:
            relation, wording = self._described(label), self.chosen.get(label)
            if wording in relation.candidates[1:]:
                relation = replace(
                    relation, wording=wording, source="turned" if relation.source == "bundled" else "guessed"
                )
            self._found[label] = relation
        return self._found[label]

    def choosing(self, chosen: Mapping[str, str]) -> "Relations":
        return Relations(self.negative, self.known, chosen)

    def title(self, relation: str | Directed) -> str:
        """`P17 (country)`, or the label alone where it is its own name."""
        label, is_reversed = Directed(relation) if isinstance(relation, str) else relation
        name = self[label].name
        title = label if name in (label, label.replace("_", " ")) else f"{label} ({name})"
        return f"{title} from tail to head" if is_reversed else title

    def properties(self) -> list[str]:
        ids = filter(PROPERTY.fullmatch, {*properties(), *self.known})
        return sorted(ids, key=lambda id: int(id[1:]))

    def _described(self, label: str) -> Relation:
        details = self.known.get(label, {})
        listed = properties().get(label) if PROPERTY.fullmatch(label) else None
        relation = listed or Relation(label)
        usually = bool(SYMMETRIC_PROPERTIES.fullmatch(relation.id) or SYMMETRIC_NAMES.fullmatch(label))
        relation = replace(
            relation,
            name=details.get("name", relation.name),
            description=details.get("description", ""),
            symmetric=details.get("symmetric", str(usually)) == "True",
        )
        if "wording" in details:
            return replace(relation, wording=details["wording"], source="user")
        if listed:
            return relation
        directed = DIRECTED.fullmatch(label)
        stem = directed["stem"] if directed else label
        if wording := label_sets().get(stem):
            # Releases of one label set differ in which entity comes first.
            relation = replace(relation, source="bundled", candidates=(wording, turned(wording)))
        elif candidates := guesses(details.get("name", stem)):
            relation = replace(relation, source="guessed", candidates=candidates)
        if directed and directed["first"] == "2":
            relation = replace(relation, candidates=tuple(map(turned, relation.candidates)))
        return replace(relation, wording=next(iter(relation.candidates), ""))


def _bundled_rows(name: str) -> list[dict[str, str]]:
    """Of the wording that ships with the package. A language model wrote it."""
    with Path(__file__).with_name(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def properties() -> dict[str, Relation]:
    """By id and by name: the Wikidata corpus's properties, and those of other datasets built on Wikidata."""
    relations = {}
    for row in _bundled_rows("properties.csv"):
        aliases = tuple(filter(None, [row["other_name"], *row["aliases"].split("|")]))
        relation = Relation(row["name"], "", row["wording"], row["id"], "bundled", aliases, row["inverse"])
        for key in filter(None, (row["id"], row["name"].casefold(), row["other_name"].casefold())):
            relations[key] = relation
    return relations


@cache
def label_sets() -> dict[str, str]:
    """The wording of well-known datasets' labels, as those datasets spell them."""
    return {label: row["wording"] for row in _bundled_rows("label_sets.csv") for label in row["labels"].split("|")}


def property_named(name: str) -> str:
    return properties().get(name.casefold(), Relation(name)).id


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


def _is_word(word: str) -> bool:
    return len(word) > 4 or not word.isascii() or word in AUXILIARIES or (len(word) > 2 and bool(_lemmas(word)))


def _words(name: str) -> list[str]:
    """`per:date_of_birth`, `/people/person/nationality` and `dbo:birthPlace` all end in the name."""
    last = re.split(r"[/#]" if re.match(r"/|\w+://", name) else r":", name.rstrip("/"))[-1]
    return re.findall(
        r"[^\s\d_.,:;(){}\[\]|-]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last).replace("/", " or ").lower()
    )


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
