"""What one step of a route hands to the next, and the last step to the analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from dataclasses import field as default

import numpy as np

from phenostream.data import archive
from phenostream.data.channels import Channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.objects import Objects
from phenostream.data.records import Outcome
from phenostream.data.survey import Survey

FORMAT_VERSION = 1


class OtherFormat(InputError):
    """The bytes were written by a release whose format this one does not read."""

    def __init__(self, version: int) -> None:
        """`version` is 0 for 0.2.0 and before, whose formats had no number."""
        super().__init__(version)
        self.version = version

    def __str__(self) -> str:
        age = "a newer" if self.version > FORMAT_VERSION else "an older"
        return f"the field was measured by {age} Phenostream (format {self.version}; this one reads {FORMAT_VERSION})"


@dataclass(frozen=True)
class FieldResult:
    """All that is known of one field so far."""

    outcome: Outcome
    objects: Objects
    pixels: Field | None = None
    """The field itself, for as long as a later step needs it."""
    previews: Mapping[str, np.ndarray] = default(default_factory=dict)
    """For the report. A JPEG file is an array of its bytes."""
    details: Mapping[str, float | str] = default(default_factory=dict)
    """Whatever else the analysis needs of the field as a whole."""

    @classmethod
    def of(cls, field: Field) -> "FieldResult":
        """At the start of a route, with no objects yet."""
        height, width = field.shape
        outcome = Outcome("ok", width=width, height=height, z_planes=field.planes, pixel_size_um=field.pixel_size_um)
        return cls(outcome, field.holding(Objects.joined([])), field)

    @property
    def field(self) -> Field:
        if self.pixels is None:
            raise InputError("the field's pixels are not kept past the last step that needs them")
        return self.pixels

    def number(self, detail: str) -> float:
        """One of the `details` that is not text."""
        value = self.details[detail]
        assert not isinstance(value, str)
        return value

    def with_objects(self, objects: Objects, if_none: str = "no objects found") -> "FieldResult":
        """A copy with these objects, and an outcome that counts them. `if_none` is the reason for an empty field."""
        status, reason = ("ok", "") if len(objects) else ("empty", if_none)
        return replace(
            self, objects=objects, outcome=replace(self.outcome, status=status, reason=reason, objects=len(objects))
        )

    def to_bytes(self) -> bytes:
        description = {"format_version": FORMAT_VERSION, "outcome": self.outcome, "details": dict(self.details)}
        arrays = {"objects": archive.as_array(self.objects.to_bytes())}
        arrays |= {f"preview:{name}": preview for name, preview in self.previews.items()}
        if self.pixels:
            members = vars(self.pixels)
            description["field"] = {name: members[name] for name in members if name not in ("pixels", "survey")}
            arrays["pixels"] = self.pixels.pixels
            if self.pixels.survey:
                arrays["survey"] = archive.as_array(self.pixels.survey.to_bytes())
        return archive.pack(description, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "FieldResult":
        """Raises `OtherFormat` for what another release wrote."""
        description, arrays = archive.unpack(data)
        version = description.get("format_version", 0)
        if version != FORMAT_VERSION:
            raise OtherFormat(version)
        field = None
        if "field" in description:
            channels = tuple(Channel(**channel) for channel in description["field"].pop("channels"))
            survey = Survey.from_bytes(arrays["survey"].tobytes()) if "survey" in arrays else None
            field = Field(arrays["pixels"], channels, survey=survey, **description["field"])
        previews = {name.removeprefix("preview:"): each for name, each in arrays.items() if name.startswith("preview:")}
        objects = Objects.from_bytes(arrays["objects"].tobytes())
        return cls(Outcome.from_dict(description["outcome"]), objects, field, previews, description["details"])
