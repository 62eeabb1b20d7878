"""From a file, a folder or a LoadData table to a list of fields."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from phenostream.data.errors import InputError
from phenostream.data.sources import FieldSource, Part
from phenostream.files.fields import Image, Root, open_part
from phenostream.files.instruments.indexes import Indexes
from phenostream.files.instruments.names import (
    Name,
    calibration_images,
    compile_pattern,
    natural,
    parse_name,
    read_names,
)
from phenostream.files.loaddata import read_loaddata
from phenostream.files.readers import READERS, is_zarr
from phenostream.files.sheets.plates import name_plates

WORK_FOLDER = ".phenostream"
"""Marks a folder of results, whose masks are not to be taken for images."""
ARRAYS = "arrays"
"""In place of a folder's name, for images in memory."""
MOST_FRAMES = 100_000
_THUMBNAIL = re.compile(r"_thumb(?:nail)?(?:[0-9A-F-]{36})?\.|(^|/)thumb(nail)?s/", re.IGNORECASE)


@dataclass(frozen=True)
class Inventory:
    root: Root
    """What the fields' files are relative to."""
    fields: list[FieldSource]
    unused: dict[str, str]
    """File to reason."""
    namings: list[str]
    aliases: dict[str, set[str]]
    """For each plate, the names that a plate map may know it by."""

    @property
    def title(self) -> str:
        return self.root.resolve().name if isinstance(self.root, Path) else ARRAYS


@dataclass(frozen=True)
class Contents:
    """As much of a file's metadata as splitting it into fields needs."""

    series: tuple[tuple[int, str | None, str], ...] = ()
    """Each one's number of time points, its well and its site."""
    companions: tuple[str, ...] = ()
    problem: str = ""


Describe = Callable[[Path, str | None], Contents]


def describe_file(path: Path, axes: str | None) -> Contents:
    """A file that cannot be opened raises nothing, and has a `problem`."""
    return _describe(path.parent, path.name, axes)


def _describe(root: Root, file: str, axes: str | None) -> Contents:
    try:
        with open_part(root, file, axes) as found:
            if sum(series.sizes["T"] for series in found) > MOST_FRAMES:
                raise InputError(f"the file holds more than the limit of {MOST_FRAMES:,} fields")
            places = tuple((series.sizes["T"], series.well, series.site) for series in found)
            return Contents(places, found[0].companions)
    except InputError as error:
        return Contents(problem=str(error))


def discover(
    images: Path,
    pattern: str | None = None,
    axes: str | None = None,
    describe: Describe = describe_file,
    only: Sequence[str] = (),
) -> Inventory:
    """The fields in a file, a folder or a LoadData table. `only` names the files and folders to take from a folder."""
    if not images.exists():
        raise InputError(f"{images}: no such file or folder")
    root = images if images.is_dir() and not is_zarr(images) else images.parent
    unused: dict[str, str] = {}
    if images.is_file() and images.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        named = read_loaddata(images)
    else:
        if only:
            files = _listed_files(root, only, unused)
        else:
            files = _without_calibration(list_files(root, unused), unused) if root is images else [images.name]
        named = _name_files(files, root, compile_pattern(pattern) if pattern else None, unused)
    named, aliases = name_plates(named, root.resolve().name)
    fields = _split_files(_group(named, unused), lambda file: describe(root / file, axes), unused)
    if not fields:
        raise InputError(f"{images}: no images found" + (" that match --pattern" if pattern else ""))
    indexes = Indexes()
    fields = [replace(each, pixel_size_um=indexes.acquisition(root / each.file).pixel_size_um) for each in fields]
    return Inventory(root, fields, unused, sorted({name.instrument for _, name in named} - {""}), aliases)


