"""A field's channels, and finding one by its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from phenostream.data.errors import InputError
from phenostream.data.stains import Stain, stain_of

MOST_CHANNELS = 64
COLOURS = ["Red", "Green", "Blue"]
_KINDS = {
    "a DNA stain": ("--nuclei", r"dapi|hoechst|draq|h2b|(?<![a-z])(dna|nuclei|nucleus|nuclear)(?![a-z])"),
    "transmitted light": ("--channel", r"phase|bright.?field|trans|t.?pmt|(?<![a-z])(dic|ph|bf|tl|td)(?![a-z])"),
}
_NUMBERED = re.compile(r"(?:channel|ch|c|w|d)?[ _-]?(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Channel:
    """One channel of a field, which may be asked for by its name or by its label."""

    name: str
    """Letters and digits only, as it appears in feature names."""
    label: str = ""
    """What the file's metadata calls it."""

    @property
    def stain_name(self) -> str:
        """What it is really called; empty if it has only a number or a colour.

        Some instruments put a file's title where the label belongs, so a label counts only if it names a known dye.
        """
        if stain_of(self.name).is_named:
            return self.name
        return self.label if stain_of(self.label).dyes else ""

    def is_called(self, name: str) -> bool:
        """Whether that is its name, or its label as `channel_name` writes it. Case does not matter."""
        return name.casefold() in (self.name.casefold(), channel_name(self.label).casefold())

    def shows(self, name: str) -> bool:
        """Whether its name or its label means the stain of that name."""
        if self.is_called(name):
            return True
        wanted = stain_of(name)
        return any(wanted.is_like(stain_of(own)) for own in (self.name, self.label))

    def may_show(self, name: str) -> bool:
        """False only if both are really named, and for different stains; or if their light plainly differs."""
        wanted = stain_of(name)
        if self.shows(name):
            return True
        if self.stain_name and wanted.is_named:
            return False
        return not any(stain.has_other_light(wanted) for stain in self._stains)

    @property
    def _stains(self) -> list[Stain]:
        """What its name and its label say. A label that may be a file's title is left out."""
        label = stain_of(self.label)
        if label.dyes or label.is_only_light:
            return [stain_of(self.name), label]
        return [stain_of(self.name)]

    def __str__(self) -> str:
        return f"{self.name} ({self.label})" if self.label and self.label != self.name else self.name


def channel_name(token: str) -> str:
    """`2`, `w2` and `C02` are all `Ch2`. CellProfiler's names split on `_`, so the rest lose their punctuation."""
    if numbered := _NUMBERED.fullmatch(token.strip()):
        return f"Ch{int(numbered[1])}"
    return re.sub(r"[\W_]", "", token)


def nuclei_channel(channels: Sequence[Channel], wanted: str | None) -> int:
    """The index of the channel that `wanted` names, or by default of the one named for a DNA stain."""
    return named_channel(channels, wanted, "a DNA stain")


def named_channel(channels: Sequence[Channel], wanted: str | None, kind: str) -> int:
    """The index of the channel that `wanted` names, or by default of the one named for that `kind` of light.

    A field's only channel is the default, whatever its name. Raises `InputError` unless exactly one channel fits.
    """
    option, usual_names = _KINDS[kind]
    if wanted is None:
        if len(channels) == 1:
            return 0
        titles = [f"{channel.name} {channel.label}" for channel in channels]
        found = [index for index, title in enumerate(titles) if re.search(usual_names, title, re.IGNORECASE)]
        problem = "several channels are" if found else "no channel is"
        problem += f" named for {kind}"
    else:
        found = _named(channels, channel_name(wanted).casefold())
        problem = f"{wanted!r} names {'several channels' if found else 'no channel'}"
    if len(found) == 1:
        return found[0]
    choices = ", ".join(map(str, channels))
    raise InputError(f"{problem}; give {option} one of: {choices}")


def _named(channels: Sequence[Channel], name: str) -> list[int]:
    """The indices of the channels of that name; failing that, with it in their labels; failing that, at that place."""
    by_name = [index for index, channel in enumerate(channels) if name == channel.name.casefold()]
    if by_name:
        return by_name
    by_label = [index for index, channel in enumerate(channels) if name in _label_words(channel)]
    if by_label:
        return by_label
    # Where channels have numbers of their own, a number is never a place in the list.
    if any(_NUMBERED.fullmatch(channel.name) for channel in channels):
        return []
    return [index for index in range(len(channels)) if name == f"ch{index + 1}"]


def _label_words(channel: Channel) -> set[str]:
    """The whole label and each word of it, written as channel names in lower case."""
    return {channel_name(word).casefold() for word in (channel.label, *channel.label.split())}
