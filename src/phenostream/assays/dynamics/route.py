"""One frame's way through tiling and detection."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from phenostream.assays import Recipe
from phenostream.data import archive
from phenostream.data.channels import COLOURS, named_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.masks import Mask, mask_file
from phenostream.data.records import Outcome, Stored
from phenostream.files.fields import check_axes
from phenostream.models.bundle import Model, built_in
from phenostream.report import overlays
from phenostream.stages.detection.detector import load_detector
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels
from phenostream.stages.tracking.roughness import roughness

SHOWN_AT = 512
_CONTACT = 0.12
"""A cell is in a cluster if another lies along more than this share of its outline."""


@dataclass(frozen=True)
class Settings:
    interval: float | None = None
    pixel_size: float | None = None
    channel: str | None = None
    cell_size: float | None = None
    """The side of a square as large as a typical cell's box, in µm."""
    axes: str | None = None

    @property
    def for_fields(self) -> tuple:
        return "dynamics", self.interval, self.pixel_size, self.channel, self.cell_size

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", check_axes(self.axes) or "TYX")
        for name in ("interval", "pixel_size", "cell_size"):
            if (value := getattr(self, name)) is not None:
                if not 0 < value < 1e6:
                    raise InputError(f"--{name.replace('_', '-')} {value} is not a number above 0")
                object.__setattr__(self, name, float(value))


@dataclass(frozen=True)
class Frame(Stored):
    """Row i is object i + 1."""

    boxes: np.ndarray
    confidence: np.ndarray
    centres: np.ndarray
    pixels: np.ndarray
    on_border: np.ndarray
    touching: np.ndarray
    roughness: np.ndarray
    mask: np.ndarray
    picture: np.ndarray
    """These two are files' bytes: a TIFF, and a small JPEG."""


def model_of(recipe: Recipe) -> Model:
    return recipe.models.get("model") or built_in("label-free")


def admit(field: Field, recipe: Recipe) -> Field:
    """One channel, with its scales."""
    settings = recipe.settings
    micron, interval = settings.pixel_size or field.pixel_size_um, settings.interval or field.interval_s
    if not (micron and interval):
        lacking = [name for name, known in (("--interval", interval), ("--pixel-size", micron)) if not known]
        raise InputError(f"the file does not give its scales; give {' and '.join(lacking)}")
    if [channel.name for channel in field.channels] == COLOURS and not settings.channel:
        return Field(
            field.pixels.mean(0, np.float32)[None], field.channels[:1], micron, field.planes, interval_s=interval
        )
    spec = DetectorSpec.of(model_of(recipe))
    models_own = None if settings.channel else field.places_of(spec.channels)
    index = models_own[0] if models_own else named_channel(field.channels, settings.channel, "transmitted light")
    pixels, channels = spec.pixels_in(field, index), field.channels[index : index + 1]
    return replace(field, pixels=pixels, channels=channels, pixel_size_um=micron, interval_s=interval)


def outline(field: Field, recipe: Recipe) -> Frame:
    detector, levels = load_detector(model_of(recipe)), measure_levels(field.pixels, False)
    size, (height, width) = recipe.settings.cell_size, field.shape
    scale = min(detector.spec.object_size * field.pixel_size_um / size, 6) if size else None  # type: ignore[operator]
    found = detector.find(field.pixels, levels, detector.thresholds(), pixel_size_um=field.pixel_size_um, scale=scale)
    labels = found.label_image(height, width)
    # Where outlines overlap, each pixel is one cell's. A cell that is left with none goes.
    masks = [Mask(each.x, each.y, labels[each.window] == label) for label, each in enumerate(found.masks, 1) if each]
    if not all(kept := [each.pixels.any() for each in masks]):
        found, masks = found[np.array(kept)], [each for each in masks if each.pixels.any()]
        labels = np.append(0, np.cumsum(kept)).astype(labels.dtype)[labels]
    moments = [cv2.moments(each.pixels.view(np.uint8)) for each in masks]
    centres = [
        (each.x + m["m10"] / m["m00"] + 0.5, each.y + m["m01"] / m["m00"] + 0.5)
        for each, m in zip(masks, moments, strict=True)
    ]
    typical = detector.spec.object_size / scale if scale else float(np.median(found.sizes)) if masks else 0
    status, reason = ("ok", "") if masks else ("empty", "no cells found")
    scales = {"pixel_size_um": field.pixel_size_um, "interval_s": field.interval_s}
    picture = overlays.picture(field.pixels, levels, False, min(2, SHOWN_AT / max(height, width)))
    return Frame(
        Outcome(status, reason, len(masks), width=width, height=height, **scales),  # type: ignore[arg-type]
        found.boxes,
        found.confidence,
        np.array(centres).reshape(-1, 2),
        np.array([each["m00"] for each in moments]),
        found.on_border(height, width),
        np.array([_contact(each, labels) > _CONTACT for each in masks], bool),
        roughness(field.pixels[0], masks, typical),
        archive.as_array(mask_file(labels)),
        archive.as_array(overlays.jpeg(picture)),
    )


def _contact(mask: Mask, labels: np.ndarray) -> float:
    x0, y0, x1, y1 = mask.box
    around = labels[(top := max(y0 - 2, 0)) : y1 + 2, (left := max(x0 - 2, 0)) : x1 + 2]
    own = np.zeros(around.shape, np.uint8)
    own[y0 - top : y1 - top, x0 - left : x1 - left] = mask.pixels
    ring = around[cv2.dilate(own, None, iterations=2) > own]
    return np.count_nonzero(ring) / max(len(ring), 1)
