"""Turning what a reviewer wrote into facts, and back into words."""

import re
from collections.abc import Iterable

from auditor.corpus.relations import DIRECTED, PROPERTY, property_named
from auditor.store.folder import Store
from auditor.store.ledger import REVERSED, Facts

WORDS = ("label", "prediction", "both", "neither", "wrong", "unsure", "bad-span")


class BadAnswer(ValueError):
    pass


class Answers:
    def __init__(self, labels: Iterable[str], negative: str) -> None:
        self.negative = negative
        self.known = dict.fromkeys(("p0", "no_relation", "no relation"), negative)
        labels = [*labels, negative]
        self.known |= {id.casefold(): label for label in labels if (id := property_named(label))}
        self.known |= {label.casefold(): label for label in labels}

    def relation(self, written: str) -> str:
        """A label of the dataset or any Wikidata property, perhaps with `:reversed`."""
        name, turned = re.subn(r"\s*:\s*reversed$", "", written.strip(), flags=re.IGNORECASE)
        label = self.known.get(name.casefold(), name.upper() if PROPERTY.fullmatch(name.upper()) else None)
        if label is None:
            raise BadAnswer(
                f"{written.strip()!r} is not a label of this dataset, a Wikidata property, or one of {', '.join(WORDS)}"
            )
        if turned and (directed := DIRECTED.fullmatch(label)):  # SemEval's labels carry their direction
            return label[: -len("(e1,e2)")] + ("(e2,e1)" if directed[3] == "1" else "(e1,e2)")
        return label + REVERSED if turned and label != self.negative else label

    def facts(self, written: str, label: str, prediction: str | None) -> Facts:
        word = re.sub(r"[\s_]+", "-", written.strip().casefold())
        if word in ("unsure", "bad-span"):
            return Facts(word)
        if word == "wrong":
            return Facts(rejected=(label,))
        if word not in WORDS:
            return self.all_that_hold([part for part in written.split("|") if part.strip()] or [written])
        if not prediction and word != "label":
            raise BadAnswer(f"{word!r} refers to the file's `prediction` column, which is missing or empty")
        offered = {"label": label, "prediction": self._prediction(prediction) if prediction else label}
        holds = tuple(dict.fromkeys(relation for role, relation in offered.items() if word in (role, "both")))
        self._check_possible(holds)
        return Facts(holds=holds, rejected=tuple(sorted(set(offered.values()) - set(holds))))

    def all_that_hold(self, written: Iterable[str]) -> Facts:
        holds = tuple(dict.fromkeys(map(self.relation, written)))
        self._check_possible(holds)
        return Facts(holds=holds, complete=True)

    def _prediction(self, written: str) -> str:
        """An earlier model may have had labels that this one lacks."""
        try:
            return self.relation(written)
        except BadAnswer:
            return written

    def _check_possible(self, holds: tuple[str, ...]) -> None:
        if self.negative in holds and any(each != self.negative and not each.endswith(REVERSED) for each in holds):
            raise BadAnswer(f"{self.negative} means no relation, so it cannot hold together with another")


def audit_answers(store: Store) -> Answers:
    return Answers([*store.state.get("run", {}).get("labels", []), *store.examples["label"].unique()], store.negative)


def in_words(facts: Facts) -> str:
    if facts.status != "decided":
        return facts.status
    return "|".join(facts.holds) or "not " + ", not ".join(facts.rejected)
