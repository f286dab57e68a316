"""What Wikidata says today about pairs of entities, and about how properties relate."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING

import pandas as pd

from auditor.corpus.examples import Directed
from auditor.relations import PROPERTY

if TYPE_CHECKING:
    from auditor.wikidata.lookups import Lookups

COLUMNS = ["head_id", "tail_id", "forward", "backward"]
CURRENT_FOR = timedelta(days=1)
PropertyLinks = Mapping[str, Mapping[str, list[str]]]
# Labels of older datasets that Wikidata has deleted, and what it states in their place.
SUCCESSORS = {
    "P7": Directed("P3373"),  # brother: sibling
    "P9": Directed("P3373"),  # sister: sibling
    "P134": Directed("P4913", reversed=True),  # has dialect: dialect of
    "P1962": Directed("P859"),  # patron: sponsor
}


def fetch_statements(pairs: Iterable[tuple[str, str]], lookups: "Lookups") -> pd.DataFrame:
    """A row per pair, with the properties from head to tail and from tail to head, joined by `|`."""
    pairs = sorted(set(pairs))
    present = {id: now for id, (now, _) in lookups.items(id for pair in pairs for id in pair).items()}
    keys = [((present[head], present[tail]), (present[tail], present[head])) for head, tail in pairs]
    answers = lookups.ask("statements", (key for both in keys for key in both), CURRENT_FOR)
    rows = [
        (*pair, *("|".join(sorted(filter(PROPERTY.fullmatch, answers[key]))) for key in both))
        for pair, both in zip(pairs, keys, strict=True)
    ]
    return pd.DataFrame(rows, columns=COLUMNS, dtype="str")


def fetch_property_links(properties: Iterable[str], lookups: "Lookups") -> dict[str, dict[str, list[str]]]:
    """Each property's `inverse` and `broader` properties, for these and all above them."""
    links: dict[str, dict[str, list[str]]] = {}
    pending = set(filter(PROPERTY.fullmatch, properties))
    while pending:
        for id, answer in lookups.ask("properties", pending).items():
            links[id] = {link: sorted(set(filter(PROPERTY.fullmatch, values))) for link, values in answer.items()}
        pending = {above for answer in links.values() for above in answer.get("broader", ())} - links.keys()
    return links


def broader(property: str, links: PropertyLinks) -> set[str]:
    found: set[str] = set()
    pending = [property]
    while pending:
        above = set(links.get(pending.pop(), {}).get("broader", ())) - found
        found |= above
        pending += above
    return found


def stated_relations(forward: str, backward: str, links: PropertyLinks) -> set[str]:
    """What holds from head to tail: the statements, the inverses of those the other way, and all above them."""
    stated = set(filter(None, forward.split("|")))
    stated |= {inverse for id in backward.split("|") for inverse in links.get(id, {}).get("inverse", ())}
    return stated.union(*(broader(id, links) for id in stated))


def is_not_stated(label: str, forward: str, backward: str, links: PropertyLinks) -> bool:
    """Whether the label is a property, and neither it nor its successor links the pair."""
    now = SUCCESSORS.get(label, Directed(label))
    ways = (backward, forward) if now.reversed else (forward, backward)
    stated = label in stated_relations(forward, backward, links) or now.label in stated_relations(*ways, links)
    return bool(PROPERTY.fullmatch(label)) and not stated


def how_related(label: str, prediction: str, links: PropertyLinks) -> str:
    """Why these two relations may not be rivals, or the empty string."""
    for narrow, wide in ((label, prediction), (prediction, label)):
        if wide in broader(narrow, links):
            return f"both can be true: {narrow} is a subproperty of {wide}"
    if prediction in links.get(label, {}).get("inverse", ()):
        return "inverses: check the direction"
    return ""


def with_statements(examples: pd.DataFrame, statements: pd.DataFrame | None) -> pd.DataFrame:
    """Each example's `forward` and `backward`, missing where Wikidata was not asked."""
    fetched = pd.DataFrame(columns=COLUMNS, dtype="str") if statements is None else statements
    joined = examples[["head_id", "tail_id"]].merge(fetched, how="left", on=["head_id", "tail_id"])
    return joined[["forward", "backward"]].set_axis(examples.index)
