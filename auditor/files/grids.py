"""Delimited text and xlsx as people save them: any usual separator, a title above the header, empty rows."""

import codecs
import csv
import io
import logging
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from auditor.errors import AuditorError
from auditor.files import limits
from auditor.files.sources import Source

Record = dict[str, Any]
IsHeader = Callable[[set[str]], bool]

# A cell with a quote inside it, or with quotes that close early, or with quotes that nothing in it called for.
LITERAL_QUOTE = re.compile(r'(?:^|\t)(?:[^"\t\n]+"|"[^"\t\n]+"[^"\t\r\n]|"[^"\t\n,]+"(?:\t|\r?$))', re.MULTILINE)

logging.getLogger("bs4.dammit").setLevel("ERROR")
csv.field_size_limit(10 * limits.SENTENCE_CHARACTERS)


def column_name(heading: object) -> str:
    """`Head Start` and `head-start` both name the column `head_start`."""
    return re.sub(r"[\s-]+", "_", str(heading).strip().casefold())


def decode_text(source: Source, data: bytes) -> tuple[str, str]:
    """The text, and the encoding that writes it back. Spreadsheets save UTF-8, UTF-16 and Windows-1252."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    mixed = not encoding.startswith("utf") and re.search(rb"\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]", data)
    if mixed or decoded.contains_replacement_characters:
        raise AuditorError(f"{source} is not text in one known encoding. Save it as UTF-8.")
    if encoding.startswith("utf-16"):
        return text, "utf-16"
    return text, "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else encoding


class Grid:
    """Rows of cells under a header, numbered as a spreadsheet shows them."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.header: list[str] = []
        self.header_row = 0

    def rows(self) -> Iterable[Sequence[Any]]:
        raise NotImplementedError

    def rewritten(self, changes: dict[int, Record]) -> bytes:
        """The file, with the given rows' named cells replaced."""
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

    def rows(self) -> Iterator[list[str]]:
        # Strict, because an unclosed quote would otherwise swallow the rows after it.
        return csv.reader(self._lines(), strict=True, **self._dialect())

    def _lines(self) -> Iterator[str]:
        return (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.text))

    def _dialect(self) -> dict[str, Any]:
        """Programs often join cells with tabs and no quoting. Quotes that no CSV writer would leave show that."""
        unquoted = (
            self.delimiter == "\t"
            and not self.text.startswith('"')
            and len({line.count("\t") for line in self._lines() if line.strip()}) == 1
            and LITERAL_QUOTE.search(self.text)
        )
        # Spaces after the header's separators are not part of any cell, and would shift a sentence's spans.
        spaced = len(self.header) > 1 and all(heading.startswith(" ") for heading in self.header[1:])
        return {"delimiter": self.delimiter, "skipinitialspace": spaced} | (
            {"quoting": csv.QUOTE_NONE, "quotechar": None} if unquoted else {}
        )

    def find_header(self, is_header: IsHeader) -> bool:
        for delimiter in ",;\t|":
            self.delimiter = delimiter
            try:
                if super().find_header(is_header):
                    return True
            except csv.Error:
                continue
        return False

    def rewritten(self, changes: dict[int, Record]) -> bytes:
        output = io.StringIO()
        line_end = "\r\n" if self.text.partition("\n")[0].endswith("\r") else "\n"
        writer = csv.writer(output, lineterminator=line_end, **self._dialect())
        for number, cells in enumerate(self.rows(), start=1):
            for heading, value in changes.get(number, {}).items():
                cells += [""] * (len(self.header) - len(cells))
                cells[self.header.index(heading)] = value
            writer.writerow(cells)
        return output.getvalue().encode(self.encoding)


class Workbook(Grid):
    def __init__(self, source: Source, data: bytes) -> None:
        super().__init__(source)
        self.data = data
        self.book = self._open(read_only=True, data_only=True)
        self.sheet = self.book.worksheets[0]

    def _open(self, **options: bool) -> Any:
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

    def rewritten(self, changes: dict[int, Record]) -> bytes:
        book = self._open()
        for number, record in changes.items():
            for heading, value in record.items():
                cell = book[self.sheet.title].cell(number, self.header.index(heading) + 1)
                cell.value = value
                if isinstance(value, str):
                    cell.data_type = "s"  # never a formula
        output = io.BytesIO()
        book.save(output)
        return output.getvalue()
