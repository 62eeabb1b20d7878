"""Sample sheets: which images belong together, and to what condition and biological replicate."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from phenostream.data.errors import InputError
from phenostream.data.sources import FieldSource
from phenostream.files.sheets.records import read_records, spelling
from phenostream.files.sheets.sample_files import Row, match_rows, row_key

_TITLES = {
    "file": "file filename image imagename picture folder path",
    "folder": "folder directory",
    "sample": "sample sampleid samplename population",
    "condition": "condition treatment group strain",
    "replicate": "replicate biologicalreplicate rep",
    "start": "start startproportion startingproportion initial initialproportion",
    "generations": "generations generation",
}
_DESIGN = {
    "file": f"movie video {_TITLES['file']}",
    "folder": _TITLES["folder"],
    "sample": _TITLES["sample"],
    "condition": f"{_TITLES['condition']} infection",
    "replicate": f"donor donorid patient subject {_TITLES['replicate']}",
    "control": "control iscontrol role",
}
_CONTROLS = ("control", "ctrl", "mock", "negative", "negative control", "untreated", "uninfected")
_YES = ("yes", "y", "true", "1", "1.0", "x", *_CONTROLS)
_NO = ("", "no", "n", "false", "0", "0.0", "-", "na", "n/a", "test", "sample", "treated", "infected", "positive")


@dataclass(frozen=True)
class Sample:
    """What a sample sheet says of the images or movies that are analysed together."""

    name: str
    condition: str = ""
    replicate: str = ""
    start: float | None = None
    """The focal class's share at the start."""
    generations: float = 1
    control: bool = False


Sheet = dict[Row, Sample]
"""By the file or folder that a row names."""


@dataclass(frozen=True)
class Assignment:
    """The sample that each image or movie of a run belongs to."""

    samples: dict[str, Sample]
    """By the image's or the movie's name. Those that the sheet leaves out are absent."""
    doubt: str = ""
    """Why a row is ambiguous. What it may name is in no sample."""

    @property
    def notes(self) -> list[str]:
        return [f"A row of the sample sheet is not used: {self.doubt}."] if self.doubt else []


def read_samples(path: Path | None, titles: dict[str, str] = _TITLES) -> Sheet:
    """The sheet in a CSV or xlsx file, or an empty one without a `path`. `titles` gives each role's headings.

    Conditions that differ only in how they were typed take the first one's spelling. Raises `InputError`, which names
    the file and the line.
    """
    if path is None:
        return {}
    # Without a column of files, each sample is a folder or an image of its own name.
    rows = read_records(path, titles, ("file",), ("sample",))
    if not rows:
        raise InputError(f"{path.name}: it lists no sample")
    sheet: Sheet = {}
    samples: dict[str, Sample] = {}
    by_path: dict[str, Sample] = {}
    spellings: dict[str, str] = {}
    places = {(row.get("folder", ""), row.get("file", "")) for _, row in rows}
    folders_by_file = Counter(file for _, file in places)
    has_namesakes = max(folders_by_file.values()) > 1
    for where, row in rows:
        file = row.get("file", row.get("sample", ""))
        folder = row.get("folder", "") if "file" in row else ""
        if not file or not row.get("sample", file):
            raise InputError(f"{where}: it names no {'sample' if file else 'file'}")
        default_name = f"{folder}/{file}" if folder and has_namesakes else file
        name = row.get("sample", default_name)
        sample = _sample(where, row, name, spellings)
        if samples.setdefault(name, sample) != sample:
            raise InputError(f"{where}: the sample {name!r} is described differently above; give each its own name")
        folder_key = row_key(folder).rstrip("/") if folder else ""
        named = Row(row_key(file), folder_key)
        if by_path.setdefault(named.path, sample) != sample:
            raise InputError(f"{where}: {file} is in two samples")
        sheet[named] = sample
    return sheet


def _sample(where: str, row: dict[str, str], name: str, spellings: dict[str, str]) -> Sample:
    """The sample that one row describes. `spellings` gathers the first way in which each condition is typed."""
    start = _number(where, "start", row.get("start", ""))
    generations = _number(where, "generations", row.get("generations", ""))
    if start is not None and not 0 < start < 1:
        raise InputError(f"{where}: the starting proportion {row['start']!r} is not between 0 and 1; write 0.5 or 50%")
    condition = row.get("condition", "")
    condition = spellings.setdefault(spelling(condition), condition)
    replicate = row.get("replicate", "").removesuffix(".0")
    return Sample(name, condition, replicate, start, generations or 1, _is_control(where, row))


def read_design(path: Path | None) -> Sheet:
    """A sheet that may name donors, and say which condition is the control."""
    sheet = read_samples(path, _DESIGN)
    controls = {sample.condition for sample in sheet.values() if sample.control} - {""}
    donor_spellings: dict[str, str] = {}
    design = {}
    for row, sample in sheet.items():
        donor = donor_spellings.setdefault(spelling(sample.replicate), sample.replicate)
        is_control = sample.control or sample.condition in controls
        design[row] = replace(sample, replicate=donor, control=is_control)
    return design


def _is_control(where: str, row: dict[str, str]) -> bool:
    """Without a column for it, by the condition's name."""
    condition = spelling(row.get("condition", ""))
    if "control" not in row:
        return condition in _CONTROLS
    mark = spelling(row["control"])
    if mark not in (*_YES, *_NO, condition):
        raise InputError(f"{where}: the control column says {row['control']!r}; write yes, or leave it empty")
    return mark in _YES or (mark == condition and mark not in _NO)


def _number(where: str, role: str, text: str) -> float | None:
    """`0.5`, `0,5`, `5e-1` and `50%` are all 0.5. None for a cell that gives no value."""
    if text.lower() in ("", "-", "na", "n/a", "nan"):
        return None
    match = re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?\s*(%?)", text)
    if not match:
        raise InputError(f"{where}: the {role} {text!r} is not a number")
    digits, exponent, percent_sign = match.groups(default="")
    number = float(digits.replace(",", ".") + exponent)
    return number / 100 if percent_sign else number


def assign_samples(files: Mapping[str, str], sheet: Sheet) -> Assignment:
    """`files` gives, for each image or movie of a run, its (first) file relative to the images' folder."""
    if not sheet:
        return Assignment({})
    rows, doubt = match_rows(sheet, files)
    return Assignment({name: sheet[row] for name, row in rows.items()}, doubt)


def check_assigned(files: Mapping[str, str], sheet: Sheet, what: str) -> None:
    """Raises `InputError` if a row is ambiguous, or if the sheet names none of the images or movies (`what`)."""
    assignment = assign_samples(files, sheet)
    if assignment.doubt:
        raise InputError(f"--samples: {assignment.doubt}")
    if sheet and not assignment.samples:
        raise InputError(f"--samples names none of the {what}, such as {next(iter(files))}")


def check_named(fields: Iterable[FieldSource], sheet: Sheet) -> None:
    """`check_assigned`, for a run's fields."""
    check_assigned({field.file: field.file for field in fields}, sheet, "images")
