"""All that `audit.sqlite` can hold.

Verdicts (`store.ledger`) and samples (`store.samples`) have SQL tables of their own. Everything else is a small record
or a pandas table, which `store.state` keeps by name. They are defined here, except for those that need the types of a
later package:

- `predictions.current.Chosen`: the predictions in use, and how to make them again.
- `signals.stored.ReadSoFar`: how far the reader has come.
- `review.rewording.EarlierWordings`: what each relation said before it was reworded.
- `fixes.stored.Campaign`: the settings and rounds of `fix`.
- `fixes.stored.Frozen` and the table `changes`: its list of changes.
- `fixes.upgrades.format_2.Format2Campaign` and `fixes.upgrades.format_3.Format3Campaign`, with their tables: the `fix`
  of earlier releases, until it is converted.
- `page.releases.Releases`: the releases that the page has written.
"""

from typing import Any, ClassVar

import msgspec

from auditor.corpus.options import DataOptions
from auditor.corpus.snapshots import Description

# The names of tables.
BARE_LABELS = "labels"  # the examples of an audit that has predictions and no dataset
GIVEN = "given"  # the dataset as the caller gave it in memory
TYPES = "types"  # each entity's type, from Wikidata or a file
STATEMENTS = "statements"  # what Wikidata says links each pair of entities
QUESTIONS = "questions"  # what `fix` asked, in order, with the answer that was nearly certain
SHEET_CLAIMS = "sheet_claims"  # what the rows of the latest sheets asked
CREDITED_WORDS = "credited_words"  # the words that each explained prediction rests on


class StoredRecord(msgspec.Struct, frozen=True):
    """An audit holds at most one of each kind, under the name `entry`. A field that is added later needs a default."""

    entry: ClassVar[str]


class Origin(msgspec.Struct, frozen=True):
    """What the examples are read from. `named` is None for a table that was given in memory, or bare labels."""

    named: str | None
    options: DataOptions
    checksums: tuple[str, ...]
    paths: tuple[str, ...] = ()
    has_documents: bool = False  # the same files may have been read as sentences before


class Audited(StoredRecord, frozen=True):
    """The dataset: where it came from, the `key` of its folder under `data`, and what it holds."""

    entry = "dataset"
    origin: Origin
    key: str
    description: Description


class Synthetic(StoredRecord, frozen=True):
    """The audit is the demo's."""

    entry = "synthetic"


class GivenFiles(StoredRecord, frozen=True):
    """The last file that each kind of table was taken from."""

    entry = "given_files"
    paths: dict[str, str] = {}


class OwnRelations(StoredRecord, frozen=True):
    """The user's name, description and wording, by label."""

    entry = "own_relations"
    details: dict[str, dict[str, str]] = {}


class Guidelines(StoredRecord, frozen=True):
    """By label, the user's sentence on what counts. Unlike the wording, it changes no score."""

    entry = "guidelines"
    labels: dict[str, str] = {}


class Fetched(StoredRecord, frozen=True):
    """From Wikidata, by property: its name and description, and its `inverse` and `broader` properties."""

    entry = "fetched"
    details: dict[str, dict[str, str]] = {}
    links: dict[str, dict[str, list[str]]] = {}


class ReaderChoice(StoredRecord, frozen=True):
    """None is the default, whatever that now is. A budget of 0 turns entailment off."""

    entry = "reader"
    model: str | None = None
    budget: int | None = None


class ChosenWording(StoredRecord, frozen=True):
    """By label, where the reader prefers another candidate to the first."""

    entry = "chosen_wording"
    wording: dict[str, str] = {}


class Versions(StoredRecord, frozen=True):
    """The earlier versions of the dataset. Each has a table of its examples, named `version FINGERPRINT`."""

    entry = "versions"
    replaced: dict[str, float] = {}  # when, by fingerprint


class NewNames(StoredRecord, frozen=True):
    """The labels that revisions have renamed, by each earlier name."""

    entry = "new_names"
    labels: dict[str, str] = {}


class RecordedFiles(StoredRecord, frozen=True):
    """By origin, the stamp that each file had when it was last recorded."""

    entry = "recorded_files"
    stamps: dict[str, str] = {}


class AskedAgain(StoredRecord, frozen=True):
    """By id, the `look` under which an example that had an answer was last handed out for another."""

    entry = "asked_again"
    looks: dict[str, str] = {}


class Experiments(StoredRecord, frozen=True):
    """The last result of each experiment, by its name."""

    entry = "experiments"
    results: dict[str, dict[str, Any]] = {}


class Credit(StoredRecord, frozen=True):
    """What `explain` found for the predictions `run`: how far their probability falls when words are hidden."""

    entry = "credit"
    run: str
    examples: int
    fall_without_credited_words: float
    fall_without_random_words: float
