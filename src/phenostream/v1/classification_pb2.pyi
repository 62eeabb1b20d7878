from phenostream.v1 import images_pb2 as _images_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ClassifyRequest(_message.Message):
    __slots__ = ("pictures", "model", "all_patches", "with_previews", "clinical")
    PICTURES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ALL_PATCHES_FIELD_NUMBER: _ClassVar[int]
    WITH_PREVIEWS_FIELD_NUMBER: _ClassVar[int]
    CLINICAL_FIELD_NUMBER: _ClassVar[int]
    pictures: _containers.RepeatedCompositeFieldContainer[_images_pb2.Image]
    model: str
    all_patches: bool
    with_previews: bool
    clinical: bool
    def __init__(self, pictures: _Optional[_Iterable[_Union[_images_pb2.Image, _Mapping]]] = ..., model: _Optional[str] = ..., all_patches: _Optional[bool] = ..., with_previews: _Optional[bool] = ..., clinical: _Optional[bool] = ...) -> None: ...

class ClassifyResponse(_message.Message):
    __slots__ = ("verdict", "tally", "pictures", "model_digest")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    TALLY_FIELD_NUMBER: _ClassVar[int]
    PICTURES_FIELD_NUMBER: _ClassVar[int]
    MODEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    tally: _containers.RepeatedCompositeFieldContainer[ClassVotes]
    pictures: _containers.RepeatedCompositeFieldContainer[PictureVotes]
    model_digest: str
    def __init__(self, verdict: _Optional[_Union[Verdict, _Mapping]] = ..., tally: _Optional[_Iterable[_Union[ClassVotes, _Mapping]]] = ..., pictures: _Optional[_Iterable[_Union[PictureVotes, _Mapping]]] = ..., model_digest: _Optional[str] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ("call", "best", "confidence", "patches", "reason")
    CALL_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    PATCHES_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    call: str
    best: str
    confidence: float
    patches: int
    reason: str
    def __init__(self, call: _Optional[str] = ..., best: _Optional[str] = ..., confidence: _Optional[float] = ..., patches: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class ClassVotes(_message.Message):
    __slots__ = ("class_name", "votes")
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    class_name: str
    votes: int
    def __init__(self, class_name: _Optional[str] = ..., votes: _Optional[int] = ...) -> None: ...

class PictureVotes(_message.Message):
    __slots__ = ("width", "height", "patches", "preview")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    PATCHES_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    patches: _containers.RepeatedCompositeFieldContainer[PatchVote]
    preview: bytes
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., patches: _Optional[_Iterable[_Union[PatchVote, _Mapping]]] = ..., preview: _Optional[bytes] = ...) -> None: ...

class PatchVote(_message.Message):
    __slots__ = ("box", "state", "class_name", "confidence")
    BOX_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    box: _images_pb2.Box
    state: str
    class_name: str
    confidence: float
    def __init__(self, box: _Optional[_Union[_images_pb2.Box, _Mapping]] = ..., state: _Optional[str] = ..., class_name: _Optional[str] = ..., confidence: _Optional[float] = ...) -> None: ...
