"""Turning what a reviewer wrote into a judgement, and back into words."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from auditor.corpus.examples import Directed
from auditor.corpus.labels import predicate_key
from auditor.predictions.guesses import guesses_of
from auditor.relations import PROPERTY, Relations, property_named
from auditor.store.folder import Store
from auditor.store.ledger import Judgement, named_relations

WORDS = ("label", "prediction", "both", "neither", "wrong", "unsure", "bad-span")
YES_OR_NO = {"yes": True, "y": True, "no": False, "n": False}  # the answers to a sheet's claim
# Words that may be meant as "the label is right" or "it is wrong".
AGREEING = YES_OR_NO | dict.fromkeys(("true", "right", "correct", "1"), True)
AGREEING |= dict.fromkeys(("false", "incorrect", "0"), False)
NEW = re.compile(r"new\s*:\s*([^\W\d_][^|]{0,99}?)\s*", re.IGNORECASE)
OTHER_WAY = {"(e1,e2)": "(e2,e1)", "(e2,e1)": "(e1,e2)"}


class BadAnswer(ValueError):
    pass


class Answers:
    def __init__(self, labels: Iterable[str], negative: str) -> None:
        self.negative = negative
        self.known = dict.fromkeys(("p0", "no_relation", "no relation"), negative)
        labels = [*labels, negative]
        self.known |= {id.casefold(): label for label in labels if (id := property_named(label))}
        self.known |= {label.casefold(): label for label in labels}
        self.respelled = {predicate_key(label): label for label in labels}

    def relation(self, written: str) -> Directed:
        """A label of the dataset or any Wikidata property, perhaps with `:reversed`.

        `new:` confirms that another name is meant, and from then on that name is known.
        """
        name, turned = re.subn(r"\s*:\s*reversed$", "", written.strip(), flags=re.IGNORECASE)
        label = self.label(name)
        if label is None and (new := new_name(name)):
            label = self.label(new) or self.respelled.setdefault(predicate_key(new), new)
        if label is None:
            words = ", ".join(("yes", "no", *WORDS))
            problem = f"{written.strip()!r} is not a label of this dataset, a Wikidata property, or one of {words}"
            if new_name(f"new: {name}"):
                problem += f". If it is a new relation, write `new: {name}`"
            meant = self._closest(name.casefold())
            raise BadAnswer(f"{problem}. Did you mean {meant!r}?" if meant else problem)
        return self.directed(label, bool(turned))

    def label(self, name: str) -> str | None:
        label = self.known.get(name.casefold(), name.upper() if PROPERTY.fullmatch(name.upper()) else None)
        return label or self.respelled.get(predicate_key(name))

    def answers_claim(self, written: str, label: str, *, has_claim: bool) -> bool:
        """Whether it is a yes or no. A label that is spelt so is that label, unless that may not be what was meant."""
        word = written.casefold()
        return word in YES_OR_NO and (word not in self.known or (has_claim and _reads_two_ways(word, label)))

    def directed(self, label: str, turned: bool) -> Directed:
        """No relation has no direction, and SemEval's labels carry their own."""
        if turned and label[-7:] in OTHER_WAY:
            return Directed(label[:-7] + OTHER_WAY[label[-7:]])
        return Directed(label, turned and label != self.negative)

    def judgement(self, written: str, label: str, prediction: str | None) -> Judgement:
        word = re.sub(r"[\s_]+", "-", written.strip().casefold())
        if self._is_ambiguous(word, label):
            raise BadAnswer(
                f"{written.strip()!r} is a label of this dataset, but may also be an opinion of the example's label. "
                f"Write `only {self.known[word]}` if that relation holds, `label` if the label is right, or `wrong`"
            )
        if word in ("unsure", "bad-span"):
            return Judgement("unsure" if word == "unsure" else "bad-span")
        if word == "wrong":
            return Judgement(rejected=(Directed(label),))
        if word not in WORDS:
            return self._listed(written)
        if not prediction and word != "label":
            raise BadAnswer(f"{word!r} refers to the file's `prediction` column, which is missing or empty")
        offered = {"label": Directed(label), "prediction": self.offered(prediction or label)}
        return self.chosen([each for role, each in offered.items() if word in (role, "both")], offered.values())

    def chosen(self, holds: Iterable[Directed], offered: Iterable[Directed], *, complete: bool = False) -> Judgement:
        """What was offered and not chosen is rejected."""
        holds = tuple(dict.fromkeys(holds))
        if Directed(self.negative) in holds and any(
            each.label != self.negative and not each.reversed for each in holds
        ):
            raise BadAnswer(f"{self.negative} means no relation, so it cannot hold together with another")
        return Judgement("decided", holds, tuple(sorted(set(offered) - set(holds))), complete)

    def _is_ambiguous(self, word: str, label: str) -> bool:
        if word not in self.known:
            return False
        if word.isdecimal() and not all(each in ("0", "1") for each in self.known.values()):
            return False  # among many numbered labels, 1 is no yes
        return word in ("prediction", "both", "neither") or _reads_two_ways(word, label)

    def _listed(self, written: str) -> Judgement:
        """All the relations that hold, unless the list has a `not` or an `at least`."""
        holds: list[Directed] = []
        rejected: list[Directed] = []
        complete = True
        for part in [part.strip() for part in written.split("|") if part.strip()] or [written]:
            if part.casefold() not in self.known and (
                hedged := re.fullmatch(r"(not|at least|only)\s+(.+)", part, re.I)
            ):
                (rejected if hedged[1].casefold() == "not" else holds).append(self.relation(hedged[2]))
                complete &= hedged[1].casefold() == "only"
            else:
                holds.append(self.relation(part))
        if both := set(holds) & set(rejected):
            raise BadAnswer(f"{min(both)} cannot both hold and not hold")
        return self.chosen(holds, rejected, complete=complete)

    def offered(self, written: str) -> Directed:
        """A relation that we wrote into a sheet. An earlier model may have had labels that this one lacks."""
        try:
            return self.relation(written)
        except BadAnswer:
            label = written.removesuffix(":reversed")
            return Directed(label, label != written)

    def _closest(self, typed: str) -> str:
        """The word or label that it most resembles. A label is also found by its name, or by its last part."""
        relations, labels = Relations(self.negative), self.known.values()
        meanings = {re.split("[:/]", relations[label].name)[-1].casefold(): label for label in labels} | self.known
        meanings |= {word: word for word in WORDS} | {word: "yes" if yes else "no" for word, yes in AGREEING.items()}
        return next((meanings[each] for each in get_close_matches(typed, meanings, n=1)), "")


