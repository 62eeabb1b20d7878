from phenostream.v1 import fields_pb2 as _fields_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ScoreCellsRequest(_message.Message):
    __slots__ = ("task", "data")
    TASK_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    task: _fields_pb2.FieldTask
    data: bytes
    def __init__(self, task: _Optional[_Union[_fields_pb2.FieldTask, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class ScoreCellsResponse(_message.Message):
    __slots__ = ("outcome", "data")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    outcome: _fields_pb2.Outcome
    data: bytes
    def __init__(self, outcome: _Optional[_Union[_fields_pb2.Outcome, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...
