"""Delimited text and xlsx as people save them: any usual separator, a title above the header, empty rows."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from auditor.errors import AuditorError
from auditor.files import limits
from auditor.files.records import IsHeader, Record, RecordsByRow, column_name, encode_text
from auditor.files.sources import Source

NameColumns = Callable[[Sequence[Any]], list[str] | None]  # for a file without a header, from one of its rows

# A cell with a quote inside it, or with quotes that close early, or with quotes that nothing in it called for.
LITERAL_QUOTE = re.compile(r'(?:^|\t)(?:[^"\t\n]+"|"[^"\t\n]+"[^"\t\r\n]|"[^"\t\n,]+"(?:\t|\r?$))', re.MULTILINE)
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # with its end; `splitlines` also breaks at other characters
DELIMITERS = ",;\t|"

csv.field_size_limit(10 * limits.SENTENCE_CHARACTERS)


class Grid:
    """Rows of cells under a header, numbered as a spreadsheet shows them."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.header: list[str] = []
        self.header_row = 0
        self.added: list[str] = []  # columns that `rewritten` puts after the file's own

    def rows(self) -> Iterable[Sequence[Any]]:
        raise NotImplementedError

    def find_header(self, is_header: IsHeader) -> bool:
        for number, cells in enumerate(islice(self.rows(), limits.TITLE_ROWS), start=1):
            headings = ["" if cell is None else str(cell) for cell in cells]
            names = [column_name(heading) for heading in headings if heading.strip()]
            if is_header(set(names)):
                if twice := [name for name in names if names.count(name) > 1]:
                    raise AuditorError(f"{self.source}, row {number}: two columns are named {twice[0]}. Rename one.")
                self.header, self.header_row = headings, number
                return True
        return False

    def add_column(self, name: str) -> None:
        if name not in self.header:
            self.added.append(name)

    def first_rows(self) -> list[list[str]]:
        rows = ([str(cell).strip() for cell in cells if cell is not None] for cells in self.rows())
        return [cells for cells in islice(rows, limits.TITLE_ROWS) if any(cells)]

    def records(self) -> Iterator[tuple[int, Record]]:
        number = self.header_row
        try:
            for number, cells in enumerate(islice(self.rows(), self.header_row, None), self.header_row + 1):
                if any(cell not in (None, "") for cell in cells[len(self.header) :]):
                    raise AuditorError(
                        f"{self.source}, row {number}: more cells than the header has columns. "
                        "Put quotes around text that contains the separator."
                    )
                if any(cell is not None and str(cell).strip() for cell in cells) and cells != self.header:
                    yield number, dict(zip(self.header, cells, strict=False))
        except csv.Error as error:
            raise AuditorError(f"{self.source}, row {number + 1}: {error}. Check its quotes and length.") from None


class Delimited(Grid):
    def __init__(self, source: Source, text: str, encoding: str) -> None:
        super().__init__(source)
        self.text, self.encoding = text, encoding
        self.delimiter = ","

    @property
    def suffix(self) -> str:
        return ".tsv" if self.delimiter == "\t" else ".csv"

    def rows(self) -> Iterator[list[str]]:
        # Strict, because an unclosed quote would otherwise swallow the rows after it.
        return csv.reader(self._lines(), strict=True, **self._dialect())

    def _lines(self) -> Iterator[str]:
        return (match[0] for match in LINE.finditer(self.text))

    @cached_property
    def _tabs_unquoted(self) -> bool:
        """Programs often join cells with tabs and no quoting. Quotes that no CSV writer would leave show that."""
        return (
            not self.text.startswith('"')
            and '"' in self.text
            and len({line.count("\t") for line in self._lines() if line.strip()}) == 1
            and bool(LITERAL_QUOTE.search(self.text))
        )

    def _dialect(self) -> dict[str, Any]:
        unquoted = self.delimiter == "\t" and self._tabs_unquoted
        # Spaces after the header's separators are not part of any cell, and would shift a sentence's spans.
        spaced = len(self.header) > 1 and all(heading.startswith(" ") for heading in self.header[1:])
        return {"delimiter": self.delimiter, "skipinitialspace": spaced} | (
            {"quoting": csv.QUOTE_NONE, "quotechar": None} if unquoted else {}
        )

    def find_header(self, is_header: IsHeader) -> bool:
        for delimiter in DELIMITERS:
            self.delimiter = delimiter
            with suppress(csv.Error):
                if super().find_header(is_header):
                    return True
        return False

    def do_without_header(self, name_columns: NameColumns) -> None:
        """Takes the separator and the names that fit the most of the first rows."""
        votes: Counter[tuple[str, tuple[str, ...]]] = Counter()
        for delimiter in "\t" if "\t" in self.text[:4096] else ";|,":
            self.delimiter = delimiter
            with suppress(csv.Error):
                for names in filter(None, map(name_columns, islice(self.rows(), limits.TITLE_ROWS))):
                    votes[self.delimiter, tuple(names)] += 1
        for (delimiter, header), _ in votes.most_common(1):
            self.delimiter, self.header = delimiter, list(header)

    def first_rows(self) -> list[list[str]]:
        lines = list(islice(self._lines(), limits.TITLE_ROWS))
        delimiter = max(DELIMITERS, key=lambda each: sum(each in line for line in lines))
        return [cells for line in lines if any(cells := [cell.strip('"\r\n ') for cell in line.split(delimiter)])]

    def rewritten(self, changes: RecordsByRow) -> bytes:
        output = io.StringIO()
        line_end = "\r\n" if self.text.partition("\n")[0].endswith("\r") else "\n"
        writer = csv.writer(output, lineterminator=line_end, **self._dialect())
        header = self.header + self.added
        for number, cells in enumerate(self.rows(), start=1):
            if number not in changes:
                writer.writerow(cells + self.added if number == self.header_row else cells)
            for record in changes.get(number, ()):
                padded = cells + [""] * len(header)
                writer.writerow(record.get(h) if h.strip() else c for h, c in zip(header, padded, strict=False))
        return encode_text(output.getvalue(), self.encoding)


