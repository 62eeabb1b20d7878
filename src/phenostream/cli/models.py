"""The commands that make and judge models."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import phenostream
from phenostream.cli import display
from phenostream.cli import options as shared

train = typer.Typer(help="Train a model.", rich_markup_mode=None)
importing = typer.Typer(help="Turn another tool's weights into a model.", rich_markup_mode=None)

Data = Annotated[Path, Argument(help="Images with COCO, VOC, YOLO, VIA or Labelbox annotations, or label images.")]
ModelOut = Annotated[Path, Option(metavar="MODEL", help="The model's folder.")]


@train.command()
def detector(
    data: Data,
    out: ModelOut,
    val: Annotated[Path | None, Option(metavar="DATA", help="Default: some of the images are held out.")] = None,
    minutes: Annotated[float, Option(metavar="N", help="For the whole command.")] = 10,
    steps: Annotated[int | None, Option(metavar="N", help="End after this many steps, for a repeatable model.")] = None,
    seed: Annotated[int, Option(metavar="N")] = 0,
    init: Annotated[Path | None, Option(metavar="MODEL", help="Continue from this model.")] = None,
    classes: shared.Classes = None,
    curriculum: Annotated[
        str | None, Option(metavar="CSV|difficulty", help="Teach easy images first, by given or measured grades.")
    ] = None,
    staged: Annotated[bool, Option("--staged", help="Unfreeze the backbone in stages.")] = False,
    wide: Annotated[bool, Option("--wide", help="Twice the width, for a GPU or an hour of training.")] = False,
    credit: Annotated[str, Option(metavar="TEXT", help="Who made the data, for the manifest.")] = "",
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: Annotated[str | None, Option(metavar="cpu|cuda", help="Default: CUDA if there is one.")] = None,
) -> None:
    """Train a detector of boxes and masks. Started again after an interruption, it resumes."""
    options = dict(locals())
    with display.progress() as progress:
        manifest = phenostream.train_detector(**options, progress=progress)
    display.training_summary(manifest, out)


@importing.command()
def mmdet(checkpoint: Path, out: ModelOut = Path("model"), classes: shared.Classes = None) -> None:
    """Import an MMDetection FCOS checkpoint, such as Candescence's."""
    manifest = phenostream.import_mmdet(checkpoint, out, classes=classes)
    display.say(f"A model of {len(manifest['classes'])} classes is in {out}")


def evaluate(
    model: Annotated[str, Argument(help="A model's folder, or `nuclei`.")],
    data: Data,
    as_json: shared.AsJson = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the report. Default: `evaluation`, or none with --json.")
    ] = None,
    against: Annotated[Path | None, Option(metavar="DATA", help="Test whether accuracy differs on this data.")] = None,
    threshold: shared.Threshold = None,
    tile: shared.Tile = None,
    axes: shared.Axes = None,
) -> None:
    """Compare a model with labelled images, and list likely errors in the labels."""
    out = out or (None if as_json else Path("evaluation"))
    facts = phenostream.evaluate(model, data, out=out, against=against, threshold=threshold, tile=tile, axes=axes)
    if as_json:
        print(json.dumps(facts, indent=1))
    else:
        display.evaluation_summary(facts, out)
