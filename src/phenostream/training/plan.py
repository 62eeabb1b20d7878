"""From the labelled images to how the network will see them: at what scale, and with or without masks."""

from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.objects import Objects
from phenostream.files.annotations import Dataset, Example
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import measure_levels, network_input
from phenostream.training.channels import model_channels
from phenostream.training.crops import Picture

SMALLEST_OBJECT = 17.0
THINNEST_OBJECT = 5.0
"""What the network needs, in its own pixels. Any more detail than that only costs time."""
MOST_BYTES = 8 * 2**30
"""Of training images at the network's scale."""


def plan_detector(data: Dataset, detail: float = 1) -> DetectorSpec:
    objects = Objects.joined([example.objects for example in data.examples])
    masks = sum(mask is not None for mask in objects.masks) >= len(objects) / 10
    fields = []
    for example in data.examples[:: -(-len(data.examples) // 8)]:
        with suppress(InputError):  # It is reported when the pictures are loaded.
            fields.append(example.read())
    fields = fields or [data.examples[-1].read()]
    channels = model_channels(fields)
    contrast = float(np.median([measure_levels(field.pixels, False).contrast for field in fields]))
    spec = DetectorSpec(data.classes, channels, masks=masks, contrast=round(contrast, 1))

    scales, fills = [], [1.0]
    for kind in np.unique(objects.classes):
        ones = objects[objects.classes == kind]
        if len(ones) >= min(5, len(objects) / len(data.classes)):
            outlines = [mask.pixels for mask in ones.masks[:: 1 + len(ones) // 300] if mask]
            widths = list(map(_width, outlines))
            fills.append(float(np.median([each.mean() for each in outlines] or 1)))
            scales += [SMALLEST_OBJECT / np.median(ones.sizes), THINNEST_OBJECT / np.median(widths or np.inf)]
    scale = round(float(np.clip(detail * max(scales), 0.02, 2)), 3)
    spec = replace(spec, scale=scale, object_size=round(float(np.median(objects.sizes)) * scale, 2))
    if masks and min(fills) < 0.45:  # Two long thin objects can lie side by side in almost the same box.
        spec = replace(spec, same_object=0.72)
    sizes = [field.pixel_size_um for field in fields if field.pixel_size_um]
    spec = replace(spec, pixel_size_um=float(np.median(sizes)) if sizes else None)
    sides = [(e.objects.boxes[:, 2:] - e.objects.boxes[:, :2]).max(1) * _scale(spec, e, None) for e in data.examples]
    longest = round(float(np.quantile(np.concatenate(sides), 0.99)), 1)
    return replace(spec, longest=longest, with_brightness=not (spec.finds_its_scale or spec.is_colour))


def _width(mask: np.ndarray) -> float:
    """Of a strip that is as deep on average; a disc gives two thirds of its diameter."""
    padded = np.pad(mask, 1).astype(np.uint8)
    return 4 * float(cv2.distanceTransform(padded, cv2.DIST_L2, 5)[padded > 0].mean() - 0.5)


def _scale(spec: DetectorSpec, example: Example, pixel_size_um: float | None) -> float:
    if spec.finds_its_scale and len(example.objects) >= 3:
        return float(np.clip(spec.object_size / np.median(example.objects.sizes), spec.scale / 8, 4))
    return spec.scale * (pixel_size_um / spec.pixel_size_um if pixel_size_um and spec.pixel_size_um else 1)


def load_pictures(spec: DetectorSpec, examples: list[Example], problems: list[str]) -> list[Picture]:
    pictures, size = [], 0
    for example in examples:
        try:
            field = example.read()
            pixels = spec.pixels_of(field)
        except InputError as error:
            problems.append(f"{example.name} is not used: {error}")
            continue
        scale = _scale(spec, example, field.pixel_size_um)
        width, height = (max(1, round(length * scale)) for length in pixels.shape[:0:-1])
        size += 2 * width * height * len(pixels) * (1 + spec.with_brightness)
        if size > MOST_BYTES:
            raise InputError(f"the training images need more than the limit of {MOST_BYTES >> 30} GB; train on fewer")
        levels = measure_levels(pixels, spec.is_colour)
        planes = network_input(pixels, levels, scale, (0, 0, width, height), spec.with_brightness).astype(np.float16)
        pictures.append(Picture(example.name, planes, scale, example.objects, example.ignored))
    if not any(len(picture.objects) for picture in pictures):
        raise InputError(f"no labelled image can be used ({problems[-1]})")
    return pictures
