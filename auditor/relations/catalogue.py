"""Any label's relation, from the best source that knows it: the user, the bundled wording, or a guess from its name."""

from collections.abc import Mapping
from dataclasses import replace

from auditor.relations.bundled import label_sets, properties
from auditor.relations.grammar import as_attribute, as_phrase, guesses
from auditor.relations.relation import (
    DIRECTED,
    PROPERTY,
    SYMMETRIC_NAMES,
    SYMMETRIC_PROPERTIES,
    Relation,
    turned,
)

NO_RELATION = Relation("no relation", "None of the dataset's relations is stated between the two entities.")


class Relations:
    """Gives any label's `Relation`, as in `relations["P17"].wording`.

    `known` has, by label, whichever of `name`, `description`, `wording`, `symmetric` and `guideline` were given.
    `chosen` has, by label, the candidate wording that the reader found the dataset's sentences to support.
    The predicates `of_triples` run from subject to object, so the reader is given no guesses to choose from.
    """

    def __init__(
        self,
        negative: str,
        known: Mapping[str, Mapping[str, str]] | None = None,
        chosen: Mapping[str, str] | None = None,
        *,
        of_triples: bool = False,
    ) -> None:
        self.of_triples = of_triples
        self.negative, self.known, self.chosen = negative, known or {}, chosen or {}
        self._found = {negative: replace(NO_RELATION, guideline=self.known.get(negative, {}).get("guideline", ""))}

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
        return Relations(self.negative, self.known, chosen, of_triples=self.of_triples)

    def title(self, relation: str | tuple[str, bool]) -> str:
        """`P17 (country)`, or the label alone where it is its own name. A tuple also says if it is reversed."""
        label, is_reversed = (relation, False) if isinstance(relation, str) else relation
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
            guideline=details.get("guideline", ""),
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
        elif self.of_triples and not directed:
            name = details.get("name", stem)
            if wording := as_phrase(name):
                return replace(relation, source="literal", wording=wording)
            wording = as_attribute(name)
            return replace(relation, source="guessed" if wording else "none", wording=wording)
        elif candidates := guesses(details.get("name", stem)):
            relation = replace(relation, source="guessed", candidates=candidates)
        if directed and directed["first"] == "2":
            relation = replace(relation, candidates=tuple(map(turned, relation.candidates)))
        return replace(relation, wording=next(iter(relation.candidates), ""))