def audit_answers(store: Store) -> Answers:
    named = named_relations(store.database)
    return Answers([*named, *guesses_of(store).labels, *store.examples["label"].unique()], store.negative)


def new_name(written: str) -> str:
    """`binds_to` for `new: binds to`, since not every format holds a space. Empty if it is no such answer."""
    found = NEW.fullmatch(written)
    return "_".join(found[1].split()) if found and found[1].isprintable() and not is_also_a_word(found[1]) else ""


def renamed(relation: Directed, names: Mapping[str, str]) -> Directed:
    return Directed(names.get(relation.label, relation.label), relation.reversed)


def is_also_a_word(label: str) -> bool:
    """Such a label, written alone as a verdict, needs `only` before it."""
    return label.casefold() in (*WORDS, *AGREEING)


def _reads_two_ways(word: str, label: str) -> bool:
    """As the name of a label it confirms the example's, and as a yes or no it rejects it, or the other way round."""
    return word in AGREEING and AGREEING[word] != (word == label.casefold())


def in_words(judgement: Judgement, label: str) -> str:
    """As a reviewer would type it: `Answers.judgement` gives the same one back."""
    if judgement.status != "decided":
        return judgement.status if judgement.is_answer else ""
    if judgement.complete:
        listed = "|".join(map(str, judgement.holds))
        return f"only {listed}" if is_also_a_word(listed) else listed
    if word := {Judgement(holds=(Directed(label),)): "label", Judgement(rejected=(Directed(label),)): "wrong"}.get(
        judgement
    ):
        return word
    listed = "|".join([*map(str, judgement.holds), *(f"not {each}" for each in judgement.rejected)])
    return listed if judgement.rejected else f"at least {listed}"
