"""What a detector's manifest says."""

import math
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from phenostream.errors import InputError
from phenostream.images.field import Field, nuclei_channel
from phenostream.models.bundle import Model

TASK = "detector"
FORMAT_VERSION = 1


def class_key(name: str) -> str:
    """Names that differ only in case or spacing are one class."""
    return " ".join(name.casefold().replace("_", " ").split())


@dataclass(frozen=True)
class Spec:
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
        return self.channels == ["Red", "Green", "Blue"]

    @property
    def finds_its_scale(self) -> bool:
        """With several classes, size may be what tells them apart."""
        return len(self.classes) == 1

    @property
    def cells(self) -> list[str]:
        """The classes that are counted and have shares."""
        return [name for name in self.classes if name not in (*self.parts, *self.not_cells, *self.shown_apart)]

    def pixels_of(self, field: Field) -> np.ndarray:
        """The field's channels as the model takes them: by name where it has them all, and otherwise in order."""
        names = [channel.name for channel in field.channels]
        if names != self.channels and set(self.channels) <= set(names) and len(self.channels) > 1:
            return field.pixels[[names.index(name) for name in self.channels]]
        if len(names) == len(self.channels):
            return field.pixels
        if self.is_colour and len(names) == 1:
            return np.broadcast_to(field.pixels, (3, *field.pixels.shape[1:]))
        if len(self.channels) == 1 and names == ["Red", "Green", "Blue"]:
            return field.pixels.max(0, keepdims=True)
        if self.classes == ["nucleus"] and len(self.channels) == 1:
            with suppress(InputError):
                return field.pixels[[nuclei_channel(field.channels, None)]]
        raise InputError(f"it has the channels {', '.join(names)}, but the model takes {', '.join(self.channels)}")

    def to_model(self, files: dict[str, bytes]) -> Model:
        return Model.of({"format_version": FORMAT_VERSION, "task": TASK, **asdict(self)}, files)

    @classmethod
    def of(cls, model: Model) -> "Spec":
        model.expect(TASK, FORMAT_VERSION)
        try:
            spec = cls(**{each.name: model.manifest[each.name] for each in fields(cls) if each.name in model.manifest})
            numbers = (spec.scale, spec.object_size, spec.longest, spec.pixel_size_um or 1)
            if not all(1e-3 < number < 1e4 for number in numbers) or not all(
                map(math.isfinite, spec.thresholds.values())
            ):
                raise ValueError("a size or a threshold is out of range")
            if not spec.classes or not all(isinstance(name, str) for name in (*spec.classes, *spec.channels)):
                raise ValueError("its classes and channels are not names")
            if not {*spec.parts, *(whole for wholes in spec.parts.values() for whole in wholes)} <= set(spec.classes):
                raise ValueError("its parts are not among its classes")
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"the model's manifest is damaged ({error})") from error
        return spec
