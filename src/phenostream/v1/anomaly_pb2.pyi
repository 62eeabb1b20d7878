from phenostream.v1 import images_pb2 as _images_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AnomalyServiceScoreRequest(_message.Message):
    __slots__ = ("images", "model", "detector", "nuclei", "refine", "with_reconstructions", "most_pixel_bytes")
    IMAGES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    NUCLEI_FIELD_NUMBER: _ClassVar[int]
    REFINE_FIELD_NUMBER: _ClassVar[int]
    WITH_RECONSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    MOST_PIXEL_BYTES_FIELD_NUMBER: _ClassVar[int]
    images: _containers.RepeatedCompositeFieldContainer[_images_pb2.Image]
    model: str
    detector: str
    nuclei: str
    refine: int
    with_reconstructions: bool
    most_pixel_bytes: int
    def __init__(self, images: _Optional[_Iterable[_Union[_images_pb2.Image, _Mapping]]] = ..., model: _Optional[str] = ..., detector: _Optional[str] = ..., nuclei: _Optional[str] = ..., refine: _Optional[int] = ..., with_reconstructions: _Optional[bool] = ..., most_pixel_bytes: _Optional[int] = ...) -> None: ...

class AnomalyServiceScoreResponse(_message.Message):
    __slots__ = ("cells", "cutoff", "model_digest")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    CUTOFF_FIELD_NUMBER: _ClassVar[int]
    MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    cells: _containers.RepeatedCompositeFieldContainer[ScoredCell]
    cutoff: float
    model_digest: str
    def __init__(self, cells: _Optional[_Iterable[_Union[ScoredCell, _Mapping]]] = ..., cutoff: _Optional[float] = ..., model_digest: _Optional[str] = ...) -> None: ...

class ScoredCell(_message.Message):
    __slots__ = ("image", "box", "on_border", "score", "outlier", "crop", "reconstruction")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    ON_BORDER_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    OUTLIER_FIELD_NUMBER: _ClassVar[int]
    CROP_FIELD_NUMBER: _ClassVar[int]
    RECONSTRUCTION_FIELD_NUMBER: _ClassVar[int]
    image: int
    box: _images_pb2.Box
    on_border: bool
    score: float
    outlier: bool
    crop: _images_pb2.Pixels
    reconstruction: _images_pb2.Pixels
    def __init__(self, image: _Optional[int] = ..., box: _Optional[_Union[_images_pb2.Box, _Mapping]] = ..., on_border: _Optional[bool] = ..., score: _Optional[float] = ..., outlier: _Optional[bool] = ..., crop: _Optional[_Union[_images_pb2.Pixels, _Mapping]] = ..., reconstruction: _Optional[_Union[_images_pb2.Pixels, _Mapping]] = ...) -> None: ...
