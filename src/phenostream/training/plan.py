"""From the labelled images to how the detector will see them: at what scale, and with or without masks."""

import math
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.objects import Objects
from phenostream.files.annotations import Dataset, Example
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels, network_input
from phenostream.training.channels import median_pixel_size, model_channels
from phenostream.training.crops import Picture

SMALLEST_OBJECT = 17.0
THINNEST_OBJECT = 5.0
"""What the network needs, in its own pixels. Any more detail than that only costs time."""
MOST_BYTES = 8 * 2**30
"""The limit on all the training images together, at the network's scale."""
_SAMPLED_FIELDS = 8
_SAMPLED_MASKS = 300
_THIN_FILL = 0.45
"""A class whose masks fill less of their boxes than this is long and thin."""
_SAME_THIN_OBJECT_IOU = 0.72
"""Two long thin objects can lie side by side in almost the same box, so more overlap is needed to merge them."""


def plan_detector(data: Dataset, detail: float = 1) -> DetectorSpec:
    """A new detector's channels, scale and sizes. `detail` multiplies the least scale that the objects need."""
    objects = Objects.joined([example.objects for example in data.examples])
    mask_count = sum(mask is not None for mask in objects.masks)
    with_masks = mask_count >= len(objects) / 10
    fields = _sample_fields(data.examples)
    contrast = float(np.median([measure_levels(field.pixels, False).contrast for field in fields]))

    classes = _common_classes(objects, len(data.classes))
    needed_scale = max(map(_needed_scale, classes))
    scale = round(float(np.clip(detail * needed_scale, 0.02, 2)), 3)
    spec = DetectorSpec(
        data.classes,
        model_channels(fields),
        scale=scale,
        object_size=round(float(np.median(objects.sizes)) * scale, 2),
        pixel_size_um=median_pixel_size(fields),
        contrast=round(contrast, 1),
        masks=with_masks,
    )
    if with_masks and any(map(_is_long_and_thin, classes)):
        spec = replace(spec, same_object=_SAME_THIN_OBJECT_IOU)
    with_brightness = not (spec.finds_its_scale or spec.is_colour)
    return replace(spec, longest=_longest_side(spec, data.examples), with_brightness=with_brightness)


def _sample_fields(examples: list[Example]) -> list[Field]:
    fields = []
    for example in examples[:: math.ceil(len(examples) / _SAMPLED_FIELDS)]:
        with suppress(InputError):  # It is reported when the pictures are loaded.
            fields.append(example.read())
    return fields or [examples[-1].read()]


def _common_classes(objects: Objects, class_count: int) -> list[Objects]:
    """The objects of each class that has enough of them to give a typical size."""
    enough = min(5, len(objects) / class_count)
    classes = [objects[objects.classes == number] for number in np.unique(objects.classes)]
    return [members for members in classes if len(members) >= enough]


def _sample_masks(objects: Objects) -> list[np.ndarray]:
    step = 1 + len(objects) // _SAMPLED_MASKS
    return [mask.pixels for mask in objects.masks[::step] if mask]


def _needed_scale(objects: Objects) -> float:
    """The least scale at which the median object is both large enough and thick enough for the network."""
    widths = [_width(mask) for mask in _sample_masks(objects)]
    for_size = SMALLEST_OBJECT / np.median(objects.sizes)
    for_width = THINNEST_OBJECT / np.median(widths or np.inf)
    return max(for_size, for_width)


def _is_long_and_thin(objects: Objects) -> bool:
    fills = [mask.mean() for mask in _sample_masks(objects)]
    return bool(fills) and float(np.median(fills)) < _THIN_FILL


def _width(mask: np.ndarray) -> float:
    """The width of a strip whose pixels are as far from its edge on average. A disc gives 2/3 of its diameter."""
    padded = np.pad(mask, 1).astype(np.uint8)
    distances = cv2.distanceTransform(padded, cv2.DIST_L2, 5)[padded > 0]
    return 4 * float(distances.mean() - 0.5)


def _longest_side(spec: DetectorSpec, examples: list[Example]) -> float:
    """The 99th percentile of the boxes' longer sides, in the network's pixels."""
    sides = []
    for example in examples:
        boxes = example.objects.boxes
        longer_sides = (boxes[:, 2:] - boxes[:, :2]).max(1)
        sides.append(longer_sides * _scale_of(spec, example, None))
    return round(float(np.quantile(np.concatenate(sides), 0.99)), 1)


def _scale_of(spec: DetectorSpec, example: Example, pixel_size_um: float | None) -> float:
    """What one image is enlarged by: to suit its own objects if the detector finds its scale, else its pixel size."""
    if spec.finds_its_scale and len(example.objects) >= 3:
        scale = spec.object_size / np.median(example.objects.sizes)
        return float(np.clip(scale, spec.scale / 8, 4))
    if pixel_size_um and spec.pixel_size_um:
        return spec.scale * (pixel_size_um / spec.pixel_size_um)
    return spec.scale


def load_pictures(spec: DetectorSpec, examples: list[Example], problems: list[str]) -> list[Picture]:
    """Read every image into memory as the network will see it. One that cannot be used adds a line to `problems`."""
    pictures = []
    total_bytes = 0
    for example in examples:
        try:
            field = example.read()
            pixels = spec.pixels_of(field)
        except InputError as error:
            problems.append(f"{example.name} is not used: {error}")
            continue
        scale = _scale_of(spec, example, field.pixel_size_um)
        height = max(1, round(pixels.shape[1] * scale))
        width = max(1, round(pixels.shape[2] * scale))
        total_bytes += np.dtype(np.float16).itemsize * width * height * plane_count(spec)
        if total_bytes > MOST_BYTES:
            raise InputError(f"the training images need more than the limit of {MOST_BYTES >> 30} GB; train on fewer")
        levels = measure_levels(pixels, spec.is_colour)
        planes = network_input(pixels, levels, scale, (0, 0, width, height), spec.with_brightness)
        pictures.append(Picture(example.name, planes.astype(np.float16), scale, example.objects, example.ignored))
    if not any(len(picture.objects) for picture in pictures):
        raise InputError(f"no labelled image can be used ({problems[-1]})")
    return pictures


def plane_count(spec: DetectorSpec) -> int:
    """The network takes a plane for each channel, and with brightness a second one for each."""
    return len(spec.channels) * (2 if spec.with_brightness else 1)
