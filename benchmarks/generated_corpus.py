"""A corpus of the Wikidata corpus's size, shape and label counts: real sentences, varied, with random labels."""

import ast
import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import WORK, data_path

SENTENCES = {"training": 372_059, "held-out": 360_334}
PAIRS_PER_SENTENCE = 740_963 / 360_334
ENTITIES = 500_000
AGREEMENT = 0.856


def corpus(share: float) -> Path:
    """A folder with this share of the corpus, and nothing that an earlier run wrote."""
    generated, folder = WORK / f"generated-{share}", WORK / f"corpus-{share}"
    if not (generated / "types.csv").exists():
        shutil.rmtree(generated, ignore_errors=True)
        generate(generated, share)
    shutil.rmtree(folder, ignore_errors=True)
    return shutil.copytree(generated, folder)


def generate(folder: Path, share: float) -> None:
    """Writes `corpus/`, `predictions.parquet` with a probability for each of the 352 labels, and `types.csv`."""
    (folder / "corpus").mkdir(parents=True)
    counts = ast.literal_eval(data_path("formats/sorokin/relation_statistics.txt").read_text())
    labels, shares = list(counts), np.array(list(counts.values())) / sum(counts.values())
    models = [
        each["tokens"]
        for each in json.loads(data_path("formats/sorokin/sample.json").read_text())
        if len(each["tokens"]) > 7
    ]
    words, random = sorted({word for tokens in models for word in tokens if word.isalpha()}), np.random.default_rng(0)
    entities = int(ENTITIES * share)
    for split, full_size in SENTENCES.items():
        size = int(full_size * share)
        # Two entities give one pair and three give three.
        vertex_counts = 2 + (random.random(size) < (PAIRS_PER_SENTENCE - 1) / 2)
        given = random.choice(len(labels), (size, 3), p=shares)
        items = (entities ** random.random((size, 3))).astype(int)
        sentences, ids, codes = [], [], []
        for number, count in enumerate(vertex_counts.tolist()):
            tokens = list(models[number % len(models)])
            places = [[2 * int(at), 2 * int(at) + 1] for at in random.permutation(len(tokens) // 2)[:count]]
            for (first, _), word in zip(places, random.integers(len(words), size=count), strict=True):
                tokens[first] = words[word]
            fixed = {
                "namedEntity": True,
                "pos": "NP",
                "numericalValue": 0.0,
                "variable": False,
                "unique": False,
                "type": "LEXICAL",
            }
            vertices = [
                {"kbID": f"Q{item}", "lexicalInput": " ".join(tokens[at[0] : at[1] + 1]), "tokenpositions": at, **fixed}
                for item, at in zip(items[number], places, strict=False)
            ]
            pairs = [(0, 1), (2, 1), (0, 2)][: 2 * count - 3]
            edges = [
                {"kbID": labels[code], "left": places[a], "right": places[b]}
                for code, (a, b) in zip(given[number], pairs, strict=False)
            ]
            sentences.append(msgspec.json.encode({"tokens": tokens, "vertexSet": vertices, "edgeSet": edges}))
            ids += [f"s{number}e{edge}" for edge in range(len(edges))]
            codes += given[number, : len(edges)].tolist()
        (folder / "corpus" / f"semantic-graphs-filtered-{split}.02_06.json").write_bytes(
            b"[" + b",".join(sentences) + b"]"
        )
    types = "".join(f"Q{item},{words[item % 500]}\n" for item in range(entities + 1))
    _write_predictions(folder / "predictions.parquet", ids, np.array(codes), labels, shares)
    (folder / "types.csv").write_text("entity,type\n" + types)


def _write_predictions(path: Path, ids: list[str], codes: np.ndarray, labels: list[str], shares: np.ndarray) -> None:
    random = np.random.default_rng(1)
    schema = pa.schema([("id", pa.string()), *((label, pa.float32()) for label in labels)])
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, len(ids), 50_000):
            own = codes[start : start + 50_000]
            predicted = np.where(
                random.random(len(own)) < AGREEMENT, own, random.choice(len(labels), len(own), p=shares)
            )
            weights = random.random((len(labels), len(own)), np.float32) / 1000
            weights[predicted, np.arange(len(own))] += random.uniform(0.2, 3, len(own))
            writer.write_table(pa.table([ids[start : start + 50_000], *(weights / weights.sum(0))], schema=schema))
