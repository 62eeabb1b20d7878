from phenostream.v1 import images_pb2 as _images_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TileRequest(_message.Message):
    __slots__ = ("image", "nuclei", "tile_size", "overlap", "patch_size", "shrink_to", "with_pixels", "most_pixel_bytes")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    NUCLEI_FIELD_NUMBER: _ClassVar[int]
    TILE_SIZE_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    PATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    SHRINK_TO_FIELD_NUMBER: _ClassVar[int]
    WITH_PIXELS_FIELD_NUMBER: _ClassVar[int]
    MOST_PIXEL_BYTES_FIELD_NUMBER: _ClassVar[int]
    image: _images_pb2.Image
    nuclei: str
    tile_size: int
    overlap: int
    patch_size: int
    shrink_to: int
    with_pixels: bool
    most_pixel_bytes: int
    def __init__(self, image: _Optional[_Union[_images_pb2.Image, _Mapping]] = ..., nuclei: _Optional[str] = ..., tile_size: _Optional[int] = ..., overlap: _Optional[int] = ..., patch_size: _Optional[int] = ..., shrink_to: _Optional[int] = ..., with_pixels: _Optional[bool] = ..., most_pixel_bytes: _Optional[int] = ...) -> None: ...

class TileResponse(_message.Message):
    __slots__ = ("width", "height", "pixel_size_um", "pixel_type", "z_planes", "channels", "nuclei", "tiles")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    PIXEL_SIZE_UM_FIELD_NUMBER: _ClassVar[int]
    PIXEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    Z_PLANES_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    NUCLEI_FIELD_NUMBER: _ClassVar[int]
    TILES_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    pixel_size_um: float
    pixel_type: str
    z_planes: int
    channels: _containers.RepeatedCompositeFieldContainer[ChannelSurvey]
    nuclei: NucleiSurvey
    tiles: _containers.RepeatedCompositeFieldContainer[Tile]
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., pixel_size_um: _Optional[float] = ..., pixel_type: _Optional[str] = ..., z_planes: _Optional[int] = ..., channels: _Optional[_Iterable[_Union[ChannelSurvey, _Mapping]]] = ..., nuclei: _Optional[_Union[NucleiSurvey, _Mapping]] = ..., tiles: _Optional[_Iterable[_Union[Tile, _Mapping]]] = ...) -> None: ...

class ChannelSurvey(_message.Message):
    __slots__ = ("name", "label", "background", "noise", "saturation")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    SATURATION_FIELD_NUMBER: _ClassVar[int]
    name: str
    label: str
    background: float
    noise: float
    saturation: float
    def __init__(self, name: _Optional[str] = ..., label: _Optional[str] = ..., background: _Optional[float] = ..., noise: _Optional[float] = ..., saturation: _Optional[float] = ...) -> None: ...

class NucleiSurvey(_message.Message):
    __slots__ = ("channel", "diameter", "brightness", "focus")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    DIAMETER_FIELD_NUMBER: _ClassVar[int]
    BRIGHTNESS_FIELD_NUMBER: _ClassVar[int]
    FOCUS_FIELD_NUMBER: _ClassVar[int]
    channel: str
    diameter: float
    brightness: float
    focus: float
    def __init__(self, channel: _Optional[str] = ..., diameter: _Optional[float] = ..., brightness: _Optional[float] = ..., focus: _Optional[float] = ...) -> None: ...

class Tile(_message.Message):
    __slots__ = ("box", "core", "blank", "pixels")
    BOX_FIELD_NUMBER: _ClassVar[int]
    CORE_FIELD_NUMBER: _ClassVar[int]
    BLANK_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    box: _images_pb2.Box
    core: _images_pb2.Box
    blank: bool
    pixels: _images_pb2.Pixels
    def __init__(self, box: _Optional[_Union[_images_pb2.Box, _Mapping]] = ..., core: _Optional[_Union[_images_pb2.Box, _Mapping]] = ..., blank: _Optional[bool] = ..., pixels: _Optional[_Union[_images_pb2.Pixels, _Mapping]] = ...) -> None: ...
