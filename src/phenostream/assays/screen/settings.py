"""What a user can choose about `screen`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from phenostream.assays.common_options import Nuclei
from phenostream.assays.options import Option, Settings

_FRACTION = Interval(gt=0, le=0.3)
_A_FRACTION = "a fraction above 0 and up to 0.3; 5% is 0.05"
_SCORERS = "knn, mahalanobis, kde, svm or simca"


@dataclass(frozen=True, kw_only=True)
class ScreenSettings(Settings):
    nuclei: Nuclei = None
    scorer: Annotated[
        Literal["knn", "mahalanobis", "kde", "svm", "simca"],
        Option(f"{_SCORERS}.", "NAME", f"one of: {_SCORERS}", analysis_only=True),
    ] = "knn"
    control_outliers: Annotated[
        float,
        _FRACTION,
        Option(
            "The share of control cells that the cutoff calls outliers.", "FRACTION", _A_FRACTION, analysis_only=True
        ),
    ] = 0.05
    fdr: Annotated[
        float, _FRACTION, Option("The false-discovery rate for hits.", "FRACTION", _A_FRACTION, analysis_only=True)
    ] = 0.05
    detector: Literal["nuclei", "threshold"] = "nuclei"
    """Where no model of the user's is given in that role."""
