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
    """Each file, relative to the table's folder, with what the table says of it."""
    try:
        rows = next((rows for _, rows in read_sheets(path)), {})
        top = next((i for i, row in first_rows(rows).items() if any(map(_COLUMN.fullmatch, row))), None)
        if top is None:
            raise InputError("not a LoadData table: it has no Image_FileName_<channel> column")
        return [
            named
            for number, row in rows_below(rows, top).items()
            for named in _row(dict(zip(rows[top], row, strict=False)), number, path.parent)
        ]
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _row(cells: dict[str, str], number: int, folder: Path) -> list[tuple[str, Name]]:
    metadata = {heading(title): text for title, text in cells.items()}
    place = metadata.get("well") or f"{metadata.get('row', '')} {metadata.get('column', metadata.get('col', ''))}"
    well = parse_well(place) or well_at(*place.partition(" ")[::2])
    if well is None and place.strip():
        raise InputError(f"line {number}: {place!r} is not a well, such as A01")
    facts = {role: next(filter(None, map(metadata.get, titles)), "") for role, titles in _METADATA.items()}
    facts["site"] = facts["site"] or ("" if facts["z"] else f"line{number}")

    columns = {(m[1].lower(), m[2]): text for title, text in cells.items() if (m := _COLUMN.fullmatch(title))}
    named = []
    for channel in dict.fromkeys(channel for kind, channel in columns if kind != "pathname"):
        name = columns.get(("filename", channel)) or unquote(urlparse(columns.get(("url", channel), "")).path)
        if name and not channel.lower().startswith("illum"):  # CellProfiler's correction functions are not images.
            file = Path(columns.get(("pathname", channel), "").replace("\\", "/"), name.replace("\\", "/"))
            relative = Path(os.path.relpath(folder / file, folder)).as_posix()
            named.append((relative, Name("LoadData", well=well or "", channel=channel, folders=(), **facts)))
    return named
