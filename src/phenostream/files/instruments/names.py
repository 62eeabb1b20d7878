"""What a file's name says about the plate, well, site, channel, plane and time of its pixels."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from phenostream.data.errors import InputError
from phenostream.data.wells import parse_well, well_at
from phenostream.files.instruments.mentions import COUNTERS, region_in_name, well_in_name, wells_in_names

_WELL = r"(?P<well>A?[A-Z]\d{2})"
_GUID = r"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}"
INSTRUMENTS = {
    instrument: re.compile(pattern, re.IGNORECASE)
    for instrument, pattern in {
        "Opera": r"r(?P<row>\d+)c(?P<column>\d+)f(?P<site>\d+)p(?P<z>\d+)(?:rc\d+)?-ch(?P<channel>\d+)"
        r"(?:(?:sk|t)(?P<time>\d+))?(?:fk\d+)?(?:fl\d+)?",
        "Yokogawa": rf"(?:(?P<plate>.+)_)?{_WELL}_T(?P<time>\d+)F(?P<site>\d+)L\d+A\d+Z(?P<z>\d+)C(?P<channel>\d+)",
        "IN Cell": r"(?:(?P<plate>.*?)[ _]+)?(?P<row>A?[A-Z]) - (?P<column>\d+) ?\((?=.*(?:fld|wv) )"
        r"(?=(?:.*?\bfld (?P<site>\d+))?)(?=(?:.*?\bz (?P<z>\d+))?)(?=(?:.*?\btime (?P<time>\d+))?)"
        r"(?=(?:.*?\bwv (?P<channel>.+?)(?:[ -]+(?:z|time|fld|wix) \d.*)?\))?).*\)",
        "ArrayScan": rf"(?:(?P<plate>.+)_)?{_WELL}f(?P<site>\d+)d(?P<channel>\d+)",
        "Cytation": r"(?P<well>A?[A-Z]\d{1,2})_-?\d+_\d+_(?P<site>\d+)(?:Z(?P<z>\d+))?_(?P<channel>.+)_(?P<time>\d+)",
        "ImageXpress": rf"(?:(?P<plate>.+?)_)??{_WELL}(?=_s\d|_w\d|_?{_GUID})(?:_s(?P<site>\d+?))?"
        rf"(?:_w(?P<channel>\d+?))?(?:_?{_GUID})?",
    }.items()
}
_YOKOGAWA_CALIBRATION = re.compile(r"DC_.*_CAM\d+|SC_BP\d.*|(?:SC_|BP\d).*_M\d+_CH\d+", re.IGNORECASE)
_CALIBRATION = re.compile(r"(?<![a-z])(shading|flat.?field|dark.?(frame|current)|ffc|illum)(?![a-z])", re.IGNORECASE)
_COUNTED = {"T": "time", "Z": "z", "S": "site", "R": "site"}
_GROUPS = ("plate", "well", "row", "column", "site", "channel", "z", "time")
_FOLDERS = {"time": re.compile(r"TimePoint_(\d+)", re.IGNORECASE), "z": re.compile(r"ZStep_(\d+)", re.IGNORECASE)}


@dataclass(frozen=True)
class Name:
    """What is known of a file from its path, and by which `instrument`'s naming. What it leaves out is empty."""

    instrument: str = ""
    plate: str = ""
    well: str = ""
    site: str = ""
    channel: str = ""
    z: str = ""
    time: str = ""
    folders: tuple[str, ...] = ()
    """The folders above the file, less those that give time or depth."""


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Checks a user's `--pattern`, whose groups may be written as `(?P<well>...)` or as `(?<well>...)`."""
    try:
        compiled = re.compile(re.sub(r"\(\?<(?=[A-Za-z])", "(?P<", pattern))
    except re.error as error:
        raise InputError(f"--pattern is not a regular expression: {error}") from error
    groups = {name.lower() for name in compiled.groupindex}
    if not groups or groups - set(_GROUPS):
        raise InputError(f"--pattern needs named groups, such as (?P<well>...), from: {', '.join(_GROUPS)}")
    if len(groups & {"row", "column"}) == 1:
        raise InputError("--pattern needs both `row` and `column`, or `well`")
    return compiled


