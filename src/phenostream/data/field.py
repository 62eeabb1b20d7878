"""A decoded field."""

import math
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from phenostream.data import archive
from phenostream.data.channels import COLOURS, MOST_CHANNELS, Channel, nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.objects import Objects
from phenostream.data.stains import DNA, stain_of
from phenostream.data.survey import Survey


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    """One place at one time: pixels, with named channels and a spacing."""

    pixels: np.ndarray
    """(channel, y, x), in the file's own type and counts."""
    channels: tuple[Channel, ...]
    pixel_size_um: float | None = None
    planes: int = 1
    """How many Z planes were projected into `pixels`."""
    shrink: int = 1
    """`pixels` is this many times smaller than the picture."""
    interval_s: float | None = None
    survey: Survey | None = None
    """Set by `stages.survey_field`."""

    def __repr__(self) -> str:
        height, width = self.shape
        spacing = f" of {self.pixel_size_um:g} µm" if self.pixel_size_um else ""
        return f"<Field: {width}×{height} pixels{spacing}; {', '.join(map(str, self.channels))}>"

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def is_colour(self) -> bool:
        """Whether its channels are a camera's red, green and blue."""
        return list(self.channel_names) == COLOURS

    @property
    def surveyed(self) -> Survey:
        """Its survey, for the stages that cannot do without one."""
        if self.survey is None:
            raise InputError("the field has not been surveyed; pass it through `survey_field` first")
        return self.survey

    @property
    def shape(self) -> tuple[int, int]:
        """The picture's height and width."""
        return self.shrink * self.pixels.shape[1], self.shrink * self.pixels.shape[2]

    def holding(self, objects: Objects) -> Objects:
        """The objects, with this field's shape and spacing."""
        return replace(objects, shape=self.shape, pixel_size_um=self.pixel_size_um)

    def places_of(self, wanted: list[str]) -> list[int] | None:
        """For each of a model's channels, the index of the field's; or None if they do not fit.

        Real names must match, and so must wavelengths and colours where both sides give them. The other channels are
        taken in order, if they are as many.
        """
        names = [channel.name for channel in self.channels]
        if len(wanted) > 1 and set(wanted) <= set(names):
            return [names.index(name) for name in wanted]
        places: dict[int, int] = {}
        free = list(range(len(names)))
        for fits in (Channel.is_called, Channel.shows):
            for row, name in enumerate(wanted):
                found = [index for index in free if fits(self.channels[index], name)]
                stain = stain_of(name)
                if len(found) == 1 and row not in places and (stain.is_named or stain.is_only_light):
                    places[row] = found[0]
                    free.remove(found[0])
        unplaced = [row for row in range(len(wanted)) if row not in places]
        if unplaced and len(unplaced) != len(free):
            return None
        for row, index in zip(unplaced, free, strict=False):
            if not self.channels[index].may_show(wanted[row]):
                return None
            places[row] = index
        return [places[row] for row in range(len(wanted))]

    def taking(self, wanted: list[str]) -> np.ndarray | None:
        """The pixels of a model's channels, in its order; or None if they do not fit."""
        places = self.places_of(wanted)
        if places is None:
            return None
        return self.pixels if places == list(range(len(self.pixels))) else self.pixels[places]

    def names_differ(self, wanted: list[str]) -> bool:
        """Whether a model's channels do not fit, though it and the field both have real names or give their light."""
        both_named = any(c.stain_name for c in self.channels) and any(stain_of(name).is_named for name in wanted)
        other_light = len(wanted) == len(self.channels)  # As many channels fit unless their names forbid it.
        return (both_named or other_light) and self.places_of(wanted) is None

    def mismatch(self, wanted: list[str]) -> str:
        """Why a model cannot take the field, and what to do."""
        said = f"it has the channels {', '.join(map(str, self.channels))}, but the model takes {', '.join(wanted)}"
        advice = "use a model that was trained on such images"
        has_names = any(stain.is_named or stain.is_only_light for stain in map(stain_of, wanted))
        if len(self.channels) >= len(wanted) and has_names:
            advice += ", or if the stains are the same, name the images' channels as the model's"
        return f"{said}; {advice}"

    def names_of(self, wanted: list[str]) -> list[str]:
        """What the field calls each of a model's channels."""
        places = self.places_of(wanted)
        if places is None:
            raise InputError(self.mismatch(wanted))
        return [self.channels[index].name for index in places]

    def to_bytes(self) -> bytes:
        """A decoded field, as a client may upload it. `shrink` and `survey` are left out."""
        facts = {
            "channels": list(map(astuple, self.channels)),
            "pixel_size_um": self.pixel_size_um,
            "planes": self.planes,
            "interval_s": self.interval_s,
        }
        return archive.pack(facts, {"pixels": self.pixels})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Field":
        facts, arrays = archive.unpack(data)
        try:
            pixels, channels = arrays["pixels"], tuple(Channel(*map(str, each)) for each in facts["channels"])
            size, interval = (positive(facts.get(name)) for name in ("pixel_size_um", "interval_s"))
            field = cls(pixels, channels, size, int(facts.get("planes", 1)), interval_s=interval)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the data is not a decoded field ({error})") from error
        names = {channel.name for channel in channels if channel.name.isalnum()}
        if pixels.ndim != 3 or not pixels.size or not len(pixels) == len(names) == len(channels) <= MOST_CHANNELS:
            raise InputError("a decoded field is (channel, y, x), with a name of letters and digits for each channel")
        if pixels.dtype.kind not in "uif" or not np.isfinite(pixels).all():
            raise InputError("a decoded field's pixels are finite numbers")
        return field


def cell_channels(field: Field, wanted: list[str], nuclei: int | None = None) -> list[int]:
    """As `Field.places_of`, but a model of one channel that has no real name, or is of DNA, may have the nuclei's.

    By default the index of that channel is the survey's, or that of the one named for a DNA stain.
    """
    places = field.places_of(wanted)
    if places is not None:
        return places
    stain = stain_of(wanted[0])
    if len(wanted) == 1 and (DNA in stain.dyes or not stain.is_named):
        if nuclei is None:
            nuclei = field.survey.nuclei if field.survey else nuclei_channel(field.channels, None)
        if field.channels[nuclei].may_show(wanted[0]):
            return [nuclei]
    raise InputError(field.mismatch(wanted))


def positive(value: Any, scale: float | None = 1.0) -> float | None:
    """A length or a duration from metadata, where 0 and absence both mean unknown."""
    return float(value) * scale if value and scale and 0 < float(value) < math.inf else None
