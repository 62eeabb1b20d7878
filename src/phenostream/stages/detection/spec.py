"""What a detector's manifest says."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from phenostream.data.channels import COLOURS, nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.models.manifest import Manifest, check_names

_OTHER_CHANNEL = "choose another channel, or a detector that was trained on this one"


@dataclass(frozen=True)
class DetectorSpec(Manifest):
    """What a trained detector finds, and the channels and scale at which it expects its images."""

    TASKS: ClassVar = ("detector",)
    FORMAT_VERSION: ClassVar = 1

    classes: list[str]
    channels: list[str]
    scale: float = 1.0
    """What the training images were enlarged by for the network."""
    object_size: float = 16.0
    """The median side of a square as large as an object's box, in the network's pixels."""
    longest: float = 64.0
    """The longest side that a box is expected to have, in the network's pixels."""
    pixel_size_um: float | None = None
    contrast: float | None = None
    """Of a typical training image: its span of levels over its noise."""
    masks: bool = False
    same_object: float = 0.5
    """Boxes with a larger IoU are one object."""
    with_brightness: bool = False
    family: str = "pixel-boxes"
    """Or `mmdet-fcos`, for an imported checkpoint."""
    network: dict[str, Any] = field(default_factory=dict)
    thresholds: dict[str, float] = field(default_factory=dict)
    parts: dict[str, list[str]] = field(default_factory=dict)
    """A class that is part of a cell, and the classes that it can be part of."""
    not_cells: list[str] = field(default_factory=list)
    shown_apart: list[str] = field(default_factory=list)
    validation: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    credit: str = ""

    @property
    def is_colour(self) -> bool:
        return self.channels == COLOURS

    @property
    def finds_its_scale(self) -> bool:
        """Whether it may rescale images to fit its objects. With several classes, size may be what tells them apart."""
        return len(self.classes) == 1

    @property
    def cells(self) -> list[str]:
        """The classes that are counted and have shares."""
        return [name for name in self.classes if name not in (*self.parts, *self.not_cells, *self.shown_apart)]

    def pixels_of(self, field: Field) -> np.ndarray:
        """The field as the (channel, y, x) array that the model takes: see `Field.places_of`.

        Grey and colour serve each other, and a one-channel detector of nuclei takes the DNA stain. Raises `InputError`
        if the field's channels do not fit.
        """
        names = [channel.name for channel in field.channels]
        pixels = field.taking(self.channels)
        if pixels is not None:
            return pixels
        if self.is_colour and len(names) == 1:
            return np.broadcast_to(field.pixels, (3, *field.pixels.shape[1:]))
        if len(self.channels) == 1 and names == COLOURS:
            return field.pixels.max(0, keepdims=True)
        if self.classes == ["nucleus"] and len(self.channels) == 1:
            with suppress(InputError):
                return self.pixels_in(field, nuclei_channel(field.channels, None))
        raise InputError(field.mismatch(self.channels))

    def pixels_in(self, field: Field, index: int) -> np.ndarray:
        """(1, y, x): the channel that was chosen for a model of one, unless it is named for another stain."""
        chosen = field.channels[index]
        if not chosen.may_show(self.channels[0]):
            raise InputError(f"the detector takes {self.channels[0]}, but would be given {chosen}; {_OTHER_CHANNEL}")
        return field.pixels[index : index + 1]

    def check(self) -> None:
        """Raises `ValueError` if a number is out of range, or the names do not fit together."""
        sizes = (self.scale, self.object_size, self.longest, self.pixel_size_um or 1)
        sizes_in_range = all(1e-3 < size < 1e4 for size in sizes)
        if not sizes_in_range or not all(map(math.isfinite, self.thresholds.values())):
            raise ValueError("a size or a threshold is out of range")
        if not 0 <= self.same_object <= 1:
            raise ValueError("same_object is no IoU")
        check_names(self.classes, self.channels)
        parts_and_wholes = set(self.parts).union(*self.parts.values())
        if not parts_and_wholes <= set(self.classes):
            raise ValueError("its parts are not among its classes")