def read_names(files: list[str]) -> dict[str, Name]:
    """Read paths by the instruments' namings, or else for a well that they mention. Each helps to read the others."""
    parsed = {file: parse_name(file) for file in files}
    known = {file: name for file, name in parsed.items() if name}
    # On a plate that has a well in an ordinary row, `T01` is a well too, and no time point.
    sure_plates = {name.plate for name in known.values() if name.well[0] not in COUNTERS}
    for file, name in known.items():
        if name.instrument == "ImageXpress" and name.plate not in sure_plates:
            known[file] = _without_counter(name, PurePosixPath(file).name)

    stems = {file: str(PurePosixPath(file).with_suffix("")) for file in files if file not in known}
    wells = wells_in_names(stems.values())
    for file, stem in stems.items():
        known[file] = _mentioning(stem, wells[stem])
    return {file: known[file] for file in files}


def _without_counter(name: Name, file: str) -> Name:
    """`Exp_B03_t01_w1` fits ImageXpress's naming with a well T01, but is well B03 at time 1."""
    letter = name.well[:-2]
    number = str(int(name.well[-2:]))
    if letter not in _COUNTED or getattr(name, _COUNTED[letter]):
        return name
    prefix, _, last = name.plate.rpartition("_")
    well = None if re.fullmatch(r"P\d+", last) else well_in_name(last)
    counted = {_COUNTED[letter]: number}
    if well and well[0] not in COUNTERS:
        return replace(name, plate=prefix, well=well, **counted)  # type: ignore[arg-type]
    return name if name.well in file else replace(name, well="", **counted)  # type: ignore[arg-type]


def _mentioning(stem: str, well: str) -> Name:
    folders = PurePosixPath(stem).parent.parts
    if well and len(folders) > 1 and well_at(*folders[-2:]) == well:  # Leica's folders for the row and the column.
        folders = folders[:-2]
    return Name(well=well, site=region_in_name(stem, well), folders=folders)


def calibration_images(files: list[str]) -> set[str]:
    """Shading and dark images. Words such as `shading` count only in a name that stands out among an instrument's."""
    stems = {file: PurePosixPath(file).stem for file in files}
    found = {file for file, stem in stems.items() if _YOKOGAWA_CALIBRATION.fullmatch(stem)}
    suspects = {file for file in files if _CALIBRATION.search(file) and not parse_name(file)}
    if not suspects:
        return found
    named_by_instrument = sum(parse_name(file) is not None for file in files)
    return found | suspects if 2 * named_by_instrument > len(suspects) else found


def parse_name(file: str, pattern: re.Pattern[str] | None = None) -> Name | None:
    """Read a path relative to the images' folder, by `pattern` or else by the instrument whose naming fits.

    `pattern` is searched for in the file's name, and then in its whole path. Returns None if nothing fits.
    """
    path = PurePosixPath(file)
    if pattern:
        match = pattern.search(path.name)
        if match:
            return _name("--pattern", match, path.parent.parts)
        match = pattern.search(file)
        if not match:
            return None
        folders_before_match = file[: match.start()].split("/")[:-1]
        return _name("--pattern", match, tuple(folders_before_match))
    stem = path.stem.removesuffix(".ome")
    for instrument, naming in INSTRUMENTS.items():
        match = naming.fullmatch(stem)
        if match:
            return _name(instrument, match, path.parent.parts)
    return None


def _name(instrument: str, match: re.Match[str], folders: tuple[str, ...]) -> Name | None:
    parts = {group.lower(): text for group, text in match.groupdict().items() if text}
    if "well" in parts or "row" in parts:
        row, column = parts.pop("row", ""), parts.pop("column", "")
        well = parse_well(parts["well"]) if "well" in parts else well_at(row, column)
        if well is None:
            return None
        parts["well"] = well
    other_folders = []
    for folder in folders:
        for group, naming in _FOLDERS.items():
            step = naming.fullmatch(folder)
            if step:
                parts.setdefault(group, step[1])
                break
        else:
            other_folders.append(folder)
    for group in ("site", "z", "time"):
        if parts.get(group, "").isdecimal():
            parts[group] = str(int(parts[group]))
    return Name(
        instrument, folders=tuple(other_folders), **{group: parts[group] for group in _GROUPS if group in parts}
    )


def natural(text: str) -> list[tuple[str, int]]:
    """A sort key that puts `f2` before `f10`."""
    return [(word, int(number or -1)) for word, number in re.findall(r"(\D*)(\d{0,18})", text)]
