"""The records and tables that several packages read."""

import msgspec

from auditor.corpus.options import DataOptions
from auditor.corpus.snapshots import Description
from auditor.store.state import Record

TYPES, STATEMENTS = "types", "statements"
BARE_LABELS = "labels"  # the examples of an audit that has predictions and no dataset


class Origin(msgspec.Struct, frozen=True):
    """What the examples are read from. `named` is None for a table that was given in memory, or bare labels."""

    named: str | None
    options: DataOptions
    checksums: tuple[str, ...]
    paths: tuple[str, ...] = ()


class Audited(Record, frozen=True):
    entry = "dataset"
    origin: Origin
    key: str
    description: Description


class Synthetic(Record, frozen=True):
    """The audit is the demo's."""

    entry = "synthetic"


class GivenFiles(Record, frozen=True):
    """The last file that each kind of table was taken from."""

    entry = "given_files"
    paths: dict[str, str] = {}


class OwnRelations(Record, frozen=True):
    """The user's name, description and wording, by label."""

    entry = "own_relations"
    details: dict[str, dict[str, str]] = {}


class Fetched(Record, frozen=True):
    """From Wikidata, by property: its name and description, and its `inverse` and `broader` properties."""

    entry = "fetched"
    details: dict[str, dict[str, str]] = {}
    links: dict[str, dict[str, list[str]]] = {}


class Contact(Record, frozen=True):
    entry = "contact"
    address: str


class ReaderChoice(Record, frozen=True):
    """None is the default, whatever that now is. A budget of 0 turns entailment off."""

    entry = "reader"
    model: str | None = None
    budget: int | None = None
