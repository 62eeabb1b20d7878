"""Pictures labelled by their folders: `class/image`, `class/specimen/image` or `class/patient/specimen/image`."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.discovery import list_files
from phenostream.files.fields import read_field, source_of_file
from phenostream.files.sheets.records import read_records, spelling

GROUPS_FILE = "specimens.csv"
_TITLES = {"specimen": "specimen sample file image", "group": "patient patientid isolate isolateid donor group well"}


@dataclass(frozen=True)
class Specimen:
    name: str
    """Its folder or file, relative to the data."""
    label: str
    group: str
    """Specimens of one group are never on both sides of a split."""
    files: tuple[Path, ...]


def read_picture(path: Path, axes: str | None, patch: tuple[int, int] = (1, 1)) -> Field:
    return read_field(source_of_file(path), path.parent, axes, patch)


def list_pictures(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if not (files := list_files(folder, {})):
        raise InputError(f"{folder}: no images found")
    return files


def read_specimens(folder: Path, groups: Path | None = None) -> list[Specimen]:
    held: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for file in list_pictures(folder):
        parts = PurePosixPath(file).parts
        if len(parts) < 2:
            raise InputError(f"{folder}: {file} is in no class; give each class a folder")
        held[parts if len(parts) == 2 else parts[:-1]].append(folder / file)
    labels: dict[str, str] = {}
    specimens = [
        # A folder of the same name under two classes may be one patient, so it is one group.
        Specimen("/".join(parts), labels.setdefault(spelling(parts[0]), parts[0]), parts[1], tuple(files))
        for parts, files in held.items()
    ]
    if "train" in labels:
        raise InputError(f"{folder} holds a folder `train`; give that as DATA, and the other as --val")
    groups = groups or (folder / GROUPS_FILE if (folder / GROUPS_FILE).exists() else None)
    return _grouped(specimens, groups) if groups else specimens


def _grouped(specimens: list[Specimen], sheet: Path) -> list[Specimen]:
    groups: dict[str, str] = {}
    for where, row in read_records(sheet, _TITLES, ("specimen", "group")):
        name, group = spelling(row["specimen"].replace("\\", "/")).strip("/"), spelling(row["group"])
        if not (name and group):
            raise InputError(f"{where}: it needs both a specimen and its patient or isolate")
        if groups.setdefault(name, group) != group:
            raise InputError(f"{where}: {row['specimen']} is listed under two patients or isolates")

    def group_of(specimen: Specimen) -> Specimen:
        path = PurePosixPath(specimen.name)
        for name in map(spelling, (specimen.name, path.name, path.stem)):
            if name in groups:
                return replace(specimen, group=groups[name])
        raise InputError(f"{sheet.name} does not list {specimen.name}")

    return list(map(group_of, specimens))


def usual_channels(fields: list[Field]) -> list[str]:
    return list(Counter(tuple(channel.name for channel in field.channels) for field in fields).most_common(1)[0][0])
