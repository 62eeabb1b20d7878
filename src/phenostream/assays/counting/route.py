"""One field's way through tiling and a trained detector."""

from dataclasses import dataclass

import numpy as np

from phenostream.assays import Recipe, Step
from phenostream.data import archive
from phenostream.data.boxes import box_area
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.masks import mask_file
from phenostream.data.objects import Objects, link_parts
from phenostream.data.records import Outcome, Stored
from phenostream.files.fields import check_axes
from phenostream.report import overlays
from phenostream.stages.detection.detector import load_detector
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import Levels, measure_levels
from phenostream.stages.tiling.quality import saturation, unevenness


@dataclass(frozen=True)
class Settings:
    masks: bool = False
    tile: int | None = None
    threshold: float | None = None
    pixel_size: float | None = None
    axes: str | None = None

    @property
    def for_fields(self) -> tuple:
        return "counting", self.masks, self.tile, self.threshold, self.pixel_size

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", check_axes(self.axes))
        if self.tile is not None and not 64 <= self.tile <= 8192:
            raise InputError(f"--tile {self.tile} is not from 64 to 8192 pixels")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"--threshold {self.threshold} is not a confidence from 0 to 1")
        if self.pixel_size is not None and not 0 < self.pixel_size < 1e4:
            raise InputError(f"--pixel-size {self.pixel_size} is not a size in µm")


@dataclass(frozen=True)
class Levelled:
    """A field's pixels as the model takes them, with what was measured over the whole of it."""

    pixels: np.ndarray
    levels: Levels
    pixel_size_um: float | None
    planes: int

    def to_bytes(self) -> bytes:
        return archive.pack_fields(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Levelled":
        facts, arrays = archive.unpack(data)
        return cls(arrays["pixels"], Levels(**facts.pop("levels")), **facts)


@dataclass(frozen=True)
class Found(Stored):
    """Row i is object i + 1."""

    light: dict[str, float]
    rles: list[str | None]
    boxes: np.ndarray
    classes: np.ndarray
    confidence: np.ndarray
    class_confidence: np.ndarray
    area: np.ndarray
    on_border: np.ndarray
    part_of: np.ndarray
    """The object that this one is part of, or 0."""
    mask: np.ndarray
    overlay: np.ndarray
    """These two are files' bytes: a TIFF if masks were asked for, and a JPEG."""


def level(field: Field, recipe: Recipe) -> Levelled:
    spec = DetectorSpec.of(recipe.models["model"])
    pixels = spec.pixels_of(field)
    size = recipe.settings.pixel_size or field.pixel_size_um
    return Levelled(pixels, measure_levels(pixels, spec.is_colour), size, field.planes)


def find(field: Levelled, recipe: Recipe) -> Found:
    detector, settings = load_detector(recipe.models["model"]), recipe.settings
    spec, (height, width) = detector.spec, field.pixels.shape[1:]
    thresholds = detector.thresholds(settings.threshold)
    objects = detector.find(
        field.pixels, field.levels, thresholds, pixel_size_um=field.pixel_size_um, tile=settings.tile
    )
    area, step = _areas(objects), 1 + max(height, width) // 2048
    outcome = Outcome(
        status="ok" if len(objects) else "empty",
        reason="" if len(objects) else "no objects found",
        objects=len(objects),
        width=width,
        height=height,
        z_planes=field.planes,
        pixel_size_um=field.pixel_size_um,
        coverage=float(area.sum()) / (height * width),
        saturation=max(saturation(plane[::step, ::step]) for plane in field.pixels),
    )
    clearest = int(np.argmax(np.divide(field.levels.span, field.levels.noise)))
    light = {
        "contrast": field.levels.contrast,
        "unevenness": unevenness(field.pixels[clearest]) / field.levels.span[clearest],
    }
    parts = {spec.classes.index(part): [spec.classes.index(w) for w in wholes] for part, wholes in spec.parts.items()}
    return Found(
        outcome,
        light,
        [mask.rle(height, width) if mask else None for mask in objects.masks],
        objects.boxes,
        objects.classes,
        objects.confidence,
        objects.class_confidence,
        area,
        objects.on_border(height, width),
        link_parts(objects, parts) + 1,
        archive.as_array(mask_file(objects.label_image(height, width)) if settings.masks else b""),
        archive.as_array(overlays.overlay(field.pixels, field.levels, spec.is_colour, objects)),
    )


def _areas(objects: Objects) -> np.ndarray:
    pairs = zip(objects.masks, box_area(objects.boxes), strict=True)
    return np.array([np.count_nonzero(mask.pixels) if mask else boxed for mask, boxed in pairs], np.float32)


ROUTE = (Step("tiling", level, Levelled.from_bytes), Step("detection", find, Found.from_bytes))
