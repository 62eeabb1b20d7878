"""The protos as pydantic models, so that REST and its OpenAPI description follow from the one definition."""

from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from pydantic import BaseModel, ConfigDict, create_model

_TYPES = {
    FieldDescriptor.CPPTYPE_STRING: str,
    FieldDescriptor.CPPTYPE_BOOL: bool,
    FieldDescriptor.CPPTYPE_FLOAT: float,
    FieldDescriptor.CPPTYPE_DOUBLE: float,
    FieldDescriptor.CPPTYPE_INT32: int,
    FieldDescriptor.CPPTYPE_INT64: int,
}


class Problem(BaseModel):
    detail: str


PROBLEMS: dict[int | str, Any] = {
    status: {"model": Problem} for status in (400, 401, 403, 404, 409, 413, 422, 429, 503)
}


@cache
def schema(message: Descriptor) -> type[BaseModel]:
    members: dict[str, Any] = {}
    for field in message.fields:
        kind: Any = schema(field.message_type) if field.message_type else _TYPES[field.cpp_type]
        if field.is_repeated:
            members[field.name] = list[kind], []
        else:
            members[field.name] = (kind | None, None) if field.has_presence else (kind, field.default_value)
    return create_model(message.name, __config__=ConfigDict(extra="forbid"), **members)