class Workbook(Grid):
    suffix = ".xlsx"

    def __init__(self, source: Source, data: bytes) -> None:
        super().__init__(source)
        self.data = data
        self.book = self.open(read_only=True, data_only=True)
        self.sheet = self.book.worksheets[0]

    def open(self, **options: bool) -> Any:
        import openpyxl

        try:
            with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
                self.source.check_size(sum(entry.file_size for entry in archive.infolist()), len(self.data))
            return openpyxl.load_workbook(io.BytesIO(self.data), **options)
        except (KeyError, OSError, SyntaxError, zipfile.BadZipFile) as error:
            raise AuditorError(f"{self.source} is not a readable xlsx file: {error}. Save it again.") from None

    def rows(self) -> Iterable[Sequence[Any]]:
        self.sheet.reset_dimensions()  # some programs write wrong ones
        return self.sheet.iter_rows(values_only=True)

    def find_header(self, is_header: IsHeader) -> bool:
        tables = []
        for sheet in self.book.worksheets:
            self.sheet = sheet
            if super().find_header(is_header):
                tables.append(sheet)
        if len(tables) > 1:
            names = " and ".join(sheet.title for sheet in tables)
            raise AuditorError(f"{self.source} has such a table on several sheets: {names}. Save each as a file.")
        self.sheet = tables[0] if tables else self.sheet
        return bool(tables)

    def rewritten(self, changes: RecordsByRow) -> bytes:
        """Only changed cells are written, so that formulas survive. Added rows go to the end."""
        book = self.open()
        sheet = book[self.sheet.title]
        self._write(sheet, self.header_row, {name: name for name in self.added})
        further, last = [], self.header_row
        for last, before in self.records():
            for record in changes.get(last, [])[:1]:
                self._write(sheet, last, {name: value for name, value in record.items() if value != before.get(name)})
            further += changes.get(last, [])[1:]
        for number, record in enumerate(further, start=last + 1):
            self._write(sheet, number, record)
        if removed := sorted(number for number, records in changes.items() if not records):
            _remove_rows(sheet, removed)
        return workbook_bytes(book)

    def _write(self, sheet: Any, row: int, cells: Record) -> None:
        for heading, value in cells.items():
            set_cell(sheet.cell(row, (self.header + self.added).index(heading) + 1), value)


def _remove_rows(sheet: Any, rows: list[int]) -> None:
    """Each cell moves once, however many rows go."""
    from openpyxl.worksheet.cell_range import CellRange

    last, width = sheet.max_row, sheet.max_column
    for gone, (row, following) in enumerate(zip(rows, [*rows[1:], last + 1], strict=True), start=1):
        if following > row + 1:
            between = CellRange(min_col=1, min_row=row + 1, max_col=width, max_row=following - 1)
            sheet.move_range(between, rows=-gone, translate=True)
    sheet.delete_rows(last - len(rows) + 1, len(rows))


def set_cell(cell: Any, value: Any) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    try:
        cell.value = value
    except IllegalCharacterError:
        raise AuditorError(f"xlsx cannot hold the control characters in {value[:60]!r}. Use another suffix.") from None
    if isinstance(value, str):
        cell.data_type = "s"  # never a formula


def workbook_bytes(book: Any) -> bytes:
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()
