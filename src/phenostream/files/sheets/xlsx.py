"""The values and merged ranges of an xlsx workbook, at a cost that does not depend on how far apart they lie.

openpyxl's own sheets make an object for every cell that a format, a link or a merged range touches, and its read-only
sheets do not tell which cells are merged. So it reads the workbook's other parts, and the sheets are streamed here.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.xml.constants import ARC_STYLE, MAX_COLUMN, MAX_ROW

from phenostream.data.errors import InputError

# Rows that are only formatted may number a million. One can be skipped unparsed if the next states its own number.
_BLANK_ROW = re.compile(rb'<row r="[^<>]*+(?:(?<=/)>|>(?:<c [^<>]*+(?<=/)>)*+</row>)(?=<row r=")')
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Merge:
    """The rows and columns of a merged range, counted from 1."""

    rows: range
    columns: range


@dataclass(frozen=True)
class Worksheet:
    title: str
    values: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    """Row to column to text, counted from 1, of the cells that are not blank."""
    merges: list[Merge] = field(default_factory=list)


def read_worksheets(path: Path, most_bytes: int) -> Iterator[Worksheet]:
    """The visible sheets. A workbook that unpacks to more than `most_bytes` is refused."""
    try:
        book = ExcelReader(path, read_only=True, keep_links=False)
        with book.archive as archive:
            _check_size([entry.file_size for entry in archive.infolist()], most_bytes)
            book.read_manifest()
            book.read_strings()
            book.read_workbook()
            parts = {
                sheet.name: link.target
                for sheet, link in book.parser.find_sheets()
                if sheet.state == "visible" and link.target in book.valid_files
            }
            _check_size([archive.getinfo(part).file_size for part in parts.values()], most_bytes)
            dates = _date_styles(archive)
            for title, part in parts.items():
                with archive.open(part) as xml:
                    yield _SheetParser(Worksheet(title), book.shared_strings, dates, book.wb.epoch).read(xml)
    except (InputError, OSError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"cannot be read as a workbook ({error})") from error


def _check_size(sizes: list[int], most_bytes: int) -> None:
    if sum(sizes) > most_bytes:
        raise InputError(f"the workbook unpacks to more than the limit of {most_bytes >> 20} MB")


def _date_styles(archive: ZipFile) -> dict[str, bool]:
    """For each style that shows a number as a date or a time, whether it is a duration."""
    if ARC_STYLE not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read(ARC_STYLE))
    custom = {int(each.attrib["numFmtId"]): each.get("formatCode") for each in styles.iterfind("{*}numFmts/*")}
    formats = BUILTIN_FORMATS | custom
    codes = [formats.get(int(style.get("numFmtId", 0))) for style in styles.iterfind("{*}cellXfs/*")]
    return {str(style): is_timedelta_format(code) for style, code in enumerate(codes) if is_date_format(code)}


@dataclass
class _SheetParser:
    sheet: Worksheet
    strings: list[str]
    dates: dict[str, bool]
    epoch: datetime
    row: int = 0
    column: int = 0
    cell: dict[str, str] = field(default_factory=dict)
    """The current cell's attributes."""
    pieces: list[str] = field(default_factory=list)
    """Of the current cell's value."""
    in_value: bool = False
    in_phonetics: bool = False

    def read(self, xml: IO[bytes]) -> Worksheet:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters
        for chunk in iter(lambda: xml.read(_CHUNK_BYTES), b""):
            parser.Parse(_BLANK_ROW.sub(b"", chunk))
        parser.Parse(b"", True)
        return self.sheet

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        match name.rpartition(":")[2]:
            case "c":
                self.cell = attributes
                self.pieces = []
                if "r" in attributes:
                    self.row, self.column = coordinate_to_tuple(attributes["r"])
                else:
                    self.column += 1
            case "row":
                self.row = int(float(attributes.get("r", self.row + 1)))
                self.column = 0
            case "v" | "t":
                self.in_value = not self.in_phonetics
            case "rPh":
                self.in_phonetics = True
            case "mergeCell":
                left, top, right, bottom = range_boundaries(attributes["ref"])
                rows = range(top or 1, (bottom or MAX_ROW) + 1)
                columns = range(left or 1, (right or MAX_COLUMN) + 1)
                self.sheet.merges.append(Merge(rows, columns))

    def _characters(self, text: str) -> None:
        if self.in_value:
            self.pieces.append(text)

    def _end(self, name: str) -> None:
        self.in_value = False
        match name.rpartition(":")[2]:
            case "rPh":
                self.in_phonetics = False
            case "c" if self.pieces:
                text = str(self._value("".join(self.pieces))).strip()
                if text:
                    self.sheet.values[self.row][self.column] = text

    def _value(self, stored: str) -> object:
        match self.cell.get("t", "n"):
            case "s":
                return self.strings[int(stored)]
            case "b":
                return bool(int(stored))
            case "d":
                return from_ISO8601(stored)
            case "n":
                return self._number(stored)
        return stored

    def _number(self, stored: str) -> object:
        number = float(stored) if re.search("[.eE]", stored) else int(stored)
        style = self.cell.get("s", "0")
        if style in self.dates:
            with suppress(OverflowError, ValueError):
                return from_excel(number, self.epoch, timedelta=self.dates[style])
        return number
