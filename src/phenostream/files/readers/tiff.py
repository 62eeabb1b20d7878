"""TIFF in its kinds: plain, BigTIFF, OME, ImageJ, LSM and MetaMorph."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from phenostream.data.errors import InputError
from phenostream.data.field import positive
from phenostream.data.units import MICRONS
from phenostream.data.wells import well_name
from phenostream.files.instruments.indexes import HARMONY_IMAGE
from phenostream.files.readers.series import KNOWN_AXES, Series, split_array, upright

_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0}
_WHOLE_READ_BYTES = 2**28
"""A stack up to this size is decoded at once, unless it has times or positions. Others are read plane by plane."""
_AXIS_NAMES = str.maketrans("EMR", "CPP")
"""tifffile's wavelengths are channels, and its mosaic tiles and regions are positions."""
_SCIENTIFIC_KINDS = ("ome", "imagej", "lsm", "stk")
"""In these, a palette or an orientation tag is only for display."""
_HARMONY_TAG = 65500
_LOST_PLANES = re.compile(r"page offset|corrupted|failed to read|missing data|expected \d+ frames|failed to reshape")

_Facts = dict[str, Any]
"""Values for the fields of a `Series`, by their names."""


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    """A series for each stack and position, less any previews. A file with missing planes raises `OSError`."""
    with _losses() as losses, tifffile.TiffFile(path) as tiff:
        ome = ElementTree.fromstring(tiff.ome_metadata) if tiff.is_ome else None
        companions = _companions(ome, path)
        stacks = [stack for stack in tiff.series if not _is_preview(stack)]
        images = _ome_facts(ome) if ome is not None and stacks and stacks[0].kind == "ome" else []
        found = []
        for index, stack in enumerate(stacks):
            facts = images[index] if len(images) == len(stacks) else _facts(tiff, stack.keyframe)
            found += _series(stack, axes, {**facts, "companions": companions})
        if losses:
            raise OSError(losses[0])
        yield found
        if losses:  # Some only show when the planes are read.
            raise OSError(losses[0])


def _is_preview(stack: tifffile.TiffPageSeries) -> bool:
    return stack.keyframe.is_reduced or stack.name.lower() in ("thumbnail", "label")


@contextmanager
def _losses() -> Iterator[list[str]]:
    """tifffile only logs planes that it cannot find, and then skips them or fills them with zeros."""
    losses: list[str] = []
    reader = threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        """Swallows this thread's messages, and passes on those of other readers."""
        if record.thread != reader:
            return True
        message = record.getMessage()
        lost = _LOST_PLANES.search(message)
        if lost:
            losses.append(f"planes are missing: {message[lost.start() :]}")
        return False

    tifffile.logger().addFilter(note)
    try:
        yield losses
    finally:
        tifffile.logger().removeFilter(note)


def _companions(ome: ElementTree.Element | None, path: Path) -> tuple[str, ...]:
    """The names of the other files over which an OME-TIFF's planes are spread."""
    if ome is None:
        return ()
    tags = [tag for tag in ome.iter() if tag.get("FileName") and (not tag.text or tag.text != ome.get("UUID"))]
    names = {tag.attrib["FileName"] for tag in tags if tag.tag.endswith("UUID")}
    if any(re.search(r"[/\\:]", name) for name in names):
        raise InputError("its metadata points to files outside its own folder")
    return tuple(sorted(names - {"", path.name}))


