"""What every kind of file is read into: numbered records."""

import ast
import codecs
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Protocol

import msgspec

from auditor.errors import AuditorError
from auditor.files.sources import Source

Record = dict[str, Any]
RecordsByRow = Mapping[int, list[Any]]  # by row, the records that take its place
IsHeader = Callable[[set[str]], bool]

# UTF-32's mark starts with UTF-16's, so it comes first.
BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}
NAME_THE_ENCODING = "Name its encoding, as in --encoding windows-1252, or save it as UTF-8."


class WrongEncoding(AuditorError):
    """A file that is not text in the encoding in which it was read. `cause` says where."""

    def __init__(self, cause: str, fix: str = NAME_THE_ENCODING) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause = cause


class BadLine(str):
    """In place of a record: the text of a line that does not parse."""

    problem = "the line is not valid JSON"


class Container(Protocol):
    @property
    def suffix(self) -> str:
        """The usual one for this kind of file."""

    def records(self) -> Iterator[tuple[int, Any]]:
        """Each record, with the row number by which a user would find it."""

    def rewritten(self, changes: RecordsByRow) -> bytes:
        """The file, with the given rows replaced."""


@lru_cache(maxsize=4096)
def column_name(heading: object) -> str:
    """`Head Start` and `head-start` both name the column `head_start`."""
    return re.sub(r"[\s-]+", "_", str(heading).strip().casefold())


def decode_text(source: Source, data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that writes it back: its byte-order mark's, or else the one named, or else UTF-8."""
    marked = (name for marks, name in BYTE_ORDER_MARKS.items() if data.startswith(marks))
    encoding = next(marked, encoding or "UTF-8")
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise WrongEncoding(f"{source}, line {line} is not text in {encoding}.") from None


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
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if "utf-8" in str(error).casefold():
            raise WrongEncoding(f"{place} is not text in UTF-8.") from None
        raise AuditorError(f"{place} is not valid JSON: {error}.") from None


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
