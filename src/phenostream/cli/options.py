"""The options that the commands for models share, with each other or with an assay."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from phenostream.assays import Settings
from phenostream.assays.counting.settings import CountingSettings
from phenostream.assays.options import declared_options
from phenostream.assays.score.settings import ScoreSettings
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.cli.assays import as_option
from phenostream.running.options import RunOptions

AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Classes = Annotated[
    str | None,
    Option(metavar="PRESET|JSON", help="Which classes are parts of a cell, or no cell: `candescence` or a file."),
]
Detector = Annotated[str | None, Option(metavar="MODEL", help="What finds the cells. Without it, each image is one.")]

if TYPE_CHECKING:
    Axes = str | None
    Nuclei = str | None
    Pattern = str | None
    Threads = int | None
    Tile = int | None
    Threshold = float | None
    Scorer = str
    ControlOutliers = float
    Refine = int
else:
    Axes = as_option(declared_options(Settings)["axes"])
    Pattern = as_option(declared_options(RunOptions)["pattern"])
    Threads = as_option(declared_options(RunOptions)["threads"])
    Tile = as_option(declared_options(CountingSettings)["tile"])
    Threshold = as_option(declared_options(CountingSettings)["threshold"])
    Nuclei = as_option(declared_options(ScreenSettings)["nuclei"])
    Scorer = as_option(declared_options(ScreenSettings)["scorer"])
    ControlOutliers = as_option(declared_options(ScreenSettings)["control_outliers"])
    Refine = as_option(declared_options(ScoreSettings)["refine"])
