"""Colour pictures of fields and cells, from their thumbnails."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from phenostream.assays.screen.thumbnails import shown_channels

CROP = 80
# Nuclei in magenta beside green: a pair that people with red-green colour blindness can tell apart.
_COLOURS = ("#b040d0", "#10ff30", "#ff8000", "#00c0ff", "#ffff00", "#ff2020")
_OUTLINES = np.array([(110, 110, 110), (255, 225, 170), (0, 170, 255)], np.uint8)
"""Blue, green, red; for cells that are not scored, normal and outliers."""


@dataclass(frozen=True)
class Display:
    """How one plate is drawn, so that all its wells have one brightness scale."""

    channels: tuple[str, ...]
    legend: dict[str, str]
    whites: np.ndarray
    """The counts that get each channel's full colour."""
    reach: float
    """Half the side of a cell's crop, in the field's pixels."""

    @classmethod
    def of(
        cls, channels: tuple[str, ...], nuclei: str, tops: Sequence[np.ndarray], diameter: float | None
    ) -> "Display":
        """From the `tops` of some typical fields' thumbnails, and a nucleus's diameter in pixels."""
        shown = [channels[index] for index in shown_channels(len(channels), channels.index(nuclei))]
        colours = _COLOURS if len(shown) > 1 else ("#ffffff",)
        legend = dict(zip(shown, colours, strict=False))
        return cls(channels, legend, whites=np.median(tops, axis=0) / 2, reach=1.5 * (diameter or 20))


def colour(preview: np.ndarray, tops: np.ndarray, channels: tuple[str, ...], display: Display) -> np.ndarray:
    """A (y, x, blue-green-red) picture from a field's thumbnail and its `tops`, as `make_thumbnails` gives them.

    A field whose `channels` are not the plate's gets a brightness scale of its own.
    """
    planes = np.split(cv2.imdecode(preview, cv2.IMREAD_GRAYSCALE), len(tops))
    picture = np.zeros((*planes[0].shape, 3), np.uint8)
    whites = display.whites if channels == display.channels else tops / 2
    for plane, top, white, code in zip(planes, tops, whites, display.legend.values(), strict=False):
        counts = (np.arange(256) / 255) ** 2 * top  # What each of the thumbnail's grey levels stands for.
        brightness = np.minimum(counts / white, 1) ** 0.7
        red, green, blue = bytes.fromhex(code.removeprefix("#"))
        table = np.outer(brightness, [blue, green, red]).astype(np.uint8)
        picture = cv2.add(picture, cv2.applyColorMap(plane, table[:, None]))
    return picture


def outlined(picture: np.ndarray, labels: np.ndarray, kinds: np.ndarray, side: int) -> bytes:
    """A JPEG of the field at most `side` pixels long, with each nucleus outlined in the colour of its kind.

    `labels` is the field's (y, x) label image. `kinds` is 0 for each cell that is not scored, 1 for a normal one and
    2 for an outlier.
    """
    largest_scale = 1.0 if side < 768 else 2.0
    scale = min(largest_scale, side / max(picture.shape))
    height = max(1, round(picture.shape[0] * scale))
    width = max(1, round(picture.shape[1] * scale))
    picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)

    nearest_rows = ((np.arange(height) + 0.5) * labels.shape[0] // height).astype(int)
    nearest_columns = ((np.arange(width) + 0.5) * labels.shape[1] // width).astype(int)
    labels = labels.take(nearest_rows, 0).take(nearest_columns, 1).astype(np.float32)
    dilated = cv2.dilate(labels, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    outline_pixels = np.flatnonzero(dilated != labels)
    outlined_cells = dilated.take(outline_pixels).astype(int) - 1
    picture.reshape(-1, 3)[outline_pixels] = _OUTLINES[kinds[outlined_cells]]
    return _jpeg(picture, 72)


def crop(picture: np.ndarray, box: np.ndarray, field_width: int, display: Display) -> np.ndarray:
    """The part of a `picture` around a box (x0, y0, x1, y1) in the field's own pixels, `CROP` pixels square."""
    scale = picture.shape[1] / field_width
    zoom = CROP / (2 * display.reach * scale)
    centre = (box[:2] + box[2:]) / 2
    x, y = centre * scale - 0.5
    affine = np.array([[zoom, 0, CROP / 2 - zoom * x], [0, zoom, CROP / 2 - zoom * y]])
    return cv2.warpAffine(picture, affine, (CROP, CROP))


def strip(crops: list[np.ndarray]) -> bytes:
    """A JPEG of the crops side by side. With none, it is empty."""
    return _jpeg(np.concatenate(crops, axis=1), 80) if crops else b""


def _jpeg(picture: np.ndarray, quality: int) -> bytes:
    encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return bytes(encoded.tobytes())
