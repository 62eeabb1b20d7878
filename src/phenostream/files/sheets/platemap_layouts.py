"""The two ways in which people lay out a plate map: a list with a row for each well, or grids shaped like the plate."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from phenostream.data.errors import InputError
from phenostream.data.wells import parse_well, row_index, well_at
from phenostream.files.sheets.records import Rows, first_rows, heading, rows_below

# For each role, the titles that mean it, best first.
_TITLES = {
    "well": "well wellposition wellid wellname wells destinationwell position",
    "row": "row wellrow",
    "column": "column col wellcolumn wellcol",
    "plate": "plate plateid platename barcode platebarcode assayplatebarcode destinationplate",
    "control": "control controls controltype welltype role perttype type sampletype",
    "treatment": "treatment treatments treatmentname compound compoundname compoundid drug perturbation pertiname "
    "sirna gene condition sample broadsample content",
    "dose": "dose doses concentration conc mmolesperliter",
    "unit": "unit units doseunit doseunits concentrationunit concentrationunits",
}
_DOSE_WITH_UNIT = re.compile(r"(?:dose|concentration|conc)[ _-]?(?:in )?([pnuµμm]M|[nuµμm]g[/_]?ml)", re.IGNORECASE)
_NAME_AND_DOSE = re.compile(r"(.+?)[\s,;_]+\(?(\d[\d.,]*\s*(?:[pnuµμm]M|[nuµμm]g/m[lL]))\)?", re.DOTALL)


@dataclass
class Entry:
    """What a map says of one well, still as text."""

    where: str
    well: str
    roles: dict[str, str] = field(default_factory=dict)
    extras: dict[str, str] = field(default_factory=dict)


def find_entries(rows: Rows) -> list[Entry]:
    """Empty if the rows hold neither layout."""
    for number, row in first_rows(rows).items():
        if _grid_columns(row):
            return _grids(rows)
        columns = _columns(row)
        if len(set(filter(None, row))) > 1 and ("well" in columns or {"row", "column"} <= columns.keys()):
            below = next((later for line, later in rows.items() if line > number), [])
            if not {"well", "row"} & _columns(below).keys():
                return _list(rows, number, columns)
    return []


def _role(title: str) -> tuple[str, int] | None:
    word = "dose" if _DOSE_WITH_UNIT.fullmatch(title) else heading(title)
    return next(((role, words.split().index(word)) for role, words in _TITLES.items() if word in words.split()), None)


def _columns(header: list[str]) -> dict[str, int]:
    ranked = sorted((role, index) for index, title in enumerate(header) if title and (role := _role(title)))
    return {role: index for (role, _), index in reversed(ranked)}


def _unit(title: str) -> str:
    stated = _DOSE_WITH_UNIT.fullmatch(title) or re.search(r"[(\[]([^)\]]+)", title)
    return stated[1].strip() if stated else ""


def _list(rows: Rows, top: int, columns: dict[str, int]) -> list[Entry]:
    header = rows[top]
    for index in columns.values():
        if [title.casefold() for title in header].count(header[index].casefold()) > 1:
            raise InputError(f"line {top}: there are two columns called {header[index]!r}")
    others = {index: title for index, title in enumerate(header) if title and index not in columns.values()}
    unit = _unit(header[columns["dose"]]) if "dose" in columns else ""
    entries = []
    last_well = next((number for number, row in reversed(rows.items()) if any(map(parse_well, filter(None, row)))), 0)
    for number, row in rows_below(rows, top).items():
        if row[0].startswith("#"):
            continue
        if any(row[len(header) :]):
            raise InputError(f"line {number}: it has more cells than the header; put quotes around text with a comma")
        row = row + [""] * (len(header) - len(row))
        roles = {role: row[index] for role, index in columns.items()}
        place = roles["well"] if "well" in roles else f"{roles['row']} {roles['column']}".strip()
        well = parse_well(place) if "well" in roles else well_at(roles["row"], roles["column"].removesuffix(".0"))
        if well is None:
            if number == top + 1 and not place and not roles.get("control"):  # Units, on a line under the titles.
                unit = roles.get("dose", "").strip("()[]-–") or unit
                continue
            if number >= last_well and _is_footer(row, place):
                continue
            raise InputError(f"line {number}: {place!r} is not a well, such as A01")
        roles["unit"] = roles.get("unit") or unit
        entries.append(Entry(f"line {number}", well, roles, {title: row[index] for index, title in others.items()}))
    return entries


def _is_footer(row: list[str], place: str) -> bool:
    """A total or a note under the table, as against a well that was mistyped."""
    if re.fullmatch(r"\w{0,3}\d+\w?", place):
        return False
    texts = set(filter(None, row))  # A merged note is the same text in each of its cells.
    return len(texts) == 1 or any(text.lower().startswith(("total", "sum")) for text in texts)


def _grid_columns(row: list[str]) -> dict[int, str]:
    """Where a row is a run of column numbers, the number at each index."""
    numbers = {i: cell.removesuffix(".0") for i, cell in enumerate(row) if i and re.fullmatch(r"\d{1,2}(\.0)?", cell)}
    if len(numbers) < 2 or len({int(number) - i for i, number in numbers.items()}) > 1:
        return {}
    corner = row[min(numbers) - 1]
    return {} if row_index(corner) is not None or parse_well(corner) or any(row[max(numbers) + 1 :]) else numbers


def _grids(rows: Rows) -> list[Entry]:
    """Each grid gives one thing, named in its corner or on the line above it. Untitled, it gives the treatments."""
    entries: dict[tuple[str, str], Entry] = {}
    grids: dict[str, set[str]] = defaultdict(set)
    columns: dict[int, str] = {}
    above = plate = title = role = ""
    for number, row in rows.items():
        if numbers := _grid_columns(row):
            columns, left = numbers, min(numbers) - 1
            title = next((text for text in (row[left], above) if _kind(text)), "")
            role, above = _kind(title) or "treatment", ""
            if role in grids[plate]:
                raise InputError(f"line {number}: a second grid of {role}s; title it control, dose or `Plate: NAME`")
            grids[plate].add(role)
        elif columns and len(row) > left and row_index(row[left]) is not None:
            for index, column in columns.items():
                if index < len(row) and row[index] and (well := well_at(row[left], column)):
                    entry = entries.setdefault((plate, well), Entry(f"line {number}", well, {"plate": plate}))
                    entry.roles[role] = row[index]
                    if role == "dose":
                        entry.where, entry.roles["unit"] = f"line {number}", _unit(title)
        else:
            above = " ".join(dict.fromkeys(filter(None, row)))
            if named := re.fullmatch(r"(?:plate|barcode) ?: ?(.+)", above, re.IGNORECASE):
                plate = named[1]
    for entry in entries.values():
        if "dose" not in entry.roles and (both := _NAME_AND_DOSE.fullmatch(entry.roles.get("treatment", ""))):
            entry.roles["treatment"], entry.roles["dose"] = both.groups()
    return list(entries.values())


def _kind(title: str) -> str:
    role = _role(title)
    return role[0] if role and role[0] in ("control", "treatment", "dose") else ""
