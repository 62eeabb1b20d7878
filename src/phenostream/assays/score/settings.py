"""What a user can choose about `score`."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from phenostream.assays.common_options import Nuclei
from phenostream.assays.options import Option, Settings


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(Settings):
    nuclei: Nuclei = None
    refine: Annotated[
        int,
        Interval(ge=0, le=2000),
        Option("Optimise each cell's code in a GAN. It needs torch.", "STEPS", "from 0 to 2000 steps"),
    ] = 0
