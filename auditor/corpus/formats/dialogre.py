"""DialogRE: a dialogue's turns, and pairs of names with their labels. An example shows the whole dialogue."""

from itertools import islice
from typing import Any

from auditor.corpus.formats.base import ReadingRules, rows_of, set_rows
from auditor.corpus.formats.graphs import Graph, Link, by_pair, graph_format
from auditor.corpus.formats.spans import Text
from auditor.files.json_files import JsonArray
from auditor.files.records import Container, Record, RecordsByRow

FIELDS = ("dialog", "relation_data")  # as Hugging Face's copy calls the two parts
NEGATIVE = "unanswerable"
# In the order of their `rid`, from 1.
RELATIONS = """
per:positive_impression per:negative_impression per:acquaintance per:alumni per:boss per:subordinate per:client
per:dates per:friends per:girl/boyfriend per:neighbor per:roommate per:children per:other_family per:parents
per:siblings per:spouse per:place_of_residence per:place_of_birth per:visited_place per:origin
per:employee_or_member_of per:schools_attended per:works per:age per:date_of_birth per:major per:place_of_work
per:title per:alternate_names per:pet gpe:residents_of_place gpe:births_in_place gpe:visitors_of_place
org:employees_or_members org:students unanswerable
"""
NUMBERS = {label: number for number, label in enumerate(RELATIONS.split(), start=1)}


class Dialogues(JsonArray):
    """As first published, a record is a list of its two parts."""

    def record(self, number: int) -> Any:
        parts = super().record(number)
        return dict(zip(FIELDS, parts, strict=True)) if _is_dialogue(parts) else parts

    def rewritten(self, changes: RecordsByRow) -> bytes:
        return super().rewritten({number: [[*each.values()] for each in new] for number, new in changes.items()})


def _is_dialogue(parts: Any) -> bool:
    match parts:
        case [[str(), *_], [] | [{"x": _, "y": _}, *_]]:
            return True
    return False


def reopened(container: Container) -> Container | None:
    if isinstance(container, JsonArray) and any(_is_dialogue(first) for _, first in islice(container.records(), 1)):
        return Dialogues(container.source, container.data)
    return None


class Dialogue(Graph):
    """An entity's key is its name. A link's item is its pair's entry, and its place among that entry's labels."""

    relations = "relation_data"
    lists_negatives = True

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        text = Text("\n".join(record["dialog"]), reading)
        entries = rows_of(record["relation_data"])
        self.text = text.text
        self.types = {each[role]: each.get(f"{role}_type") for each in entries for role in "xy"}
        self.mentions = {name: text.named(name, type=type) for name, type in self.types.items()}
        self.links = [
            Link(each["x"], each["y"], label, (each, at)) for each in entries for at, label in enumerate(each["r"])
        ]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return {*FIELDS} <= record.keys()

    def stored(self, links: list[Link]) -> list[Record]:
        set_rows(self.record, self.relations, [self._entry(own) for own in by_pair(links, NEGATIVE).values()])
        return [self.record]

    def _entry(self, links: list[Link]) -> Record:
        """A changed label has no trigger words."""
        x, y = links[0][:2]
        like = (links[0].item or self.links[0].item)[0]
        entry = {"x": x, "y": y, "r": [link.label for link in links]}
        if (like["x"], like["y"]) != (x, y):
            entry |= {"x_type": self.types[x], "y_type": self.types[y]}
        if "rid" in like:
            entry["rid"] = [NUMBERS.get(link.label) if link.changed else _stated(link, "rid") for link in links]
        if "t" in like:
            entry["t"] = ["" if link.changed else _stated(link, "t") for link in links]
        return like | {key: value for key, value in entry.items() if key in like}


def _stated(link: Link, key: str) -> Any:
    entry, at = link.item
    return entry[key][at]


FORMAT = graph_format("dialogre", Dialogue, negative=NEGATIVE, reopened=reopened)
