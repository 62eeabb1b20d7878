"""Well names: `A01` to `AF48`, and on to the `AV72` of a 3,456-well plate."""

import re

ROWS, COLUMNS = 48, 72
_WELL = re.compile(r"([a-z]{1,2})[ _:/-]*(\d{1,3})|r(\d{1,3})[ _-]?c(\d{1,3})", re.IGNORECASE)


def row_name(row: int) -> str:
    return chr(65 + row) if row < 26 else "A" + chr(65 + row - 26)


def well_name(row: int, column: int) -> str:
    """From a row and a column that count from 0."""
    return f"{row_name(row)}{column + 1:02}"


def row_index(text: str) -> int | None:
    """From letters, or from a number that counts from 1."""
    text = text.strip().upper()
    if re.fullmatch(r"\d{1,3}", text):
        row = int(text) - 1
    elif re.fullmatch("A?[A-Z]", text):
        row = ord(text[-1]) - 65 + 26 * (len(text) - 1)
    else:
        return None
    return row if 0 <= row < ROWS else None


def well_at(row: str, column: str) -> str | None:
    index = row_index(row)
    if index is None or not re.fullmatch(r"\d{1,3}", column.strip()) or not 1 <= int(column) <= COLUMNS:
        return None
    return well_name(index, int(column) - 1)


def parse_well(text: str) -> str | None:
    """`a1`, `A - 01` and `r01c01` are all `A01`. None for what is not a well."""
    match = _WELL.fullmatch(text.strip())
    return well_at(match[1] or match[3], match[2] or match[4]) if match else None


def position(well: str) -> tuple[int, int]:
    """The row and column of a name from `well_name`, counted from 0."""
    return row_index(well[:-2]) or 0, int(well[-2:]) - 1
