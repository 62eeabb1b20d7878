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
    channels: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for _, name in named:
        for depth in range(len(name.folders) + 1):
            channels[name.folders[:depth]].add(name.channel)

    def folders(name: Name) -> tuple[str, ...]:
        if name.plate and name.instrument == "--pattern":
            return ()
        return tuple(
            folder
            for depth, folder in enumerate(name.folders)
            if folder.lower() != "images"
            and (folder in shared or not _sorts_well(folder, name.well))
            and not _sorts_channels(channels[name.folders[: depth + 1]], channels[name.folders[:depth]])
        )

    wells = defaultdict(set)
    for _, name in named:
        for folder in name.folders:
            wells[folder].add(name.well)
    shared = {folder for folder, held in wells.items() if len(held) > 1}

    keys = [(folders(name), name.plate) for _, name in named]
    prefixes = Counter(prefix for _, prefix in set(keys))
    places = Counter(place for place, _ in set(keys))
    titles, aliases = {}, {}
    for place, prefix in set(keys):
        if prefix and prefixes[prefix] == 1:
            title = prefix
        else:
            title = "/".join(place if places[place] == 1 and place else (*place, prefix) if prefix else place) or top
        titles[place, prefix] = title
        # Opera appends the time of the measurement to the plate's name, after two underscores.
        aliases[title] = {title, prefix, *place, *(folder.partition("__")[0] for folder in place or (top,))} - {""}
    return [(file, replace(name, plate=titles[key])) for (file, name), key in zip(named, keys, strict=True)], aliases


def _sorts_well(folder: str, well: str) -> bool:
    return bool(well) and (parse_well(folder) == well or well in possible_wells(folder))


def _sorts_channels(inside: set[str], beside: set[str]) -> bool:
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
        found = {plate} & listed or {by_key[key] for key in map(_key, names) if key in by_key}
        if len(found) != 1 or found <= set(matches.values()):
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
    empty = {plate: {well for well in layout[name] if (name, well) not in imaged} for plate, name in plates.items()}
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
    return {
        plate: {well: plates[plate][well] for well in sorted(plates[plate], key=position)}
        for plate in sorted(plates, key=lambda plate: (natural(plate), plate))
    }
