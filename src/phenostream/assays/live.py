"""A live view: what a server shows of a plate while its fields are still arriving."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic

from phenostream.assays.routes import OwnSettings
from phenostream.assays.runs import Run, Sheet

if TYPE_CHECKING:
    import pandas as pd

    from phenostream.data.field_result import FieldResult
    from phenostream.data.records import Record
    from phenostream.models.bundle import Model


@dataclass(frozen=True)
class LiveReference:
    """What a plate's fields are scored against for now."""

    model: Model | None
    """None if the run's own saved reference is to be used, or there can be none yet."""
    note: str = ""
    is_settled: bool = False
    """Whether more controls need not be looked at."""


@dataclass(frozen=True)
class LiveScore:
    """Of one field."""

    cells: int = 0
    outliers: int = 0
    effect: float = 0.0


@dataclass(frozen=True)
class LivePlate:
    wells: list[dict[str, object]]
    """Each has the members of the API's `Well` message that are known."""
    note: str = ""


class LiveView(ABC, Generic[OwnSettings, Sheet]):
    saved_role: str
    """The role of the model that is the reference until the plate has its own."""

    @abstractmethod
    def control_wells(self, sheet: Sheet, plate: str) -> list[str]:
        """The wells from which the plate's reference is fitted."""

    @abstractmethod
    def fit(self, controls: Run[OwnSettings, Sheet], plate: str) -> LiveReference:
        """From the fields of those wells that have ended well so far."""

    @abstractmethod
    def score(self, result: FieldResult, reference: Model) -> LiveScore:
        """It runs in the novelty service, for each field."""

    @abstractmethod
    def so_far(
        self, sheet: Sheet, plate: str, ended: list[Record], waiting: Collection[str], scores: Mapping[str, LiveScore]
    ) -> LivePlate:
        """`waiting` is the wells that have fields under way, and `scores` is by the field's name."""

    @abstractmethod
    def final(self, run: Mapping[str, object], table: Callable[[str], pd.DataFrame]) -> dict[str, LivePlate]:
        """Each plate by name, from the results' `run.json` and their CSV tables."""
