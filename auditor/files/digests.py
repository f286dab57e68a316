"""Short names for content, by which stored work is known to be current."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

PACKAGE = Path(__file__).parents[1]


def digest(*parts: Any) -> str:
    """A short name for whatever is computed from `parts`."""
    plain = msgspec.to_builtins(parts, enc_hook=str)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_digest(*names: str) -> str:
    """Of these packages or modules of ours, with their data files."""
    paths = (path for name in names for path in sorted([PACKAGE / name, *(PACKAGE / name).rglob("*")]))
    return digest([checksum(path) for path in paths if path.is_file() and path.suffix != ".pyc"])


def model_identity(name: str) -> str:
    """A hub model's name, or what tells one content of a local model's folder from another."""
    if not (folder := Path(name)).is_dir():
        return name
    return digest({path.name: checksum(path) for path in folder.iterdir() if path.is_file()})
