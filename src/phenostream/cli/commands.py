"""The commands and their options."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import phenostream
from phenostream.cli import assays, display, models, training
from phenostream.cli.options import AsJson, Axes, Pattern

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _version(asked: bool) -> None:
    if asked:
        print(f"phenostream {phenostream.__version__}")
        raise typer.Exit


@app.callback()
def _phenostream(
    version: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Microscope images in, phenotypes out. Research software, not a certified diagnostic device.

    Exit status: 0, all done; 1, done, but some fields failed; 2, could not start.
    """


assays.add_commands(app)


@app.command()
def report(results: Annotated[Path, Argument(help="The folder of a finished run.")]) -> None:
    """Draw a run's report and figures again, from its tables and previews."""
    display.say(f"Report: {phenostream.render(results)}")


app.command()(models.evaluate)
app.command()(models.morph)
app.add_typer(training.train, name="train")
app.add_typer(models.exporting, name="export")
app.add_typer(models.importing, name="import")


@app.command()
def inspect(
    path: Annotated[Path, Argument(help="An image, a folder or a LoadData CSV.")],
    as_json: AsJson = False,
    pattern: Pattern = None,
    axes: Axes = None,
) -> None:
    """Show an image's sizes and scale, or a folder's plates, wells, sites and channels."""
    facts = phenostream.inspect(path, pattern=pattern, axes=axes)
    print(json.dumps(facts, indent=1) if as_json else display.inspection(facts))


@app.command()
def simulate(
    folder: Path, seed: int = 0, movies: Annotated[bool, Option("--movies", help="Movies, for `dynamics`.")] = False
) -> None:
    """Write a simulated plate and its plate map, to try `screen` on."""
    if movies:
        phenostream.simulate_movies(folder, seed)
        print(f"Simulated movies are in {folder / 'movies'}, and their sheet is {folder / 'samples.csv'}")
        return
    phenostream.simulate(folder, seed)
    print(f"A simulated plate is in {folder / 'images'}, and its map is {folder / 'platemap.csv'}")
