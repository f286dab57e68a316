"""`auditor check` on the same examples in each family of formats. Usage: reading.py [EXAMPLES [FORMAT...]]"""

import csv
import json
import random
import shutil
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from common import WORK, output_and_cost, show

LABELS = [f"relation_{number}" for number in range(40)]
WORDS, ENTITIES, RELATIONS, SENTENCES_A_DOCUMENT = 25, 3, 2, 10


class Entity(NamedTuple):
    number: int
    name: str
    first: int  # tokens
    after: int
    start: int  # characters
    end: int


class Sentence(NamedTuple):
    tokens: list[str]
    text: str
    entities: list[Entity]
    relations: list[tuple[Entity, Entity, str]]


def sentences(count: int) -> Iterator[Sentence]:
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(3, 8))) for _ in range(20_000)]
    for _ in range(count):
        tokens = [word.title() for word in rng.sample(vocabulary, WORDS)]
        entities = []
        for number, first in enumerate(sorted(rng.sample(range(0, WORDS - 2, 3), ENTITIES))):
            name, start = " ".join(tokens[first : first + 2]), sum(map(len, tokens[:first])) + first
            entities.append(Entity(number, name, first, first + 2, start, start + len(name)))
        relations = [(entities[0], tail, rng.choice(LABELS)) for tail in entities[1 : 1 + RELATIONS]]
        yield Sentence(tokens, " ".join(tokens), entities, relations)


def rows(each: Sentence) -> list[dict[str, Any]]:
    return [
        {"text": each.text, "head_start": h.start, "head_end": h.end, "tail_start": t.start, "tail_end": t.end}
        | {"label": label}
        for h, t, label in each.relations
    ]


def label_studio(each: Sentence) -> list[dict[str, Any]]:
    spans = [
        {
            "id": f"e{e.number}",
            "type": "labels",
            "value": {"start": e.start, "end": e.end, "text": e.name, "labels": ["E"]},
        }
        for e in each.entities
    ]
    arrows = [
        {"type": "relation", "from_id": f"e{h.number}", "to_id": f"e{t.number}", "direction": "right", "labels": [r]}
        for h, t, r in each.relations
    ]
    return [{"data": {"text": each.text}, "annotations": [{"result": spans + arrows}]}]


RECORDS: dict[str, Callable[[Sentence], list[dict[str, Any]]]] = {
    "table, by name": lambda s: [
        {"text": s.text, "head": h.name, "tail": t.name, "label": r} for h, t, r in s.relations
    ],
    "table, markers": lambda s: [
        {"text": s.text.replace(h.name, f"<e1>{h.name}</e1>", 1).replace(t.name, f"<e2>{t.name}</e2>", 1), "label": r}
        for h, t, r in s.relations
    ],
    "tacred": lambda s: [
        {"token": s.tokens, "subj_start": h.first, "subj_end": h.after - 1, "obj_start": t.first}
        | {"obj_end": t.after - 1, "relation": r}
        for h, t, r in s.relations
    ],
    "opennre": lambda s: [
        {"token": s.tokens, "relation": r}
        | {key: {"name": e.name, "pos": [e.first, e.after]} for key, e in (("h", h), ("t", t))}
        for h, t, r in s.relations
    ],
    "conll04": lambda s: [
        {
            "tokens": s.tokens,
            "entities": [{"type": "E", "start": e.first, "end": e.after} for e in s.entities],
            "relations": [{"type": r, "head": h.number, "tail": t.number} for h, t, r in s.relations],
        }
    ],
    "wikidata": lambda s: [
        {
            "tokens": s.tokens,
            "vertexSet": [{"kbID": e.name, "tokenpositions": [e.first, e.first + 1]} for e in s.entities],
            "edgeSet": [
                {"kbID": r, "left": [h.first, h.first + 1], "right": [t.first, t.first + 1]} for h, t, r in s.relations
            ],
        }
    ],
    "docred": lambda s: [
        {
            "title": s.entities[0].name,
            "sents": [s.tokens],
            "vertexSet": [[{"name": e.name, "sent_id": 0, "pos": [e.first, e.after]}] for e in s.entities[:2]],
            "labels": [{"h": 0, "t": 1, "r": s.relations[0][2]}],
        }
    ],
    "triples": lambda s: [{"text": s.text, "triple_list": [[h.name, r, t.name] for h, t, r in s.relations]}],
    "dygie": lambda s: [
        {
            "sentences": [s.tokens],
            "ner": [[[e.first, e.after - 1, "E"] for e in s.entities[:2]]],
            "relations": [[[h.first, h.after - 1, t.first, t.after - 1, r] for h, t, r in s.relations[:1]]],
        }
    ],
    "wikizsl": lambda s: [
        {
            "triplets": [
                {"tokens": s.tokens, "head": [h.first, h.first + 1], "tail": [t.first, t.first + 1], "label": r}
                for h, t, r in s.relations
            ]
        }
    ],
    "label-studio": label_studio,
    "doccano": lambda s: [
        {
            "text": s.text,
            "entities": [
                {"id": e.number, "label": "E", "start_offset": e.start, "end_offset": e.end} for e in s.entities
            ],
            "relations": [
                {"id": t.number, "from_id": h.number, "to_id": t.number, "type": r} for h, t, r in s.relations
            ],
        }
    ],
    "prodigy": lambda s: [
        {
            "text": s.text,
            "relations": [
                {
                    "head_span": {"start": h.start, "end": h.end},
                    "child_span": {"start": t.start, "end": t.end},
                    "label": r,
                }
                for h, t, r in s.relations
            ],
            "answer": "accept",
        }
    ],
}


