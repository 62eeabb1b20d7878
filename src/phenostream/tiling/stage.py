"""The tiling stage."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phenostream import archive
from phenostream.errors import InputError
from phenostream.images.field import Field, nuclei_channel
from phenostream.tiling import illumination, quality
from phenostream.tiling.blobs import find_blobs, typical
from phenostream.tiling.tiles import TILE_SIZE, Tile, plan_tiles


@dataclass(frozen=True)
class TiledField:
    """A field's pixels with what was measured over the whole of it, so that every tile is treated alike."""

    pixels: np.ndarray
    """(channel, y, x), as decoded; with a flat field, already corrected by it."""
    channels: tuple[str, ...]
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

    def to_bytes(self) -> bytes:
        return archive.pack_fields(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "TiledField":
        facts, arrays = archive.unpack(data)
        facts["tiles"] = [Tile(tuple(tile["box"]), tuple(tile["core"])) for tile in facts["tiles"]]
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in (facts | arrays).items()}
        return cls(**values)

    def corrected(self, tile: Tile, channel: int) -> np.ndarray:
        """One channel of a tile as float32 counts above the background, evenly lit."""
        shape = self.pixels.shape[1:]
        image = self.pixels[channel][tile.window].astype(np.float32)
        image -= illumination.evaluate(self.background[channel], shape, tile.box)
        if self.shading.any():
            image *= np.exp(illumination.evaluate(-self.shading, shape, tile.box))
        return image


def tile_field(
    field: Field, nuclei: str | None = None, flat: np.ndarray | None = None, tile_size: int = TILE_SIZE
) -> TiledField:
    """Measure a field and plan its tiles. `flat` is (channel, y, x) with a mean of 1, or one plane for all."""
    pixels = field.pixels
    shape = pixels.shape[1:]
    tiled = TiledField(
        pixels=pixels if flat is None else _flatten(pixels, flat),
        channels=tuple(channel.name for channel in field.channels),
        nuclei=nuclei_channel(field.channels, nuclei),
        pixel_size_um=field.pixel_size_um,
        planes=field.planes,
        background=np.zeros((len(pixels), 5, 5)),
        shading=np.zeros((5, 5)),
        noise=tuple(map(quality.noise_level, pixels)),
        saturation=tuple(map(quality.saturation, pixels)),
    )
    if flat is None:
        tiled = replace(tiled, background=np.stack([illumination.fit_background(plane)[0] for plane in pixels]))

    tiles = plan_tiles(shape[0], shape[1], tile_size)
    blobs = [_blobs(tiled, tile) for tile in tiles]
    if not any(map(len, blobs)):
        return tiled
    found = typical(np.concatenate(blobs))
    brightness = float(np.median(found["brightness"]))
    fullest = tiles[np.argmax([len(each) for each in blobs])]
    return replace(
        tiled,
        shading=illumination.fit_shading(found["x"], found["y"], found["brightness"], shape)
        if flat is None
        else tiled.shading,
        tiles=tuple(tile for tile, each in zip(tiles, blobs, strict=True) if len(each)),
        diameter=float(np.median(found["diameter"])),
        brightness=brightness,
        focus=quality.focus(tiled.corrected(fullest, tiled.nuclei), brightness),
    )


def _blobs(tiled: TiledField, tile: Tile) -> np.ndarray:
    blobs = find_blobs(tiled.corrected(tile, tiled.nuclei), tiled.noise[tiled.nuclei])
    blobs["x"] += tile.box[0]
    blobs["y"] += tile.box[1]
    return blobs[tile.owns(blobs["x"], blobs["y"])]


def check_flat_field(flat: np.ndarray, pixels: np.ndarray) -> None:
    if flat.shape[1:] != pixels.shape[1:] or len(flat) not in (1, len(pixels)):
        raise InputError(
            f"the flat field is {flat.shape} (channels, height, width) but the image is {pixels.shape}; "
            "give one of the same size, with one channel or as many as the image"
        )


def _flatten(pixels: np.ndarray, flat: np.ndarray) -> np.ndarray:
    check_flat_field(flat, pixels)
    shape = pixels.shape[1:]
    even = pixels.astype(np.float32)
    for plane, gain in zip(even, np.broadcast_to(flat, pixels.shape), strict=True):
        surface, share = illumination.fit_background(plane, gain)
        plane -= illumination.evaluate(surface, shape, (0, 0, shape[1], shape[0]))
        plane /= gain
        plane -= share
    return even
