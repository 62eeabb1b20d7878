"""The tiling stage."""

from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from phenostream.data import archive
from phenostream.data.channels import nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.stages.tiling import illumination, quality
from phenostream.stages.tiling.blobs import find_blobs, typical
from phenostream.stages.tiling.tiles import TILE_SIZE, Tile, plan_tiles


@dataclass(frozen=True)
class TiledField:
    """A field's pixels with what was measured over the whole of it, so that every tile is treated alike."""

    pixels: np.ndarray
    """(channel, y, x), as decoded; with a flat field, already corrected by it."""
    channels: tuple[str, ...]
    labels: tuple[str, ...]
    """What the file's metadata calls each channel."""
    nuclei: int
    pixel_size_um: float | None
    planes: int
    background: np.ndarray
    """One surface a channel."""
    shading: np.ndarray
    noise: tuple[float, ...]
    saturation: tuple[float, ...]
    tiles: tuple[Tile, ...] = ()
    """Without the blank ones."""
    diameter: float | None = None
    """Of a typical nucleus, in pixels."""
    brightness: float | None = None
    """Of a typical nucleus, in counts above the background."""
    focus: float | None = None
    subtracted: tuple[float, ...] = ()
    """With a flat field, the background level that has been taken out of each channel, in counts."""
    artefacts: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), bool))
    """A coarse mask of the field, true under lint and bubbles. What is measured over the field leaves those out."""
    spots: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float32))
    """(spot, x-y-brightness): the blobs of a nucleus's size, however faint."""

    def to_bytes(self) -> bytes:
        return archive.pack_fields(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "TiledField":
        facts, arrays = archive.unpack(data)
        facts["tiles"] = [Tile(tuple(tile["box"]), tuple(tile["core"])) for tile in facts["tiles"]]
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in (facts | arrays).items()}
        return cls(**values)

    @property
    def flattened(self) -> bool:
        """Whether a flat field has taken the place of `background` and `shading`."""
        return bool(self.subtracted)

    def exposure(self, channel: int) -> tuple[float, float, float]:
        """`quality.exposure`, with the background as the camera gave it."""
        background, light, noise = quality.exposure(
            self.pixels[channel], self.background[channel], self.noise[channel], self.artefacts
        )
        return background + (self.subtracted[channel] if self.flattened else 0.0), light, noise

    def corrected(self, tile: Tile, channel: int) -> np.ndarray:
        """One channel of a tile as float32 counts above the background, evenly lit."""
        shape = self.pixels.shape[1:]
        image = self.pixels[channel][tile.window].astype(np.float32)
        image -= illumination.evaluate(self.background[channel], shape, tile.box)
        if self.shading.any():
            image *= np.exp(illumination.evaluate(-self.shading, shape, tile.box))
        return image

    def in_artefact(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether each of these points of the field is under an artefact."""
        height, width = self.pixels.shape[1:]
        rows, columns = self.artefacts.shape
        row = np.minimum(y * (rows / height), rows - 1).astype(int)
        column = np.minimum(x * (columns / width), columns - 1).astype(int)
        return self.artefacts[row, column]


def tile_field(
    field: Field, nuclei: str | None = None, flat: np.ndarray | None = None, tile_size: int = TILE_SIZE
) -> TiledField:
    """Measure a field and plan its tiles. `flat` is (channel, y, x) with a mean of 1, or one plane for all."""
    pixels = field.pixels
    even, subtracted = (pixels, ()) if flat is None else _flatten(pixels, flat)
    tiled = TiledField(
        pixels=even,
        channels=tuple(channel.name for channel in field.channels),
        labels=tuple(channel.label for channel in field.channels),
        nuclei=nuclei_channel(field.channels, nuclei),
        pixel_size_um=field.pixel_size_um,
        planes=field.planes,
        background=np.zeros((len(pixels), 5, 5)),
        shading=np.zeros((5, 5)),
        noise=tuple(map(quality.noise_level, pixels)),
        saturation=tuple(map(quality.saturation, pixels)),
        subtracted=subtracted,
    )
    return _survey(tiled, tile_size)


def without_artefacts(tiled: TiledField, artefacts: np.ndarray) -> TiledField:
    """The field measured again, outside a coarse mask of artefacts that may have misled the first survey."""
    rows, columns = (np.arange(0, length, 1 + length // 1024) for length in tiled.pixels.shape[1:])
    unmeasured = replace(
        tiled, artefacts=artefacts, shading=np.zeros((5, 5)), tiles=(), diameter=None, brightness=None, focus=None
    )
    clear = ~unmeasured.in_artefact(columns, rows[:, None])
    clipped = tuple(quality.saturation(plane[np.ix_(rows, columns)][clear]) for plane in tiled.pixels if clear.any())
    # A shadow can only have made the noise seem less.
    noise = tuple(map(max, tiled.noise, (quality.noise_level(plane, artefacts) for plane in tiled.pixels)))
    return _survey(replace(unmeasured, noise=noise, saturation=clipped or tiled.saturation), TILE_SIZE)


def _survey(tiled: TiledField, tile_size: int) -> TiledField:
    """With the background, the shading, the nuclei's size and brightness, the focus, and the tiles that hold any."""
    height, width = tiled.pixels.shape[1:]
    hidden = tiled.artefacts if tiled.artefacts.any() else None
    if not tiled.flattened:
        margin = None if hidden is None else _with_margin(hidden)
        surfaces = [illumination.fit_background(plane, hidden=margin)[0] for plane in tiled.pixels]
        tiled = replace(tiled, background=np.stack(surfaces))

    tiles = plan_tiles(height, width, tile_size)
    by_tile = [_blobs(tiled, tile) for tile in tiles]
    blobs = np.concatenate(by_tile)
    if not len(blobs):
        return tiled
    nuclei = typical(blobs)
    diameter = float(np.median(nuclei["diameter"]))
    brightness = float(np.median(nuclei["brightness"]))
    spots = blobs[np.abs(np.log2(blobs["diameter"] / diameter)) < 0.6]
    shading = tiled.shading
    if not tiled.flattened:
        shading = illumination.fit_shading(nuclei["x"], nuclei["y"], nuclei["brightness"], (height, width))
    fullest = tiles[np.argmax([len(each) for each in by_tile])]
    x0, y0, x1, y1 = fullest.box
    clear = None if hidden is None else ~tiled.in_artefact(np.arange(x0, x1), np.arange(y0, y1)[:, None])
    return replace(
        tiled,
        shading=shading,
        tiles=tuple(tile for tile, each in zip(tiles, by_tile, strict=True) if len(each)),
        diameter=diameter,
        brightness=brightness,
        focus=quality.focus(tiled.corrected(fullest, tiled.nuclei), brightness, clear),
        spots=np.column_stack([spots["x"], spots["y"], spots["brightness"]]),
    )


def _with_margin(artefacts: np.ndarray) -> np.ndarray:
    """A shadow is outlined by its nuclei. The bare background beyond them would pull the whole surface down."""
    side = 2 * (min(artefacts.shape) // 16) + 1
    wider = cv2.dilate(artefacts.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)
    return wider if wider.mean() < 0.85 else artefacts


def _blobs(tiled: TiledField, tile: Tile) -> np.ndarray:
    blobs = find_blobs(tiled.corrected(tile, tiled.nuclei), tiled.noise[tiled.nuclei])
    blobs["x"] += tile.box[0]
    blobs["y"] += tile.box[1]
    return blobs[tile.owns(blobs["x"], blobs["y"]) & ~tiled.in_artefact(blobs["x"], blobs["y"])]


def check_flat_field(flat: np.ndarray, pixels: np.ndarray) -> None:
    if flat.shape[1:] != pixels.shape[1:] or len(flat) not in (1, len(pixels)):
        raise InputError(
            f"the flat field is {flat.shape} (channels, height, width) but the image is {pixels.shape}; "
            "give one of the same size, with one channel or as many as the image"
        )


def _flatten(pixels: np.ndarray, flat: np.ndarray) -> tuple[np.ndarray, tuple[float, ...]]:
    """The evenly lit pixels without their background, and each channel's mean background in counts."""
    check_flat_field(flat, pixels)
    even = pixels.astype(np.float32)
    levels = []
    for plane, gain in zip(even, np.broadcast_to(flat, pixels.shape), strict=True):
        surface, share = illumination.fit_background(plane, gain)
        background = illumination.evaluate(surface, plane.shape)
        plane -= background
        plane /= gain
        plane -= share
        levels.append(float(background.mean()) + share)
    return even, tuple(levels)
