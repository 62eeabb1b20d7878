"""A network's view of one image: any window of it, at any scale."""

import numpy as np

from phenostream.data.boxes import Box
from phenostream.models.maps import CLASSES, LAYERS, STRIDE
from phenostream.models.network import Network
from phenostream.stages.detection.grouping import Groups, group_pixels
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.blank import Occupied
from phenostream.stages.tiling.levels import Levels, network_input
from phenostream.stages.tiling.tiles import plan_tiles, window_of

TILE = 1024
"""In the network's pixels, without the halo."""
GRID = 16
"""The network's coarsest stride. Tiles start on it, so that each sees an object exactly as its neighbour does."""
_RECEPTIVE_RADIUS = 176
"""No pixel further away than this changes the network's output at a place. It is a multiple of `GRID`."""
_SMALLEST_PIECE = 128
_NOTHING = -10
"""The logit that stands for the network's output on a blank window."""


def up_to_grid(length: float) -> int:
    """The next multiple of `GRID`."""
    return max(1, int(-(-length // GRID))) * GRID


class View:
    """A scale enlarges the image, and a window is a box in the enlarged image: in the network's pixels."""

    def __init__(
        self, spec: DetectorSpec, network: Network, pixels: np.ndarray, levels: Levels, piece: int | None = None
    ) -> None:
        """`pixels` is (channel, y, x). `piece`, in the image's pixels, bounds what the network is given at once."""
        self.spec = spec
        self.pixels = pixels
        self.shape: tuple[int, int] = pixels.shape[1], pixels.shape[2]
        self._network = network
        self._levels = levels
        self._piece = piece
        self._occupied = Occupied.of(pixels)
        self._kept: dict[tuple[float, Box], tuple[np.ndarray, Groups]] = {}

    def shape_at(self, scale: float) -> tuple[int, int]:
        """The enlarged image's height and width, padded to the grid."""
        height, width = self.shape
        return up_to_grid(height * scale), up_to_grid(width * scale)

    def look(self, scale: float, window: Box, keep: bool = False) -> tuple[np.ndarray, Groups]:
        """The maps, as (layer, channel, y, x), and the objects in them. `keep` saves them for the next such look."""
        seen = self._kept.get((scale, window))
        if seen is None:
            maps = self._maps(scale, window)
            seen = maps, group_pixels(maps, self.spec.masks, self.spec.same_object)
        if keep:
            self._kept[scale, window] = seen
        return seen

    def _maps(self, scale: float, window: Box) -> np.ndarray:
        if self._occupied.touches(np.array(window) / scale):
            planes = network_input(self.pixels, self._levels, scale, window, self.spec.with_brightness)
            maps = self._run_network(planes, scale)
        else:
            maps = np.full((LAYERS * (CLASSES.start + len(self.spec.classes)), 1, 1), _NOTHING, np.float32)
        # Cells that lie past the image's edge saw only padding.
        left, top = window[:2]
        rows = max(1, int((self.shape[0] * scale - top) / STRIDE + 0.5))
        columns = max(1, int((self.shape[1] * scale - left) / STRIDE + 0.5))
        return maps.reshape(LAYERS, -1, *maps.shape[1:])[..., :rows, :columns]

    def _run_network(self, planes: np.ndarray, scale: float) -> np.ndarray:
        """(channel, y, x). It is the same whether it is computed whole or in pieces."""
        height, width = planes.shape[1:]
        side = up_to_grid(max(self._piece * scale, _SMALLEST_PIECE)) if self._piece else max(height, width)
        if side >= max(height, width):
            return self._network(planes[None])[0][0]
        strips: dict[int, list[np.ndarray]] = {}
        for piece in plan_tiles((height, width), (side, side), _RECEPTIVE_RADIUS):
            (maps,) = self._network(np.ascontiguousarray(planes[None, :, *piece.window]))[0]
            x0, y0, x1, y1 = np.subtract(piece.core, piece.box[:2] * 2) // STRIDE
            strips.setdefault(piece.core[1], []).append(maps[:, *window_of((x0, y0, x1, y1))])
        return np.block(list(strips.values()))
