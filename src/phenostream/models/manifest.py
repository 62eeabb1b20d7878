"""A manifest as a dataclass."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from types import UnionType
from typing import Any, ClassVar, Self, get_args, get_origin

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model


@dataclass(frozen=True)
class Manifest:
    TASKS: ClassVar[tuple[str, ...]]
    """The first is the default."""
    FORMAT_VERSION: ClassVar[int]

    def check(self) -> None:
        """Raises `ValueError` for values that no training gives."""

    def to_model(self, files: dict[str, bytes]) -> Model:
        """With this manifest, and these files beside it."""
        return Model.of({"format_version": self.FORMAT_VERSION, "task": self.TASKS[0], **asdict(self)}, files)

    @classmethod
    def of(cls, model: Model) -> Self:
        """Raises `InputError` if the model is of another kind, or its manifest is damaged."""
        model.expect(model.task if model.task in cls.TASKS else " or ".join(cls.TASKS), cls.FORMAT_VERSION)
        try:
            spec = cls(**{each.name: model.manifest[each.name] for each in fields(cls) if each.name in model.manifest})
            for each in fields(cls):
                if not is_of_type(getattr(spec, each.name), each.type):
                    raise TypeError(f"{each.name} has the wrong kind of value")
            spec.check()
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"the model's manifest is damaged ({error})") from error
        return spec


def check_names(*lists: Sequence[str]) -> None:
    """Raises `ValueError` unless each list holds some names."""
    if not all(isinstance(names, list) and names and all(isinstance(each, str) for each in names) for names in lists):
        raise ValueError("its classes and channels are not names")


def is_of_type(value: object, kind: object) -> bool:
    """Whether a value from JSON fits an annotation. Workers read manifests too, and are spared loading pydantic."""
    arguments = get_args(kind)
    if get_origin(kind) is UnionType:
        return any(is_of_type(value, each) for each in arguments)
    if get_origin(kind) is list:
        return isinstance(value, list) and all(is_of_type(each, arguments[0]) for each in value)
    if get_origin(kind) is dict:
        return isinstance(value, dict) and all(is_of_type(each, arguments[1]) for each in value.values())
    return kind is Any or type(value) is kind or (kind is float and type(value) is int)
