"""Well names: `A01` to `AF48`, and on to the `AV72` of a 3,456-well plate."""

import re

ROWS, COLUMNS = 48, 72
_WELL = re.compile(r"([a-z]{1,2})[ _:/-]*(\d{1,3})|r(\d{1,3})[ _-]?c(\d{1,3})", re.IGNORECASE)


def row_name(row: int) -> str:
    """The letters of a row that counts from 0: row 0 is `A`, and row 26 is `AA`."""
    if row < 26:
        return chr(ord("A") + row)
    return "A" + chr(ord("A") + row - 26)


def well_name(row: int, column: int) -> str:
    """From a row and a column that count from 0."""
    return f"{row_name(row)}{column + 1:02}"


def row_index(text: str) -> int | None:
    """The row counted from 0, given its letters or a number that counts from 1. None for what is not a row."""
    text = text.strip().upper()
    if re.fullmatch(r"\d{1,3}", text):
        row = int(text) - 1
    elif re.fullmatch("A?[A-Z]", text):
        row = ord(text[-1]) - ord("A") + 26 * (len(text) - 1)
    else:
        return None
    return row if 0 <= row < ROWS else None


def well_at(row: str, column: str) -> str | None:
    """The well's name, such as `B03` for row `b` or `2` and column `3`. None if no plate has such a well."""
    index = row_index(row)
    if index is None or not re.fullmatch(r"\d{1,3}", column.strip()):
        return None
    if not 1 <= int(column) <= COLUMNS:
        return None
    return well_name(index, int(column) - 1)


def parse_well(text: str) -> str | None:
    """`a1`, `A - 01` and `r01c01` are all `A01`. None for what is not a well."""
    match = _WELL.fullmatch(text.strip())
    if not match:
        return None
    row = match[1] or match[3]
    column = match[2] or match[4]
    return well_at(row, column)


def position(well: str) -> tuple[int, int]:
    """The row and column of a name from `well_name`, counted from 0."""
    return row_index(well[:-2]) or 0, int(well[-2:]) - 1
