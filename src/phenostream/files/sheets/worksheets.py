"""A workbook's sheets as the tables that a person sees: merged cells filled in, and far-flung marks left out."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from phenostream.data.errors import InputError
from phenostream.files.sheets.xlsx import Merge, Worksheet, read_worksheets

MOST_CELLS = 10_000_000
"""In all of a workbook's tables."""
FAR = 100
"""Rows or columns. Nothing that belongs to a table is this far from the rest of it."""

Values = dict[int, dict[int, str]]


def read_tables(path: Path, most_bytes: int) -> Iterator[tuple[str, dict[int, list[str]]]]:
    """Each visible sheet's title, and by their numbers the rows that hold a value, all of one length."""
    cells = 0
    for sheet in read_worksheets(path, most_bytes):
        values = _without_strays(sheet)
        numbers = sorted(values)
        used = sorted({column for cells in values.values() for column in cells})
        columns = _with_gaps(used)
        # A range over the whole sheet labels nothing, and would only hide the table.
        merges = [merge for merge in sheet.merges if not _covers(merge, numbers, used)]
        spans = [(_within(numbers, merge.rows), _within(columns, merge.columns)) for merge in merges]
        cells += max(len(numbers) * len(columns), sum(len(down) * len(across) for down, across in spans))
        if cells > MOST_CELLS:
            raise InputError(f"its tables span more than the limit of {MOST_CELLS:,} cells, by sheet {sheet.title}")
        rows = {number: [values[number].get(column, "") for column in columns] for number in numbers}
        for merge, (down, across) in zip(merges, spans, strict=True):
            text = values.get(merge.rows.start, {}).get(merge.columns.start, "")
            for index in down if across else ():
                rows[numbers[index]][across.start : across.stop] = [text] * len(across)
        yield sheet.title, {number: row for number, row in rows.items() if any(row)}


def _without_strays(sheet: Worksheet) -> Values:
    """Less the lone values far from all others, and the notes merged from beside the table far into the distance."""
    in_row = Counter({row: len(cells) for row, cells in sheet.values.items()})
    in_column = Counter(column for cells in sheet.values.values() for column in cells)
    stray_rows, stray_columns = _isolated(in_row), _isolated(in_column)
    bottom = max(in_row.keys() - stray_rows, default=0)
    right = max(in_column.keys() - stray_columns, default=0)
    for merge in sheet.merges:
        row, column = merge.rows.start, merge.columns.start
        is_vast = merge.rows.stop > bottom + FAR or merge.columns.stop > right + FAR
        if is_vast and column in sheet.values.get(row, ()):
            if row == bottom and in_row[row] == 1:
                stray_rows.add(row)
            if column == right and in_column[column] == 1:
                stray_columns.add(column)
    kept = {
        row: {column: text for column, text in cells.items() if column not in stray_columns}
        for row, cells in sheet.values.items()
        if row not in stray_rows
    }
    return {row: cells for row, cells in kept.items() if cells}


def _isolated(counts: Counter[int]) -> set[int]:
    """Given the number of values in each row (or column), those of the rows that stand apart with one value each."""
    stretches: list[list[int]] = []
    for line in sorted(counts):
        if not stretches or line - stretches[-1][-1] > FAR:
            stretches.append([])
        stretches[-1].append(line)
    sparse = [stretch for stretch in stretches if all(counts[line] == 1 for line in stretch)]
    return {line for stretch in sparse for line in stretch} if len(sparse) < len(stretches) else set()


def _with_gaps(used: list[int]) -> list[int]:
    """These columns and the blank ones between them. A wide gap shrinks to one column."""
    shown = []
    for column, following in pairwise([0, *used]):
        gap = range(column + 1, following)
        shown += [*(gap[-1:] if len(gap) > FAR else gap), following]
    return shown


def _covers(merge: Merge, rows: list[int], columns: list[int]) -> bool:
    return len(_within(rows, merge.rows)) == len(rows) and len(_within(columns, merge.columns)) == len(columns)


def _within(ascending: list[int], span: range) -> range:
    """The indices of the numbers that lie in `span`."""
    return range(bisect_left(ascending, span.start), bisect_left(ascending, span.stop))
