"""One object's pixels."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from phenostream.data.boxes import Box


@dataclass(frozen=True)
class Mask:
    """The pixels of an object within its own box, whose top left corner is at `x`, `y` in the field."""

    x: int
    y: int
    pixels: np.ndarray
    """(y, x) of booleans."""

    @classmethod
    def trimmed(cls, x: int, y: int, pixels: np.ndarray) -> "Mask | None":
        """Without its empty margins. None if no pixel is set."""
        left, top, width, height = cv2.boundingRect(pixels.astype(np.uint8))
        return cls(x + left, y + top, pixels[top : top + height, left : left + width].astype(bool)) if width else None

    @property
    def box(self) -> Box:
        return self.x, self.y, self.x + self.pixels.shape[1], self.y + self.pixels.shape[0]

    @property
    def window(self) -> tuple[slice, slice]:
        """Its rows and columns in the field."""
        x0, y0, x1, y1 = self.box
        return slice(y0, y1), slice(x0, x1)

    @property
    def centroid(self) -> tuple[float, float]:
        """x and y in the field, where the first pixel's centre is at 0.5."""
        moments = cv2.moments(self.pixels.view(np.uint8))
        area = moments["m00"]
        return self.x + moments["m10"] / area + 0.5, self.y + moments["m01"] / area + 0.5

    def shared_pixels(self, other: "Mask") -> int:
        """How many pixels are in both masks."""
        x0 = max(self.x, other.x)
        y0 = max(self.y, other.y)
        x1 = max(x0, min(self.box[2], other.box[2]))
        y1 = max(y0, min(self.box[3], other.box[3]))
        ours, theirs = (m.pixels[y0 - m.y : y1 - m.y, x0 - m.x : x1 - m.x] for m in (self, other))
        return int(np.count_nonzero(ours & theirs))

    def rle(self, height: int, width: int) -> str:
        """COCO's compressed run lengths over the whole image, without ever drawing the whole image."""
        from pycocotools.mask import frPyObjects

        columns, rows = np.nonzero(np.diff(self.pixels.T.astype(np.int8), axis=1, prepend=0, append=0))
        edges, counts = np.unique((columns + self.x) * height + rows + self.y, return_counts=True)
        runs = np.diff([0, *edges[counts == 1], height * width]).tolist()
        whole = {"counts": runs if runs[-1] else runs[:-1], "size": [height, width]}
        return str(frPyObjects(whole, height, width)["counts"].decode())


@cache
def disc(size: int) -> np.ndarray:
    """1 inside the crop's circle, fading to 0 at its rim."""
    radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, size, dtype=np.float32)] * 2))
    return np.clip((1.04 - radius) / 0.12, 0, 1)
