"""CSV and xlsx files as rows of text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from phenostream.errors import InputError

MOST_BYTES = 256 * 2**20
MOST_CELLS = 30_000_000

Rows = list[list[str]]


def read_sheets(path: Path) -> Iterator[tuple[str, Rows]]:
    """Each visible sheet's title and rows, with the cells stripped. A CSV file is one sheet with no title."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"the file is larger than the limit of {MOST_BYTES >> 20} MB")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            yield from _workbook(path)
        elif path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise InputError("this kind of spreadsheet is not read; save it as xlsx or CSV UTF-8")
        else:
            yield "", _delimited(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError("the file is not UTF-8 text; save it as CSV UTF-8 or xlsx") from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}") from error
    except csv.Error as error:
        raise InputError(f"cannot be read as CSV: {error}") from error


def spelling(text: str) -> str:
    """The same for texts that differ only in how they were typed."""
    return " ".join(normalize("NFKC", text).casefold().split()).rstrip(".")


def heading(cell: str) -> str:
    """A column's title without case, punctuation, a unit in brackets or CellProfiler's prefixes."""
    return re.sub("^(image)?metadata", "", re.sub(r"[\W_]", "", re.sub(r"[(\[].*", "", cell.lower())))


def _delimited(text: str) -> Rows:
    def parse(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(f"{text}\nend"), delimiter=delimiter, skipinitialspace=True)

    def width(delimiter: str) -> int:
        # Rows that still hold a semicolon or a tab were cut at decimal commas, and do not count.
        rows = islice(parse(delimiter), 50)
        return max((len(row) for row in rows if not any(re.search("[;\t]", cell) for cell in row)), default=0)

    # Left open, a quotation mark would swallow every row after it, and the added last one too.
    *rows, last = parse(max(",;\t|", key=width))
    if last != ["end"]:
        raise InputError(f"line {len(rows) + 1}: a quotation mark is never closed")
    return [[cell.strip() for cell in row] for row in rows]


def _workbook(path: Path) -> Iterator[tuple[str, Rows]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                raise InputError(f"the workbook unpacks to more than the limit of {MOST_BYTES >> 20} MB")
        book = openpyxl.load_workbook(path, data_only=True)
    except (InputError, OSError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"cannot be read as a workbook ({error})") from error
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        if sheet.max_row * sheet.max_column > MOST_CELLS:
            raise InputError(f"sheet {sheet.title} spans more than the limit of {MOST_CELLS:,} cells")
        rows = [["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values]
        for merged in sheet.merged_cells.ranges:
            for row, column in merged.cells:
                rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        yield sheet.title, rows


def read_records(path: Path, titles: dict[str, str], *enough: tuple[str, ...]) -> list[tuple[str, dict[str, str]]]:
    """A list's rows as (where, cells by role). `titles` gives each role's possible headings, best first.

    The header is the first row that has all the roles of one of `enough`.
    """
    try:
        for _, rows in read_sheets(path):
            for top, header in enumerate(rows[:100]):
                headings = list(map(heading, header))
                found = {role: [word for word in words.split() if word in headings] for role, words in titles.items()}
                if any(all(map(found.get, roles)) for roles in enough) and sum(map(bool, header)) > 1:
                    return _records(path, rows, top, {role: words[0] for role, words in found.items() if words})
        raise InputError(f"found no header with {' or '.join(map(' and '.join, enough))}")
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _records(path: Path, rows: Rows, top: int, words: dict[str, str]) -> list[tuple[str, dict[str, str]]]:
    headings = list(map(heading, rows[top]))
    if twice := [word for word in words.values() if headings.count(word) > 1]:
        raise InputError(f"line {top + 1}: there are two columns called {twice[0]!r}")
    records = []
    for number, row in enumerate(rows[top + 1 :], top + 2):
        if any(row[len(headings) :]):
            raise InputError(f"line {number}: it has more cells than the header; put quotes around text with a comma")
        if any(row) and row != rows[top] and not row[0].startswith("#"):
            cells = dict(zip(headings, row, strict=False))
            records.append((f"{path.name}, line {number}", {role: cells.get(word, "") for role, word in words.items()}))
    return records
