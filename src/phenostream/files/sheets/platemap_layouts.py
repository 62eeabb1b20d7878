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
    """By role, such as `treatment` or `dose`."""
    extras: dict[str, str] = field(default_factory=dict)
    """By title, the columns that have no role."""


def find_entries(rows: Rows) -> list[Entry]:
    """What a sheet says of each well, in whichever layout it has. Empty if it has neither."""
    for number, row in first_rows(rows).items():
        if _grid_columns(row):
            return _grids(rows)
        columns = _columns(row)
        has_several_titles = len(set(filter(None, row))) > 1
        locates_wells = "well" in columns or {"row", "column"} <= columns.keys()
        if has_several_titles and locates_wells:
            # Of two header lines, the lower one counts.
            next_row = next((later for line, later in rows.items() if line > number), [])
            if not {"well", "row"} & _columns(next_row).keys():
                return _list(rows, number, columns)
    return []


def _role(title: str) -> tuple[str, int] | None:
    """The role that a title means, and the title's rank among those for that role, with 0 for the best."""
    word = "dose" if _DOSE_WITH_UNIT.fullmatch(title) else heading(title)
    for role, titles in _TITLES.items():
        words = titles.split()
        if word in words:
            return role, words.index(word)
    return None


def _columns(header: list[str]) -> dict[str, int]:
    """For each role in a header, the index of the column with the best title for it."""
    candidates = []
    for index, title in enumerate(header):
        meaning = _role(title) if title else None
        if meaning:
            role, rank = meaning
            candidates.append((role, rank, index))
    # The best comes last, and so replaces the others.
    return {role: index for role, _, index in sorted(candidates, reverse=True)}


def _unit(title: str) -> str:
    """The unit in a title such as `Dose (µM)` or `conc_nM`."""
    stated = _DOSE_WITH_UNIT.fullmatch(title) or re.search(r"[(\[]([^)\]]+)", title)
    return stated[1].strip() if stated else ""


def _list(rows: Rows, top: int, columns: dict[str, int]) -> list[Entry]:
    """The entries of a list whose header is at line `top`."""
    header = rows[top]
    folded_titles = [title.casefold() for title in header]
    for index in columns.values():
        if folded_titles.count(folded_titles[index]) > 1:
            raise InputError(f"line {top}: there are two columns called {header[index]!r}")
    others = {index: title for index, title in enumerate(header) if title and index not in columns.values()}
    unit = _unit(header[columns["dose"]]) if "dose" in columns else ""
    entries = []
    last_well = _last_line_with_a_well(rows)
    for number, row in rows_below(rows, top).items():
        if row[0].startswith("#"):
            continue
        if any(row[len(header) :]):
            raise InputError(f"line {number}: it has more cells than the header; put quotes around text with a comma")
        row = row + [""] * (len(header) - len(row))
        roles = {role: row[index] for role, index in columns.items()}
        if "well" in roles:
            place = roles["well"]
            well = parse_well(place)
        else:
            place = f"{roles['row']} {roles['column']}".strip()
            well = well_at(roles["row"], roles["column"].removesuffix(".0"))
        if well is None:
            if number == top + 1 and not place and not roles.get("control"):  # Units, on a line under the titles.
                unit = roles.get("dose", "").strip("()[]-–") or unit
                continue
            if number >= last_well and _is_footer(row, place):
                continue
            raise InputError(f"line {number}: {place!r} is not a well, such as A01")
        roles["unit"] = roles.get("unit") or unit
        extras = {title: row[index] for index, title in others.items()}
        entries.append(Entry(f"line {number}", well, roles, extras))
    return entries


def _last_line_with_a_well(rows: Rows) -> int:
    for number, row in reversed(rows.items()):
        if any(parse_well(cell) for cell in row if cell):
            return number
    return 0


def _is_footer(row: list[str], place: str) -> bool:
    """A total or a note under the table, as against a well that was mistyped."""
    if re.fullmatch(r"\w{0,3}\d+\w?", place):
        return False
    texts = set(filter(None, row))  # A merged note is the same text in each of its cells.
    return len(texts) == 1 or any(text.lower().startswith(("total", "sum")) for text in texts)


def _grid_columns(row: list[str]) -> dict[int, str]:
    """If a row is a run of column numbers above a grid, the number at each index. Otherwise empty."""
    numbers = {
        index: cell.removesuffix(".0")
        for index, cell in enumerate(row)
        if index > 0 and re.fullmatch(r"\d{1,2}(\.0)?", cell)
    }
    is_consecutive = len({int(number) - index for index, number in numbers.items()}) == 1
    if len(numbers) < 2 or not is_consecutive:
        return {}
    corner = row[min(numbers) - 1]
    is_data = row_index(corner) is not None or parse_well(corner)
    has_more_cells = any(row[max(numbers) + 1 :])
    return {} if is_data or has_more_cells else numbers


def _grids(rows: Rows) -> list[Entry]:
    """Each grid gives one thing, named in its corner or on the line above it. Untitled, it gives the treatments."""
    entries: dict[tuple[str, str], Entry] = {}
    roles_of_plate: dict[str, set[str]] = defaultdict(set)
    columns: dict[int, str] = {}
    caption = plate = title = role = ""
    for number, row in rows.items():
        where = f"line {number}"
        numbers = _grid_columns(row)
        if numbers:  # The top of a grid.
            columns = numbers
            letter_column = min(numbers) - 1
            title = next((text for text in (row[letter_column], caption) if _grid_role(text)), "")
            role = _grid_role(title) or "treatment"
            caption = ""
            if role in roles_of_plate[plate]:
                raise InputError(f"{where}: a second grid of {role}s; title it control, dose or `Plate: NAME`")
            roles_of_plate[plate].add(role)
        elif columns and len(row) > letter_column and row_index(row[letter_column]) is not None:  # A row of wells.
            for index, column in columns.items():
                is_filled = index < len(row) and row[index]
                well = well_at(row[letter_column], column) if is_filled else None
                if not well:
                    continue
                entry = entries.setdefault((plate, well), Entry(where, well, {"plate": plate}))
                entry.roles[role] = row[index]
                if role == "dose":
                    entry.where = where
                    entry.roles["unit"] = _unit(title)
        else:  # Text between the grids. A merged cell repeats its text.
            caption = " ".join(dict.fromkeys(filter(None, row)))
            named = re.fullmatch(r"(?:plate|barcode) ?: ?(.+)", caption, re.IGNORECASE)
            if named:
                plate = named[1]
    for entry in entries.values():
        _split_off_dose(entry)
    return list(entries.values())


def _split_off_dose(entry: Entry) -> None:
    """Reads a treatment such as `Taxol 10 nM` as a name and a dose, unless the well has a dose already."""
    if "dose" in entry.roles:
        return
    match = _NAME_AND_DOSE.fullmatch(entry.roles.get("treatment", ""))
    if match:
        entry.roles["treatment"], entry.roles["dose"] = match.groups()


def _grid_role(title: str) -> str:
    """What a grid with this title gives, or "" if it is no grid's title."""
    role, _ = _role(title) or ("", 0)
    return role if role in ("control", "treatment", "dose") else ""
