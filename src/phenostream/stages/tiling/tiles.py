"""Cutting a field into overlapping tiles."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

TILE_SIZE = 4096
HALO = 384
"""Pixels. An object is whole in its owning tile if it reaches no further than this from its centre."""

Box = tuple[int, int, int, int]
"""x0, y0, x1, y1 in pixels, end exclusive."""


@dataclass(frozen=True)
class Tile:
    box: Box
    core: Box
    """The cores of a field's tiles cover it once. An object belongs to the core that holds its centre."""

    @property
    def window(self) -> tuple[slice, slice]:
        x0, y0, x1, y1 = self.box
        return slice(y0, y1), slice(x0, x1)

    def owns(self, x: np.ndarray, y: np.ndarray, margin: float = 0) -> np.ndarray:
        """Which of these points, in the field's coordinates, lie in the core or within `margin` of it."""
        x0, y0, x1, y1 = self.core
        return (x >= x0 - margin) & (x < x1 + margin) & (y >= y0 - margin) & (y < y1 + margin)


def plan_tiles(height: int, width: int, size: int = TILE_SIZE, halo: int = HALO) -> list[Tile]:
    """Tiles with cores of equal size, at most `size` pixels a side."""

    def spans(length: int) -> list[tuple[int, int]]:
        count = -(-length // size)
        return list(pairwise(length * i // count for i in range(count + 1)))

    return [
        Tile((max(x0 - halo, 0), max(y0 - halo, 0), min(x1 + halo, width), min(y1 + halo, height)), (x0, y0, x1, y1))
        for (y0, y1), (x0, x1) in product(spans(height), spans(width))
    ]
