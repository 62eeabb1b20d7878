"""CSV and xlsx files as rows of text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from phenostream.data.errors import InputError

MOST_BYTES = 256 * 2**20

Rows = dict[int, list[str]]
"""The rows that are not blank, in order, by their line numbers."""


def read_sheets(path: Path) -> Iterator[tuple[str, Rows]]:
    """Each visible sheet's title and rows, with the cells stripped. A CSV file is one sheet with no title."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"the file is larger than the limit of {MOST_BYTES >> 20} MB")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            from phenostream.files.sheets.worksheets import read_tables

            yield from read_tables(path, MOST_BYTES)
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
    without_unit = re.sub(r"[(\[].*", "", cell.lower())
    word = re.sub(r"[\W_]", "", without_unit)
    return re.sub("^(image)?metadata", "", word)


def _delimited(text: str) -> Rows:
    """The rows of a CSV file, whose delimiter is taken to be the one that gives the most columns."""

    def parse(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(f"{text}\nend"), delimiter=delimiter, skipinitialspace=True)

    def width(delimiter: str) -> int:
        # Rows that still hold a semicolon or a tab were cut at decimal commas, and do not count.
        rows = islice(parse(delimiter), 50)
        widths = [len(row) for row in rows if not re.search("[;\t]", "".join(row))]
        return max(widths, default=0)

    delimiter = max(",;\t|", key=width)
    # Left open, a quotation mark would swallow every row after it, and the added last one too.
    *rows, last = parse(delimiter)
    if last != ["end"]:
        raise InputError(f"line {len(rows) + 1}: a quotation mark is never closed")
    stripped = ([cell.strip() for cell in row] for row in rows)
    return {number: row for number, row in enumerate(stripped, 1) if any(row)}


def first_rows(rows: Rows) -> Rows:
    """The rows among which a header is looked for."""
    return dict(islice(rows.items(), 100))


def rows_below(rows: Rows, top: int) -> Rows:
    """The rows under the header at line `top`, less any that repeat it."""
    return {number: row for number, row in rows.items() if number > top and row != rows[top]}


def read_records(path: Path, titles: dict[str, str], *enough: tuple[str, ...]) -> list[tuple[str, dict[str, str]]]:
    """A list's rows as (where, cells by role). `titles` gives each role's possible headings, best first.

    The header is the first row that has all the roles of one of `enough`.
    """
    try:
        for _, rows in read_sheets(path):
            for top, header in first_rows(rows).items():
                columns = _headings_by_role(header, titles)
                has_enough = any(columns.keys() >= set(roles) for roles in enough)
                filled_cells = sum(map(bool, header))
                if has_enough and filled_cells > 1:
                    return _records(path, rows, top, columns)
        wanted = " or ".join(" and ".join(roles) for roles in enough)
        raise InputError(f"found no header with {wanted}")
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _headings_by_role(header: list[str], titles: dict[str, str]) -> dict[str, str]:
    """The best heading of each role that the header has."""
    headings = list(map(heading, header))
    columns = {}
    for role, words in titles.items():
        present = [word for word in words.split() if word in headings]
        if present:
            columns[role] = present[0]
    return columns


def _records(path: Path, rows: Rows, top: int, columns: dict[str, str]) -> list[tuple[str, dict[str, str]]]:
    headings = list(map(heading, rows[top]))
    if twice := [word for word in columns.values() if headings.count(word) > 1]:
        raise InputError(f"line {top}: there are two columns called {twice[0]!r}")
    records = []
    for number, row in rows_below(rows, top).items():
        if any(row[len(headings) :]):
            raise InputError(f"line {number}: it has more cells than the header; put quotes around text with a comma")
        if not row[0].startswith("#"):
            cells = dict(zip(headings, row, strict=False))
            by_role = {role: cells.get(word, "") for role, word in columns.items()}
            records.append((f"{path.name}, line {number}", by_role))
    return records
