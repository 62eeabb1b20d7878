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
        legend = dict(zip(shown, _COLOURS if len(shown) > 1 else ["#ffffff"], strict=False))
        return cls(channels, legend, np.median(tops, axis=0) / 2, 1.5 * (diameter or 20))


def colour(preview: np.ndarray, tops: np.ndarray, channels: tuple[str, ...], display: Display) -> np.ndarray:
    """(y, x, blue-green-red)."""
    planes = np.split(cv2.imdecode(preview, cv2.IMREAD_GRAYSCALE), len(tops))
    picture = np.zeros((*planes[0].shape, 3), np.uint8)
    whites = display.whites if channels == display.channels else tops / 2
    for plane, top, white, code in zip(planes, tops, whites, display.legend.values(), strict=False):
        level = np.minimum((np.arange(256) / 255) ** 2 * top / white, 1) ** 0.7
        table = np.outer(level, list(bytes.fromhex(code[1:]))[::-1]).astype(np.uint8)
        picture = cv2.add(picture, cv2.applyColorMap(plane, table[:, None]))
    return picture


def outlined(picture: np.ndarray, labels: np.ndarray, kinds: np.ndarray, side: int) -> bytes:
    """A JPEG of the field at most `side` pixels long, with each nucleus outlined in the colour of its kind."""
    scale = min(1.0 if side < 768 else 2.0, side / max(picture.shape))
    size = tuple(max(1, round(length * scale)) for length in picture.shape[1::-1])
    picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    rows, columns = ((np.arange(new) + 0.5) * old // new for new, old in zip(size[::-1], labels.shape, strict=True))
    labels = labels.take(rows.astype(int), 0).take(columns.astype(int), 1).astype(np.float32)
    around = cv2.dilate(labels, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    at = np.flatnonzero(around != labels)
    picture.reshape(-1, 3)[at] = _OUTLINES[kinds[around.take(at).astype(int) - 1]]
    return _jpeg(picture, 72)


def crop(picture: np.ndarray, box: np.ndarray, field_width: int, display: Display) -> np.ndarray:
    """`CROP` pixels square, around a box in the field's own pixels."""
    scale = picture.shape[1] / field_width
    zoom = CROP / (2 * display.reach * scale)
    x, y = (box[:2] + box[2:]) / 2 * scale - 0.5
    move = np.array([[zoom, 0, CROP / 2 - zoom * x], [0, zoom, CROP / 2 - zoom * y]])
    return cv2.warpAffine(picture, move, (CROP, CROP))


def strip(crops: list[np.ndarray]) -> bytes:
    """A JPEG of the crops side by side. With none, it is empty."""
    return _jpeg(np.concatenate(crops, axis=1), 80) if crops else b""


def _jpeg(picture: np.ndarray, quality: int) -> bytes:
    encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return bytes(encoded.tobytes())
