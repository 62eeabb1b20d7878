"""What is measured over a whole field, so that every part of it is treated alike."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from phenostream.data import archive


@dataclass(frozen=True)
class Survey:
    """Of a fluorescence field. Levels are in the camera's counts, and lengths in pixels."""

    background: np.ndarray
    """(channel, 5, 5): a smooth surface for each channel; see `stages.tiling.illumination`."""
    noise: tuple[float, ...]
    saturation: tuple[float, ...]
    """For each channel, the share of its pixels that are clipped."""
    nuclei: int = 0
    """The DNA channel's index."""
    shading: np.ndarray = field(default_factory=lambda: np.zeros((5, 5)))
    """The surface of the logarithm of the gain."""
    subtracted: tuple[float, ...] = ()
    """With a flat field, the background level that has been taken out of each channel."""
    occupied_tiles: tuple[int, ...] = ()
    """The numbers of the tiles that are not blank."""
    diameter: float | None = None
    brightness: float | None = None
    """These two are of a typical nucleus. The brightness is above the background."""
    focus: float | None = None
    """In radians a pixel."""
    artefacts: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), bool))
    """A coarse mask of the field, true under lint and bubbles. The other measures leave those parts out."""
    spots: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float32))
    """(spot, 3) as x, y, brightness: the blobs of a nucleus's size, however faint."""

    @property
    def flattened(self) -> bool:
        """Whether a flat field has taken the place of `background` and `shading`."""
        return bool(self.subtracted)

    def to_bytes(self) -> bytes:
        return archive.pack_fields(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Survey":
        facts, arrays = archive.unpack(data)
        members: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in facts.items()}
        members |= arrays
        return cls(**members)