def _series(stack: tifffile.TiffPageSeries, given_axes: str | None, facts: _Facts) -> list[Series]:
    page = stack.keyframe
    axes = _axes(stack, given_axes)

    @cache
    def array() -> Any:
        if stack.nbytes <= _WHOLE_READ_BYTES and "T" not in axes and "P" not in axes:
            return stack.asarray(maxworkers=1)
        import zarr

        return zarr.open(stack.aszarr(level=0), mode="r")

    found = split_array(axes, stack.shape, stack.dtype, lambda index: array()[index], **facts)
    if not found:
        return []
    if "S" in axes and found[0].sizes["C"] == page.samplesperpixel:
        found = [_without_alpha(series, page, stack.kind) for series in found]
    is_plain = stack.kind not in _SCIENTIFIC_KINDS
    if is_plain and page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        found = [_through_palette(series, page.colormap) for series in found]
    orientation = int(page.tags.valueof("Orientation", 1))
    if is_plain and orientation != 1:
        found = [_turned(series, orientation) for series in found]
    return found


def _axes(stack: tifffile.TiffPageSeries, given: str | None) -> str:
    """The stack's own axes, or the `given` ones where it leaves them open."""
    axes = stack.axes.translate(_AXIS_NAMES)
    if not given:
        return axes
    # ImageJ calls the planes of any plain stack slices, and gives them a spacing only if they are depths.
    if "T" in given and "Z" not in given and "T" not in axes:
        imagej = stack.parent.imagej_metadata
        if imagej and "spacing" not in imagej:
            axes = axes.replace("Z", "T")
    if all(length <= 1 or axis in KNOWN_AXES for axis, length in zip(axes, stack.shape, strict=True)):
        return axes
    if axes.endswith("S") and len(given) == len(axes) - 1:
        given += "S"
    if len(given) != len(stack.shape):
        raise InputError(f"--axes {given} does not fit the file's shape {stack.shape}")
    return given


def _without_alpha(series: Series, page: tifffile.TiffPage, kind: str) -> Series:
    declares_alpha = any(page.extrasamples) and page.samplesperpixel in (2, 4)
    # tifffile stores a (4, y, x) array as planar RGB with alpha, and there the fourth plane is a channel.
    is_planar_array = kind == "shaped" and page.planarconfig != tifffile.PLANARCONFIG.CONTIG
    count = page.samplesperpixel - 1 if declares_alpha and not is_planar_array else page.samplesperpixel
    return replace(
        series,
        sizes={**series.sizes, "C": count},
        colour=count == 3 and page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR),
        read=lambda t, z: series.read(t, z)[:count],
    )


def _through_palette(series: Series, colormap: np.ndarray) -> Series:
    """An ordered colour palette only tints the values. With any other, the brightness of the colour is the value."""
    overflows_8_bits = colormap.max() > 255 and series.dtype.itemsize == 1
    brightness = np.floor(colormap.mean(0) / (256 if overflows_8_bits else 1))

    def read(t: int, z: int) -> np.ndarray:
        indices = series.read(t, z)
        used = slice(0, int(indices.max()) + 1)
        grey = (colormap[:, used] == colormap[0, used]).all()
        ordered = (np.diff(brightness[used]) >= -2).all()
        return indices if ordered and not grey else brightness.astype(series.dtype)[indices]

    return replace(series, read=read)


def _turned(series: Series, orientation: int) -> Series:
    height, width = upright(np.broadcast_to(0, (series.sizes["Y"], series.sizes["X"])), orientation).shape
    return replace(
        series,
        sizes={**series.sizes, "Y": height, "X": width},
        read=lambda t, z: upright(series.read(t, z), orientation),
    )


def _ome_facts(ome: ElementTree.Element) -> list[_Facts]:
    """For each image that the OME-XML describes."""
    wells = {}
    for well in ome.iterfind("{*}Plate/{*}Well"):
        for reference in well.iterfind(".//{*}ImageRef"):
            wells[reference.get("ID")] = well_name(int(well.attrib["Row"]), int(well.attrib["Column"]))
    facts = []
    for image in ome.iterfind("{*}Image"):
        for pixels in image.iterfind("{*}Pixels"):
            channels = pixels.iterfind("{*}Channel")
            length_unit = pixels.get("PhysicalSizeXUnit", "µm")
            time_unit = pixels.get("TimeIncrementUnit", "s")
            facts.append(
                {
                    "name": image.get("Name", ""),
                    "channels": tuple(channel.get("Name") or channel.get("Fluor", "") for channel in channels),
                    "pixel_size_um": positive(pixels.get("PhysicalSizeX"), MICRONS.get(length_unit)),
                    "interval_s": positive(pixels.get("TimeIncrement"), _SECONDS.get(time_unit)),
                    "well": wells.get(image.get("ID")),
                }
            )
    return facts


