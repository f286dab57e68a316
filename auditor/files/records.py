"""What every kind of file is read into: numbered records."""

import ast
import codecs
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Protocol

import msgspec

from auditor.errors import AuditorError
from auditor.files.sources import Source

Record = dict[str, Any]
Replacements = Mapping[int, list[Any]]  # by row, the records that take its place
IsHeader = Callable[[set[str]], bool]

GARBLED = "Ã[\u00a0-\u00bf]|â€|[À-ÿ]{4}"  # UTF-8, or another alphabet, that is taken for Windows-1252
OTHER_ENCODINGS = ["utf_16", "cp1252"]  # what spreadsheets save, besides UTF-8
NAME_THE_ENCODING = "Save it as UTF-8, or name a dataset's encoding, as in --encoding windows-1251."


class Container(Protocol):
    @property
    def suffix(self) -> str:
        """The usual one for this kind of file."""

    def records(self) -> Iterator[tuple[int, Any]]:
        """Each record, with the row number by which a user would find it."""

    def rewritten(self, changes: Replacements) -> bytes:
        """The file, with the given rows replaced."""


@lru_cache(maxsize=4096)
def column_name(heading: object) -> str:
    """`Head Start` and `head-start` both name the column `head_start`."""
    return re.sub(r"[\s-]+", "_", str(heading).strip().casefold())


def decode_text(source: Source, data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that writes it back."""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except UnicodeError:
            raise AuditorError(f"{source} is not text in {encoding}. {NAME_THE_ENCODING}") from None
    with suppress(UnicodeDecodeError):  # valid UTF-8 is no accident, though a guess may prefer another reading of it
        encoding = "utf_8_sig" if data.startswith(codecs.BOM_UTF8) else "utf_8"
        return data.decode(encoding), encoding
    import charset_normalizer

    found = charset_normalizer.from_bytes(data, cp_isolation=OTHER_ENCODINGS, preemptive_behaviour=False).best()
    if found is None or (found.encoding == "cp1252" and re.search(GARBLED, str(found))):
        raise AuditorError(f"{source} is not text in one known encoding. {NAME_THE_ENCODING}")
    return str(found), found.encoding


def encode_text(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise AuditorError(
            f"The dataset's encoding, {encoding}, cannot hold {text[error.start : error.end]!r}. Use --patch."
        ) from None


def decode_json(data: bytes | memoryview | msgspec.Raw, place: object, shape: Any = Any) -> Any:
    try:
        return msgspec.json.decode(data, type=shape)
    except RecursionError:
        raise AuditorError(f"{place} is nested deeper than the limit of about 1,000 levels.") from None
    except msgspec.ValidationError as error:
        raise AuditorError(f"{place} does not have the expected shape: {error}.") from None
    except msgspec.DecodeError as error:
        raise AuditorError(f"{place} is not valid JSON: {error}.") from None
    except UnicodeDecodeError:
        raise AuditorError(f"{place} is not valid JSON in UTF-8. {NAME_THE_ENCODING}") from None


def literal(value: Any) -> Any:
    """The list or object that a text spells, in JSON or as Python prints it. Anything else is left as it is."""
    if not isinstance(value, str) or not value.startswith(("[", "{", "(")):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(value)
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            return value
