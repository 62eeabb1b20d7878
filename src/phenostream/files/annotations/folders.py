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
_COLUMN_TITLES = {
    "specimen": "specimen sample file image",
    "group": "patient patientid isolate isolateid donor group well",
}


@dataclass(frozen=True)
class Specimen:
    name: str
    """Its folder or file, relative to the data."""
    label: str
    group: str
    """Specimens of one group are never on both sides of a split."""
    files: tuple[Path, ...]


def read_picture(path: Path, axes: str | None, patch: tuple[int, int] = (1, 1)) -> Field:
    """One file as a field. `patch` is a patch's side in the file and at the network's input, as for `read_field`."""
    return read_field(source_of_file(path), path.parent, axes, patch)


def list_pictures(folder: Path) -> list[str]:
    """The images under `folder`, as POSIX paths relative to it. Raises `InputError` if there are none."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    files = list_files(folder, {})
    if not files:
        raise InputError(f"{folder}: no images found")
    return files


def read_specimens(folder: Path, groups: Path | None = None) -> list[Specimen]:
    """A specimen for each innermost folder, and for each image that lies directly in a class's folder.

    `groups` is a table of each specimen's patient or isolate, by default `specimens.csv` in the folder. Without one,
    the group is the name below the class.
    """
    files_of: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for file in list_pictures(folder):
        parts = PurePosixPath(file).parts
        if len(parts) < 2:
            raise InputError(f"{folder}: {file} is in no class; give each class a folder")
        specimen_parts = parts if len(parts) == 2 else parts[:-1]
        files_of[specimen_parts].append(folder / file)

    first_spellings: dict[str, str] = {}
    specimens = []
    for parts, files in files_of.items():
        label = first_spellings.setdefault(spelling(parts[0]), parts[0])
        # A folder of the same name under two classes may be one patient, so it is one group.
        specimens.append(Specimen(name="/".join(parts), label=label, group=parts[1], files=tuple(files)))
    if "train" in first_spellings:
        raise InputError(f"{folder} holds a folder `train`; give that as DATA, and the other as --val")
    if not groups and (folder / GROUPS_FILE).exists():
        groups = folder / GROUPS_FILE
    return _with_groups(specimens, groups) if groups else specimens


def _with_groups(specimens: list[Specimen], sheet: Path) -> list[Specimen]:
    groups: dict[str, str] = {}
    for where, row in read_records(sheet, _COLUMN_TITLES, ("specimen", "group")):
        name = spelling(row["specimen"].replace("\\", "/")).strip("/")
        group = spelling(row["group"])
        if not (name and group):
            raise InputError(f"{where}: it needs both a specimen and its patient or isolate")
        if groups.setdefault(name, group) != group:
            raise InputError(f"{where}: {row['specimen']} is listed under two patients or isolates")

    def with_group(specimen: Specimen) -> Specimen:
        path = PurePosixPath(specimen.name)
        for name in map(spelling, (specimen.name, path.name, path.stem)):
            if name in groups:
                return replace(specimen, group=groups[name])
        raise InputError(f"{sheet.name} does not list {specimen.name}")

    return [with_group(specimen) for specimen in specimens]


def usual_channels(fields: list[Field]) -> list[str]:
    """The channel names that most of the fields have, in order."""
    counts = Counter(tuple(channel.name for channel in field.channels) for field in fields)
    commonest, _ = counts.most_common(1)[0]
    return list(commonest)
