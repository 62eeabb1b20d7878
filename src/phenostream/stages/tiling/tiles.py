"""Cutting an image into overlapping tiles, which bound the memory that a stage needs."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from phenostream.data.boxes import Box

TILE_SIZE = 4096
HALO = 384
"""Pixels. An object is whole in its owning tile if it reaches no further than this from its centre."""


def window_of(box: Box) -> tuple[slice, slice]:
    """The box's rows and columns."""
    x0, y0, x1, y1 = box
    return slice(y0, y1), slice(x0, x1)


@dataclass(frozen=True)
class Tile:
    box: Box
    core: Box
    """The cores of an image's tiles cover it once. An object belongs to the core that holds its centre."""

    @property
    def window(self) -> tuple[slice, slice]:
        return window_of(self.box)

    def owns(self, x: np.ndarray, y: np.ndarray, margin: float = 0) -> np.ndarray:
        """Which of these points, in the image's coordinates, lie in the core or within `margin` of it."""
        x0, y0, x1, y1 = self.core
        return (x >= x0 - margin) & (x < x1 + margin) & (y >= y0 - margin) & (y < y1 + margin)

    def depth(self, points: np.ndarray) -> np.ndarray:
        """How far inside the core each of the (point, x-y) lies, in pixels. Negative outside it."""
        return np.minimum(points - self.core[:2], self.core[2:] - points).min(1)


def plan_tiles(shape: tuple[int, int], core_shape: tuple[int, int], halo: int) -> list[Tile]:
    """Row by row. Shapes are (height, width); the last core of each row and column is cut short by the image."""
    height, width = shape
    core_height, core_width = core_shape
    tiles = []
    for y0, x0 in product(range(0, height, core_height), range(0, width, core_width)):
        x1 = min(x0 + core_width, width)
        y1 = min(y0 + core_height, height)
        box = max(x0 - halo, 0), max(y0 - halo, 0), min(x1 + halo, width), min(y1 + halo, height)
        tiles.append(Tile(box, (x0, y0, x1, y1)))
    return tiles


def field_tiles(shape: tuple[int, int]) -> list[Tile]:
    """The tiles in which a field's pixels are measured. Their cores are alike, and at most `TILE_SIZE` a side."""

    def even_share(length: int) -> int:
        count = -(-length // TILE_SIZE)
        return -(-length // count)

    return plan_tiles(shape, (even_share(shape[0]), even_share(shape[1])), HALO)
