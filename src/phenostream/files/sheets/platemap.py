"""Plate maps: which wells are controls, and what the others were given."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from phenostream.data.errors import InputError
from phenostream.files.sheets.doses import parse_doses
from phenostream.files.sheets.platemap_layouts import Entry, find_entries
from phenostream.files.sheets.records import read_sheets, spelling

_CONTROL = "(control|controls|ctrl|ctl|con)?"
_DASHES = ("-", "−")
_ROLES = {
    "negative": re.compile(f"{_CONTROL}(negative|neg|nc|vehicle|dmso|untreated|mock|-|−|-ve){_CONTROL}"),
    "positive": re.compile(rf"{_CONTROL}(positive|pos|pc|\+|\+ve){_CONTROL}(diverse|cp|orf)?"),
    "": re.compile("(sample|treatment|treated|trt|test|compound|experiment(al)?|no(ne)?|false|n/?a|nan|empty|blank)?"),
}


@dataclass(frozen=True)
class Well:
    """What a plate map says of one well."""

    plate: str
    """Empty where the map applies to every plate."""
    well: str
    control: str = ""
    """`negative`, `positive` or empty."""
    treatment: str = ""
    dose: float | None = None
    unit: str = ""
    extras: dict[str, str] = field(default_factory=dict)
    """The map's other columns."""


PlateMap = list[Well]


def read_platemap(path: Path) -> PlateMap:
    """The wells that a CSV or xlsx file lists. Raises `InputError`, which names the file and the line.

    In a workbook with several maps, a sheet's title is the plate of its wells that name none.
    """
    try:
        sheets = {}
        for title, rows in read_sheets(path):
            if entries := find_entries(rows):
                sheets[title] = entries
        if not sheets:
            raise InputError("found neither a list with a `well` column nor a grid with rows A, B… and columns 1, 2…")
        if len(sheets) > 1:
            for title, entries in sheets.items():
                for entry in entries:
                    entry.where = f"sheet {title}, {entry.where}"
                    entry.roles["plate"] = entry.roles.get("plate") or title
        return _wells([entry for entries in sheets.values() for entry in entries])
    except InputError as error:
        raise InputError(f"plate map {path.name}: {error}") from error


def _wells(entries: list[Entry]) -> list[Well]:
    dose_cells = [(entry.where, entry.roles.get("dose", ""), entry.roles.get("unit", "")) for entry in entries]
    doses = parse_doses(dose_cells)
    marks = [entry.roles.get("control", "") for entry in entries]
    marks_controls = any(marks)
    # A dash means "negative", unless the map has a word for that.
    dashes_are_blanks = any(_role(mark.strip("-−")) == "negative" for mark in marks)
    named_plates = any(entry.roles.get("plate") for entry in entries)
    wells: dict[tuple[str, str], Well] = {}
    spellings: dict[str, str] = {}
    for entry, mark, (dose, unit) in zip(entries, marks, doses, strict=True):
        plate = entry.roles.get("plate", "")
        treatment = entry.roles.get("treatment", "")
        if named_plates and not plate:
            raise InputError(f"{entry.where}: the plate is blank; name it on every row")
        if marks_controls:
            control = _marked_role(entry.where, mark, dashes_are_blanks)
        elif treatment in _DASHES:
            control = ""
        else:
            control = _role(treatment) or ""
        treatment = spellings.setdefault(spelling(treatment), treatment)
        well = Well(plate, entry.well, control, treatment, dose, unit, entry.extras)
        if wells.setdefault((plate, entry.well), well) != well:
            raise InputError(
                f"{entry.where}: well {entry.well} is listed twice; with several plates, add a `plate` column"
            )
    return list(wells.values())


def _marked_role(where: str, mark: str, dashes_are_blanks: bool) -> str:
    """The role that a cell of the control column gives its well."""
    if dashes_are_blanks and mark in _DASHES:
        return ""
    role = _role(mark)
    if role is None:
        raise InputError(f"{where}: the control {mark!r} is not `negative`, `positive` or blank")
    return role


def _role(text: str) -> str | None:
    """`negative`, `positive`, empty for a sample, or None for a text that means none of these."""
    word = re.sub(r"[\s_.()]|(?<=\w)-(?=\w)", "", spelling(text))
    return next((role for role, words in _ROLES.items() if words.fullmatch(word)), None)
