"""Types that come with the data, and the parts of the type rule that need no class hierarchy."""

import codecs
from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec

from auditor.files.records import decode_json
from auditor.files.sources import Source

CONTEXT_FILE = "entities_context.json"
HUMAN = "Q5"

# Classes so general that they tell a model nothing about an entity.
ABSTRACT_CLASSES = frozenset(
    {
        "Q35120",  # entity
        "Q488383",  # object
        "Q7184903",  # abstract object
        "Q7048977",  # abstract entity
        "Q4406616",  # concrete object
        "Q223557",  # physical object
        "Q16686448",  # artificial entity
        "Q16889133",  # class
        "Q5127848",  # class, in philosophy
        "Q19478619",  # metaclass
        "Q23958852",  # variable-order class
        "Q151885",  # concept
        "Q23958946",  # individual entity
        "Q58415929",  # spatio-temporal entity
        "Q58416391",  # spatial entity
        "Q26907166",  # temporal entity
        "Q24229398",  # agent
        "Q830077",  # subject
        "Q99527517",  # collective entity
    }
)


def concrete(classes: Iterable[str]) -> set[str]:
    """Without the abstract classes, unless nothing else is left."""
    found = set(classes)
    return found - ABSTRACT_CLASSES or found


def commonest(classes: Iterable[str], frequency: Mapping[str, int]) -> str:
    """Ties go to the lowest Q-number."""
    return min(classes, key=lambda name: (-frequency.get(name, 0), len(name), name))


class _Instance(msgspec.Struct, gc=False):
    kbID: str = ""
    label: str | None = None


class _Context(msgspec.Struct, gc=False):
    instances: list[_Instance] | None = None


def read_context_types(source: Source) -> dict[str, str]:
    """One type name per entity, from RECON's `entities_context.json`."""
    entities = decode_json(source.read().removeprefix(codecs.BOM_UTF8), source, dict[str, _Context])
    classes = {
        entity: {each.kbID or each.label or "": each.label or each.kbID for each in context.instances}
        for entity, context in entities.items()
        if context.instances
    }
    frequency = Counter(name for names in classes.values() for name in names)
    return {
        entity: names[HUMAN if HUMAN in names else commonest(concrete(names), frequency)]
        for entity, names in classes.items()
    }
