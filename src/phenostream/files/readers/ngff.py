"""OME-Zarr 0.4 and 0.5, at full resolution."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zarr

from phenostream.data.errors import InputError
from phenostream.data.field import positive
from phenostream.data.units import MICRONS
from phenostream.data.wells import parse_well
from phenostream.files.readers.series import Series, split_array

_SECONDS = {"second": 1.0, "millisecond": 1e-3, "minute": 60.0, "hour": 3600.0}
_LETTER_OF_TYPE = {"channel": "C", "time": "T"}


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    """A series for each image that `list_images` finds. The metadata names the axes, so `axes` is not used."""
    yield [series for image, well, _ in list_images(path) for series in _image(image, well)]


def list_images(path: Path) -> list[tuple[Path, str | None, str]]:
    """The folder, well and site of each image of a plate or a collection; of a single image, just itself."""
    group, metadata = _open(path)
    if "plate" in metadata:
        return _plate_images(path, metadata["plate"]["wells"])
    if "multiscales" in metadata:
        return [(path, None, "")]
    numbered = sorted(filter(str.isdigit, group.group_keys()), key=int)
    if not numbered:
        raise InputError("a Zarr folder without OME metadata")
    return [(path / name, None, name) for name in numbered]


def _plate_images(path: Path, wells: list[dict[str, str]]) -> list[tuple[Path, str | None, str]]:
    images = []
    for well in wells:
        folder = _child(path, well["path"])
        if not folder.is_dir():
            continue
        _, metadata = _open(folder)
        name = parse_well(well["path"].replace("/", ""))
        for site, image in enumerate(metadata["well"]["images"], 1):
            images.append((_child(folder, image["path"]), name, str(site)))
    return images


def _child(folder: Path, name: str) -> Path:
    if ".." in Path(name).parts or Path(name).is_absolute():
        raise InputError(f"its metadata points outside its own folder: {name}")
    return folder / name


def _open(path: Path) -> tuple[zarr.Group, dict[str, Any]]:
    """The group and its OME metadata, which version 0.5 keeps under a key of its own."""
    group = zarr.open_group(path, mode="r")
    attributes = dict(group.attrs)
    return group, attributes.get("ome", attributes)


def _image(path: Path, well: str | None) -> list[Series]:
    group, metadata = _open(path)
    pyramid = metadata["multiscales"][0]
    level = pyramid["datasets"][0]
    array = group[level["path"]]
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", "tczyx")]
    letters = "".join(_LETTER_OF_TYPE.get(axis.get("type", ""), axis["name"][0].upper()) for axis in axes)
    steps = dict.fromkeys(letters, 1.0)
    for transform in (*level.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())):
        for letter, step in zip(letters, transform.get("scale", ()), strict=False):
            steps[letter] *= step
    units = {letter: axis.get("unit", "") for letter, axis in zip(letters, axes, strict=True)}
    return split_array(
        letters,
        array.shape,
        array.dtype,
        array.__getitem__,
        name=pyramid.get("name") or "",
        channels=tuple(channel.get("label", "") for channel in metadata.get("omero", {}).get("channels", ())),
        pixel_size_um=positive(steps["X"], MICRONS.get(units["X"])),
        interval_s=positive(steps.get("T"), _SECONDS.get(units.get("T", ""))),
        well=well,
    )
