"""A field's way through the stages."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

from phenostream.assays.options import Settings

if TYPE_CHECKING:
    from phenostream.data.field_result import FieldResult
    from phenostream.models.bundle import Model

OwnSettings = TypeVar("OwnSettings", bound=Settings)
Stage = Literal["tiling", "detection", "classification", "anomaly"]
"""The services in which a step can run."""


@dataclass(frozen=True)
class Recipe(Generic[OwnSettings]):
    """All that a field's result depends on, besides its pixels."""

    assay: str
    settings: OwnSettings
    models: Mapping[str, Model] = field(default_factory=dict)
    """By role, which is the name of the option."""
    on_server: Mapping[str, str] = field(default_factory=dict)
    """For a client, the roles whose models only the server has."""

    @property
    def roles(self) -> set[str]:
        """Those for which a model was given, wherever it is."""
        return {*self.models, *self.on_server}

    def running_only(self, roles: Collection[str]) -> Recipe[OwnSettings]:
        """With the models of the other roles cut down to their manifests and digests."""
        models = {role: model if role in roles else model.without_weights for role, model in self.models.items()}
        return replace(self, models=models)


@dataclass(frozen=True)
class Step(Generic[OwnSettings]):
    """A route has at most one step in each stage. Its first is given the decoded field, with no objects."""

    stage: Stage
    run: Callable[[FieldResult, Recipe[OwnSettings]], FieldResult]
    models: tuple[str, ...] = ()
    """The roles of the models that it runs. Of the others it gets only the manifests."""
    only_with: str | None = None
    """A role without whose model the step is left out."""
