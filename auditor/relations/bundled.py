"""The wording that ships with the package, for Wikidata's properties and well-known label sets."""

import csv
from functools import cache
from pathlib import Path

from auditor.relations.relation import Relation


def _bundled_rows(name: str) -> list[dict[str, str]]:
    """A language model wrote these tables."""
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
    """`P17` for `country`. Empty if no bundled property has the name."""
    return properties().get(name.casefold(), Relation(name)).id
