"""The commands and their options."""

import json
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import phenostream

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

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


def _version(asked: bool) -> None:
    if asked:
        print(f"phenostream {phenostream.__version__}")
        raise typer.Exit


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


@app.callback()
def _phenostream(
    version: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Microscope images in, phenotypes out. Research software, not a certified diagnostic device."""


@app.command()
def screen(
    images: Annotated[Path, Argument(help="A folder from the microscope, one image file, or a LoadData CSV.")],
    platemap: Annotated[Path, Option(metavar="FILE", help="CSV or xlsx that marks the negative controls.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("results"),
    nuclei: Annotated[
        str | None, Option(metavar="CHANNEL", help="By name or token. Default: the one named for a DNA stain.")
    ] = None,
    scorer: Annotated[str, Option(metavar="NAME", help="knn, mahalanobis, kde or svm.")] = "knn",
    control_outliers: Annotated[
        float, Option(metavar="FRACTION", help="The share of control cells that the cutoff calls outliers.")
    ] = 0.05,
    fdr: Annotated[float, Option(metavar="FRACTION", help="The false-discovery rate for hits.")] = 0.05,
    reference: Annotated[
        Path | None, Option(metavar="MODEL", help="Score against the `reference` folder of an earlier run.")
    ] = None,
    flat_field: Annotated[Path | None, Option(metavar="FILE", help="An image of an evenly fluorescent sample.")] = None,
    pattern: Pattern = None,
    axes: Axes = None,
    threads: Annotated[int | None, Option(metavar="N", help="Default: every usable core.")] = None,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where models run.")] = "cpu",
    watch: Annotated[bool, Option("--watch", help="Follow the folder as it fills. Ctrl-C ends the run.")] = False,
    idle: Annotated[float, Option(metavar="SECONDS", help="With --watch, end after this long with no new file.")] = 600,
    server: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this server, with the token in PHENOSTREAM_TOKEN.")
    ] = None,
) -> None:
    """Rank wells by how their cells differ from the negative controls.

    Exit status: 0, all done; 1, done, but some fields failed; 2, could not start.
    """
    options = dict(locals())
    from phenostream.cli import display

    with display.progress() as progress:
        results = phenostream.screen(**options, progress=progress, stop=_stop_on_signal() if watch else None)
    display.screen_summary(results, out)
    raise typer.Exit(0 if results.complete else 1)


@app.command()
def inspect(
    path: Annotated[Path, Argument(help="An image, a folder or a LoadData CSV.")],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    pattern: Pattern = None,
    axes: Axes = None,
) -> None:
    """Show an image's sizes and scale, or a folder's plates, wells, sites and channels."""
    from phenostream.cli import display

    facts = phenostream.inspect(path, pattern=pattern, axes=axes)
    print(json.dumps(facts, indent=1) if as_json else display.inspection(facts))


@app.command()
def simulate(folder: Path, seed: int = 0) -> None:
    """Write a simulated plate and its plate map, to try `screen` on."""
    phenostream.simulate(folder, seed)
    print(f"A simulated plate is in {folder / 'images'}, and its map is {folder / 'platemap.csv'}")
