"""Assays: a route through the stages for each field, then one summary of the run.

A local run and the services both follow what is declared here, and know nothing else of an assay.
"""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.records import Record
from phenostream.data.sources import FieldSource
from phenostream.files.discovery import Inventory
from phenostream.files.fields import read_field
from phenostream.models.bundle import Model
from phenostream.stages.novelty import Novelty

ASSAYS = ("screen", "detect", "fitness", "identify", "score", "dynamics")
"""Each is a module of this package, with an `ASSAY`."""

Progress = Callable[[str, int, int], None]
"""A step's name, how much of it is done, and how much there is."""


@dataclass(frozen=True)
class Recipe:
    """All that a field's result depends on, besides its pixels."""

    assay: str
    settings: Any
    models: Mapping[str, Model] = field(default_factory=dict)
    """By role, which is the command's option."""
    on_server: Mapping[str, str] = field(default_factory=dict)
    """For a client, the roles whose models only the server has."""

    def expect_roles(self, needed: str | None, *optional: str) -> None:
        given = {*self.models, *self.on_server}
        if needed and needed not in given:
            raise InputError(f"`{self.assay}` needs a model, in the role `{needed}`")
        if unknown := given - {needed, *optional}:
            raise InputError(f"`{self.assay}` takes no {min(unknown)} model")


@dataclass(frozen=True)
class Job:
    """All that a summary needs, besides the fields."""

    recipe: Recipe
    sheet: Any
    origin: Mapping[str, str]
    unused: Mapping[str, str]

    @property
    def title(self) -> str:
        return self.origin.get("images", "Results")

    @property
    def notes(self) -> list[str]:
        return ["The folder is still being watched, so these results will change."] if "state" in self.origin else []

    def run_record(self, summary: dict[str, Any]) -> dict[str, Any]:
        """What every assay's `run.json` holds."""
        return {
            "assay": self.recipe.assay,
            "settings": asdict(self.recipe.settings),
            "origin": dict(sorted(self.origin.items())),
            "models": {role: model.digest for role, model in sorted(self.recipe.models.items())},
            "summary": summary,
            "unused": dict(sorted(self.unused.items())),
        }


@dataclass(frozen=True)
class Step:
    stage: str
    run: Callable[[Any, Recipe], Any]
    """The first step takes a `Field`. Every result has `to_bytes`, and the last step's has an `outcome`."""
    read: Callable[[bytes], Any]


def _no_sheet(path: Path | None) -> None:
    if path:
        raise InputError("this assay takes no sheet")


@dataclass(frozen=True)
class Assay:
    name: str
    settings: type
    route: tuple[Step, ...]
    check: Callable[[Recipe, Any], None]
    """Raises `InputError` if no run could succeed with this recipe and sheet."""
    summarise: Callable[[Job, list[Record], Callable[[str], Any], Path, Novelty, Progress], None]
    """Writes the results into an empty folder. The function loads a record's result by its key."""
    read_sheet: Callable[[Path | None], Any] = _no_sheet
    """The plate map or sample sheet."""
    plan: Callable[[Inventory, Recipe, Any, bool], tuple[list[FieldSource], dict[str, str]]] = lambda found, *_: (
        found.fields,
        found.unused,
    )
    """The fields to work on and the files left unused. The flag says that all files are there to be checked."""
    place: Callable[[FieldSource, Any], str] = lambda source, sheet: source.plate
    """The plate of a field that reaches a server on its own."""
    patch: Callable[[Recipe], tuple[int, int]] = lambda recipe: (1, 1)
    """As for `read_field`."""
    settle: Callable[[Path, list[FieldSource], Recipe], Any] = lambda root, fields, recipe: recipe.settings
    """The settings, with any that are found by looking at some fields. It is not called for fields still to come."""
    summary_roles: tuple[str, ...] = ()
    """Models on which no field's result depends."""

    def read(self, source: FieldSource, root: Path, recipe: Recipe) -> Field:
        return read_field(source, root, recipe.settings.axes, self.patch(recipe))


def on_demand(module: str) -> Callable[..., None]:
    """That module's `summarise`. Workers have no use for it, or for pandas and pyarrow."""
    return lambda *arguments: import_module(f"{__name__}.{module}").summarise(*arguments)


def find_assay(name: str) -> Assay:
    if name not in ASSAYS:
        raise InputError(f"there is no assay {name!r}; there are: {', '.join(ASSAYS)}")
    assay: Assay = import_module(f"{__name__}.{name}").ASSAY
    return assay


def parse_sheet(assay: Assay, name: str, content: bytes) -> Any:
    """A sheet that came as bytes. Of its name only the kind of file is used."""
    if not content:
        return assay.read_sheet(None)
    suffix = next((each for each in (".xlsx", ".xlsm", ".xls", ".ods") if name.lower().endswith(each)), ".csv")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"upload{suffix}")).write_bytes(content)
        return assay.read_sheet(path)


def prepare_worker(*names: str) -> None:
    """Load what the stages need, before the first field comes."""
    import_module("onnxruntime")
    for name in names or ASSAYS:
        find_assay(name)
