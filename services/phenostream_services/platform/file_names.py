"""What the names of a field's files say of it."""

from phenostream.files.instruments.names import read_names
from phenostream.v1.fields_pb2 import FieldSource
from phenostream_services.platform.faults import Invalid

MOST_PARTS = 2000


def read_file_names(source: FieldSource) -> None:
    """Fills in its well and site, and from a known instrument's names its plate, time and channels too."""
    by_file = read_names([part.file for part in source.parts])
    names = [by_file[part.file] for part in source.parts]
    first = names[0]
    if not all(name.instrument for name in names):
        source.well, source.site = first.well, source.site or first.site
        return
    if len({(name.plate, name.well, name.site, name.time) for name in names}) > 1:
        raise Invalid("the files' names say that they belong to different fields")
    source.well, source.plate = first.well, source.plate or first.plate
    source.site, source.time = source.site or first.site, source.time or first.time
    for part, name in zip(source.parts, names, strict=True):
        part.channel = part.channel or name.channel


def check_channels_given(source: FieldSource) -> None:
    """So that several images are not projected into one by mistake."""
    if len(source.parts) > 1 and not all(part.channel for part in source.parts):
        raise Invalid("give each file's channel; files of one channel are taken for a Z-stack")
