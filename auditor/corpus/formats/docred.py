"""DocRED: each ordered pair of entities is audited in the first sentence that they share, once per label."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from auditor.corpus.examples import Correction, Entity
from auditor.corpus.formats.base import Format, Pair, Tokens
from auditor.files import limits
from auditor.files.grids import Record

NEGATIVE = "P0"
NO_SHARED_SENTENCE = "the entities share no sentence"


class Edge(NamedTuple):
    sentence: int
    number: int
    head: int
    tail: int
    fact: Record | None


def _first_mentions(record: Record) -> dict[int, dict[int, Record]]:
    if len(record["vertexSet"]) > limits.DOCUMENT_ENTITIES:
        raise ValueError(f"over the limit of {limits.DOCUMENT_ENTITIES:,} entities")
    by_sentence: dict[int, dict[int, Record]] = defaultdict(dict)
    for entity, mentions in enumerate(record["vertexSet"]):
        for mention in sorted(mentions, key=lambda mention: mention["pos"]):
            by_sentence[mention["sent_id"]].setdefault(entity, mention)
    return by_sentence


def _edges(record: Record) -> list[Edge]:
    """Pairs that share a sentence, and then labelled pairs that share none, in the head's first sentence."""
    facts = defaultdict(list)
    for fact in record["labels"]:
        facts[fact["h"], fact["t"]].append(fact)
    homes: dict[tuple[int, int], int] = {}
    for sentence, entities in sorted(_first_mentions(record).items()):
        for pair in permutations(entities, 2):
            homes.setdefault(pair, sentence)
    for head, tail in facts:
        mentions = record["vertexSet"][head : head + 1] or [[]]
        homes.setdefault((head, tail), min((mention["sent_id"] for mention in mentions[0]), default=0))
    edges = []
    counts: Counter[int] = Counter()
    for pair, sentence in homes.items():
        for fact in facts.get(pair, [None]):
            edges.append(Edge(sentence, counts[sentence], *pair, fact))
            counts[sentence] += 1
    return edges


def _entity(tokens: Tokens, mention: Record, id: str) -> Entity:
    return tokens.span(mention["pos"][0], mention["pos"][1], mention.get("type"), id)


def pairs(record: Record) -> Iterator[Pair]:
    sentences = [Tokens(words) for words in record["sents"]]
    mentions = _first_mentions(record)
    for edge in _edges(record):
        tokens, present = sentences[edge.sentence], mentions[edge.sentence]
        head = tail = Entity(0, 0)
        if shared := edge.head in present and edge.tail in present:
            head, tail = (
                _entity(tokens, present[entity], f"{record.get('title', '')}#{entity}")
                for entity in (edge.head, edge.tail)
            )
        unusable = "" if shared else NO_SHARED_SENTENCE
        label = edge.fact["r"] if edge.fact else NEGATIVE
        yield Pair(tokens.text, head, tail, label, "", edge.sentence, edge.number, unusable)


def correct(record: Record, corrections: dict[tuple[int, int], Correction], negative: str) -> None:
    changed = [(edge, corrections[edge[:2]]) for edge in _edges(record) if edge[:2] in corrections]
    replaced = {id(edge.fact) for edge, _ in changed}
    facts = [fact for fact in record["labels"] if id(fact) not in replaced]
    stated = {(fact["h"], fact["t"], fact["r"]) for fact in facts}
    for edge, correction in changed:
        head, tail = (edge.tail, edge.head) if correction.swap else (edge.head, edge.tail)
        if correction.label != negative and (head, tail, correction.label) not in stated:
            stated.add((head, tail, correction.label))
            facts.append({**(edge.fact or {"evidence": [edge.sentence]}), "h": head, "t": tail, "r": correction.label})
    record["labels"] = facts


FORMAT = Format(
    "docred",
    lambda record: {"sents", "vertexSet"} <= record.keys(),
    pairs,
    correct,
    negative=NEGATIVE,
    sentences=lambda record: len(record["sents"]),
)
