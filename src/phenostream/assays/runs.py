"""What an analysis is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from phenostream.assays.routes import OwnSettings, Recipe

if TYPE_CHECKING:
    import pandas as pd

    from phenostream.data.field_result import FieldResult
    from phenostream.data.records import Record

Sheet = TypeVar("Sheet")
Progress = Callable[[str, int, int], None]
"""A step's name, how much of it is done, and how much there is."""
Load = Callable[[str], "FieldResult"]
"""From a record's key to the field's result."""


def no_progress(step: str, done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


@dataclass(frozen=True)
class Job(Generic[OwnSettings, Sheet]):
    """A run before its fields have been measured."""

    recipe: Recipe[OwnSettings]
    sheet: Sheet
    origin: Mapping[str, str]
    """The names of the `images` and the `sheet`, the `pattern`, and a `state` while a folder is watched."""
    unused: Mapping[str, str]
    """The files that are in no field, each with the reason."""

    @property
    def settings(self) -> OwnSettings:
        return self.recipe.settings

    @property
    def title(self) -> str:
        return self.origin.get("images", "Results")

    @property
    def model_digests(self) -> dict[str, str]:
        return {role: model.digest for role, model in sorted(self.recipe.models.items())}

    def with_fields(
        self, records: Sequence[Record], load: Load, progress: Progress = no_progress
    ) -> Run[OwnSettings, Sheet]:
        """The run, once these fields have ended."""
        in_order = sorted(records, key=lambda record: record.source.field)
        return Run(self.recipe, self.sheet, self.origin, self.unused, in_order, load, progress)


@dataclass(frozen=True)
class Run(Job[OwnSettings, Sheet]):
    records: list[Record]
    """Every field, failed ones too, in the order of their names."""
    load: Load
    progress: Progress

    def measured(self, doing: str = "Analysing") -> Iterator[tuple[Record, FieldResult]]:
        """The fields that did not fail, loaded one at a time. `doing` is shown as the progress."""
        for number, record in enumerate(self.records, 1):
            if record.key:
                yield record, self.load(record.key)
            self.progress(doing, number, len(self.records))

    def field_table(self, *measures: str) -> pd.DataFrame:
        """The rows of `fields.csv`: the columns that every assay has, and these members of each field's outcome."""
        import pandas as pd

        rows = [
            {
                "field": record.source.field,
                "file": record.source.file,
                **{name: getattr(record.outcome, name) for name in ("status", "reason", "objects")},
                **record.source.place,
                **{name: getattr(record.outcome, name) for name in measures},
            }
            for record in self.records
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(measures, float))
