"""Telling plates apart by their files' names and folders, and finding each in the plate map."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import PurePosixPath

from phenostream.data.errors import InputError
from phenostream.data.sources import FieldSource
from phenostream.data.wells import parse_well, position
from phenostream.files.instruments.mentions import possible_wells
from phenostream.files.instruments.names import Name, natural
from phenostream.files.sheets.platemap import Well


def name_plates(named: list[tuple[str, Name]], top: str) -> tuple[list[tuple[str, Name]], dict[str, set[str]]]:
    """Give every file its plate's name. Also returns each plate's other names. `top` names the images' folder.

    Two folders are two plates even when their files share a prefix, unless they only sort wells or channels.
    """
    names = [name for _, name in named]
    # A plate is identified by its folders and by the prefix of its files' names.
    keys = [(folders, name.plate) for folders, name in zip(_plate_folders(names), names, strict=True)]
    plates = set(keys)
    plates_with_prefix = Counter(prefix for _, prefix in plates)
    plates_in_folders = Counter(folders for folders, _ in plates)
    titles = {}
    aliases = {}
    for folders, prefix in plates:
        if prefix and plates_with_prefix[prefix] == 1:
            title = prefix
        elif not prefix or (folders and plates_in_folders[folders] == 1):
            title = "/".join(folders) or top
        else:
            title = "/".join([*folders, prefix])
        titles[folders, prefix] = title
        # Opera appends the time of the measurement to the plate's name, after two underscores.
        undated = [folder.partition("__")[0] for folder in folders or (top,)]
        aliases[title] = {title, prefix, *folders, *undated} - {""}
    renamed = [(file, replace(name, plate=titles[key])) for (file, name), key in zip(named, keys, strict=True)]
    return renamed, aliases


def _plate_folders(names: list[Name]) -> list[tuple[str, ...]]:
    """For each file, those of its folders that tell plates apart."""
    channels_under: dict[tuple[str, ...], set[str]] = defaultdict(set)
    wells_under: dict[str, set[str]] = defaultdict(set)
    for name in names:
        for depth in range(len(name.folders) + 1):
            channels_under[name.folders[:depth]].add(name.channel)
        for folder in name.folders:
            wells_under[folder].add(name.well)

    def tells_plates_apart(name: Name, depth: int) -> bool:
        folder = name.folders[depth]
        if folder.lower() == "images":
            return False
        if len(wells_under[folder]) == 1 and _sorts_well(folder, name.well):
            return False
        return not _sorts_channels(channels_under[name.folders[: depth + 1]], channels_under[name.folders[:depth]])

    def folders_of(name: Name) -> tuple[str, ...]:
        if name.plate and name.instrument == "--pattern":
            return ()
        return tuple(folder for depth, folder in enumerate(name.folders) if tells_plates_apart(name, depth))

    return [folders_of(name) for name in names]


def _sorts_well(folder: str, well: str) -> bool:
    """Whether a folder is named after this well."""
    return bool(well) and (parse_well(folder) == well or well in possible_wells(folder))


def _sorts_channels(inside: set[str], beside: set[str]) -> bool:
    """Whether a folder holds one channel of several, from the channels `inside` it and those in its parent."""
    return len(inside) == 1 and "" not in inside and len(beside - {""}) > 1


def match_plates(aliases: dict[str, set[str]], platemap: list[Well]) -> dict[str, str]:
    """For each imaged plate, its name in the map. A plate keeps its own name where the map names no plates."""
    listed = {well.plate for well in platemap} - {""}
    if not listed:
        return {plate: plate for plate in aliases}
    if len(listed) == len(aliases) == 1:
        return dict.fromkeys(aliases, listed.pop())
    by_key = {_key(plate): plate for plate in listed}
    matches: dict[str, str] = {}
    for plate, names in aliases.items():
        found = {plate} if plate in listed else {by_key[key] for key in map(_key, names) if key in by_key}
        is_taken = found <= set(matches.values())
        if len(found) != 1 or is_taken:
            known = ", ".join(sorted(listed, key=natural)[:8])
            raise InputError(
                f"the images' plate {plate!r} does not match one plate of the map ({known}); rename either"
            )
        matches[plate] = found.pop()
    return matches


def _key(plate: str) -> str:
    # A spreadsheet drops the leading zeros of a barcode.
    return plate.casefold().lstrip("0")


def check_no_well_is_lost(fields: list[FieldSource], plates: dict[str, str], platemap: list[Well]) -> None:
    """Raises `InputError` if a well of the map has no image, while a file that was given no well may be of it.

    `plates` is from `match_plates`.
    """
    imaged = {(plates[field.plate], field.well) for field in fields if field.well}
    layout = lay_out(platemap, imaged)
    empty = {}
    for plate, name_in_map in plates.items():
        empty[plate] = {well for well in layout[name_in_map] if (name_in_map, well) not in imaged}
    # A file in a folder that is no plate, such as its well's own, may be of any plate.
    anywhere = set().union(*empty.values())
    for field in fields:
        if field.well:
            continue
        lost = possible_wells(PurePosixPath(field.file).stem) & empty.get(field.plate, anywhere)
        if lost:
            raise InputError(
                f"well {min(lost)} of the plate map has no image, and the name {field.file} does not say clearly that"
                " it is that well's; give --pattern, or move the file out of the folder"
            )


def lay_out(platemap: list[Well], imaged: set[tuple[str, str]]) -> dict[str, dict[str, Well]]:
    """Plate to well to its entry, in order, for every well that is in the map or among `imaged` (plate, well)."""
    plates: dict[str, dict[str, Well]] = defaultdict(dict)
    names = {plate for plate, _ in imaged}
    for entry in platemap:
        for plate in [entry.plate] if entry.plate else names:
            plates[plate][entry.well] = entry
    for plate, well in imaged:
        if well:
            plates[plate].setdefault(well, Well(plate, well))
    layout = {}
    for plate in sorted(plates, key=lambda plate: (natural(plate), plate)):
        wells = plates[plate]
        layout[plate] = {well: wells[well] for well in sorted(wells, key=position)}
    return layout