def _is_from_harmony(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> bool:
    """An Opera's or Operetta's resolution tag holds the camera's pixel, before binning and magnification."""
    if tiff.imagej_metadata:  # ImageJ keeps that tag in centimetres, unless a person has set the scale.
        return tiff.imagej_metadata.get("unit") == "cm" and bool(HARMONY_IMAGE.search(tiff.filename))
    maker = f"{page.tags.valueof('Make', '')} {page.software}"
    is_theirs = bool(re.search("PerkinElmer(?!-QPI)|Revvity|Acapella|Harmony", maker)) and not page.is_qpi
    return is_theirs or "Harmony" in str(page.tags.valueof(_HARMONY_TAG)) or bool(HARMONY_IMAGE.search(tiff.filename))


def _facts(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> _Facts:
    """From the metadata of the software that wrote the file, or else from its resolution tag."""
    pixels, units = page.tags.valueof("XResolution", (0, 0))
    spacing = units / pixels if pixels else None
    if _is_from_harmony(tiff, page):
        spacing = None
    if tiff.lsm_metadata:
        return _lsm_facts(tiff.lsm_metadata)
    if tiff.imagej_metadata:
        return _imagej_facts(tiff.imagej_metadata, spacing)
    if tiff.is_metaseries:
        return _metaseries_facts(tiff.metaseries_metadata.get("PlaneInfo", {}))
    if tiff.stk_metadata:
        return _stk_facts(tiff.stk_metadata)
    # Resolutions in inches, and coarse ones in centimetres, are print sizes.
    size = positive(spacing, MICRONS["cm"]) if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else None
    return {"pixel_size_um": size if size and size < 20 and not tiff.is_ome else None}


def _lsm_facts(lsm: dict[str, Any]) -> _Facts:
    colours = lsm.get("ChannelColors") or {}
    return {
        "channels": tuple(colours.get("ColorNames", ())),
        "pixel_size_um": positive(lsm.get("VoxelSizeX"), MICRONS["m"]),
        "interval_s": positive(lsm.get("TimeIntervall")),
    }


def _imagej_facts(imagej: dict[str, Any], spacing: float | None) -> _Facts:
    labels = np.atleast_1d(imagej.get("Labels", [])).tolist()[: imagej.get("channels", 1)]
    return {
        # ImageJ makes up labels from a plane's position and file name. Only those that a person typed are names.
        "channels": tuple(label if re.fullmatch(r"[\w -]{1,24}", label) else "" for label in labels),
        "pixel_size_um": positive(spacing, MICRONS.get(str(imagej.get("unit")).lower())),
        "interval_s": positive(imagej.get("finterval"), _SECONDS.get(imagej.get("tunit", "s"))),
    }


def _metaseries_facts(plane: dict[str, Any]) -> _Facts:
    unit = MICRONS.get(plane.get("spatial-calibration-units", "")) if plane.get("spatial-calibration-state") else None
    return {
        "channels": (str(plane.get("_IllumSetting_") or plane.get("image-name", "")),),
        "pixel_size_um": positive(plane.get("spatial-calibration-x"), unit),
    }


def _stk_facts(stk: dict[str, Any]) -> _Facts:
    unit = MICRONS.get(stk.get("CalibrationUnits", "")) if stk.get("SpatialCalibration") else None
    return {"channels": (str(stk.get("Name", "")),), "pixel_size_um": positive(stk.get("XCalibration"), unit)}
