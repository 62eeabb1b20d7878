"""The library's types as messages, and back."""

import json
from dataclasses import asdict, fields
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from phenostream.data.field import positive
from phenostream.data.records import Outcome
from phenostream.data.sources import FieldSource, Part
from phenostream.v1 import fields_pb2

_TEXTS = ("field", "plate", "well", "site", "time", "problem")


def as_json(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)


def source_message(source: FieldSource) -> fields_pb2.FieldSource:
    return fields_pb2.FieldSource(
        parts=[fields_pb2.Part(file=part.file, channel=part.channel) for part in source.parts],
        series=source.series,
        frame=source.frame,
        pixel_size_um=source.pixel_size_um,
        names_read=True,
        **{name: getattr(source, name) for name in _TEXTS},
    )


def read_source(message: fields_pb2.FieldSource) -> FieldSource:
    return FieldSource(
        parts=tuple(Part(part.file, part.channel) for part in message.parts),
        series=message.series if message.HasField("series") else None,
        frame=message.frame if message.HasField("frame") else None,
        pixel_size_um=positive(message.pixel_size_um),
        **{name: getattr(message, name) for name in _TEXTS},
    )


def outcome_message(outcome: Outcome) -> fields_pb2.Outcome:
    details = asdict(outcome)
    named = {name: details.pop(name) for name in ("status", "reason", "objects")}
    return fields_pb2.Outcome(**named, details=json.dumps(details))


def read_outcome(message: fields_pb2.Outcome) -> Outcome:
    """Measures that only a later release knows are left out."""
    details = json.loads(message.details or "{}")
    known = {member.name: details[member.name] for member in fields(Outcome) if member.name in details}
    named = {"status": message.status, "reason": message.reason, "objects": message.objects}
    return Outcome.from_dict(known | named)
