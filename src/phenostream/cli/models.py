"""The commands that judge, explore, import and export models."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import phenostream
from phenostream.cli import display, summaries
from phenostream.cli import options as shared

importing = typer.Typer(help="Turn another tool's weights into a model.", rich_markup_mode=None)
exporting = typer.Typer(help="Write a model for TorchServe, or a screen's cells for training.", rich_markup_mode=None)

AnyModel = Annotated[str, Argument(help="A model's folder, or a built-in model's name.")]


@importing.command()
def mmdet(
    checkpoint: Path,
    out: Annotated[Path, Option(metavar="MODEL", help="The model's folder.")] = Path("model"),
    classes: shared.Classes = None,
) -> None:
    """Import an MMDetection FCOS checkpoint, such as Candescence's."""
    manifest = phenostream.import_mmdet(checkpoint, out, classes=classes)
    display.say(f"A model of {len(manifest['classes'])} classes is in {out}")


@exporting.command()
def torchserve(
    model: AnyModel, out: Annotated[Path, Option(metavar="DIR", help="The model store.")] = Path("model-store")
) -> None:
    """Write an archive that TorchServe serves. It needs Phenostream's `train` extra where it runs."""
    display.say(str(phenostream.export_torchserve(model, out)))


@exporting.command()
def cells(
    results: Annotated[Path, Argument(help="The results of a screen.")],
    images: Annotated[Path, Argument(help="The images that it was run on.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")] = Path("cells"),
    most: Annotated[int, Option(metavar="N", min=1, help="Of each cluster.")] = 200,
) -> None:
    """Write each cluster of outliers, and normal cells, as folders for `train classifier`."""
    for name, count in phenostream.export_cells(results, images, out, most=most).items():
        display.say(f"{out / name}: {count:,} cells")


def evaluate(
    model: AnyModel,
    data: Annotated[Path, Argument(help="Labelled images, laid out as for training.")],
    as_json: shared.AsJson = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the report. Default: `evaluation`, or none with --json.")
    ] = None,
    against: Annotated[Path | None, Option(metavar="DATA", help="Test whether accuracy differs on this data.")] = None,
    threshold: shared.Threshold = None,
    tile: shared.Tile = None,
    refine: shared.Refine = 0,
    axes: shared.Axes = None,
) -> None:
    """Compare a model with labelled images."""
    out = out or (None if as_json else Path("evaluation"))
    facts = phenostream.evaluate(
        model, data, out=out, against=against, threshold=threshold, tile=tile, refine=refine, axes=axes
    )
    if as_json:
        print(json.dumps(facts, indent=1))
    else:
        summaries.evaluation(facts, out)


def morph(
    first: Annotated[Path, Argument(metavar="A", help="A crop of one cell.")],
    second: Annotated[Path, Argument(metavar="B")],
    model: Annotated[Path, Option("--model", metavar="MODEL", help="A GAN or an autoencoder.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the report goes.")] = Path("morph"),
    steps: Annotated[int, Option(metavar="N", help="Pictures from one to the other.")] = 9,
    refine: shared.Refine = 0,
    cells: Annotated[Path | None, Option(metavar="DATA", help="Plot these crops in two dimensions, by folder.")] = None,
    axes: shared.Axes = None,
) -> None:
    """Draw the way from one cell to another, and the latent space's main directions."""
    folder = phenostream.morph(first, second, model, out=out, steps=steps, refine=refine, cells=cells, axes=axes)
    display.say(f"Report: {folder / 'report.html'}")
