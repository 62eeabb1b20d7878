"""A manifest as a dataclass."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import ClassVar, Self

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model

_KINDS: dict[object, tuple[type, ...]] = {bool: (bool,), int: (int,), float: (int, float), str: (str,)}


@dataclass(frozen=True)
class Manifest:
    TASKS: ClassVar[tuple[str, ...]]
    """The first is the default."""
    FORMAT_VERSION: ClassVar[int]

    def check(self) -> None:
        """Raises `ValueError` for values that no training gives."""

    def to_model(self, files: dict[str, bytes]) -> Model:
        return Model.of({"format_version": self.FORMAT_VERSION, "task": self.TASKS[0], **asdict(self)}, files)

    @classmethod
    def of(cls, model: Model) -> Self:
        model.expect(model.task if model.task in cls.TASKS else " or ".join(cls.TASKS), cls.FORMAT_VERSION)
        try:
            spec = cls(**{each.name: model.manifest[each.name] for each in fields(cls) if each.name in model.manifest})
            for each in fields(cls):
                if each.type in _KINDS and type(getattr(spec, each.name)) not in _KINDS[each.type]:
                    raise TypeError(f"{each.name} has the wrong kind of value")
            spec.check()
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"the model's manifest is damaged ({error})") from error
        return spec


def check_names(*lists: Sequence[str]) -> None:
    if not all(isinstance(names, list) and names and all(isinstance(each, str) for each in names) for names in lists):
        raise ValueError("its classes and channels are not names")
