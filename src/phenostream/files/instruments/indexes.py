"""What the index that an instrument writes beside its images says about them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from phenostream.data.field import positive
from phenostream.data.units import MICRONS

HARMONY_IMAGE = re.compile(r"r\d+c\d+f\d+p\d+.*-ch(?P<channel>\d+)", re.IGNORECASE)
_YOKOGAWA_IMAGE = re.compile(r"T\d+F\d+L\d+A\d+Z\d+C(?P<channel>\d+)", re.IGNORECASE)
_BELOW_INDEX = re.compile(r"images|r\d+c\d+", re.IGNORECASE)
"""Folders into which an instrument sorts the images of one measurement."""
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Acquisition:
    """How an image was taken."""

    pixel_size_um: float | None = None


@dataclass(frozen=True)
class Index:
    """How the images of one measurement were taken, by the number of their channel."""

    channels: dict[int, Acquisition] = field(default_factory=dict)
    exceptions: dict[str, Acquisition] = field(default_factory=dict)
    """By file name, the images that differ from the first of their channel."""


class Indexes:
    """The indexes as they stand now. Each folder is searched once, and an unchanged index is not read again."""

    def __init__(self) -> None:
        self._found: dict[tuple[Path, _Format], Index] = {}

    def acquisition(self, image: Path) -> Acquisition:
        """How the image was taken. Everything is unknown where no index describes it."""
        for kind in _FORMATS:
            named = kind.image.search(image.name)
            if not named:
                continue
            key = image.parent, kind
            if key not in self._found:
                self._found[key] = _find(image.parent.resolve(), kind)
            index = self._found[key]
            return index.exceptions.get(image.name) or index.channels.get(int(named["channel"]), Acquisition())
        return Acquisition()


@dataclass(frozen=True)
class _Format:
    image: re.Pattern[str]
    """Finds the channel's number in an image's name."""
    names: tuple[str, ...]
    read: Callable[[Path], Index]


def _find(folder: Path, kind: _Format) -> Index:
    for name in (*kind.names, *map(str.lower, kind.names)):
        try:
            status = (folder / name).stat()
            stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            index = _read(kind, folder / name, stamp)
        except OSError:
            continue
        if index.channels:
            return index
    return _find(folder.parent, kind) if _BELOW_INDEX.fullmatch(folder.name) else Index()


@lru_cache(maxsize=4096)
def _read(kind: _Format, path: Path, stamp: tuple[int, ...]) -> Index:
    """`stamp` changes with the file. A damaged index leaves its facts unknown, and costs no image."""
    try:
        return kind.read(path)
    except (ValueError, ElementTree.ParseError):
        return Index()


def _read_harmony(path: Path) -> Index:
    """Older indexes repeat a channel's facts in each `Image`. Newer ones give them once, in an `Entry` of `Maps`."""
    index = Index()
    file = channel = size = None
    for tag, attributes, text in _harmony_tags(path):
        if tag == b"URL":
            file = re.split(rb"[/\\]", text.strip())[-1].decode()
        elif tag == b"ChannelID":
            channel = text
        elif tag == b"Entry":
            channel = _attribute(attributes, b"ChannelID")
        elif tag == b"ImageResolutionX":
            unit = (_attribute(attributes, b"Unit") or b"m").decode()
            size = positive(text.strip(), MICRONS.get(unit))
        else:  # The end of a record.
            if channel and size:
                acquisition = Acquisition(size)
                usual = index.channels.setdefault(int(channel), acquisition)
                if file and acquisition != usual:
                    index.exceptions[file] = acquisition
            file = channel = size = None
    return index


def _harmony_tags(path: Path) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The name, attributes and text of the few tags that matter; and where a record ends, three empty texts.

    An index has some forty elements for each of up to a million images, and an XML parser would visit them all.
    """
    with path.open("rb") as file:
        chunk = file.read(_CHUNK_BYTES)
        root = re.search(rb"<((?:\w+:)?)EvaluationInputData\b", chunk)
        prefix = root[1] if root else b""
        wanted = rb"%b(URL|ChannelID|Entry|ImageResolutionX)\b([^<>]*)>([^<]*)" % prefix
        tags = re.compile(rb"<(?:%b|/%b(?:Image|Entry)>)" % (wanted, prefix))
        rest = b""
        while chunk:
            text = rest + chunk
            cut = max(text.rfind(b"<"), len(rest))  # The last tag may go on in the next chunk.
            yield from tags.findall(text, 0, cut)
            rest = text[cut:]
            chunk = file.read(_CHUNK_BYTES)


def _attribute(attributes: bytes, name: bytes) -> bytes | None:
    found = re.search(name + rb"""=["']([^"']*)""", attributes)
    return found[1] if found else None


def _read_yokogawa(path: Path) -> Index:
    index = Index()
    for element in ElementTree.parse(path).iterfind("{*}MeasurementChannel"):
        facts = {name.rpartition("}")[2]: value for name, value in element.items()}
        index.channels[int(facts.get("Ch", ""))] = Acquisition(positive(facts.get("HorizontalPixelDimension")))
    return index


_FORMATS = (
    _Format(HARMONY_IMAGE, ("Index.idx.xml", "Index.xml", "Index.ref.xml"), _read_harmony),
    _Format(_YOKOGAWA_IMAGE, ("MeasurementDetail.mrf",), _read_yokogawa),
)
