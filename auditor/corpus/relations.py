"""What a label is called, and how to say it in a sentence."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from auditor.errors import AuditorError
from auditor.files.sources import Source
from auditor.files.tables import canonical_label, read_table, text_column

ITEM = re.compile(r"Q[1-9][0-9]*")
PROPERTY = re.compile(r"P[1-9][0-9]*")
DIRECTED = re.compile(r"(\w+)-(\w+)\(e([12]),e[12]\)")
PREPOSITIONS = {"of", "in", "by", "to", "with", "at", "on", "for", "from", "after", "within", "as", "into"}
VERBS = {"is", "has", "was", "live", "work", "kill", "contains", "shares", "takes", "applies", "depends", "connects"}
VERBS |= {"follows", "replaces", "crosses", "depicts", "underlies", "encodes", "afflicts", "represents", "carries"}
VERBS |= {"commemorates", "causes", "treats", "uses", "owns", "works", "lives", "belongs", "produces", "prevents"}


@dataclass(frozen=True)
class Relation:
    name: str
    description: str = ""
    wording: str = ""  # a statement with {head} and {tail}
    id: str = ""  # of its Wikidata property

    def statement(self, head: str, tail: str) -> str:
        entities = {"{head}": head, "{tail}": tail}
        wording = self.wording or wording_from_name(self.name)
        return re.sub(r"\{head\}|\{tail\}", lambda slot: entities[slot[0]], wording).rstrip(".") + "."

    @property
    def can_be_said(self) -> bool:
        """False for a bare code such as P9999 or 17."""
        return bool(self.wording or re.search(r"[^\W\d_]{3}", self.name))


def wording_from_name(name: str) -> str:
    words = name.split() or [name]
    if words[0] in VERBS:
        return f"{{head}} {name} {{tail}}"
    if words[-1] in PREPOSITIONS or words[0] == "located":
        return f"{{head}} is {name} {{tail}}"
    return f"{{tail}} is the {name} of {{head}}"


@cache
def _bundled() -> dict[str, Relation]:
    """By id and by name: the Wikidata corpus's properties, and those of other datasets built on Wikidata."""
    relations = {}
    with Path(__file__).with_name("relations.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            for key in filter(None, (row["id"], row["name"].casefold(), row["other_name"].casefold())):
                relations[key] = Relation(row["name"], wording=row["wording"], id=row["id"])
    return relations


def property_named(name: str) -> str:
    return _bundled().get(name.casefold(), Relation(name)).id


def _from_label(label: str) -> Relation:
    if PROPERTY.fullmatch(label):
        return _bundled().get(label, Relation(label))
    if directed := DIRECTED.fullmatch(label):
        first, second = ("{head}", "{tail}") if directed[3] == "1" else ("{tail}", "{head}")
        return Relation(
            label, wording=f"The {first} is the {directed[1].lower()} and the {second} is its {directed[2].lower()}"
        )
    # `per:date_of_birth`, `/people/person/nationality` and `OrgBased_In` all end in the name.
    last = label.rsplit("/")[-1] if label.startswith("/") else label.rsplit(":")[-1]
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\s]+", " ", last).strip().casefold()
    return (
        Relation(label, wording=_bundled()[name].wording or wording_from_name(name))
        if name in _bundled()
        else _spelled_out(label, name)
    )


def _spelled_out(label: str, name: str) -> Relation:
    return Relation(label, wording=wording_from_name(name) if Relation(name).can_be_said else "")


class Relations:
    """Any label's relation. Details in `known`, from the user or from Wikidata, come before the bundled ones."""

    def __init__(self, negative: str, known: Mapping[str, Mapping[str, str]] | None = None) -> None:
        self.negative, self.known = negative, known or {}

    def __getitem__(self, label: str) -> Relation:
        if label == self.negative:
            return Relation("no relation", "None of the dataset's relations is stated between the two entities.")
        return replace(_from_label(label), **self.known.get(label, {}))

    def title(self, label: str) -> str:
        """`P17 (country)`, or the label alone where it is its own name."""
        name = self[label].name
        return label if name == label.replace("_", " ") or name == label else f"{label} ({name})"

    def properties(self) -> list[str]:
        return sorted(
            {key for key in [*_bundled(), *self.known] if PROPERTY.fullmatch(key)}, key=lambda id: int(id[1:])
        )


def read_relation_details(path: Path) -> dict[str, dict[str, str]]:
    """A user's table: `id`, and any of `name` (or `label`), `description` and `wording`."""
    table = read_table(Source(path), "id")
    columns = {field: text_column(table, field) for field in ("name", "description", "wording")}
    columns["name"] = columns["name"].where(columns["name"] != "", text_column(table, "label"))
    for row, wording in columns["wording"].items():
        if wording and not ("{head}" in wording and "{tail}" in wording):
            raise AuditorError(f"{path}, row {row}: the wording needs both {{head}} and {{tail}}.")
    return {
        canonical_label(id): {field: value for field, value in zip(columns, values, strict=True) if value}
        for id, *values in zip(text_column(table, "id"), *columns.values(), strict=True)
        if id
    }
