"""Looking at a run's images before they are measured or sent. All that opens one runs in a worker, within a limit."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from phenostream.assays import Recipe, Settings, find_assay
from phenostream.data.sources import FieldSource
from phenostream.files.discovery import Contents, Inventory, describe_file
from phenostream.files.fields import Root, read_field
from phenostream.files.inputs import Images
from phenostream.running.reading import reading
from phenostream.running.workers import time_limit


class Stamp(NamedTuple):
    """Changes when a file, or anything in a folder, does."""

    size: int = 0
    times: int = 0


Unreadable = dict[Path, tuple[Stamp, str]]
"""The files on which a worker has hung or crashed: each one's stamp at the time, and the reason."""

_described: dict[Path, tuple[Stamp, Contents]] = {}
"""A watched folder is searched many times. A worker serves one run, and opens each version of a file once."""


def stamp_of(path: Path) -> Stamp:
    """That of a missing file is empty."""
    with suppress(OSError):
        inside = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
        stats = [each.stat() for each in (inside if path.is_dir() else [path])]
        return Stamp(sum(s.st_size for s in stats), sum(s.st_mtime_ns + s.st_ctime_ns for s in stats))
    return Stamp()


def _special(path: Path) -> str:
    """Why it must not be uploaded, if it is a pipe or the like: opening that would wait for ever."""
    is_special = not os.path.isfile(path) and os.path.exists(path) and not os.path.isdir(path)
    return f"{path.name}: it is a pipe or a device, not an image file" if is_special else ""


def find_fields(
    images: Images, pattern: str | None, axes: str | None, unreadable: Unreadable
) -> tuple[Inventory, dict[str, Stamp]]:
    """The fields, and the stamp of each of their files."""

    def describe(path: Path, axes: str | None) -> Contents:
        stamp = stamp_of(path)
        if path in unreadable and unreadable[path][0] == stamp:
            return Contents(problem=unreadable[path][1])
        if path not in _described or _described[path][0] != stamp:
            with reading(str(path), stamp.size):
                _described[path] = stamp, describe_file(path, axes)
        return _described[path][1]

    inventory = images.discover(pattern, axes, describe)
    files = {file for source in inventory.fields for file in source.files}
    root = inventory.root
    if not isinstance(root, Path):
        return inventory, dict.fromkeys(files, Stamp())
    stamps = {file: stamp_of(root / file) for file in files}
    special = {file: _special(root / file) for file in files if not stamps[file].size}
    fields = [
        replace(source, problem=source.problem or next(filter(None, map(special.get, source.files)), ""))
        for source in inventory.fields
    ]
    return replace(inventory, fields=fields), stamps


def plan(
    recipe: Recipe[Settings], sheet: object, settle: bool, inventory: Inventory, seconds: int
) -> tuple[Inventory, Settings]:
    """The fields to work on, and the settings. The assay decodes a few fields for this."""
    assay = find_assay(recipe.assay)
    with time_limit(seconds, f"it was not finished after {seconds} seconds"):
        planned = assay.plan(inventory, recipe, sheet, True)
        settings = assay.settle(planned, recipe) if settle else recipe.settings
    return planned, settings


def try_reading(root: Root, axes: str | None, job: tuple[FieldSource, int]) -> None:
    """For a field and its files' size in bytes. Only a hang or a crash is of interest: an error shows later."""
    source, size = job
    with suppress(Exception), reading(source.file, size):
        read_field(source, root, axes)


def decoded_field(root: Root, axes: str | None, source: FieldSource, size: int) -> bytes:
    """For a server. `size` is that of the field's files, in bytes."""
    with reading(source.file, size):
        return read_field(source, root, axes).to_bytes()
