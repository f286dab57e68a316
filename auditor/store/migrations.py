"""The database's formats. Each is a step from the one before, and a new database takes them all.

A step spells records out as its own format has them, whatever they later become.
"""

import hashlib
import json
import sqlite3
from pathlib import Path
from typing import Any

from auditor.files.writing import remove

FORMAT_1 = """
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('category', 'estimate')),
    label TEXT NOT NULL,
    prediction TEXT NOT NULL,
    seed INTEGER NOT NULL,
    run TEXT NOT NULL,
    design TEXT NOT NULL,
    strata BLOB NOT NULL,
    created TEXT NOT NULL,
    UNIQUE (kind, label, prediction, seed, run)
);
CREATE TABLE sampled (
    sample INTEGER NOT NULL REFERENCES samples,
    position INTEGER NOT NULL,
    example TEXT NOT NULL,
    PRIMARY KEY (sample, position)
);
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY,
    example TEXT NOT NULL,
    reviewer TEXT NOT NULL,
    status TEXT NOT NULL,
    holds TEXT NOT NULL,
    rejected TEXT NOT NULL,
    complete INTEGER NOT NULL,
    note TEXT NOT NULL,
    through TEXT NOT NULL,
    adjudicates INTEGER NOT NULL,
    source TEXT NOT NULL,
    created TEXT NOT NULL,
    withdrawn TEXT
);
CREATE INDEX verdicts_by_example ON verdicts (example)
"""
FORMAT_2 = """
CREATE TABLE tables (name TEXT PRIMARY KEY, digest TEXT NOT NULL, content BLOB NOT NULL);
ALTER TABLE samples ADD sizes TEXT NOT NULL DEFAULT '[]';
ALTER TABLE verdicts ADD origin TEXT NOT NULL DEFAULT '';
ALTER TABLE verdicts ADD recording TEXT NOT NULL DEFAULT '';
ALTER TABLE verdicts ADD doubt REAL;
ALTER TABLE verdicts ADD version TEXT NOT NULL DEFAULT '';
ALTER TABLE verdicts ADD sentence TEXT NOT NULL DEFAULT '';
ALTER TABLE verdicts ADD label TEXT NOT NULL DEFAULT ''
"""
FORMAT_3 = """
ALTER TABLE verdicts ADD queue TEXT NOT NULL DEFAULT ''
"""
FORMAT_4 = """
ALTER TABLE verdicts ADD unsure_of TEXT NOT NULL DEFAULT '[]';
ALTER TABLE verdicts ADD look TEXT NOT NULL DEFAULT '';
ALTER TABLE verdicts ADD replaces INTEGER NOT NULL DEFAULT 1
"""
DEFAULT_READER = {"model": "cross-encoder/nli-MiniLM2-L6-H768", "budget": 50_000}  # format 1 stored it unasked
Json = dict[str, Any]


def _to_format_1(connection: sqlite3.Connection, folder: Path) -> None:
    _execute(connection, FORMAT_1)


def _to_format_2(connection: sqlite3.Connection, folder: Path) -> None:
    """Typed records, and tables inside the database."""
    _execute(connection, FORMAT_2)
    old = {name: json.loads(value) for name, value in connection.execute("SELECT * FROM state")}
    connection.execute("DELETE FROM state")
    if "dataset" in old:
        records = [(name, json.dumps(record)) for name, record in _records(old).items()]
        connection.executemany("INSERT INTO state VALUES (?, ?)", records)
        _move_tables(connection, folder, old)
    connection.execute("UPDATE samples SET sizes = (SELECT json_array(count(*)) FROM sampled WHERE sample = id)")
    if (experiments := folder / "runs" / "experiments").exists():
        experiments.rename(folder / "experiments")


def _to_format_3(connection: sqlite3.Connection, folder: Path) -> None:
    """A verdict's queue, which the page had written into its recording as `page QUEUE TOKEN`."""
    _execute(connection, FORMAT_3)
    from_page = connection.execute("SELECT id, recording FROM verdicts WHERE recording GLOB 'page *'").fetchall()
    queues = [(recording.split()[1], id) for id, recording in from_page]
    connection.executemany("UPDATE verdicts SET queue = ? WHERE id = ?", queues)


def _to_format_4(connection: sqlite3.Connection, folder: Path) -> None:
    """Answers add up, claim by claim. Each one that is already stored took the place of its reviewer's last."""
    _execute(connection, FORMAT_4)


STEPS = [_to_format_1, _to_format_2, _to_format_3, _to_format_4]
FORMAT_VERSION = len(STEPS)


def format_version(connection: sqlite3.Connection) -> int:
    """0 for an empty file."""
    return connection.execute("PRAGMA user_version").fetchone()[0]


def migrate(connection: sqlite3.Connection, folder: Path) -> None:
    """One transaction, so that an interruption leaves the old format as it was."""
    if 0 < format_version(connection) < 4:
        _erase_contact(connection, folder)
    connection.execute("BEGIN IMMEDIATE")
    found = format_version(connection)  # only now, since another command may have been quicker
    for version, step in enumerate(STEPS[found:], found + 1):
        step(connection, folder)
        connection.execute(f"PRAGMA user_version = {version}")
    connection.execute("COMMIT")
    if found == 1:
        remove(folder / "tables")  # they are in the database now


def _erase_contact(connection: sqlite3.Connection, folder: Path) -> None:
    """Earlier formats kept the user's address here, and with each of Wikidata's cached replies.

    Only VACUUM clears the bytes of deleted rows, and it cannot be part of a transaction.
    """
    connection.execute("DELETE FROM state WHERE name = 'contact'")
    connection.execute("VACUUM")
    for cache in ("replies", "answers"):
        for path in (folder / "wikidata").glob(f"{cache}.sqlite*"):  # with any journal
            remove(path)


def _execute(connection: sqlite3.Connection, script: str) -> None:
    """`executescript` would commit."""
    for statement in script.split(";"):
        connection.execute(statement)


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
        if path.is_file() and (content := path.read_bytes()).endswith(b"PAR1"):  # as a whole Parquet file does
            row = name, hashlib.sha256(content).hexdigest(), content
            connection.execute("INSERT INTO tables VALUES (?, ?, ?)", row)
