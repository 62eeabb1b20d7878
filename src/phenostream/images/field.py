"""A decoded field, and the naming of its channels."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from phenostream import archive
from phenostream.errors import InputError

MOST_CHANNELS = 64
_DNA_STAIN = re.compile(r"dapi|hoechst|draq|h2b|(?<![a-z])(dna|nuclei|nucleus|nuclear)(?![a-z])", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:channel|ch|c|w|d)?[ _-]?(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Channel:
    name: str
    """Letters and digits only, as it appears in feature names."""
    label: str = ""
    """What the file's metadata calls it."""


@dataclass(frozen=True)
class Field:
    pixels: np.ndarray
    """(channel, y, x), in the file's own type and counts."""
    channels: tuple[Channel, ...]
    pixel_size_um: float | None = None
    planes: int = 1
    """How many Z planes were projected into `pixels`."""

    def to_bytes(self) -> bytes:
        facts = {
            "channels": list(map(astuple, self.channels)),
            "pixel_size_um": self.pixel_size_um,
            "planes": self.planes,
        }
        return archive.pack(facts, {"pixels": self.pixels})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Field":
        facts, arrays = archive.unpack(data)
        try:
            pixels, channels = arrays["pixels"], tuple(Channel(*map(str, each)) for each in facts["channels"])
            size = facts.get("pixel_size_um")
            field = cls(pixels, channels, None if size is None else float(size), int(facts.get("planes", 1)))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the data is not a decoded field ({error})") from error
        names = {channel.name for channel in channels if channel.name.isalnum()}
        if pixels.ndim != 3 or not pixels.size or not len(pixels) == len(names) == len(channels) <= MOST_CHANNELS:
            raise InputError("a decoded field is (channel, y, x), with a name of letters and digits for each channel")
        if pixels.dtype.kind not in "uif" or not np.isfinite(pixels).all():
            raise InputError("a decoded field's pixels are finite numbers")
        return field


def channel_name(token: str) -> str:
    """`2`, `w2` and `C02` are all `Ch2`. CellProfiler's names split on `_`, so the rest lose their punctuation."""
    if numbered := _NUMBERED.fullmatch(token.strip()):
        return f"Ch{int(numbered[1])}"
    return re.sub(r"[\W_]", "", token)


def nuclei_channel(channels: Sequence[Channel], wanted: str | None) -> int:
    """The index of the channel that `wanted` names, or by default of the one named for a DNA stain."""
    if wanted is None:
        if len(channels) == 1:
            return 0
        found = [i for i, c in enumerate(channels) if _DNA_STAIN.search(f"{c.name} {c.label}")]
        problem = "several channels are" if found else "no channel is"
        problem += " named for a DNA stain"
    else:
        found = _named(channels, channel_name(wanted).casefold())
        problem = f"{wanted!r} names {'several channels' if found else 'no channel'}"
    if len(found) == 1:
        return found[0]
    choices = ", ".join(f"{c.name} ({c.label})" if c.label and c.label != c.name else c.name for c in channels)
    raise InputError(f"{problem}; give --nuclei one of: {choices}")


def _named(channels: Sequence[Channel], name: str) -> list[int]:
    if exact := [i for i, c in enumerate(channels) if name == c.name.casefold()]:
        return exact
    words = [{channel_name(word).casefold() for word in (c.label, *c.label.split())} for c in channels]
    if by_word := [i for i, known in enumerate(words) if name in known]:
        return by_word
    if any(_NUMBERED.fullmatch(c.name) for c in channels):
        return []
    return [i for i in range(len(channels)) if name == f"ch{i + 1}"]
