"""Declaring an assay's options. The function, the command, the server's checks and the cache key follow from that."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Self, get_args, get_type_hints

from phenostream.data.axes import check_axes
from phenostream.data.errors import InputError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


@dataclass(frozen=True)
class Option:
    """Describes a setting, inside its `Annotated` type. Limits go beside it, as pydantic takes them."""

    help: str
    metavar: str | None = None
    expects: str = ""
    """Ends the error "--tile 3 is not …"."""
    analysis_only: bool = False
    """Changing it then measures no field again. The route's steps see None in its place."""


@dataclass(frozen=True)
class ModelOption:
    """An option that names a model, or another file that the route needs. Its name is the model's role."""

    name: str
    help: str
    required: bool = False
    default: str | None = None
    metavar: str = "MODEL"
    words: tuple[str, ...] = ()
    """Values that name no model. They go to the setting of the same name."""


@dataclass(frozen=True)
class SheetOption:
    """The option that gives a plate map or a sample sheet."""

    name: str
    help: str
    required: bool = False
    metavar: str = "CSV"
    by_well: bool = False
    """Whether its rows name wells, and not files."""


@dataclass(frozen=True)
class Declared:
    """One member of a dataclass of options."""

    name: str
    kind: object
    """Its type, without the annotations."""
    option: Option | None
    """None for one that the function and the command do not offer."""
    default: object
    """`MISSING` if it is required."""


@dataclass(frozen=True, kw_only=True)
class Validated:
    """A plain dataclass, checked by pydantic in `parse`. So neither `--help` nor a worker has to load pydantic."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "coerce_numbers_to_str": True, "allow_inf_nan": False}

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """From a caller's values, in Python or JSON. Raises `InputError`, which names the option."""
        from pydantic import TypeAdapter, ValidationError

        try:
            return TypeAdapter(cls).validate_python({name: _plain(value) for name, value in values.items()})
        except ValidationError as error:
            raise InputError(_explain(error.errors()[0], declared_options(cls))) from error


@dataclass(frozen=True, kw_only=True)
class Settings(Validated):
    """What a user can choose about an assay. Each assay extends it, as a frozen, keyword-only dataclass."""

    axes: Annotated[str | None, Option("For stacks that do not say what they hold: CYX, ZYX, TYX...", "ORDER")] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", check_axes(self.axes))

    @property
    def for_fields(self) -> dict[str, object]:
        """The settings on which a field's result may depend: all but those declared `analysis_only`."""
        hidden = _analysis_only(type(self))
        return {name: value for name, value in vars(self).items() if name not in hidden}

    def for_steps(self) -> Self:
        """With None for the settings that are `analysis_only`, so that no step can come to depend on one."""
        return replace(self, **dict.fromkeys(_analysis_only(type(self))))


def declared_options(kind: type[Validated]) -> dict[str, Declared]:
    """By name, in the order of their declaration."""
    hints = get_type_hints(kind, include_extras=True)
    declared = {}
    for member in fields(kind):
        hint = hints[member.name]
        annotations = getattr(hint, "__metadata__", ())
        option = next((each for each in annotations if isinstance(each, Option)), None)
        default = member.default if member.default_factory is MISSING else member.default_factory()
        declared[member.name] = Declared(member.name, get_args(hint)[0] if annotations else hint, option, default)
    return declared


def flag(name: str) -> str:
    """An option's name on the command line."""
    return f"--{name.replace('_', '-')}"


def _analysis_only(kind: type[Validated]) -> list[str]:
    return [name for name, each in declared_options(kind).items() if each.option and each.option.analysis_only]


def _plain(value: object) -> object:
    """numpy's numbers as Python's. Protobuf's JSON has only floats, and `"nuclei": 2` means the channel called 2."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _explain(error: "ErrorDetails", declared: Mapping[str, Declared]) -> str:
    if "error" in error.get("ctx", {}):  # A check of the class's own.
        return str(error["ctx"]["error"])
    name = str(error["loc"][0])
    if name not in declared:
        return f"there is no setting {name!r}; there are: {', '.join(declared)}"
    if error["type"] == "missing":
        return f"{flag(name)} must be given"
    option = declared[name].option
    given = f"{flag(name)} {str(error['input'])[:80]}"
    return f"{given} is not {option.expects}" if option and option.expects else f"{given}: {error['msg']}"
