"""Options that several assays have."""

from typing import Annotated

from annotated_types import Interval

from phenostream.assays.options import Option, SheetOption

MODEL_HELP = "A model's folder, a built-in name, or on a server name@digest."
SAMPLES = SheetOption("samples", "Which files make up each sample.")

Nuclei = Annotated[str | None, Option("By name or token. Default: the one named for a DNA stain.", "CHANNEL")]
PixelSize = Annotated[float | None, Interval(gt=0, lt=1e4), Option("In place of the files' own.", "UM", "a size in µm")]
