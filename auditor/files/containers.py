"""Telling from a file's content which kind it is: Parquet or Arrow, xlsx, JSON of some shape, or delimited text.

Datasets, predictions and verdicts are all opened here.
"""

import codecs
import re
from collections.abc import Callable
from itertools import islice

import msgspec

from auditor.errors import AuditorError
from auditor.files import limits
from auditor.files.columnar import MAGIC, Columnar
from auditor.files.grids import Delimited, Workbook
from auditor.files.json_files import JsonArray, JsonGroups, JsonLines, PythonLines
from auditor.files.records import Container, IsHeader, Record, column_name, decode_json, decode_text
from auditor.files.sources import Source

LARGEST_LONE_RECORD = 2**22
ZIP = b"PK\x03\x04"
LATE_JSON = re.compile(r'\n(\[?\s*\{\s*"[^"\n]*"\s*:)')


def open_container(
    source: Source,
    data: bytes,
    is_header: IsHeader,
    *,
    encoding: str | None = None,
    is_record: Callable[[Record], bool] | None = None,
) -> Container | None:
    """None if the file is empty. A grid in which no header was found has an empty `header`."""
    unmarked = data.removeprefix(codecs.BOM_UTF8)
    if not unmarked or unmarked.isspace():
        return None
    if data.startswith(MAGIC):
        return Columnar(source, data)
    if data.startswith(ZIP):
        workbook = Workbook(source, data)
        workbook.find_header(is_header)
        return workbook
    is_record = is_record or (lambda record: is_header(set(map(column_name, record))))
    if not encoding and (container := _json_container(source, unmarked, is_record)):
        return container
    text, encoding = decode_text(source, data, encoding)
    if re.match(r"\s*\{\s*'", text):
        return PythonLines(source, text.encode().splitlines(keepends=True))
    if container := _json_container(source, text.encode(), is_record):
        return container
    if not text.strip():
        return None
    grid = Delimited(source, text, encoding)
    if not grid.find_header(is_header) and (late := LATE_JSON.search(text, 0, 1000)):
        row = text.count("\n", 0, late.start(1)) + 1
        raise AuditorError(f"{source} has JSON from row {row} on, and other text above it. Remove that text.")
    return grid


def _json_container(source: Source, data: bytes, is_record: Callable[[Record], bool]) -> Container | None:
    """`data` is UTF-8. None if it is not JSON."""
    if re.match(rb'\s*\[\s*([\]{]|\[\s*["\d\[{])', data):
        return JsonArray(source, data)
    if _is_json_lines(source, data):
        return JsonLines(source, data.splitlines(keepends=True))
    if not re.match(rb'\s*\{\s*"', data):
        return None
    if len(data) > LARGEST_LONE_RECORD or not is_record(decode_json(data, source)):
        grouped = JsonGroups(source, data)
        if any(grouped.groups.values()):
            return grouped
    return JsonLines(source, [data])


def _is_json_lines(source: Source, data: bytes) -> bool:
    """Whether the first line is an object, or else half of the first lines are, and they are not one value."""
    lines = islice(re.finditer(rb"\S[^\r\n]*", data), limits.TITLE_ROWS)
    are_objects = [bool(re.fullmatch(rb'\{\s*(".*)?\}\s*', line[0])) for line in lines]
    if len(are_objects) < 2 or not (are_objects[0] or 2 * sum(are_objects) >= len(are_objects)):
        return False
    try:
        decode_json(data, source, msgspec.Raw)
    except AuditorError:
        return True
    return False
