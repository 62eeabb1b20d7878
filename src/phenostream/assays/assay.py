"""What an assay declares. A local run, the services and the command know nothing else of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, cast

from phenostream.assays.options import ModelOption, SheetOption
from phenostream.assays.routes import OwnSettings, Recipe, Step
from phenostream.assays.runs import Job, Run, Sheet
from phenostream.data.errors import InputError

if TYPE_CHECKING:
    from phenostream.assays.live import LiveView
    from phenostream.data.field_result import FieldResult
    from phenostream.data.results import Part, Results
    from phenostream.data.schemas import Schema
    from phenostream.data.sources import FieldSource
    from phenostream.files.discovery import Inventory
    from phenostream.models.bundle import Model
    from phenostream.report.page import Page


@dataclass(frozen=True)
class Message:
    """A line that the command prints."""

    text: str
    is_problem: bool = False


@dataclass(frozen=True)
class Quality:
    """What a server's operators watch of a finished run."""

    z_primes: tuple[float, ...] = ()
    """Of each plate that has one."""
    control_cells: float = 0
    control_outliers: float = 0
    called: int = 0
    inconclusive: int = 0
    """These two count specimens."""


class Assay(ABC, Generic[OwnSettings, Sheet]):
    """Name a subclass in the entry-point group `phenostream.assays`. Its docstring is the command's help.

    Its module is imported by every command, so its methods import what they need.
    """

    name: ClassVar[str]
    settings: type[OwnSettings]
    models: ClassVar[tuple[ModelOption, ...]] = ()
    sheet: ClassVar[SheetOption | None] = None
    images: ClassVar[str] = "images"
    images_help: ClassVar[str] = "A folder, searched in depth; one image file; or a LoadData CSV."
    """These two are the name and the help of the first argument."""
    analysis_models: ClassVar[tuple[str, ...]] = ()
    """The roles of the models whose files the analysis reads. Of the others it gets only the manifests."""

    @abstractmethod
    def route(self) -> tuple[Step[OwnSettings], ...]:
        """What is done to each field, in order."""

    @abstractmethod
    def tables(self) -> tuple[Schema, ...]:
        """Every table of the results, `fields.csv` among them."""

    @abstractmethod
    def analyse(self, run: Run[OwnSettings, Sheet]) -> Iterator[Part]:
        """The results, a part at a time, so that a large run's objects are never all in memory. It runs no network."""

    def page(self, results: Results) -> Page:
        """The report, from the results alone. By default it shows the summary and the CSV tables."""
        from phenostream.report.plain import plain_page

        return plain_page(results)

    def expects_charts(self, arguments: Mapping[str, object]) -> bool:
        """Whether a run with these unchecked arguments may draw a chart. The engine for that then starts early."""
        return False

    def describe(self, results: Results) -> Iterator[Message]:
        """What the command says of the findings."""
        summary = results.run["summary"]
        yield Message(f"{counted(summary['fields'], 'field')}, {counted(summary['objects'], 'object')}")

    def doubtful_fields(self, results: Results) -> list[str]:
        """A line for each field that the command is to warn of."""
        return [f"Left out {row.file}: {row.reason}" for row in results.fields.query("status == 'failed'").itertuples()]

    def quality(self, results: Results) -> Quality:
        """For a server's metrics."""
        return Quality()

    def live_view(self) -> LiveView[OwnSettings, Sheet] | None:
        """None if a server can show nothing of a run before it ends."""
        return None

    def read_sheet(self, path: Path | None) -> Sheet:
        """The plate map or sample sheet, for an assay that declares one."""
        if path:
            raise InputError("this assay takes no sheet")
        return cast("Sheet", None)

    def check(self, recipe: Recipe[OwnSettings], sheet: Sheet) -> None:
        """Raises `InputError` if no run could succeed with these. The roles of the models have been checked.

        On a server only `analysis_models` are loaded; the others are known by name.
        """
        return

    def plan(self, found: Inventory, recipe: Recipe[OwnSettings], sheet: Sheet, is_whole: bool) -> Inventory:
        """The fields to work on. Unless `is_whole`, more files are to come, and no image may be opened."""
        return found

    def settle(self, found: Inventory, recipe: Recipe[OwnSettings]) -> OwnSettings:
        """The settings, with any that are found by looking at some fields. Not called for fields still to come."""
        return recipe.settings

    def place(self, source: FieldSource, sheet: Sheet) -> str:
        """The plate of a field that reaches a server on its own."""
        return source.plate

    def patch_sizes(self, recipe: Recipe[OwnSettings]) -> tuple[int, int]:
        """As `read_field` takes them, for an assay that can do with a JPEG decoded smaller."""
        return 1, 1

    def other_files(self, job: Job[OwnSettings, Sheet], fields: Collection[str] | None) -> Iterable[str]:
        """Results besides the tables and the report, so that a user's file in their way stops the run at its start.

        A name that ends in `/` stands for a whole folder. `fields` is None while the fields are still to come.
        """
        return ()

    # The rest is the same for every assay.

    @cached_property
    def _route(self) -> tuple[Step[OwnSettings], ...]:
        route = self.route()
        if not route or len({step.stage for step in route}) < len(route):
            raise InputError(f"the route of `{self.name}` must have a step, and at most one in each stage")
        return route

    def steps(self, roles: Collection[str]) -> list[Step[OwnSettings]]:
        """The route of a run that has models in these roles."""
        return [step for step in self._route if step.only_with is None or step.only_with in roles]

    def field_roles(self, roles: Collection[str]) -> list[str]:
        """Of these roles, those on whose models a field's result may depend: all but the analysis's own."""
        run_by_steps = {role for step in self._route for role in step.models}
        return sorted(role for role in roles if role in run_by_steps or role not in self.analysis_models)

    def run_step(self, step: Step[OwnSettings], given: FieldResult, recipe: Recipe[OwnSettings]) -> FieldResult:
        """With just what a service would give it. The last step's result comes back without the field's pixels."""
        models = {role: recipe.models[role] for role in self.field_roles(recipe.models)}
        for_step = Recipe(recipe.assay, recipe.settings.for_steps(), models).running_only(step.models)
        result = step.run(given, for_step)
        return replace(result, pixels=None) if step is self.steps(recipe.roles)[-1] else result

    def check_run(self, recipe: Recipe[OwnSettings], sheet: Sheet) -> None:
        """That the models' roles are those declared, and then `check`."""
        for option in self.models:
            if option.required and option.name not in recipe.roles:
                raise InputError(f"`{self.name}` needs a model, in the role `{option.name}`")
        unknown = recipe.roles - {option.name for option in self.models}
        if unknown:
            raise InputError(f"`{self.name}` takes no {min(unknown)} model")
        self.check(recipe, sheet)

    def parse_sheet(self, name: str, content: bytes) -> Sheet:
        """A sheet that came as bytes. Of its name only the kind of file is used."""
        import tempfile

        if not content:
            return self.read_sheet(None)
        suffix = next((each for each in (".xlsx", ".xlsm", ".xls", ".ods") if name.lower().endswith(each)), ".csv")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"upload{suffix}")
            path.write_bytes(content)
            return self.read_sheet(path)


def counted(count: int, noun: str) -> str:
    """As in "1 field" and "1,200 fields"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def mask_files(fields: Collection[str] | None) -> list[str]:
    """The names of the fields' masks, as `Assay.other_files` gives them."""
    return ["masks/"] if fields is None else [mask_file(field) for field in fields]


def mask_file(field: str) -> str:
    """The name of one field's mask among the results."""
    return f"masks/{field}.tif"


def model_files(folder: str, model: Model) -> Iterator[Part]:
    """A model that the analysis has fitted, as a folder among the results."""
    from phenostream.data.results import File

    return (File(f"{folder}/{name}", data) for name, data in model.files.items())
