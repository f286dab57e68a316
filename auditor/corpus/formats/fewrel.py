"""FewRel: an entity is `[name, id, mentions]`. Of several mentions, the two nearest each other are used."""

from itertools import product

from auditor.corpus.examples import Entity
from auditor.corpus.formats import opennre
from auditor.corpus.formats.base import Format, Pair, Tokens
from auditor.files.grids import Record


def pairs(record: Record) -> list[Pair]:
    tokens = Tokens(record["tokens"])
    heads, tails = (
        [tokens.covering(mention, id=record[role][1]) for mention in record[role][2]] or [Entity(0, 0)]
        for role in ("h", "t")
    )
    head, tail = min(
        product(heads, tails),
        key=lambda pair: (pair[0].start == pair[1].start, abs(pair[0].start - pair[1].start), min(pair)),
    )
    return [Pair(tokens.text, head, tail, record["relation"])]


FORMAT = Format("fewrel", lambda record: isinstance(record.get("h"), list), pairs, opennre.correct)
