"""What Phenostream understands of a file or a folder."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from phenostream.data.axes import check_axes
from phenostream.data.errors import InputError
from phenostream.data.sources import FieldSource
from phenostream.data.wells import position
from phenostream.files.fields import Root, check_size, is_grey, read_field
from phenostream.files.inputs import GivenImages, Images, is_one_image
from phenostream.files.instruments.indexes import Indexes
from phenostream.files.instruments.names import natural
from phenostream.files.readers import is_zarr, open_image
from phenostream.files.readers.arrays import array_series
from phenostream.files.readers.series import Series


def inspect(path: GivenImages, *, pattern: str | None = None, axes: str | None = None) -> dict[str, Any]:
    """How Phenostream would read a file, a folder or arrays, as values for JSON. Nothing is analysed or written.

    For an image it gives the `sizes` of T, C, Z, Y and X, the `dtype`, `channels`, `pixel_size_um` and `interval_s` of
    the first series, and the same for all of them under `series`. For a folder or a LoadData table it gives the
    `plates` with their wells, sites and channels, the `problems` of files, and the files that are `unused`.

    `pattern` is a regular expression for the files' names, with groups such as `(?P<well>...)`. `axes`, such as `CYX`,
    says what the dimensions are in a file that does not say so itself.
    """
    images = Images.of(path)
    axes = check_axes(axes)
    root = images.root
    if not isinstance(root, Path):
        if not is_one_image(path):
            return _folder(images, pattern, axes)
        series = _series(array_series(root["0"], axes)[0])
        return {"file": "", **series, "series": [series]}
    if is_zarr(root):
        return _image(root, axes) | _folder(images, pattern, axes)
    if root.is_dir() or root.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        return _folder(images, pattern, axes)
    return _image(root, axes)


def _image(path: Path, axes: str | None) -> dict[str, Any]:
    size_in_index = Indexes().acquisition(path).pixel_size_um
    with open_image(path, axes) as found:
        series = [_series(replace(each, pixel_size_um=size_in_index or each.pixel_size_um)) for each in found]
    return {"file": path.name, **series[0], "series": series}


def _series(series: Series) -> dict[str, Any]:
    sizes = dict(series.sizes)
    channels = list(series.channels)
    if series.colour:
        check_size(series)
        grey = is_grey(series.read(0, 0))
        sizes["C"] = 1 if grey else 3
        channels = [] if grey else ["Red", "Green", "Blue"]
    return {
        "name": series.name,
        "sizes": sizes,
        "dtype": series.dtype.name,
        "pixel_size_um": series.pixel_size_um,
        "interval_s": series.interval_s,
        "channels": channels if any(channels) else [],
    }


def _folder(images: Images, pattern: str | None, axes: str | None) -> dict[str, Any]:
    inventory = images.discover(pattern, axes)
    plates = defaultdict(list)
    for field in inventory.fields:
        plates[field.plate].append(field)
    return {
        "naming": inventory.namings,
        "fields": len(inventory.fields),
        "plates": [
            {
                "plate": plate,
                "fields": len(fields),
                "wells": sorted({field.well for field in fields} - {""}, key=position),
                "sites": sorted({field.site for field in fields} - {""}, key=natural),
                "times": sorted({field.time for field in fields} - {""}, key=natural),
                **_first_readable(fields, inventory.root, axes),
            }
            for plate, fields in plates.items()
        ],
        "problems": {field.file: field.problem for field in inventory.fields if field.problem},
        "unused": dict(sorted(inventory.unused.items())),
    }


def _first_readable(sources: list[FieldSource], root: Root, axes: str | None) -> dict[str, Any]:
    for source in sources:
        try:
            field = read_field(source, root, axes)
        except InputError:
            continue
        return {"channels": [channel.name for channel in field.channels], "pixel_size_um": field.pixel_size_um}
    return {"channels": [], "pixel_size_um": None}
