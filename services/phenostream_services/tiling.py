"""The tiling service."""

import math
from functools import partial

from phenostream import stages
from phenostream.data.channels import nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.stages.tiling.blank import is_blank
from phenostream.stages.tiling.survey import exposure, survey_light
from phenostream.stages.tiling.tiles import Tile, field_tiles, plan_tiles
from phenostream.v1 import tiling_pb2 as api
from phenostream_services.platform.answers import box_message, check_pixel_bytes, pixels_message
from phenostream_services.platform.decoding import decode_image
from phenostream_services.platform.faults import Invalid
from phenostream_services.platform.service import Service
from phenostream_services.platform.stage_methods import TILE
from phenostream_services.platform.steps import consume_steps

MOST_TILES = 10_000
SMALLEST_TILE = 64
SMALLEST_PATCH, LARGEST_PATCH = 8, 16_384


def mount(service: Service) -> None:
    consume_steps(service, "tiling", service.field_pool.prepared_by(_prepare))
    pool = service.call_pool.prepared_by(_prepare)
    service.offer({TILE: partial(pool.call, tile)})


def _prepare() -> None:
    stages.preload("tiling")


def tile(request: api.TileRequest) -> api.TileResponse:
    """It runs in a worker process."""
    _check_sizes(request)
    field = decode_image(request.image)
    tiles = _patches(field, request) if request.patch_size else _tiles(field, request)
    field = _surveyed(field, request.nuclei)
    height, width = field.shape
    return api.TileResponse(
        width=width,
        height=height,
        pixel_size_um=field.pixel_size_um,
        pixel_type=field.pixels.dtype.name,
        z_planes=field.planes,
        channels=[_channel_message(field, index) for index in range(len(field.channels))],
        nuclei=_nuclei_message(field),
        tiles=tiles,
    )


def _check_sizes(request: api.TileRequest) -> None:
    if request.tile_size and request.patch_size:
        raise Invalid("give tile_size or patch_size, not both")
    if request.tile_size and request.tile_size < SMALLEST_TILE:
        raise Invalid(f"tile_size is at least {SMALLEST_TILE} pixels")
    if not 0 <= request.overlap <= request.tile_size:
        raise Invalid("overlap is from 0 to tile_size")
    if request.patch_size and not SMALLEST_PATCH <= request.patch_size <= LARGEST_PATCH:
        raise Invalid(f"patch_size is from {SMALLEST_PATCH} to {LARGEST_PATCH:,} pixels")
    if request.shrink_to and not SMALLEST_PATCH <= request.shrink_to <= request.patch_size:
        raise Invalid(f"shrink_to is from {SMALLEST_PATCH} to patch_size")


def _patches(field: Field, request: api.TileRequest) -> list[api.Tile]:
    # Patches of a narrow image are smaller than was asked for, and enlarging them could take any amount of memory.
    side = min(request.shrink_to or request.patch_size, *field.shape)
    patches = stages.cut_patches(field, request.patch_size, max(side, SMALLEST_PATCH))
    if request.with_pixels:
        check_pixel_bytes(patches["pixels"].nbytes, request.most_pixel_bytes)
    return [
        api.Tile(
            box=box_message(box),
            core=box_message(box),
            blank=blank,
            pixels=pixels_message(pixels) if request.with_pixels else None,
        )
        for box, blank, pixels in zip(patches.boxes, patches["blank"].tolist(), patches["pixels"], strict=True)
    ]


def _tiles(field: Field, request: api.TileRequest) -> list[api.Tile]:
    tiles = _plan(field.shape, request.tile_size, request.overlap)
    windows = [field.pixels[:, *tile.window] for tile in tiles]
    if request.with_pixels:
        check_pixel_bytes(sum(window.nbytes for window in windows), request.most_pixel_bytes)
    return [
        api.Tile(
            box=box_message(tile.box),
            core=box_message(tile.core),
            blank=is_blank(window),
            pixels=pixels_message(window) if request.with_pixels else None,
        )
        for tile, window in zip(tiles, windows, strict=True)
    ]


def _plan(shape: tuple[int, int], size: int, overlap: int) -> list[Tile]:
    if not size:
        return field_tiles(shape)
    if math.prod(math.ceil(length / size) for length in shape) > MOST_TILES:
        raise Invalid(f"that would make more than {MOST_TILES:,} tiles; give a larger tile_size")
    return plan_tiles(shape, (size, size), overlap)


def _surveyed(field: Field, nuclei: str) -> Field:
    """An image with no DNA channel, such as a colour micrograph, has a survey of its light alone."""
    if not nuclei:
        try:
            nuclei_channel(field.channels, None)
        except InputError:
            return survey_light(field)
    return stages.survey_field(field, nuclei or None)


def _channel_message(field: Field, index: int) -> api.ChannelSurvey:
    channel = field.channels[index]
    background, _, noise = exposure(field, index)
    saturation = field.surveyed.saturation[index]
    return api.ChannelSurvey(
        name=channel.name, label=channel.label, background=background, noise=noise, saturation=saturation
    )


def _nuclei_message(field: Field) -> api.NucleiSurvey | None:
    survey = field.surveyed
    if survey.diameter is None:
        return None
    channel = field.channel_names[survey.nuclei]
    return api.NucleiSurvey(channel=channel, diameter=survey.diameter, brightness=survey.brightness, focus=survey.focus)
