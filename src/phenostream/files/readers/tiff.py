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
from phenostream.data.wells import well_name
from phenostream.files.instruments.indexes import HARMONY_IMAGE
from phenostream.files.readers.series import MICRONS, Series, split_array, upright

_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0}
_WHOLE_READ_BYTES = 2**28
_HARMONY_TAG = 65500
_LOST_PLANES = re.compile(r"page offset|corrupted|failed to read|missing data|expected \d+ frames|failed to reshape")


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    with _losses() as losses, tifffile.TiffFile(path) as tiff:
        ome = ElementTree.fromstring(tiff.ome_metadata) if tiff.is_ome else None
        companions = _companions(ome, path)
        stacks = [s for s in tiff.series if not (s.keyframe.is_reduced or s.name.lower() in ("thumbnail", "label"))]
        images = _ome_facts(ome) if ome is not None and stacks and stacks[0].kind == "ome" else []
        found = []
        for index, stack in enumerate(stacks):
            facts = images[index] if len(images) == len(stacks) else _facts(tiff, stack.keyframe)
            found += _series(stack, axes, {**facts, "companions": companions})
        if losses:
            raise OSError(losses[0])
        yield found
        if losses:
            raise OSError(losses[0])


@contextmanager
def _losses() -> Iterator[list[str]]:
    """tifffile only logs planes that it cannot find, and then skips them or fills them with zeros."""
    losses: list[str] = []
    reader = threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        if record.thread == reader and (lost := _LOST_PLANES.search(record.getMessage())):
            losses.append(f"planes are missing: {record.getMessage()[lost.start() :]}")
        return record.thread != reader

    tifffile.logger().addFilter(note)
    try:
        yield losses
    finally:
        tifffile.logger().removeFilter(note)


def _companions(ome: ElementTree.Element | None, path: Path) -> tuple[str, ...]:
    if ome is None:
        return ()
    tags = [tag for tag in ome.iter() if tag.get("FileName") and (not tag.text or tag.text != ome.get("UUID"))]
    names = {tag.attrib["FileName"] for tag in tags if tag.tag.endswith("UUID")}
    if any(re.search(r"[/\\:]", name) for name in names):
        raise InputError("its metadata points to files outside its own folder")
    return tuple(sorted(names - {"", path.name}))


def _series(stack: Any, given: str | None, facts: dict[str, Any]) -> list[Series]:
    page = stack.keyframe
    axes = stack.axes.translate(str.maketrans("EMR", "CPP"))
    # ImageJ calls the planes of any plain stack slices, and gives them a spacing only if they are depths.
    if (
        given
        and "T" in given
        and "Z" not in given
        and "T" not in axes
        and "spacing" not in (stack.parent.imagej_metadata or {"spacing"})
    ):
        axes = axes.replace("Z", "T")
    if given and any(n > 1 and axis not in "TZPCSYX" for axis, n in zip(axes, stack.shape, strict=True)):
        axes = _given_axes(given, axes, stack.shape)

    @cache
    def array() -> Any:
        if stack.nbytes <= _WHOLE_READ_BYTES and not {"T", "P"} & set(axes):
            return stack.asarray(maxworkers=1)
        import zarr

        return zarr.open(stack.aszarr(level=0), mode="r")

    found = split_array(axes, stack.shape, stack.dtype, lambda index: array()[index], **facts)
    if not found:
        return []
    described = stack.kind in ("ome", "imagej", "lsm", "stk")
    samples = page.samplesperpixel
    if "S" in axes and found[0].sizes["C"] == samples:
        found = [_without_alpha(series, page, stack.kind) for series in found]
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None and not described:
        found = [_through_palette(series, page.colormap) for series in found]
    if (orientation := int(page.tags.valueof("Orientation", 1))) != 1 and not described:
        found = [_turned(series, orientation) for series in found]
    return found


def _given_axes(given: str, axes: str, shape: tuple[int, ...]) -> str:
    given += "S" if axes.endswith("S") and len(given) == len(axes) - 1 else ""
    if len(given) != len(shape):
        raise InputError(f"--axes {given} does not fit the file's shape {shape}")
    return given


def _without_alpha(series: Series, page: Any, kind: str) -> Series:
    # tifffile stores a (4, y, x) array as planar RGB with alpha, and there the fourth plane is a channel.
    alpha = any(page.extrasamples) and page.samplesperpixel in (2, 4)
    count = page.samplesperpixel - (alpha and (kind != "shaped" or page.planarconfig == 1))
    return replace(
        series,
        sizes={**series.sizes, "C": count},
        colour=count == 3 and page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR),
        read=lambda t, z: series.read(t, z)[:count],
    )


