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
_MOST_SHOWN = 4
_SUBPIXEL_BITS = 4
"""OpenCV draws between pixels from whole coordinates with this many binary places."""


def colours(count: int) -> list[str]:
    """That many `#rrggbb` codes, which repeat after the sixteenth."""
    return [_COLOURS[index % len(_COLOURS)] for index in range(count)]


def picture(pixels: np.ndarray, levels: Levels, is_colour: bool, scale: float) -> np.ndarray:
    """A (channel, y, x) field enlarged by `scale`, as 8-bit (y, x, blue-green-red).

    Unless it is a colour picture, the first channel is grey and the next three are tinted.
    """
    _, height, width = pixels.shape
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    step = max(1, int(0.6 / scale))
    planes = [cv2.resize(plane[::step, ::step].astype(np.float32), size) for plane in pixels[: len(_TINTS)]]
    return _in_own_colours(planes, levels) if is_colour else _tinted(planes, levels)


def _in_own_colours(planes: list[np.ndarray], levels: Levels) -> np.ndarray:
    darkest = min(float(plane[::4, ::4].min()) for plane in planes)
    brightest = max(float(plane[::4, ::4].max()) for plane in planes)
    # A picture of little contrast is not stretched to show its noise, and a bright field stays bright.
    least_span = min(levels.span[0], max(brightest, 255))
    span = max(brightest - darkest, least_span)
    black = min(darkest, max(brightest - span, 0))
    return cv2.convertScaleAbs(cv2.merge(planes[::-1]), alpha=255 / span, beta=-black * 255 / span)


def _tinted(planes: list[np.ndarray], levels: Levels) -> np.ndarray:
    greys = []
    for plane, middle, span in zip(planes[:_MOST_SHOWN], levels.middle, levels.span, strict=False):
        black = max(float(plane[::4, ::4].min()), middle - span)
        greys.append(cv2.convertScaleAbs(np.maximum(plane, black), alpha=230 / span, beta=-black * 230 / span))
    if len(greys) == 1:
        return cv2.cvtColor(greys[0], cv2.COLOR_GRAY2BGR)
    return cv2.transform(cv2.merge(greys), _TINTS[: len(greys)].T * 0.7)


def draw(image: np.ndarray, objects: Objects, scale: float, origin: tuple[float, float], codes: list[str]) -> None:
    """Draws each object's outline on `image`, or its box if it has no mask or is tiny, in its `#rrggbb` code.

    `image` shows the field from the point `origin` (x, y), enlarged by `scale`.
    """
    for box, mask, code in zip(objects.boxes, objects.masks, codes, strict=True):
        if mask and max(mask.pixels.shape) * scale > 6:
            outlines, _ = cv2.findContours(
                mask.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(mask.x, mask.y)
            )
        else:
            x0, y0, x1, y1 = box - 0.5
            outlines = [np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])]
        polygons = []
        for outline in outlines:
            in_image = (outline + 0.5 - origin) * scale - 0.5
            polygons.append(np.rint(in_image * 2**_SUBPIXEL_BITS).astype(np.int32))
        red, green, blue = bytes.fromhex(code[1:])
        cv2.polylines(image, polygons, True, (blue, green, red), 1, cv2.LINE_AA, _SUBPIXEL_BITS)


def jpeg(image: np.ndarray) -> bytes:
    """Encodes (y, x, blue-green-red) with colour at full resolution, so that thin outlines keep theirs."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    _, encoded = cv2.imencode(".jpg", image, options)
    return bytes(encoded.tobytes())


def overlay(pixels: np.ndarray, levels: Levels, is_colour: bool, objects: Objects) -> bytes:
    """A JPEG of a (channel, y, x) field, at most 720 pixels a side, with the objects outlined in colours by class."""
    scale = min(2.0, _SIDE / max(pixels.shape[1:]))
    image = picture(pixels, levels, is_colour, scale)
    draw(image, objects, scale, (0, 0), [_COLOURS[kind % len(_COLOURS)] for kind in objects.classes])
    return jpeg(image)
