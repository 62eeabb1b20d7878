"""Arrays and DataFrames for the functions that train and judge models, which read their data from folders."""

import inspect
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import ParamSpec, TypeVar

import tifffile

from phenostream.data.axes import check_axes
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.fields import Image, as_array
from phenostream.files.inputs import Images, as_table, is_one_image
from phenostream.files.readers.arrays import axes_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_PICTURES = ("data", "val", "against", "first", "second", "cells")
_SHEETS = ("platemap", "groups")


def taking_arrays(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The function's pictures and sheets that are in memory are written to a temporary folder for the call.

    A list stands for a folder's images, and a dict for its folders, such as one for each class. Listed
    files and folders keep their names, which say what channel, well or class each one is.
    """
    by_position = list(inspect.signature(function).parameters)

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        axes = check_axes(str(options.get("axes") or "") or None)
        with tempfile.TemporaryDirectory() as scratch:

            def on_disk(name: str, given: object) -> object:
                if given is None or isinstance(given, str | PathLike):
                    return given
                if name in _SHEETS:
                    return _write_sheet(given, Path(scratch, f"{name}.csv"))
                return _write(given, Path(scratch, name), axes) if name in _PICTURES else given

            written = [*map(on_disk, by_position, arguments), *arguments[len(by_position) :]]
            return function(*written, **{name: on_disk(name, each) for name, each in options.items()})  # type: ignore[arg-type]

    return call


def _write_sheet(sheet: object, path: Path) -> Path:
    as_table(sheet).to_csv(path, index=False)
    return path


def _write(given: object, path: Path, axes: str | None) -> Path:
    """Returns the file or the folder that was made."""
    if isinstance(given, str | PathLike):
        source = Path(given)
        return _copy(source, path if source.is_dir() else Path(f"{path}-{source.name}"))
    if is_one_image(given) or not isinstance(given, Iterable):
        return _write_image(given if isinstance(given, Field) else as_array(given), path, axes)
    path.mkdir()
    entries = dict(given) if isinstance(given, Mapping) else dict(enumerate(given))
    if not isinstance(given, Mapping) and any(isinstance(each, str | PathLike) for each in entries.values()):
        listed = Images.of(entries.values())
        assert isinstance(listed.root, Path)
        for relative in listed.only:
            _copy(listed.root / relative, path / relative)
        return path
    for name, each in entries.items():
        if Path(str(name)).name != str(name) or str(name).startswith("."):
            raise InputError(f"{name!r} cannot name a class or an image; give a name that a folder could have")
        _write(each, path / str(name), axes)
    return path


def _copy(source: Path, path: Path) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            return Path(shutil.copytree(source, path, dirs_exist_ok=True))
        return Path(shutil.copyfile(source, path))
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror or error}") from error


def _write_image(image: Image, path: Path, axes: str | None) -> Path:
    metadata: dict[str, object] = {"axes": "CYX"}
    if isinstance(image, Field):
        pixels = image.pixels
        metadata["Channel"] = {"Name": list(image.channel_names)}
        if image.pixel_size_um:
            metadata |= dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), image.pixel_size_um)
    else:
        metadata["axes"] = axes_of(image, axes)
        pixels = image.astype("float32") if image.dtype.itemsize > 4 else image  # OME-TIFF has no 64-bit integers.
    is_colour = str(metadata["axes"]).endswith("S")
    file = Path(f"{path}.tif")
    tifffile.imwrite(file, pixels, ome=True, photometric="rgb" if is_colour else "minisblack", metadata=metadata)
    return file
