from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class FitRequest(_message.Message):
    __slots__ = ("method", "feature_names", "control_outliers", "data")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    CONTROL_OUTLIERS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    method: str
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    control_outliers: float
    data: bytes
    def __init__(self, method: _Optional[str] = ..., feature_names: _Optional[_Iterable[str]] = ..., control_outliers: _Optional[float] = ..., data: _Optional[bytes] = ...) -> None: ...

class FitResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class ScoreRequest(_message.Message):
    __slots__ = ("digest", "scorer_size", "data")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    SCORER_SIZE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    digest: str
    scorer_size: int
    data: bytes
    def __init__(self, digest: _Optional[str] = ..., scorer_size: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class ScoreResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...
