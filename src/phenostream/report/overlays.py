"""A field with its objects drawn on it."""

import cv2
import numpy as np

from phenostream.data.objects import Objects
from phenostream.stages.tiling.levels import Levels

_SIDE = 720
_COLOURS = (
    *("#00b4f0", "#ff9500", "#e0409a", "#2ecc71", "#f5e642", "#9b6bff", "#ff4d4d", "#00d6c2"),
    *("#b8733a", "#9acd32", "#ffb3d9", "#4a6fe3", "#c9c9c9", "#8a8a00", "#007f7f", "#a31f34"),
)
_TINTS = np.array([(1, 1, 1), (0, 1, 0), (1, 0, 1), (0, 0.5, 1), (1, 0.6, 0), (0, 0, 1)], np.float32)
"""Blue, green and red for each channel."""


def colours(count: int) -> list[str]:
    return [_COLOURS[index % len(_COLOURS)] for index in range(count)]


def picture(pixels: np.ndarray, levels: Levels, is_colour: bool, scale: float) -> np.ndarray:
    """(y, x, blue-green-red). Unless it is a colour picture, the first channel is grey and the others are tinted."""
    size = [max(1, round(length * scale)) for length in pixels.shape[:0:-1]]
    step = max(1, int(0.6 / scale))
    planes = [cv2.resize(plane[::step, ::step].astype(np.float32), size) for plane in pixels[: len(_TINTS)]]
    lows = [float(plane[::4, ::4].min()) for plane in planes]
    if is_colour:
        # A picture of little contrast is not stretched to show its noise, and a bright field stays bright.
        top = max(float(plane[::4, ::4].max()) for plane in planes)
        width = max(top - min(lows), min(levels.span[0], max(top, 255)))
        low = min(*lows, max(top - width, 0))
        return cv2.convertScaleAbs(cv2.merge(planes[::-1]), alpha=255 / width, beta=-low * 255 / width)
    shown = [
        cv2.convertScaleAbs(np.maximum(plane, low), alpha=230 / span, beta=-low * 230 / span)
        for plane, middle, span, floor in zip(planes, levels.middle, levels.span, lows, strict=False)
        for low in [max(floor, middle - span)]
    ]
    mixing = _TINTS[: len(shown)].T * (1 if len(shown) == 1 else 0.7)
    return (
        cv2.cvtColor(shown[0], cv2.COLOR_GRAY2BGR)
        if len(shown) == 1
        else cv2.transform(cv2.merge(shown[:4]), mixing[:, :4])
    )


def draw(image: np.ndarray, objects: Objects, scale: float, origin: tuple[float, float], codes: list[str]) -> None:
    """Each object's outline, or its box, in its own colour."""
    for box, mask, code in zip(objects.boxes, objects.masks, codes, strict=True):
        if mask and max(mask.pixels.shape) * scale > 6:
            outlines = cv2.findContours(
                mask.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(mask.x, mask.y)
            )[0]
        else:
            outlines = [(box - 0.5)[[[0, 1], [2, 1], [2, 3], [0, 3]]]]
        points = [np.rint(((each + 0.5 - origin) * scale - 0.5) * 16).astype(np.int32) for each in outlines]
        cv2.polylines(image, points, True, tuple(bytes.fromhex(code[1:]))[::-1], 1, cv2.LINE_AA, 4)


def jpeg(image: np.ndarray) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return bytes(cv2.imencode(".jpg", image, options)[1].tobytes())


def overlay(pixels: np.ndarray, levels: Levels, is_colour: bool, objects: Objects) -> bytes:
    scale = min(2.0, _SIDE / max(pixels.shape[1:]))
    image = picture(pixels, levels, is_colour, scale)
    draw(image, objects, scale, (0, 0), [_COLOURS[kind % len(_COLOURS)] for kind in objects.classes])
    return jpeg(image)