def discover_arrays(
    images: Mapping[str, Image], pattern: str | None, axes: str | None, wells: Mapping[str, tuple[str, str]]
) -> Inventory:
    """The fields of images in memory. Their names are read as files' are, unless `wells` gives their (plate, well)."""
    unused: dict[str, str] = {}
    as_files = {f"{name}.tif": name for name in images}
    if wells:
        named = [(name, Name(ARRAYS, *wells[name])) for name in images]
    else:
        read = _name_files(list(as_files), None, compile_pattern(pattern) if pattern else None, unused)
        named = [(as_files[file], name) for file, name in read]
        unused = {as_files[file]: reason for file, reason in unused.items()}
    named, aliases = name_plates(named, ARRAYS)
    fields = _split_files(_group(named, unused), lambda name: _describe(images, name, axes), unused, has_suffix=False)
    if not fields:
        raise InputError("none of the arrays' names matches --pattern")
    return Inventory(images, fields, unused, sorted({name.instrument for _, name in named} - {""}), aliases)


def _listed_files(root: Path, listed: Sequence[str], unused: dict[str, str]) -> list[str]:
    files = []
    for name in listed:
        if (root / name).is_dir() and not is_zarr(root / name):
            skipped: dict[str, str] = {}
            inside = _without_calibration(list_files(root / name, skipped), skipped)
            files += [PurePosixPath(name, file).as_posix() for file in inside]
            unused |= {PurePosixPath(name, file).as_posix(): reason for file, reason in skipped.items()}
        else:
            files.append(name)
    return sorted(set(files), key=natural)


