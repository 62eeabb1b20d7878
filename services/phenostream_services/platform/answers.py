"""The messages that several stages' answers share."""

from collections.abc import Iterable

import numpy as np

from phenostream.v1.images_pb2 import Box, Pixels
from phenostream_services.platform.faults import TooLarge

MOST_PIXEL_BYTES = 256 * 2**20
"""In one answer."""


def box_message(box: Iterable[float]) -> Box:
    """From x0, y0, x1, y1."""
    x0, y0, x1, y1 = map(float, box)
    return Box(x0=x0, y0=y0, x1=x1, y1=y1)


def pixels_message(pixels: np.ndarray) -> Pixels:
    """From (channel, y, x)."""
    channels, height, width = pixels.shape
    data = pixels.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes()
    return Pixels(channels=channels, height=height, width=width, type=pixels.dtype.name, data=data)


def check_pixel_bytes(size: int, callers_limit: int) -> None:
    """`callers_limit` is a request's `most_pixel_bytes`, which is 0 if it sets none."""
    limit = min(callers_limit or MOST_PIXEL_BYTES, MOST_PIXEL_BYTES)
    if size > limit:
        raise TooLarge(f"the answer would hold more than {limit / 2**20:g} MB of pixels; ask for fewer or none")
