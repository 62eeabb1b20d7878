"""Writing a label image."""

import io
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import tifffile


def mask_file(labels: np.ndarray) -> bytes:
    """A compressed TIFF of 16 bits, or of 32 where the labels need them."""
    file = io.BytesIO()
    labels = labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32, copy=False)
    tifffile.imwrite(file, labels, compression="zlib", compressionargs={"level": 1}, metadata=None, maxworkers=1)
    return file.getvalue()


@dataclass(frozen=True)
class Mask:
    """The pixels of an object within its own box. Masks may overlap."""

    x: int
    y: int
    pixels: np.ndarray

    @classmethod
    def trimmed(cls, x: int, y: int, pixels: np.ndarray) -> "Mask | None":
        left, top, width, height = cv2.boundingRect(pixels.astype(np.uint8))
        return cls(x + left, y + top, pixels[top : top + height, left : left + width].astype(bool)) if width else None

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.pixels.shape[1], self.y + self.pixels.shape[0]

    @property
    def window(self) -> tuple[slice, slice]:
        x0, y0, x1, y1 = self.box
        return slice(y0, y1), slice(x0, x1)

    def shared_pixels(self, other: "Mask") -> int:
        x0, y0 = max(self.x, other.x), max(self.y, other.y)
        x1, y1 = max(x0, min(self.box[2], other.box[2])), max(y0, min(self.box[3], other.box[3]))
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
