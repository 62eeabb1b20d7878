from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Part(_message.Message):
    __slots__ = ("file", "channel", "size", "object")
    FILE_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    file: str
    channel: str
    size: int
    object: str
    def __init__(self, file: _Optional[str] = ..., channel: _Optional[str] = ..., size: _Optional[int] = ..., object: _Optional[str] = ...) -> None: ...

class FieldSource(_message.Message):
    __slots__ = ("field", "parts", "plate", "well", "site", "time", "series", "frame", "problem", "decoded", "pixel_size_um", "names_read")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    PLATE_FIELD_NUMBER: _ClassVar[int]
    WELL_FIELD_NUMBER: _ClassVar[int]
    SITE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    DECODED_FIELD_NUMBER: _ClassVar[int]
    PIXEL_SIZE_UM_FIELD_NUMBER: _ClassVar[int]
    NAMES_READ_FIELD_NUMBER: _ClassVar[int]
    field: str
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    plate: str
    well: str
    site: str
    time: str
    series: int
    frame: int
    problem: str
    decoded: bool
    pixel_size_um: float
    names_read: bool
    def __init__(self, field: _Optional[str] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., plate: _Optional[str] = ..., well: _Optional[str] = ..., site: _Optional[str] = ..., time: _Optional[str] = ..., series: _Optional[int] = ..., frame: _Optional[int] = ..., problem: _Optional[str] = ..., decoded: _Optional[bool] = ..., pixel_size_um: _Optional[float] = ..., names_read: _Optional[bool] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("status", "reason", "objects", "details", "version")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    status: str
    reason: str
    objects: int
    details: str
    version: int
    def __init__(self, status: _Optional[str] = ..., reason: _Optional[str] = ..., objects: _Optional[int] = ..., details: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class ProvisionalScore(_message.Message):
    __slots__ = ("cells", "outliers", "effect")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    OUTLIERS_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    cells: int
    outliers: int
    effect: float
    def __init__(self, cells: _Optional[int] = ..., outliers: _Optional[int] = ..., effect: _Optional[float] = ...) -> None: ...

class FieldTask(_message.Message):
    __slots__ = ("project", "run_id", "field_key", "source", "assay", "settings", "models", "route", "input", "urgent", "outcome", "reference", "score", "traceparent", "version")
    class ModelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    FIELD_KEY_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ASSAY_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    URGENT_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    project: str
    run_id: str
    field_key: str
    source: FieldSource
    assay: str
    settings: str
    models: _containers.ScalarMap[str, str]
    route: _containers.RepeatedScalarFieldContainer[str]
    input: str
    urgent: bool
    outcome: Outcome
    reference: str
    score: ProvisionalScore
    traceparent: str
    version: int
    def __init__(self, project: _Optional[str] = ..., run_id: _Optional[str] = ..., field_key: _Optional[str] = ..., source: _Optional[_Union[FieldSource, _Mapping]] = ..., assay: _Optional[str] = ..., settings: _Optional[str] = ..., models: _Optional[_Mapping[str, str]] = ..., route: _Optional[_Iterable[str]] = ..., input: _Optional[str] = ..., urgent: _Optional[bool] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ..., reference: _Optional[str] = ..., score: _Optional[_Union[ProvisionalScore, _Mapping]] = ..., traceparent: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class DeadMessage(_message.Message):
    __slots__ = ("topic", "payload", "reason")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    topic: str
    payload: bytes
    reason: str
    def __init__(self, topic: _Optional[str] = ..., payload: _Optional[bytes] = ..., reason: _Optional[str] = ...) -> None: ...
