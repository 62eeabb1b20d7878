from phenostream.v1 import fields_pb2 as _fields_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Case(_message.Message):
    __slots__ = ("id", "accession", "order", "patient", "status", "version", "call", "code", "finding", "reviewer", "note", "model", "pictures", "use", "received", "issued")
    ID_FIELD_NUMBER: _ClassVar[int]
    ACCESSION_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    PATIENT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    FINDING_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PICTURES_FIELD_NUMBER: _ClassVar[int]
    USE_FIELD_NUMBER: _ClassVar[int]
    RECEIVED_FIELD_NUMBER: _ClassVar[int]
    ISSUED_FIELD_NUMBER: _ClassVar[int]
    id: str
    accession: str
    order: str
    patient: str
    status: str
    version: int
    call: str
    code: str
    finding: Finding
    reviewer: str
    note: str
    model: Approval
    pictures: _containers.RepeatedScalarFieldContainer[str]
    use: str
    received: float
    issued: float
    def __init__(self, id: _Optional[str] = ..., accession: _Optional[str] = ..., order: _Optional[str] = ..., patient: _Optional[str] = ..., status: _Optional[str] = ..., version: _Optional[int] = ..., call: _Optional[str] = ..., code: _Optional[str] = ..., finding: _Optional[_Union[Finding, _Mapping]] = ..., reviewer: _Optional[str] = ..., note: _Optional[str] = ..., model: _Optional[_Union[Approval, _Mapping]] = ..., pictures: _Optional[_Iterable[str]] = ..., use: _Optional[str] = ..., received: _Optional[float] = ..., issued: _Optional[float] = ...) -> None: ...

class Finding(_message.Message):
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

class Code(_message.Message):
    __slots__ = ("organism", "snomed")
    ORGANISM_FIELD_NUMBER: _ClassVar[int]
    SNOMED_FIELD_NUMBER: _ClassVar[int]
    organism: str
    snomed: str
    def __init__(self, organism: _Optional[str] = ..., snomed: _Optional[str] = ...) -> None: ...

class Approval(_message.Message):
    __slots__ = ("name", "digest", "preparation", "magnification", "validation", "codes", "withdrawn", "administrator", "classes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    PREPARATION_FIELD_NUMBER: _ClassVar[int]
    MAGNIFICATION_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    CODES_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWN_FIELD_NUMBER: _ClassVar[int]
    ADMINISTRATOR_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    name: str
    digest: str
    preparation: str
    magnification: str
    validation: str
    codes: _containers.RepeatedCompositeFieldContainer[Code]
    withdrawn: bool
    administrator: str
    classes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., digest: _Optional[str] = ..., preparation: _Optional[str] = ..., magnification: _Optional[str] = ..., validation: _Optional[str] = ..., codes: _Optional[_Iterable[_Union[Code, _Mapping]]] = ..., withdrawn: _Optional[bool] = ..., administrator: _Optional[str] = ..., classes: _Optional[_Iterable[str]] = ...) -> None: ...

class AuditEntry(_message.Message):
    __slots__ = ("number", "time", "actor", "action", "case_id", "details")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    number: int
    time: float
    actor: str
    action: str
    case_id: str
    details: str
    def __init__(self, number: _Optional[int] = ..., time: _Optional[float] = ..., actor: _Optional[str] = ..., action: _Optional[str] = ..., case_id: _Optional[str] = ..., details: _Optional[str] = ...) -> None: ...

class Delivery(_message.Message):
    __slots__ = ("id", "case_id", "version", "destination", "state", "attempts", "detail")
    ID_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    id: str
    case_id: str
    version: int
    destination: str
    state: str
    attempts: int
    detail: str
    def __init__(self, id: _Optional[str] = ..., case_id: _Optional[str] = ..., version: _Optional[int] = ..., destination: _Optional[str] = ..., state: _Optional[str] = ..., attempts: _Optional[int] = ..., detail: _Optional[str] = ...) -> None: ...

class IdentifyRequest(_message.Message):
    __slots__ = ("accession", "order", "patient", "model", "files", "with_fhir", "data")
    ACCESSION_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    PATIENT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    WITH_FHIR_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    accession: str
    order: str
    patient: str
    model: str
    files: _containers.RepeatedCompositeFieldContainer[_fields_pb2.Part]
    with_fhir: bool
    data: bytes
    def __init__(self, accession: _Optional[str] = ..., order: _Optional[str] = ..., patient: _Optional[str] = ..., model: _Optional[str] = ..., files: _Optional[_Iterable[_Union[_fields_pb2.Part, _Mapping]]] = ..., with_fhir: _Optional[bool] = ..., data: _Optional[bytes] = ...) -> None: ...

