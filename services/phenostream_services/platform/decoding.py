"""Decoding users' files. Call these only in a worker process, since a damaged file may crash or hang its reader."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from phenostream.data.axes import check_axes
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.fields import as_field, read_field
from phenostream.files.instruments.names import natural
from phenostream.running.client.messages import read_source
from phenostream.v1.fields_pb2 import FieldSource, Part
from phenostream.v1.images_pb2 import Image
from phenostream_services.platform.file_names import MOST_PARTS, check_channels_given, read_file_names
from phenostream_services.platform.pieces import base_name, write_files


def decode_files(message: FieldSource, data: Iterable[bytes], axes: str | None, patch: tuple[int, int]) -> Field:
    """`data` is the files end to end. `axes` and `patch` are as for `read_field`."""
    source = read_source(message)
    if not source.parts:
        raise InputError("the field has no files")
    with tempfile.TemporaryDirectory() as folder:
        # Each file is alone in a folder of its own, so that nothing in it can point to anything else.
        parts = [replace(part, file=f"{index}/{base_name(part.file)}") for index, part in enumerate(source.parts)]
        sizes = {Path(folder, part.file): given.size for part, given in zip(parts, message.parts, strict=True)}
        write_files(data, sizes)
        # The order in which a folder's channels are read. A sender that has read the names has put them in order
        # itself, which for a LoadData table is the order of its columns.
        if not message.names_read:
            parts.sort(key=lambda part: natural(part.channel))
        return read_field(replace(source, parts=tuple(parts)), Path(folder), axes, patch)


def decode_image(image: Image, patch: tuple[int, int] = (1, 1)) -> Field:
    """The image of a direct call. `patch` is as for `read_field`."""
    if not 0 < len(image.files) <= MOST_PARTS:
        raise InputError(f"an image has from 1 to {MOST_PARTS:,} files")
    contents = [file.data for file in image.files]
    source = FieldSource(
        parts=[
            Part(file=base_name(file.name), channel=file.channel, size=len(data))
            for file, data in zip(image.files, contents, strict=True)
        ],
        series=image.series if image.HasField("series") else None,
        frame=image.frame if image.HasField("frame") else None,
    )
    if len(source.parts) > 1 and not all(part.channel for part in source.parts):
        read_file_names(source)
        check_channels_given(source)
    field = decode_files(source, contents, check_axes(image.axes or None), patch)
    return as_field(field, pixel_size=image.pixel_size_um if image.HasField("pixel_size_um") else None)