def list_files(root: Path, unused: dict[str, str]) -> list[str]:
    """The images in and below a folder, relative to it. Each other file is put in `unused`, with the reason."""
    found, seen = [], set()

    def unreadable(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be listed: {error.strerror}")

    for folder, folders, names in os.walk(root, followlinks=True, onerror=unreadable):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        prefix = "" if Path(folder) == root else Path(folder).relative_to(root).as_posix() + "/"
        skipped = {"__MACOSX", "masks"} if WORK_FOLDER in folders else {"__MACOSX"}
        visible = sorted(name for name in folders if not name.startswith(".") and name not in skipped)
        folders[:] = [name for name in visible if not is_zarr(Path(folder, name))]
        found += [prefix + name for name in set(visible) - set(folders)]
        for name in names:
            if (text := (prefix + name).encode(errors="replace").decode()) != prefix + name:
                unused[text] = "its name is not valid text; rename it"
            elif "masks" in skipped and name == "detections.json":  # Not to be taken for a person's annotations.
                unused[prefix + name] = "earlier results"
            elif name.startswith("."):
                unused[prefix + name] = "hidden file"
            elif os.path.splitext(name)[1].lower() not in READERS:
                unused[prefix + name] = "not an image"
            elif _THUMBNAIL.search(prefix + name):
                unused[prefix + name] = "thumbnail"
            else:
                found.append(prefix + name)
    return sorted(found, key=natural)


def _without_calibration(files: list[str], unused: dict[str, str]) -> list[str]:
    calibration = calibration_images(files)
    unused.update(dict.fromkeys(sorted(calibration), "calibration image"))
    return [file for file in files if file not in calibration]


def _name_files(
    files: list[str], root: Path | None, pattern: re.Pattern[str] | None, unused: dict[str, str]
) -> list[tuple[str, Name]]:
    names = {file: parse_name(file, pattern) for file in files} if pattern else read_names(files)
    named = []
    for file in files:
        path = PurePosixPath(file)
        if root and path.suffix.lower() not in READERS and (plate := _zarr_images(root, file)):
            named += plate
        elif name := names[file]:
            named.append((file, name))
        else:
            unused[file] = "does not match --pattern"
    return named


def _zarr_images(root: Path, file: str) -> list[tuple[str, Name]]:
    """The images inside a Zarr folder that holds several."""
    if not is_zarr(root / file):
        return []
    from phenostream.files.readers.ngff import list_images

    try:
        images = list_images(root / file)
    except Exception:  # Opening it as a field will give the reason.
        return []
    path = PurePosixPath(file)
    plate = path.stem.removesuffix(".ome")
    return [
        (image.relative_to(root).as_posix(), Name("OME-Zarr", plate, well or "", site, folders=(*path.parent.parts,)))
        for image, well, site in images
        if image != root / file
    ]


def _group(named: list[tuple[str, Name]], unused: dict[str, str]) -> list[FieldSource]:
    """Files of one place and time become one field. Without a known naming, each file is a field."""
    places = defaultdict(list)
    for file, name in named:
        alone = file if not (name.channel or name.z) else ""
        places[name.plate, name.well, name.site, name.time, alone].append((file, name))
    sizes = Counter(plate for plate, *rest in places if not rest[-1])
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for (plate, *_), files in places.items():
        seen[plate].update(dict.fromkeys((name.channel for _, name in files if name.channel), 1))

    fields = []
    for (plate, well, site, time, alone), files in places.items():
        # A channel that a few fields lack is missing from them. One that few fields have is an extra.
        expected = [] if alone else [channel for channel, count in seen[plate].items() if 4 * count >= sizes[plate]]
        kept = [(file, name) for file, name in files if name.channel in expected] or files
        unused.update({file: "few fields have this channel" for file, name in files if (file, name) not in kept})
        if files[0][1].instrument != "LoadData":
            kept.sort(key=lambda each: (natural(each[1].channel), natural(each[1].z)))
        parts = tuple(Part(file, name.channel) for file, name in kept)
        fields.append(FieldSource("", parts, plate, well, site, time, problem=_problem(kept, expected)))
    return fields


def _problem(files: list[tuple[str, Name]], expected: list[str]) -> str:
    planes: dict[tuple[str, str], str] = {}
    for file, name in files:
        if (other := planes.setdefault((name.channel, name.z), file)) != file:
            return (
                f"{other} and {file} are the same well, site and channel; remove one, or tell them apart with --pattern"
            )
    if missing := [channel for channel in expected if channel not in {name.channel for _, name in files}]:
        return f"no file for channel {', '.join(missing)}"
    return ""


def _split_files(
    fields: list[FieldSource], describe: Callable[[str], Contents], unused: dict[str, str], has_suffix: bool = True
) -> list[FieldSource]:
    """Every position and time point inside a file is a field of its own."""
    split = []
    claimed: dict[str, str] = {}
    for field in fields:
        if field.file in claimed:
            continue
        path, contents = PurePosixPath(field.file), describe(field.file)
        parts = (*path.parent.parts, path.stem if has_suffix else path.name)
        stem = "/".join(part for part in parts if part not in ("..", "/"))
        field = replace(field, field=stem, problem=field.problem or contents.problem)
        if contents.companions:  # The metadata describes the whole field, whatever the files' names suggest.
            companions = tuple(str(path.with_name(name)) for name in contents.companions)
            field = replace(field, parts=(Part(field.file),), problem="", companions=companions)
            claimed.update(dict.fromkeys(companions, field.file))
        if sum(frames for frames, _, _ in contents.series) <= 1:
            _, well, site = contents.series[0] if contents.series else (0, None, "")
            split.append(replace(field, well=field.well or well or "", site=field.site or site))
            continue
        split += [
            replace(
                field,
                field=f"{stem}_{index}_{frame}",
                well=well or field.well,
                site=site or (field.site if len(contents.series) == 1 else str(index + 1)),
                time=field.time if frames == 1 else str(frame),
                series=index,
                frame=frame,
            )
            for index, (frames, well, site) in enumerate(contents.series)
            for frame in range(frames)
        ]
    unused.update({file: f"read as part of {owner}" for file, owner in claimed.items()})
    return _unique([field for field in split if field.file not in claimed])


def _unique(fields: list[FieldSource]) -> list[FieldSource]:
    taken: set[str] = set()
    distinct = []
    for field in fields:
        name, copy = field.field, 1
        while name.casefold() in taken:
            copy += 1
            name = f"{field.field}~{copy}"
        taken.add(name.casefold())
        distinct.append(replace(field, field=name))
    return distinct
