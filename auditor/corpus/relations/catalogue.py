"""Any label's relation, from the best source that knows it."""

from collections.abc import Mapping
from dataclasses import replace

from auditor.corpus.examples import Directed
from auditor.corpus.relations import bundled
from auditor.corpus.relations.guessing import guesses
from auditor.corpus.relations.relation import DIRECTED, PROPERTY, Relation, turned

NO_RELATION = Relation("no relation", "None of the dataset's relations is stated between the two entities.")


class Relations:
    """`known` has each label's `name`, `description` and `wording`, as far as the user or Wikidata gave them.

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
        ids = filter(PROPERTY.fullmatch, {*bundled.properties(), *self.known})
        return sorted(ids, key=lambda id: int(id[1:]))

    def _described(self, label: str) -> Relation:
        details = self.known.get(label, {})
        listed = bundled.properties().get(label) if PROPERTY.fullmatch(label) else None
        relation = listed or Relation(label)
        relation = replace(
            relation, name=details.get("name", relation.name), description=details.get("description", "")
        )
        if "wording" in details:
            return replace(relation, wording=details["wording"], source="user")
        if listed:
            return relation
        directed = DIRECTED.fullmatch(label)
        stem = directed["stem"] if directed else label
        if wording := bundled.label_sets().get(stem):
            # Releases of one label set differ in which entity comes first.
            relation = replace(relation, source="bundled", candidates=(wording, turned(wording)))
        elif candidates := guesses(details.get("name", stem)):
            relation = replace(relation, source="guessed", candidates=candidates)
        if directed and directed["first"] == "2":
            relation = replace(relation, candidates=tuple(map(turned, relation.candidates)))
        return replace(relation, wording=next(iter(relation.candidates), ""))
