"""The same two facts in every format, and ways to read and release them without an audit."""

import json
from pathlib import Path
from tempfile import mkdtemp
from unittest import mock

import pandas as pd
import pyarrow as pa
from bioc import biocjson, biocxml
from helpers import row

from auditor.corpus.checks import examples_as_read
from auditor.corpus.correcting import Snapshot
from auditor.corpus.datasets import opened, read_splits
from auditor.corpus.examples import mentions
from auditor.corpus.formats import FORMATS
from auditor.corpus.options import DataOptions
from auditor.corpus.snapshots import take_snapshot
from auditor.files.columnar import columnar_bytes
from auditor.files.outputs import Outputs
from auditor.files.sources import zipped
from auditor.progress import SILENT

CASES = Path(__file__).parents[1] / "data" / "cases"
SENTENCES = [["🙂", "Ulm", "lies", "in", "Germany"], ["In", "Pisa", "Galileo", "Galilei", "was", "born"]]
FACTS = [((1, 2), (4, 5), "P17"), ((2, 4), (1, 2), "P19")]
EACH = [(words, *fact) for words, fact in zip(SENTENCES, FACTS, strict=True)]
TABLE = pd.DataFrame(
    row(" ".join(w), " ".join(w[slice(*h)]), " ".join(w[slice(*t)]), r, extra="kept") for w, h, t, r in EACH
)
NAMED = TABLE.assign(head=mentions(TABLE, "head"), tail=mentions(TABLE, "tail"))
TACRED = [
    {"id": f"t{r}", "docid": "d", "token": w, "relation": r, "subj_type": "A", "obj_type": "B"}
    | {"subj_start": h[0], "subj_end": h[1] - 1, "obj_start": t[0], "obj_end": t[1] - 1}
    for w, h, t, r in EACH
]
CONLL04 = [
    {
        "tokens": w,
        "entities": [{"type": "E", "start": s, "end": e} for s, e in (t, h)],
        "relations": [{"type": r, "head": 1, "tail": 0}],
    }
    for w, h, t, r in EACH
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def roles(example):
    yield "subject", example.head, example.head_start, example.head_end
    yield "object", example.tail, example.tail_start, example.tail_end


def with_classes(records, column):
    """Parquet as Hugging Face writes it."""
    names = sorted({record[column] for record in records})
    table = pa.Table.from_pylist([record | {column: names.index(record[column])} for record in records])
    about = {"info": {"features": {column: {"names": names, "_type": "ClassLabel"}}}}
    return columnar_bytes(table.replace_schema_metadata({"huggingface": json.dumps(about)}), ".parquet")


def xlsx():
    TABLE.to_excel("made.xlsx", index=False, startrow=2)
    return Path("made.xlsx").read_bytes()


def bioc_json(by_concept=True):
    def relation(e):
        if by_concept:
            return {"id": "R0", "infons": {"entity1": "subject", "entity2": "object", "type": e.label}}
        nodes = [{"refid": str(e.tail_start), "role": "Arg2"}, {"refid": str(e.head_start), "role": "Arg1"}]
        return {"id": "R0", "infons": {"type": e.label}, "nodes": nodes}

    def annotations(e):
        return [
            {"id": str(start), "infons": {"identifier": key, "type": "E"}, "text": name}
            | {"locations": [{"offset": start, "length": end - start}]}
            for key, name, start, end in roles(e)
        ]

    documents = [
        {"id": e.label, "passages": [{"offset": 0, "text": e.text, "annotations": annotations(e)}]}
        | {"relations": [relation(e)]}
        for e in NAMED.itertuples()
    ]
    return {"source": "made up", "documents": documents}


def bioc_xml(by_concept=True):
    """As the `bioc` package writes it."""
    blank = {"infons": {}, "annotations": [], "relations": [], "sentences": [], "nodes": [], "date": "", "key": ""}
    whole = json.loads(
        json.dumps(bioc_json(by_concept)), object_hook=lambda part: blank | part if "type" not in part else part
    )
    return biocxml.dumps(biocjson.loads(json.dumps(whole)))


def bigbio(by_concept):
    return lines(
        {
            "id": e.label,
            "passages": [{"id": f"{e.label}p", "text": [e.text], "offsets": [[0, len(e.text)]]}],
            "entities": [
                {"id": f"{e.label}{key}", "type": "E", "text": [name], "offsets": [[start, end]]}
                | {"normalized": [{"db_name": "MESH", "db_id": key}] if by_concept else []}
                for key, name, start, end in roles(e)
            ],
            "relations": [
                {"id": f"{e.label}r", "type": e.label, "arg1_id": f"{e.label}subject", "arg2_id": f"{e.label}object"}
            ],
        }
        for e in NAMED.itertuples()
    )


def chemprot(group=""):
    examples = list(NAMED.itertuples())
    tables = {
        "abstracts": [f"{e.Index}\t{e.text}\tAn abstract.\n" for e in examples],
        "entities": [
            f"{e.Index}\tT{start}\tE\t{start}\t{end}\t{name}\n" for e in examples for _, name, start, end in roles(e)
        ],
        "relations": [f"{e.Index}\t{group}{e.label}\tArg1:T{e.head_start}\tArg2:T{e.tail_start}\n" for e in examples],
    }
    return zipped({f"set_{name}.tsv": "".join(rows).encode() for name, rows in tables.items()})


FILES = {
    "pubtator": lambda: "\n".join(
        f"{e.Index}|t|{e.text}\n{e.Index}|a|An abstract.\n"
        + "".join(f"{e.Index}\t{start}\t{end}\t{name}\tE\t{key}\n" for key, name, start, end in roles(e))
        + f"{e.Index}\t{e.label}\tsubject\tobject\n"
        for e in NAMED.itertuples()
    ),
    "bioc-json": bioc_json,
    "bioc-json-mentions": lambda: bioc_json(by_concept=False),
    "bioc-xml": bioc_xml,
    "bioc-xml-mentions": lambda: bioc_xml(by_concept=False),
    "bigbio": lambda: bigbio(by_concept=True),
    "bigbio-mentions": lambda: bigbio(by_concept=False),
    "bigbio-parquet": lambda: pd.DataFrame(map(json.loads, bigbio(by_concept=True).splitlines())).to_parquet(),
    "drugprot": chemprot,
    "chemprot": lambda: chemprot("CPR:4\tY \t"),
    "wikidata": lambda: [
        {"tokens": w, "vertexSet": [], "edgeSet": [{"kbID": r, "left": [*range(*h)], "right": [*range(*t)]}]}
        for w, h, t, r in EACH
    ],
    "tacred": lambda: TACRED,
    "conll04": lambda: CONLL04,
    "conll04-parquet": lambda: pd.DataFrame(CONLL04).to_parquet(),
    "opennre": lambda: lines({"token": w, "h": {"pos": h}, "t": {"pos": t}, "relation": r} for w, h, t, r in EACH),
    "opennre-text": lambda: lines(
        {
            "text": e.text,
            "h": {"pos": [e.head_start, e.head_end]},
            "t": {"pos": [e.tail_start, e.tail_end]},
            "relation": e.label,
        }
        for e in TABLE.itertuples()
    ),
    "fewrel": lambda: {
        r: [{"tokens": w, "h": ["h", "Q1", [[*range(*h)]]], "t": ["t", "Q2", [[*range(*t)]]]}] for w, h, t, r in EACH
    },
    "docred": lambda: [
        {
            "title": r,
            "sents": [w],
            "vertexSet": [[{"sent_id": 0, "pos": span}] for span in (h, t)],
            "labels": [{"h": 0, "t": 1, "r": r}],
        }
        for w, h, t, r in EACH
    ],
    "semeval": lambda: (
        '1\t"🙂 <e1>Ulm</e1> lies in <e2>Germany</e2>"\r\nP17\r\nComment: x\r\n\r\n'
        '2\t"In <e2>Pisa</e2> <e1>Galileo Galilei</e1> was born"\r\nP19\r\nComment:\r\n\r\n'
    ),
    "csv": lambda: TABLE.to_csv(index=False),
    "tsv": lambda: TABLE.to_csv(index=False, sep="\t"),
    "jsonl": lambda: TABLE.to_json(orient="records", lines=True),
    "parquet": TABLE.to_parquet,
    "xlsx": xlsx,
    "table-names": lambda: NAMED[["text", "head", "tail", "label"]].to_csv(index=False),
    "table-markers": lambda: (
        "P17\t🙂 <e1> Ulm </e1> lies in <e2> Germany </e2>\nP19\tIn <e2>Pisa</e2> <e1>Galileo Galilei</e1> was born\n"
    ),
    "table-classes": lambda: with_classes(TABLE.to_dict("records"), "label"),
    "tacred-hugging-face": lambda: with_classes(
        [each | {"subj_end": each["subj_end"] + 1, "obj_end": each["obj_end"] + 1} for each in TACRED], "relation"
    ),
    "opennre-printed": lambda: "".join(
        f"{ {'token': w, 'h': {'pos': [*h]}, 't': {'pos': [*t]}, 'relation': r}!r}\n" for w, h, t, r in EACH
    ),
    "klue": lambda: [
        {"sentence": e.text, "label": e.label}
        | {
            f"{key}_entity": {"word": name, "start_idx": start, "end_idx": end - 1}
            for key, name, start, end in roles(e)
        }
        for e in NAMED.itertuples()
    ],
    "fewrel-hugging-face": lambda: pd.DataFrame(
        {"tokens": w, "relation": r, "names": ["a name"]}
        | {key: {"text": "", "type": "Q1", "indices": [[*range(*span)]]} for key, span in (("head", h), ("tail", t))}
        for w, h, t, r in EACH
    ).to_parquet(),
    "docred-hugging-face": lambda: pd.DataFrame(
        each | {"labels": {"head": [0], "tail": [1], "relation_id": [r], "relation_text": ["x"], "evidence": [[0]]}}
        for each, r in zip(FILES["docred"](), TABLE["label"], strict=True)
    ).to_parquet(),
    "triples-casrel": lambda: [
        {"text": e.text, "triple_list": [[e.head, e.label, e.tail]]} for e in NAMED.itertuples()
    ],
    "triples-tplinker": lambda: [
        {
            "text": e.text,
            "relation_list": [
                {"subject": e.head, "object": e.tail, "predicate": e.label}
                | {"subj_char_span": [e.head_start, e.head_end], "obj_char_span": [e.tail_start, e.tail_end]}
            ],
            "entity_list": [{"text": name, "char_span": [start, end]} for _, name, start, end in roles(e)],
        }
        for e in NAMED.itertuples()
    ],
    "triples-cotype": lambda: lines(
        {"sentText": e.text, "relationMentions": [{"em1Text": e.head, "em2Text": e.tail, "label": e.label}]}
        for e in NAMED.itertuples()
    ),
    "triples-duie": lambda: lines(
        {"text": e.text, "spo_list": [{"subject": e.head, "predicate": e.label, "object": {"@value": e.tail}}]}
        for e in NAMED.itertuples()
    ),
    "triples-etl-span": lambda: [
        {"tokens": w, "spo_list": [["", r, ""]], "spo_details": [[*h, "A", r, *t, "B"]]} for w, h, t, r in EACH
    ],
    "dygie": lambda: lines(
        {
            "sentences": [["So", "."], w],
            "ner": [[], [[start + 2, end + 1, "E"] for start, end in (h, t)]],
            "relations": [[], [[h[0] + 2, h[1] + 1, t[0] + 2, t[1] + 1, r]]],
        }
        for w, h, t, r in EACH
    ),
    "crossre": lambda: lines(
        {
            "sentence": w,
            "ner": [[start, end - 1, "E"] for start, end in (h, t)],
            "relations": [[h[0], h[1] - 1, t[0], t[1] - 1, r, "", False, False]],
        }
        for w, h, t, r in EACH
    ),
    "wikizsl": lambda: lines(
        {"triplets": [{"tokens": w, "head": [*range(*h)], "tail": [*range(*t)], "label": r}]} for w, h, t, r in EACH
    ),
    "label-studio": lambda: [
        {
            "data": {"source": "a title that is longer than the sentence itself is", "body": e.text},
            "annotations": [
                {
                    "result": [
                        {"id": key, "type": "labels", "value": {"start": start, "end": end, "text": name}}
                        for key, name, start, end in roles(e)
                    ]
                    + [{"type": "relation", "from_id": "object", "to_id": "subject", "direction": "left"} | labels]
                }
            ],
        }
        for e in NAMED.itertuples()
        for labels in [{"labels": [e.label]}]
    ],
    "doccano": lambda: lines(
        {
            "text": e.text,
            "entities": [{"id": start, "start_offset": start, "end_offset": end} for *_, start, end in roles(e)],
            "relations": [{"id": 1, "from_id": e.head_start, "to_id": e.tail_start, "type": e.label}],
        }
        for e in NAMED.itertuples()
    ),
    "prodigy": lambda: lines(
        {
            "text": e.text,
            "relations": [
                {"head_span": {"start": e.head_start, "end": e.head_end}, "label": e.label}
                | {"child_span": {"start": e.tail_start, "end": e.tail_end}}
            ],
            "answer": "accept",
        }
        for e in NAMED.itertuples()
    ),
    "nyt10m": lambda: lines(
        {"text": e.text, "relations": [e.label], "hpos": [e.head_start, e.head_end], "tpos": [e.tail_start, e.tail_end]}
        for e in NAMED.itertuples()
    ),
    "dialogre": lambda: [
        [[e.text], [{"x": e.head, "y": e.tail, "r": [e.label], "rid": [1], "t": [""]}]] for e in NAMED.itertuples()
    ],
    "brat": lambda: zipped(
        {f"{e.label}.txt": f"A title\n\n{e.text}\n".encode() for e in NAMED.itertuples()}
        | {
            f"{e.label}.ann": (
                "".join(f"T{start}\tE {start + 9} {end + 9}\t{name}\n" for _, name, start, end in roles(e))
                + f"R1\t{e.label} Arg1:T{e.head_start} Arg2:T{e.tail_start}\n"
            ).encode()
            for e in NAMED.itertuples()
        }
    ),
}
LIST_ENTITIES = [name for name in FILES if name.startswith(("wiki", "conll04", "triples", "label", "docc"))]
LIST_ENTITIES += ["prodigy", "brat", "crossre"]
DOCUMENTS = [name for name in FILES if name.startswith(("docred", "dygie", "pubtator", "bi", "drugprot", "chemprot"))]
ZIPPED = ["brat", "drugprot", "chemprot"]
HOLD_SEVERAL = [name for name in FILES if not name.startswith("semeval")]


def by_sentence():
    """Inside it, documents are read as the releases before whole documents read them."""
    return mock.patch.dict(FORMATS, {name: each.by_sentence for name, each in FORMATS.items() if each.by_sentence})


def read(dataset, progress=SILENT, **options):
    return examples_as_read(read_splits(dataset, DataOptions(**options), progress)[0])


def facts(dataset, **options):
    examples = read(dataset, **options).query("label != 'P0'")
    return sorted(zip(examples["head"], examples["label"], examples["tail"], strict=True))


def snapshot(dataset, **options):
    folder, options = Path(mkdtemp(dir=".")), DataOptions(**options)
    with opened(dataset, options) as found:
        return Snapshot(folder, take_snapshot(found, options, folder, SILENT))


def release(dataset, corrections, removed=(), output="output", patch=False, **options):
    """Writes the release, and returns its notices."""
    taken = snapshot(dataset, **options)
    made = (taken.patch if patch else taken.corrected)(corrections | dict.fromkeys(removed), Path(output))
    Outputs().write(made.files)
    return " ".join(made.notices)
