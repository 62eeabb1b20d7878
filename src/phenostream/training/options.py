"""What each trainer is given beside its `Job`. The fields are named and explained as in `training.functions`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DetectorOptions:
    init: Path | None
    classes: str | None
    curriculum: str | None
    staged: bool
    wide: bool
    detail: float


@dataclass(frozen=True)
class ClassifierOptions:
    recipe: str
    error_rate: float
    groups: Path | None
    patch: int | None
    nuclei: str | None


@dataclass(frozen=True)
class CellOptions:
    task: str
    """`novelty`, `autoencoder` or `gan`."""
    detector: Path | None
    platemap: Path | None
    pattern: str | None
    nuclei: str | None
    side: int | None
    size: int | None
    scorer: str
    control_outliers: float
    features: Path | None
    code: int | None
    variational: bool
