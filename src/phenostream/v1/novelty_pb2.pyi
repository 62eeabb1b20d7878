from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Features(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class FitRequest(_message.Message):
    __slots__ = ("feature_names", "cells", "method", "control_outliers")
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    CONTROL_OUTLIERS_FIELD_NUMBER: _ClassVar[int]
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    cells: _containers.RepeatedCompositeFieldContainer[Features]
    method: str
    control_outliers: float
    def __init__(self, feature_names: _Optional[_Iterable[str]] = ..., cells: _Optional[_Iterable[_Union[Features, _Mapping]]] = ..., method: _Optional[str] = ..., control_outliers: _Optional[float] = ...) -> None: ...

class FitResponse(_message.Message):
    __slots__ = ("scorer",)
    SCORER_FIELD_NUMBER: _ClassVar[int]
    scorer: bytes
    def __init__(self, scorer: _Optional[bytes] = ...) -> None: ...

class NoveltyServiceScoreRequest(_message.Message):
    __slots__ = ("feature_names", "cells", "scorer", "reference")
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    SCORER_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    cells: _containers.RepeatedCompositeFieldContainer[Features]
    scorer: bytes
    reference: str
    def __init__(self, feature_names: _Optional[_Iterable[str]] = ..., cells: _Optional[_Iterable[_Union[Features, _Mapping]]] = ..., scorer: _Optional[bytes] = ..., reference: _Optional[str] = ...) -> None: ...

class NoveltyServiceScoreResponse(_message.Message):
    __slots__ = ("scores", "cutoff")
    SCORES_FIELD_NUMBER: _ClassVar[int]
    CUTOFF_FIELD_NUMBER: _ClassVar[int]
    scores: _containers.RepeatedScalarFieldContainer[float]
    cutoff: float
    def __init__(self, scores: _Optional[_Iterable[float]] = ..., cutoff: _Optional[float] = ...) -> None: ...
