"""Checking what a caller says of a field, and filling in what its file names say."""

import re
from pathlib import PurePosixPath

from phenostream.data.wells import parse_well
from phenostream.files.instruments.names import natural
from phenostream.v1.fields_pb2 import FieldSource
from phenostream_services.platform import keys
from phenostream_services.platform.faults import Invalid
from phenostream_services.platform.file_names import MOST_PARTS, check_channels_given, read_file_names
from phenostream_services.platform.pieces import base_name

LONGEST_TEXT = 1000


def check_text(**texts: str) -> None:
    for what, text in texts.items():
        if len(text.encode()) > LONGEST_TEXT or "\0" in text:
            raise Invalid(f"the {what} is longer than {LONGEST_TEXT} bytes, or holds a NUL")


def is_relative_path(path: str) -> bool:
    return all(part not in ("", ".", "..") and len(part.encode()) <= 250 for part in re.split(r"[/\\]", path))


def complete(source: FieldSource, project: str) -> None:
    if not 0 < len(source.parts) <= MOST_PARTS or source.ByteSize() > 2**18:
        raise Invalid(f"a field has from 1 to {MOST_PARTS} files, described in at most 256 kB")
    for part in source.parts:
        if part.object:
            if not (part.object.startswith(f"{keys.incoming(project)}/") and is_relative_path(part.object)):
                raise Invalid(f"an object's key must be under {keys.incoming(project)}/")
            part.file = part.file or part.object.removeprefix(f"{keys.incoming(project)}/")
        if bool(part.object) != bool(source.parts[0].object) or part.size < 0:
            raise Invalid("a field's files are all uploaded, with their sizes, or all objects in the bucket")
        check_text(file=part.file, channel=part.channel, object=part.object)
        base_name(part.file)
    if source.HasField("pixel_size_um") and not 0 < source.pixel_size_um < 1e4:
        raise Invalid(f"pixel_size_um {source.pixel_size_um} is not a size in µm")
    if not source.well and not source.names_read:
        read_file_names(source)
    if not source.field:
        check_channels_given(source)
    first = PurePosixPath(_first_file(source))
    source.field = source.field or str(first.with_name(first.stem)).lstrip("/")
    check_text(field=source.field, plate=source.plate, site=source.site, time=source.time)
    if not is_relative_path(source.field):
        raise Invalid(f"the field's name {source.field!r} is not a relative path")
    if source.well:
        source.well = parse_well(source.well) or _refuse_well(source.well)


def _first_file(source: FieldSource) -> str:
    return min(source.parts, key=lambda part: natural(part.channel)).file


def _refuse_well(text: str) -> str:
    raise Invalid(f"{text[:20]!r} is not a well, such as A01")
