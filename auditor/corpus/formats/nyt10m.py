"""NYT10m and Wiki20m: a record is one pair of entities, with a list of its labels."""

from auditor.corpus.formats.base import ReadingRules, first_key, swap_roles
from auditor.corpus.formats.graphs import Graph, Link, by_pair, graph_format
from auditor.corpus.formats.opennre import HUMAN_LABELS, TEXT_KEYS
from auditor.corpus.formats.spans import Text
from auditor.files.records import Record

NEGATIVE = "NA"


def _label_key(record: Record) -> str:
    return HUMAN_LABELS if HUMAN_LABELS in record else "relations"


class LabelledPair(Graph):
    """The entities' keys are `h` and `t`."""

    lists_negatives = True

    def __init__(self, record: Record, reading: ReadingRules) -> None:
        super().__init__(record, reading)
        text = Text(record[first_key(record, TEXT_KEYS) or "text"], reading)
        self.text = text.text
        self.mentions = {role: text.described(record.get(role) or {"pos": record[f"{role}pos"]}) for role in "ht"}
        self.links = [Link("h", "t", label, label) for label in record[_label_key(record)] or [NEGATIVE]]

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return ("h" in record or "hpos" in record) and isinstance(record.get(_label_key(record)), list)

    @classmethod
    def labelled(cls, record: Record) -> bool:
        return bool(record[_label_key(record)])

    def stored(self, links: list[Link]) -> list[Record]:
        """Reversed relations need a record of their own."""
        records = []
        for (head, _), own in by_pair(links, NEGATIVE).items():
            record = self.record | {_label_key(self.record): [link.label for link in own]}
            if head == "t":
                swap_roles(record)
            records.append(record)
        return records


FORMAT = graph_format("nyt10m", LabelledPair, negative=NEGATIVE, lists_entities=False)
