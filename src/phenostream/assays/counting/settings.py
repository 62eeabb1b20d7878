"""What a user can choose about finding and counting objects."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from annotated_types import Interval

from phenostream.assays.common_options import PixelSize
from phenostream.assays.options import Option, Settings


@dataclass(frozen=True, kw_only=True)
class CountingSettings(Settings):
    masks: Annotated[bool, Option("Also write a label image for each field.")] = False
    tile: Annotated[
        int | None,
        Interval(ge=64, le=8192),
        Option("The side of the tiles. It changes memory, not results.", "PIXELS", "from 64 to 8192 pixels"),
    ] = None
    threshold: Annotated[
        float | None,
        Interval(ge=0, le=1),
        Option("In place of the model's own for each class.", "CONFIDENCE", "a confidence from 0 to 1"),
    ] = None
    pixel_size: PixelSize = None


Counted = TypeVar("Counted", bound=CountingSettings)