def _through_palette(series: Series, colormap: np.ndarray) -> Series:
    """An ordered colour palette only tints the values. With any other, the brightness of the colour is the value."""
    brightness = np.floor(colormap.mean(0) / (256 if colormap.max() > 255 and series.dtype.itemsize == 1 else 1))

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


def _ome_facts(ome: ElementTree.Element) -> list[dict[str, Any]]:
    wells = {
        image.get("ID"): well_name(int(well.attrib["Row"]), int(well.attrib["Column"]))
        for well in ome.iterfind("{*}Plate/{*}Well")
        for image in well.iterfind(".//{*}ImageRef")
    }
    return [
        {
            "name": image.get("Name", ""),
            "channels": tuple(c.get("Name") or c.get("Fluor", "") for c in pixels.iterfind("{*}Channel")),
            "pixel_size_um": positive(pixels.get("PhysicalSizeX"), MICRONS.get(pixels.get("PhysicalSizeXUnit", "µm"))),
            "interval_s": positive(pixels.get("TimeIncrement"), _SECONDS.get(pixels.get("TimeIncrementUnit", "s"))),
            "well": wells.get(image.get("ID")),
        }
        for image in ome.iterfind("{*}Image")
        for pixels in image.iterfind("{*}Pixels")
    ]


def _is_from_harmony(tiff: Any, page: Any) -> bool:
    """An Opera's or Operetta's resolution tag holds the camera's pixel, before binning and magnification."""
    if tiff.imagej_metadata:  # ImageJ keeps that tag in centimetres, unless a person has set the scale.
        return tiff.imagej_metadata.get("unit") == "cm" and bool(HARMONY_IMAGE.search(tiff.filename))
    maker = f"{page.tags.valueof('Make', '')} {page.software}"
    is_theirs = bool(re.search("PerkinElmer(?!-QPI)|Revvity|Acapella|Harmony", maker)) and not page.is_qpi
    return is_theirs or "Harmony" in str(page.tags.valueof(_HARMONY_TAG)) or bool(HARMONY_IMAGE.search(tiff.filename))


def _facts(tiff: Any, page: Any) -> dict[str, Any]:
    pixels, units = page.tags.valueof("XResolution", (0, 0))
    spacing = units / pixels if pixels else None
    if _is_from_harmony(tiff, page):
        spacing = None
    if lsm := tiff.lsm_metadata:
        return {
            "channels": tuple((lsm.get("ChannelColors") or {}).get("ColorNames", ())),
            "pixel_size_um": positive(lsm.get("VoxelSizeX"), 1e6),
            "interval_s": positive(lsm.get("TimeIntervall")),
        }
    if imagej := tiff.imagej_metadata:
        labels = np.atleast_1d(imagej.get("Labels", [])).tolist()[: imagej.get("channels", 1)]
        return {
            # ImageJ makes up labels from a plane's position and file name. Only those that a person typed are names.
            "channels": tuple(label if re.fullmatch(r"[\w -]{1,24}", label) else "" for label in labels),
            "pixel_size_um": positive(spacing, MICRONS.get(str(imagej.get("unit")).lower())),
            "interval_s": positive(imagej.get("finterval"), _SECONDS.get(imagej.get("tunit", "s"))),
        }
    if tiff.is_metaseries:
        plane = tiff.metaseries_metadata.get("PlaneInfo", {})
        unit = MICRONS.get(plane.get("spatial-calibration-units")) if plane.get("spatial-calibration-state") else None
        return {
            "channels": (str(plane.get("_IllumSetting_") or plane.get("image-name", "")),),
            "pixel_size_um": positive(plane.get("spatial-calibration-x"), unit),
        }
    if stk := tiff.stk_metadata:
        unit = MICRONS.get(stk.get("CalibrationUnits")) if stk.get("SpatialCalibration") else None
        return {"channels": (str(stk.get("Name", "")),), "pixel_size_um": positive(stk.get("XCalibration"), unit)}
    # Resolutions in inches, and coarse ones in centimetres, are print sizes.
    size = positive(spacing, 1e4) if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else None
    return {"pixel_size_um": size if size and size < 20 and not tiff.is_ome else None}
