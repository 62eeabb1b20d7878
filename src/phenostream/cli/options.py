"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Images = Annotated[Path, Argument(help="A folder, searched in depth; one image file; or a LoadData CSV.")]
Out = Annotated[Path, Option(metavar="DIR", help="Where the results go.")]
Pattern = Annotated[
    str | None,
    Option(
        metavar="REGEX",
        help="For file names that fit no known instrument. Named groups: plate, well (or row and column), site, "
        "channel, z, time.",
    ),
]
Axes = Annotated[
    str | None, Option(metavar="ORDER", help="For stacks that do not say what they hold: CYX, ZYX, TYX...")
]
Threads = Annotated[int | None, Option(metavar="N", help="Default: every usable core.")]
Device = Annotated[str, Option(metavar="cpu|cuda", help="Where models run.")]
Watch = Annotated[bool, Option("--watch", help="Follow the folder as it fills. Ctrl-C ends the run.")]
Idle = Annotated[float, Option(metavar="SECONDS", help="With --watch, end after this long with no new file.")]
Server = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this server, with the token in PHENOSTREAM_TOKEN.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]

Model = Annotated[
    str, Option("--model", metavar="MODEL", help="A model's folder, a built-in name, or on a server name@digest.")
]
Samples = Annotated[Path | None, Option(metavar="CSV", help="Which files make up each sample.")]
Masks = Annotated[bool, Option("--masks", help="Also write a label image for each field.")]
Tile = Annotated[int | None, Option(metavar="PIXELS", help="The side of the tiles. It changes memory, not results.")]
Threshold = Annotated[float | None, Option(metavar="CONFIDENCE", help="In place of the model's own for each class.")]
PixelSize = Annotated[float | None, Option(metavar="UM", help="In place of the files' own.")]
Classes = Annotated[
    str | None,
    Option(metavar="PRESET|JSON", help="Which classes are parts of a cell, or no cell: `candescence` or a file."),
]
Nuclei = Annotated[
    str | None, Option(metavar="CHANNEL", help="By name or token. Default: the one named for a DNA stain.")
]
Scorer = Annotated[str, Option(metavar="NAME", help="knn, mahalanobis, kde, svm or simca.")]
ControlOutliers = Annotated[
    float, Option(metavar="FRACTION", help="The share of control cells that the cutoff calls outliers.")
]
Detector = Annotated[str | None, Option(metavar="MODEL", help="What finds the cells. Without it, each image is one.")]
Refine = Annotated[int, Option(metavar="STEPS", help="Optimise each cell's code in a GAN. It needs torch.")]
