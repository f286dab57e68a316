"""Choosing one type for an entity from its classes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from auditor.corpus.entity_types import ABSTRACT_CLASSES, HUMAN, commonest, concrete
from auditor.corpus.examples import ROLES
from auditor.files.sources import Source
from auditor.files.tables import read_table, text_column
from auditor.relations import ITEM

if TYPE_CHECKING:
    from auditor.wikidata.lookups import Lookups

COLUMNS = ["entity", "type", "type_label", "rule", "classes"]
ANCESTOR_STEPS = 2
NO_CLASS = "no-class"
LITERALS = {
    "date": re.compile(r"[+-]?\d{1,16}-\d\d-\d\d(T[\d:]+Z?)?"),
    "number": re.compile(r"[+-]?\d[\d,]*(\.\d+)?([eE][+-]?\d+)?"),
}


def choose_type(
    classes: Iterable[str], parents: Mapping[str, Iterable[str]], frequency: Mapping[str, int]
) -> tuple[str, str]:
    """The type, and the rule that chose it among several classes."""
    candidates = concrete(classes)
    if len(candidates) == 1:
        return candidates.pop(), "only-concrete-class"
    if HUMAN in candidates:
        return HUMAN, "human"
    reaches = [_ancestors(name, parents) for name in candidates]
    common = set.intersection(*map(set, reaches)) - ABSTRACT_CLASSES
    if not common:
        return commonest(candidates, frequency), "most-common"
    height = {name: (max(reach[name] for reach in reaches), sum(reach[name] for reach in reaches)) for name in common}
    lowest = min(height.values())
    return commonest((name for name in common if height[name] == lowest), frequency), "common-parent"


def _ancestors(name: str, parents: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """The class and its near ancestors, with the steps to each."""
    steps = {name: 0}
    for step in range(1, ANCESTOR_STEPS + 1):
        for parent in [parent for child in steps for parent in parents.get(child, ())]:
            steps.setdefault(parent, step)
    return steps


def literal_type(entity: str) -> str | None:
    return next((name for name, pattern in LITERALS.items() if pattern.fullmatch(entity)), None)


def resolve_types(entities: Iterable[str], lookups: "Lookups") -> pd.DataFrame:
    """A row for each Q-id, date and number among `entities`."""
    entities = sorted(set(entities))
    rows = [(entity, kind, "literal", "") for entity in entities if (kind := literal_type(entity))]
    items = lookups.items(filter(ITEM.fullmatch, entities))
    stated = {entity: links.get("instance") or links.get("subclass") or [] for entity, (_, links) in items.items()}
    present: dict[str, str] = {}
    parents: dict[str, list[str]] = {}
    level = {name for names in stated.values() for name in names}
    for _ in range(ANCESTOR_STEPS):
        for name, (id, links) in lookups.items(level).items():
            present[name], parents[id] = id, links.get("subclass", [])
        level = {parent for names in parents.values() for parent in names} - present.keys()
    parents = {id: [present.get(parent, parent) for parent in names] for id, names in parents.items()}
    classes = {entity: sorted({present[name] for name in names}) for entity, names in stated.items()}
    frequency = Counter(name for names in classes.values() for name in names)
    for entity, names in classes.items():
        chosen, rule = choose_type(names, parents, frequency) if names else ("", NO_CLASS)
        if len(names) == 1:
            rule = "instance-of" if items[entity][1].get("instance") else "parent-class"
        rows.append((entity, chosen, rule, "|".join(names)))
    table = pd.DataFrame(sorted(rows), columns=["entity", "type", "rule", "classes"], dtype="str")
    details = lookups.names(filter(ITEM.fullmatch, table["type"].unique()))
    table["type_label"] = pd.Series(
        [details.get(name, {}).get("name", name) for name in table["type"].tolist()], dtype="str"
    )
    return table[COLUMNS]


def read_types(path: Path) -> pd.DataFrame:
    table = read_table(Source(path), "entity", "type")
    types = pd.DataFrame({name: text_column(table, name) for name in COLUMNS})
    types["entity"] = types["entity"].str.replace(r"^q(\d+)$", r"Q\1", regex=True)
    types["type_label"] = types["type_label"].where(types["type_label"] != "", types["type"])
    types["rule"] = types["rule"].where(types["rule"] != "", "file")
    return types[types["entity"] != ""].drop_duplicates("entity", keep="last").reset_index(drop=True)


def entity_types(examples: pd.DataFrame) -> pd.Series:
    """Each entity id's type in the examples, or the empty string if any of its mentions has none."""
    both = pd.concat([examples[[f"{role}_id", f"{role}_type"]].set_axis(["id", "type"], axis=1) for role in ROLES])
    both = both[both["id"] != ""].drop_duplicates().sort_values("type")
    return both.drop_duplicates("id").set_index("id")["type"]
