"""How a field ended."""

from dataclasses import dataclass, field
from typing import Any

from phenostream.data.sources import FieldSource


@dataclass(frozen=True)
class Outcome:
    """How a field ended, and its row of `fields.csv`."""

    status: str
    reason: str = ""
    objects: int = 0
    whole_cells: int = 0
    """Objects that the border does not cut and no artefact covers."""
    channels: tuple[str, ...] = ()
    nuclei: str = ""
    width: int | None = None
    height: int | None = None
    z_planes: int | None = None
    pixel_size_um: float | None = None
    nucleus_diameter: float | None = None
    nucleus_brightness: float | None = None
    """Of a typical nucleus, in counts above the background."""
    coverage: float | None = None
    """The share of pixels in nuclei."""
    focus: float | None = None
    saturation: float | None = None
    interval_s: float | None = None
    artefact: float | None = None
    """The share of the field under lint or a bubble."""
    background: tuple[float, ...] = ()
    light: tuple[float, ...] = ()
    noise: tuple[float, ...] = ()
    """These three are `stages.tiling.quality.exposure`, for each channel."""
    population: dict[str, list[float]] = field(default_factory=dict)
    """For each of a screen's measures, its level in the whole cells, and its variance for one cell."""

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Outcome":
        by_channel = ("channels", "background", "light", "noise")
        members: dict[str, Any] = {name: tuple(each) if name in by_channel else each for name, each in values.items()}
        return cls(**members)


@dataclass(frozen=True)
class Record:
    """A field that has ended."""

    source: FieldSource
    outcome: Outcome
    key: str = ""
    """Where its measurements are stored. Empty if it failed."""
    qc: str = ""
    """`pass`, `artefact` if a part is left out, or why all of it is; empty where there is nothing to judge."""

    @property
    def counts(self) -> bool:
        """Whether its number of cells, which may be none, says something about the well."""
        return self.outcome.status != "failed" and self.qc in ("", "pass", "artefact")

    @property
    def is_scorable(self) -> bool:
        return self.counts and self.outcome.status == "ok"