def write_table(folder: Path, source: Iterator[Sentence]) -> None:
    with (folder / "pairs.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["text", "head_start", "head_end", "tail_start", "tail_end", "label"])
        writer.writeheader()
        writer.writerows(row for each in source for row in rows(each))


def write_hugging_face(folder: Path, source: Iterator[Sentence]) -> None:
    about = json.dumps({"info": {"features": {"relation": {"names": LABELS, "_type": "ClassLabel"}}}})
    for shard, chunk in enumerate(iter(lambda: list(islice(source, 50_000)), [])):
        records = [record for each in chunk for record in RECORDS["tacred"](each)]
        table = pa.Table.from_pylist([each | {"relation": LABELS.index(each["relation"])} for each in records])
        pq.write_table(
            table.replace_schema_metadata({"huggingface": about}), folder / f"train-{shard:05}-of-99999.parquet"
        )


def write_brat(folder: Path, source: Iterator[Sentence]) -> None:
    for number, document in enumerate(iter(lambda: list(islice(source, SENTENCES_A_DOCUMENT)), [])):
        lines, offset = [], 0
        for at, each in enumerate(document):
            lines += [f"T{at}{e.number}\tE {offset + e.start} {offset + e.end}\t{e.name}" for e in each.entities]
            lines += [f"R{at}{t.number}\t{r} Arg1:T{at}{h.number} Arg2:T{at}{t.number}" for h, t, r in each.relations]
            offset += len(each.text) + 1
        (folder / f"{number}.txt").write_text("\n".join(each.text for each in document), newline="")
        (folder / f"{number}.ann").write_text("\n".join(lines))


WRITERS = {"table": write_table, "hugging-face": write_hugging_face, "brat": write_brat}


def measure(name: str, examples: int) -> dict[str, float]:
    folder, source = WORK / "reading", sentences(examples // RELATIONS)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if name in WRITERS:
        WRITERS[name](folder, source)
    else:
        with (folder / "records.jsonl").open("w") as file:
            file.writelines(json.dumps(record) + "\n" for each in source for record in RECORDS[name](each))
    found, cost = output_and_cost(f"check {folder.name} --json", WORK)
    assert json.loads(found)["examples"] == examples, name
    shutil.rmtree(folder)
    return cost


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 500_000
    names = dict.fromkeys(["table", *(sys.argv[2:] or [*RECORDS, *WRITERS])])
    results = pd.DataFrame({name: measure(name, size) for name in names}).T
    show(
        f"check of {size:,} examples",
        results.assign(**{"CPU, times a table's": results["CPU seconds"] / results["CPU seconds"]["table"]}),
    )
