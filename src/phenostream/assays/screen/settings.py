"""What a user can choose about a screen."""

from dataclasses import dataclass

from phenostream.data.errors import InputError
from phenostream.files.fields import check_axes
from phenostream.stages.novelty.methods import METHODS

DETECTORS = ("nuclei", "threshold")


@dataclass(frozen=True)
class Settings:
    nuclei: str | None = None
    axes: str | None = None
    scorer: str = "knn"
    control_outliers: float = 0.05
    fdr: float = 0.05
    detector: str = "nuclei"
    """Where no model of the user's is given in that role."""

    @property
    def for_fields(self) -> tuple:
        """Those on which a field's measurements depend. The others only change the summary."""
        return "screen", self.nuclei, self.detector

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", check_axes(self.axes))
        if self.detector not in DETECTORS:
            raise InputError(f"the detector {self.detector} is not one of: {', '.join(DETECTORS)}")
        if self.scorer not in METHODS:
            raise InputError(f"--scorer {self.scorer} is not one of: {', '.join(METHODS)}")
        for option, value in (("--control-outliers", self.control_outliers), ("--fdr", self.fdr)):
            if not 0 < value <= 0.3:
                raise InputError(f"{option} {value} is not a fraction above 0 and up to 0.3; 5% is 0.05")
