from phenostream.v1 import images_pb2 as _images_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DetectRequest(_message.Message):
    __slots__ = ("image", "model", "threshold", "channel", "without_masks")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_MASKS_FIELD_NUMBER: _ClassVar[int]
    image: _images_pb2.Image
    model: str
    threshold: float
    channel: str
    without_masks: bool
    def __init__(self, image: _Optional[_Union[_images_pb2.Image, _Mapping]] = ..., model: _Optional[str] = ..., threshold: _Optional[float] = ..., channel: _Optional[str] = ..., without_masks: _Optional[bool] = ...) -> None: ...

class DetectResponse(_message.Message):
    __slots__ = ("objects", "width", "height", "pixel_size_um", "model_digest")
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    PIXEL_SIZE_UM_FIELD_NUMBER: _ClassVar[int]
    MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    objects: _containers.RepeatedCompositeFieldContainer[DetectedObject]
    width: int
    height: int
    pixel_size_um: float
    model_digest: str
    def __init__(self, objects: _Optional[_Iterable[_Union[DetectedObject, _Mapping]]] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., pixel_size_um: _Optional[float] = ..., model_digest: _Optional[str] = ...) -> None: ...

class DetectedObject(_message.Message):
    __slots__ = ("number", "class_name", "confidence", "class_confidence", "box", "centroid", "area", "on_border", "part_of", "mask")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    CLASS_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CENTROID_FIELD_NUMBER: _ClassVar[int]
    AREA_FIELD_NUMBER: _ClassVar[int]
    ON_BORDER_FIELD_NUMBER: _ClassVar[int]
    PART_OF_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    number: int
    class_name: str
    confidence: float
    class_confidence: float
    box: _images_pb2.Box
    centroid: Point
    area: float
    on_border: bool
    part_of: int
    mask: Mask
    def __init__(self, number: _Optional[int] = ..., class_name: _Optional[str] = ..., confidence: _Optional[float] = ..., class_confidence: _Optional[float] = ..., box: _Optional[_Union[_images_pb2.Box, _Mapping]] = ..., centroid: _Optional[_Union[Point, _Mapping]] = ..., area: _Optional[float] = ..., on_border: _Optional[bool] = ..., part_of: _Optional[int] = ..., mask: _Optional[_Union[Mask, _Mapping]] = ...) -> None: ...

class Point(_message.Message):
    __slots__ = ("x", "y")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ...) -> None: ...

class Mask(_message.Message):
    __slots__ = ("x", "y", "width", "height", "runs")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    x: int
    y: int
    width: int
    height: int
    runs: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., runs: _Optional[_Iterable[int]] = ...) -> None: ...
