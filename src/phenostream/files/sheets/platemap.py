"""Plate maps: which wells are controls, and what the others were given."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from phenostream.data.errors import InputError
from phenostream.files.sheets.doses import parse_doses
from phenostream.files.sheets.platemap_layouts import Entry, find_entries
from phenostream.files.sheets.records import read_sheets, spelling

_CONTROL = "(control|controls|ctrl|ctl|con)?"
_ROLES = {
    "negative": re.compile(f"{_CONTROL}(negative|neg|nc|vehicle|dmso|untreated|mock|-|−|-ve){_CONTROL}"),
    "positive": re.compile(rf"{_CONTROL}(positive|pos|pc|\+|\+ve){_CONTROL}(diverse|cp|orf)?"),
    "": re.compile("(sample|treatment|treated|trt|test|compound|experiment(al)?|no(ne)?|false|n/?a|nan|empty|blank)?"),
}


@dataclass(frozen=True)
class Well:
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
    """From a CSV or xlsx file. Raises `InputError`, which names the file and the line."""
    try:
        sheets = {title: entries for title, rows in read_sheets(path) if (entries := find_entries(rows))}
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
    doses = parse_doses([(e.where, e.roles.get("dose", ""), e.roles.get("unit", "")) for e in entries])
    marked = any(entry.roles.get("control") for entry in entries)
    dashes_are_blanks = any(_role(e.roles.get("control", "").strip("-−")) == "negative" for e in entries)
    named_plates = any(entry.roles.get("plate") for entry in entries)
    wells: dict[tuple[str, str], Well] = {}
    spellings: dict[str, str] = {}
    for entry, (dose, unit) in zip(entries, doses, strict=True):
        plate, text, treatment = (entry.roles.get(role, "") for role in ("plate", "control", "treatment"))
        if named_plates and not plate:
            raise InputError(f"{entry.where}: the plate is blank; name it on every row")
        if not marked:
            control = "" if treatment in ("-", "−") else _role(treatment) or ""
        elif dashes_are_blanks and text in ("-", "−"):
            control = ""
        elif (role := _role(text)) is None:
            raise InputError(f"{entry.where}: the control {text!r} is not `negative`, `positive` or blank")
        else:
            control = role
        treatment = spellings.setdefault(spelling(treatment), treatment)
        well = Well(plate, entry.well, control, treatment, dose, unit, entry.extras)
        if wells.setdefault((plate, entry.well), well) != well:
            raise InputError(
                f"{entry.where}: well {entry.well} is listed twice; with several plates, add a `plate` column"
            )
    return list(wells.values())


def _role(text: str) -> str | None:
    word = re.sub(r"[\s_.()]|(?<=\w)-(?=\w)", "", spelling(text))
    return next((role for role, words in _ROLES.items() if words.fullmatch(word)), None)
