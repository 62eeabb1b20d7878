"""A decoded field, and the naming of its channels."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from phenostream import archive
from phenostream.errors import InputError
from phenostream.images.series import positive

MOST_CHANNELS = 64
COLOURS = ["Red", "Green", "Blue"]
_KINDS = {
    "a DNA stain": ("--nuclei", r"dapi|hoechst|draq|h2b|(?<![a-z])(dna|nuclei|nucleus|nuclear)(?![a-z])"),
    "transmitted light": ("--channel", r"phase|bright.?field|trans|t.?pmt|(?<![a-z])(dic|ph|bf|tl|td)(?![a-z])"),
}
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
    shrink: int = 1
    """`pixels` is this many times smaller than the picture."""
    interval_s: float | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.shrink * self.pixels.shape[1], self.shrink * self.pixels.shape[2]

    def taking(self, wanted: list[str]) -> np.ndarray | None:
        """The channels that a model wants: by name where it has them all, or else in order if they are as many."""
        names = [channel.name for channel in self.channels]
        if names != wanted and set(wanted) <= set(names) and len(wanted) > 1:
            return self.pixels[[names.index(name) for name in wanted]]
        return self.pixels if len(names) == len(wanted) else None

    def mismatch(self, wanted: list[str]) -> str:
        return (
            f"it has the channels {', '.join(c.name for c in self.channels)}, but the model takes {', '.join(wanted)}"
        )

    def to_bytes(self) -> bytes:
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


def channel_name(token: str) -> str:
    """`2`, `w2` and `C02` are all `Ch2`. CellProfiler's names split on `_`, so the rest lose their punctuation."""
    if numbered := _NUMBERED.fullmatch(token.strip()):
        return f"Ch{int(numbered[1])}"
    return re.sub(r"[\W_]", "", token)


def nuclei_channel(channels: Sequence[Channel], wanted: str | None) -> int:
    return named_channel(channels, wanted, "a DNA stain")


def named_channel(channels: Sequence[Channel], wanted: str | None, kind: str) -> int:
    """The index of the channel that `wanted` names, or by default of the one named for that `kind` of light."""
    option, usual = _KINDS[kind]
    if wanted is None:
        if len(channels) == 1:
            return 0
        found = [i for i, c in enumerate(channels) if re.search(usual, f"{c.name} {c.label}", re.IGNORECASE)]
        problem = "several channels are" if found else "no channel is"
        problem += f" named for {kind}"
    else:
        found = _named(channels, channel_name(wanted).casefold())
        problem = f"{wanted!r} names {'several channels' if found else 'no channel'}"
    if len(found) == 1:
        return found[0]
    choices = ", ".join(f"{c.name} ({c.label})" if c.label and c.label != c.name else c.name for c in channels)
    raise InputError(f"{problem}; give {option} one of: {choices}")


def _named(channels: Sequence[Channel], name: str) -> list[int]:
    if exact := [i for i, c in enumerate(channels) if name == c.name.casefold()]:
        return exact
    words = [{channel_name(word).casefold() for word in (c.label, *c.label.split())} for c in channels]
    if by_word := [i for i, known in enumerate(words) if name in known]:
        return by_word
    if any(_NUMBERED.fullmatch(c.name) for c in channels):
        return []
    return [i for i in range(len(channels)) if name == f"ch{i + 1}"]
