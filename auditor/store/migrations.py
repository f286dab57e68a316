"""Bringing an audit of format 1 up to date. Records are spelled out as format 2 has them, whatever they become."""

import hashlib
import json
import sqlite3
from pathlib import Path
from typing import Any

from auditor.files.writing import remove
from auditor.store.artifacts import is_whole, seal
from auditor.store.database import Database, extend_schema, format_version

DEFAULT_READER = {"model": "cross-encoder/nli-MiniLM2-L6-H768", "budget": 50_000}  # stored even when not chosen
Json = dict[str, Any]


def migrate(database: Database) -> None:
    """One transaction, so that an interruption leaves format 1 as it was."""
    folder = database.path.parent
    with database.transaction() as connection:
        if format_version(connection) != 1:
            return  # another command was quicker
        extend_schema(connection)
        old = {name: json.loads(value) for name, value in connection.execute("SELECT * FROM state")}
        connection.execute("DELETE FROM state")
        if "dataset" in old:
            records = [(name, json.dumps(record)) for name, record in _records(old).items()]
            connection.executemany("INSERT INTO state VALUES (?, ?)", records)
            _move_tables(connection, folder, old)
            _seal_results(folder, old)
        connection.execute("UPDATE samples SET sizes = (SELECT json_array(count(*)) FROM sampled WHERE sample = id)")
    if (experiments := folder / "runs" / "experiments").exists():
        experiments.rename(folder / "experiments")
    remove(folder / "tables")


def _records(old: Json) -> dict[str, Json]:
    dataset, choice = old["dataset"], old.get("entailment_choice", {})
    source = dataset.get("origin", {"dataset": "table.parquet"})
    options = {name: source[name] for name in ("data", "format", "patches") if name in source}
    in_memory = source["dataset"] == "table.parquet"
    origin = {
        "named": None if in_memory else source["dataset"],
        "options": options | {"split": dataset["split"], "negative": dataset.get("chosen_negative")},
        "checksums": dataset.get("checksums", []),
        "paths": [] if in_memory else dataset["inputs"],
    }
    records = {
        "dataset": {"origin": origin, "key": dataset["key"], "description": dataset},
        "reader": {name: value for name, value in choice.items() if value != DEFAULT_READER[name]},
        "own_relations": {"details": old.get("user_relations", {})},
        "fetched": {"details": old.get("fetched_relations", {}), "links": old.get("property_links", {})},
        "experiments": {"results": old.get("experiments", {})},
    }
    if old.get("synthetic"):
        records["synthetic"] = {}
    if "run" in old:
        records["predictions"] = {"key": old["run"]["key"], "recipe": _recipe(dataset, old["run"])}
    if "credit" in old:
        records["credit"] = old["credit"]
    return records


def _recipe(dataset: Json, run: Json) -> Json:
    source: Json
    if run["method"] == "imported":
        source = {"type": "Files", "paths": run["inputs"], "content": None}
    elif run["method"] == "loaded":
        source = {"type": "Loaded", "folder": run["model"], "weights": run["weights"]}
    else:
        source = {"type": "Trained", "settings": run["settings"], "encoder": run["settings"]["encoder"]}
    examples = [dataset["fingerprint"], dataset["negative"], (dataset["training"] or {}).get("checksum")]
    return {"examples": examples, "types": run.get("types"), "source": source}


def _move_tables(connection: sqlite3.Connection, folder: Path, old: Json) -> None:
    files = {
        table: folder / "tables" / f"{name}-{old[name]['key']}.parquet"
        for name, table in (("types", "types"), ("statements", "statements"), ("credit", "credited_words"))
        if name in old
    }
    if not old["dataset"]["has_text"]:
        files["labels"] = folder / "data" / old["dataset"]["key"] / "examples.parquet"
    for name, path in files.items():
        if _is_sound(path):
            content = path.read_bytes()
            row = name, hashlib.sha256(content).hexdigest(), content
            connection.execute("INSERT INTO tables VALUES (?, ?, ?)", row)


def _seal_results(folder: Path, old: Json) -> None:
    for parent, name, main in (("data", "dataset", "examples"), ("runs", "run", "predictions")):
        result = folder / parent / old.get(name, {}).get("key", "none")
        if _is_sound(result / f"{main}.parquet") and not is_whole(result):
            seal(result)


def _is_sound(parquet: Path) -> bool:
    return parquet.is_file() and parquet.read_bytes().endswith(b"PAR1")