class IdentifyResponse(_message.Message):
    __slots__ = ("case", "fhir")
    CASE_FIELD_NUMBER: _ClassVar[int]
    FHIR_FIELD_NUMBER: _ClassVar[int]
    case: Case
    fhir: str
    def __init__(self, case: _Optional[_Union[Case, _Mapping]] = ..., fhir: _Optional[str] = ...) -> None: ...

class GetCaseRequest(_message.Message):
    __slots__ = ("case_id", "with_fhir")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    WITH_FHIR_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    with_fhir: bool
    def __init__(self, case_id: _Optional[str] = ..., with_fhir: _Optional[bool] = ...) -> None: ...

class GetCaseResponse(_message.Message):
    __slots__ = ("case", "fhir", "deliveries", "legend")
    CASE_FIELD_NUMBER: _ClassVar[int]
    FHIR_FIELD_NUMBER: _ClassVar[int]
    DELIVERIES_FIELD_NUMBER: _ClassVar[int]
    LEGEND_FIELD_NUMBER: _ClassVar[int]
    case: Case
    fhir: str
    deliveries: _containers.RepeatedCompositeFieldContainer[Delivery]
    legend: _containers.RepeatedCompositeFieldContainer[Colour]
    def __init__(self, case: _Optional[_Union[Case, _Mapping]] = ..., fhir: _Optional[str] = ..., deliveries: _Optional[_Iterable[_Union[Delivery, _Mapping]]] = ..., legend: _Optional[_Iterable[_Union[Colour, _Mapping]]] = ...) -> None: ...

class Colour(_message.Message):
    __slots__ = ("name", "colour")
    NAME_FIELD_NUMBER: _ClassVar[int]
    COLOUR_FIELD_NUMBER: _ClassVar[int]
    name: str
    colour: str
    def __init__(self, name: _Optional[str] = ..., colour: _Optional[str] = ...) -> None: ...

class ListCasesRequest(_message.Message):
    __slots__ = ("status", "page_token")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    status: str
    page_token: str
    def __init__(self, status: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCasesResponse(_message.Message):
    __slots__ = ("cases", "next_page_token")
    CASES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    cases: _containers.RepeatedCompositeFieldContainer[Case]
    next_page_token: str
    def __init__(self, cases: _Optional[_Iterable[_Union[Case, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetVotesRequest(_message.Message):
    __slots__ = ("case_id", "picture")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    picture: int
    def __init__(self, case_id: _Optional[str] = ..., picture: _Optional[int] = ...) -> None: ...

class GetVotesResponse(_message.Message):
    __slots__ = ("jpeg",)
    JPEG_FIELD_NUMBER: _ClassVar[int]
    jpeg: bytes
    def __init__(self, jpeg: _Optional[bytes] = ...) -> None: ...

class ReviewCaseRequest(_message.Message):
    __slots__ = ("case_id", "call", "note", "version")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    call: str
    note: str
    version: int
    def __init__(self, case_id: _Optional[str] = ..., call: _Optional[str] = ..., note: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class ReviewCaseResponse(_message.Message):
    __slots__ = ("case",)
    CASE_FIELD_NUMBER: _ClassVar[int]
    case: Case
    def __init__(self, case: _Optional[_Union[Case, _Mapping]] = ...) -> None: ...

class ApproveModelRequest(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: Approval
    def __init__(self, approval: _Optional[_Union[Approval, _Mapping]] = ...) -> None: ...

class ApproveModelResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: Approval
    def __init__(self, approval: _Optional[_Union[Approval, _Mapping]] = ...) -> None: ...

class ListApprovalsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListApprovalsResponse(_message.Message):
    __slots__ = ("approvals",)
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    approvals: _containers.RepeatedCompositeFieldContainer[Approval]
    def __init__(self, approvals: _Optional[_Iterable[_Union[Approval, _Mapping]]] = ...) -> None: ...

class ListAuditRequest(_message.Message):
    __slots__ = ("case_id", "after")
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    case_id: str
    after: int
    def __init__(self, case_id: _Optional[str] = ..., after: _Optional[int] = ...) -> None: ...

class ListAuditResponse(_message.Message):
    __slots__ = ("entries",)
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[AuditEntry]
    def __init__(self, entries: _Optional[_Iterable[_Union[AuditEntry, _Mapping]]] = ...) -> None: ...

class ListDeliveriesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListDeliveriesResponse(_message.Message):
    __slots__ = ("deliveries",)
    DELIVERIES_FIELD_NUMBER: _ClassVar[int]
    deliveries: _containers.RepeatedCompositeFieldContainer[Delivery]
    def __init__(self, deliveries: _Optional[_Iterable[_Union[Delivery, _Mapping]]] = ...) -> None: ...

class RetryDeliveryRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class RetryDeliveryResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
