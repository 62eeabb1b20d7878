"""CellProfiler's LoadData CSV: one row a field, one file name a channel."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlparse

from phenostream.data.errors import InputError
from phenostream.data.wells import parse_well, well_at
from phenostream.files.instruments.names import Name
from phenostream.files.sheets.records import first_rows, heading, read_sheets, rows_below

_COLUMN = re.compile(r"(?:Image_)?(FileName|PathName|URL)_(.+)", re.IGNORECASE)
_METADATA = {
    "plate": ("plate",),
    "site": ("site", "field", "fieldid"),
    "z": ("z", "plane", "planeid"),
    "time": ("time", "t", "timepoint"),
}


def read_loaddata(path: Path) -> list[tuple[str, Name]]:
    """Each file, relative to the table's folder, with what the table says of it. Only the first sheet is read."""
    try:
        _, rows = next(read_sheets(path), ("", {}))
        top = next((number for number, row in first_rows(rows).items() if any(map(_COLUMN.fullmatch, row))), None)
        if top is None:
            raise InputError("not a LoadData table: it has no Image_FileName_<channel> column")
        named = []
        for number, row in rows_below(rows, top).items():
            cells = dict(zip(rows[top], row, strict=False))
            named += _row(cells, number, path.parent)
        return named
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _row(cells: dict[str, str], number: int, folder: Path) -> list[tuple[str, Name]]:
    metadata = {heading(title): text for title, text in cells.items()}
    well = _well(metadata, number)
    facts = {role: _first_filled(metadata, titles) for role, titles in _METADATA.items()}
    if not facts["site"] and not facts["z"]:  # Each row is then a field of its own.
        facts["site"] = f"line{number}"
    return [
        (file, Name("LoadData", well=well, channel=channel, folders=(), **facts))
        for channel, file in _files(cells, folder).items()
    ]


def _first_filled(metadata: dict[str, str], titles: tuple[str, ...]) -> str:
    return next((metadata[title] for title in titles if metadata.get(title)), "")


def _well(metadata: dict[str, str], number: int) -> str:
    """From a column of wells, or from one of rows and one of columns. Empty if the row gives none."""
    place = metadata.get("well") or f"{metadata.get('row', '')} {metadata.get('column', metadata.get('col', ''))}"
    row, _, column = place.partition(" ")
    well = parse_well(place) or well_at(row, column)
    if well is None and place.strip():
        raise InputError(f"line {number}: {place!r} is not a well, such as A01")
    return well or ""


def _files(cells: dict[str, str], folder: Path) -> dict[str, str]:
    """Each channel's file in one row, relative to `folder`."""
    columns = {}
    for title, text in cells.items():
        match = _COLUMN.fullmatch(title)
        if match:
            kind, channel = match.groups()
            columns[kind.lower(), channel] = text
    files = {}
    for channel in dict.fromkeys(channel for kind, channel in columns if kind != "pathname"):
        url = columns.get(("url", channel), "")
        name = columns.get(("filename", channel)) or unquote(urlparse(url).path)
        if name and not channel.lower().startswith("illum"):  # CellProfiler's correction functions are not images.
            directory = columns.get(("pathname", channel), "")
            file = Path(directory.replace("\\", "/"), name.replace("\\", "/"))
            files[channel] = Path(os.path.relpath(folder / file, folder)).as_posix()
    return files
