"""The assays' commands. Exit status: 0, all done; 1, done, but some fields failed; 2, no results were written."""

import signal
import threading
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import phenostream
from phenostream.cli import display, summaries
from phenostream.cli import options as shared


def screen(
    images: shared.Images,
    platemap: Annotated[Path, Option(metavar="FILE", help="CSV or xlsx that marks the negative controls.")],
    out: shared.Out = Path("results"),
    nuclei: shared.Nuclei = None,
    detector: Annotated[
        str, Option(metavar="MODEL", help="What finds the nuclei: `nuclei`, `threshold` or a model's folder.")
    ] = "nuclei",
    scorer: shared.Scorer = "knn",
    control_outliers: shared.ControlOutliers = 0.05,
    fdr: Annotated[float, Option(metavar="FRACTION", help="The false-discovery rate for hits.")] = 0.05,
    reference: Annotated[
        str | None, Option(metavar="MODEL", help="Score against the `reference` folder of an earlier run.")
    ] = None,
    flat_field: Annotated[str | None, Option(metavar="FILE", help="An image of an evenly fluorescent sample.")] = None,
    features: Annotated[str | None, Option(metavar="MODEL", help="Score on an autoencoder's codes.")] = None,
    classifier: Annotated[str | None, Option(metavar="MODEL", help="Add each well's class fractions.")] = None,
    pattern: shared.Pattern = None,
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: shared.Device = "cpu",
    watch: shared.Watch = False,
    idle: shared.Idle = 600,
    server: shared.Server = None,
) -> None:
    """Rank wells by how their cells differ from the negative controls."""
    _run("screen", locals())


def detect(
    images: shared.Images,
    model: shared.Model,
    out: shared.Out = Path("results"),
    samples: shared.Samples = None,
    masks: shared.Masks = False,
    tile: shared.Tile = None,
    threshold: shared.Threshold = None,
    pixel_size: shared.PixelSize = None,
    pattern: shared.Pattern = None,
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: shared.Device = "cpu",
    watch: shared.Watch = False,
    idle: shared.Idle = 600,
    server: shared.Server = None,
) -> None:
    """Find objects, and count them by class."""
    _run("detect", locals())


def fitness(
    images: shared.Images,
    model: shared.Model,
    focal: Annotated[str, Option(metavar="CLASS", help="The class whose share is wanted.")],
    out: shared.Out = Path("results"),
    samples: shared.Samples = None,
    masks: shared.Masks = False,
    tile: shared.Tile = None,
    threshold: shared.Threshold = None,
    pixel_size: shared.PixelSize = None,
    pattern: shared.Pattern = None,
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: shared.Device = "cpu",
    watch: shared.Watch = False,
    idle: shared.Idle = 600,
    server: shared.Server = None,
) -> None:
    """Estimate one class's share of each population, and its relative fitness."""
    _run("fitness", locals())


def identify(
    images: shared.Images,
    model: shared.Model,
    out: shared.Out = Path("results"),
    specimen: Annotated[str, Option(metavar="image|folder", help="What gets one call.")] = "image",
    all_patches: Annotated[bool, Option("--all-patches", help="Read on after the verdict is settled.")] = False,
    pattern: shared.Pattern = None,
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: shared.Device = "cpu",
    watch: shared.Watch = False,
    idle: shared.Idle = 600,
    server: shared.Server = None,
) -> None:
    """Call each specimen's class, or say why that is inconclusive."""
    _run("identify", locals())


def score(
    images: shared.Images,
    model: shared.Model,
    out: shared.Out = Path("results"),
    detector: shared.Detector = None,
    nuclei: shared.Nuclei = None,
    samples: shared.Samples = None,
    refine: shared.Refine = 0,
    pattern: shared.Pattern = None,
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: shared.Device = "cpu",
    watch: shared.Watch = False,
    idle: shared.Idle = 600,
    server: shared.Server = None,
) -> None:
    """Score how abnormal each cell is, and compare samples with normal cells."""
    _run("score", locals())


def dynamics(
    movies: Annotated[
        Path, typer.Argument(help="A movie or a folder of them. A movie is a stack, or a folder of frames.")
    ],
    out: shared.Out = Path("results"),
    samples: Annotated[
        Path | None, Option(metavar="CSV", help="Each movie's donor and condition, and the control.")
    ] = None,
    model: shared.Model = "label-free",
    classifier: Annotated[
        str | None, Option(metavar="MODEL", help="The `classifier` folder of an earlier run.")
    ] = None,
    interval: Annotated[
        float | None, Option(metavar="SECONDS", help="Between frames, in place of the files' own.")
    ] = None,
    pixel_size: shared.PixelSize = None,
    channel: Annotated[str | None, Option(metavar="NAME", help="Of several, the DIC or phase-contrast one.")] = None,
    cell_size: Annotated[float | None, Option(metavar="UM", help="A typical cell's width. Default: estimated.")] = None,
    pattern: shared.Pattern = None,
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: shared.Device = "cpu",
    watch: shared.Watch = False,
    idle: shared.Idle = 600,
    server: shared.Server = None,
) -> None:
    """Track unlabelled cells, and classify samples by how their cells spread."""
    _run("dynamics", locals())


def _run(assay: str, options: dict[str, Any]) -> None:
    with display.progress() as progress:
        stop = _stop_on_signal() if options["watch"] else None
        results = getattr(phenostream, assay)(**options, progress=progress, stop=stop)
    summaries.run(results, options["out"])
    raise typer.Exit(0 if results.complete else 1)


def _stop_on_signal() -> threading.Event:
    """The first Ctrl-C ends a watched run with its results. The second abandons it."""
    stop = threading.Event()

    def finish(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    return stop
