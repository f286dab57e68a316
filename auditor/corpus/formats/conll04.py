"""CoNLL04 in SpERT's layout: relations point into a list of entities, and negatives are not listed."""

from collections.abc import Iterator

from auditor.corpus.examples import Correction
from auditor.corpus.formats.base import OUT_OF_RANGE, Format, Pair, Tokens, swap_fields
from auditor.files.grids import Record


def pairs(record: Record) -> Iterator[Pair]:
    tokens = Tokens(record["tokens"])
    entities = dict(enumerate(tokens.span(each["start"], each["end"], each.get("type")) for each in record["entities"]))
    for number, relation in enumerate(record["relations"]):
        head, tail = (entities.get(relation[role], OUT_OF_RANGE) for role in ("head", "tail"))
        yield Pair(tokens.text, head, tail, relation["type"], edge=number)


def correct(record: Record, corrections: dict[tuple[int, int], Correction], negative: str) -> None:
    for (_, number), correction in sorted(corrections.items(), reverse=True):
        relation = record["relations"][number]
        relation["type"] = correction.label
        if correction.swap:
            swap_fields(relation, "head", "tail")
        if correction.label == negative:
            del record["relations"][number]


FORMAT = Format("conll04", lambda record: {"tokens", "entities", "relations"} <= record.keys(), pairs, correct)
