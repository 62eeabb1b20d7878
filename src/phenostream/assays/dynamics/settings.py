"""What a user can choose about `dynamics`."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from phenostream.assays.common_options import PixelSize
from phenostream.assays.options import Option, Settings

_ABOVE_ZERO = Interval(gt=0, lt=1e6)


@dataclass(frozen=True, kw_only=True)
class DynamicsSettings(Settings):
    interval: Annotated[
        float | None, _ABOVE_ZERO, Option("Between frames, in place of the files' own.", "SECONDS", "a number above 0")
    ] = None
    pixel_size: PixelSize = None
    channel: Annotated[str | None, Option("Of several, the DIC or phase-contrast one.", "NAME")] = None
    cell_size: Annotated[
        float | None, _ABOVE_ZERO, Option("A typical cell's width. Default: estimated.", "UM", "a number above 0")
    ] = None
    """The side of a square as large as a typical cell's box."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "axes", self.axes or "TYX")
