"""The `train` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import phenostream
from phenostream.cli import display, summaries
from phenostream.cli import options as shared

train = typer.Typer(help="Train a model.", rich_markup_mode=None)

Out = Annotated[Path, Option(metavar="MODEL", help="The model's folder.")]
Minutes = Annotated[float, Option(metavar="N", help="For the whole command.")]
Steps = Annotated[int | None, Option(metavar="N", help="End after this many steps, for a repeatable model.")]
Seed = Annotated[int, Option(metavar="N")]
Credit = Annotated[str, Option(metavar="TEXT", help="Who made the data, for the manifest.")]
Device = Annotated[str | None, Option(metavar="cpu|cuda", help="Default: CUDA if there is one.")]

Normals = Annotated[Path, Argument(help="Crops of normal cells; or with --detector or --platemap, whole images.")]
Crops = Annotated[Path | None, Option(metavar="DATA", help="Crops in a folder for each class, to evaluate on.")]
Platemap = Annotated[Path | None, Option(metavar="FILE", help="Learn from this plate's negative controls.")]
Side = Annotated[int | None, Option(metavar="PIXELS", help="Of the crops. Default: about twice a cell's length.")]
Size = Annotated[int | None, Option(metavar="32|64|128", help="The side at which the network sees a crop.")]
Code = Annotated[int | None, Option(metavar="N", help="The length of a cell's code. Default: 32.")]


def _run(kind: str, options: dict[str, Any]) -> None:
    with display.progress() as progress:
        manifest = getattr(phenostream, f"train_{kind}")(**options, progress=progress)
    summaries.training(manifest, options["out"])


@train.command()
def detector(
    data: Annotated[Path, Argument(help="Images with COCO, VOC, YOLO, VIA or Labelbox annotations, or label images.")],
    out: Out,
    val: Annotated[Path | None, Option(metavar="DATA", help="Default: some of the images are held out.")] = None,
    minutes: Minutes = 10,
    steps: Steps = None,
    seed: Seed = 0,
    init: Annotated[Path | None, Option(metavar="MODEL", help="Continue from this model.")] = None,
    classes: shared.Classes = None,
    curriculum: Annotated[
        str | None, Option(metavar="CSV|difficulty", help="Teach easy images first, by given or measured grades.")
    ] = None,
    staged: Annotated[bool, Option("--staged", help="Unfreeze the backbone in stages.")] = False,
    wide: Annotated[bool, Option("--wide", help="Twice the width, for a GPU or an hour of training.")] = False,
    detail: Annotated[
        float, Option(metavar="N", min=0.5, max=4, help="Show the network its objects this many times larger.")
    ] = 1,
    credit: Credit = "",
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: Device = None,
) -> None:
    """Train a detector of boxes and masks. Started again after an interruption, it resumes."""
    _run("detector", locals())


@train.command()
def classifier(
    data: Annotated[
        Path, Argument(help="Folders as class/image, class/specimen/image or class/patient/specimen/image.")
    ],
    out: Out,
    val: Annotated[
        Path | None, Option(metavar="DATA", help="More specimens, used only to fit the rules for a call.")
    ] = None,
    recipe: Annotated[str, Option(metavar="dino|paper|svm", help="`svm` is for crops of cells, in a screen.")] = "dino",
    error_rate: Annotated[float, Option(metavar="FRACTION", help="The share of calls that may be wrong.")] = 0.05,
    groups: Annotated[Path | None, Option(metavar="CSV", help="Each specimen's patient or isolate.")] = None,
    patch: Annotated[int | None, Option(metavar="PIXELS", help="The side of a patch. Default: 512.")] = None,
    nuclei: shared.Nuclei = None,
    minutes: Minutes = 10,
    seed: Seed = 0,
    credit: Credit = "",
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: Device = None,
) -> None:
    """Train a classifier of specimens, or of single cells."""
    _run("classifier", locals())


@train.command()
def novelty(
    data: Normals,
    out: Out,
    features: Annotated[Path | None, Option(metavar="MODEL", help="Use this autoencoder's codes.")] = None,
    scorer: shared.Scorer = "knn",
    control_outliers: shared.ControlOutliers = 0.05,
    detector: shared.Detector = None,
    platemap: Platemap = None,
    pattern: shared.Pattern = None,
    nuclei: shared.Nuclei = None,
    side: Side = None,
    val: Crops = None,
    minutes: Minutes = 10,
    seed: Seed = 0,
    credit: Credit = "",
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: Device = None,
) -> None:
    """Fit a scorer on a pretrained network's view of normal cells."""
    _run("novelty", locals())


@train.command()
def autoencoder(
    data: Normals,
    out: Out,
    variational: Annotated[
        bool, Option("--variational", help="For a smooth latent space, to plot or morph in.")
    ] = False,
    code: Code = None,
    size: Size = None,
    scorer: shared.Scorer = "knn",
    control_outliers: shared.ControlOutliers = 0.05,
    detector: shared.Detector = None,
    platemap: Platemap = None,
    pattern: shared.Pattern = None,
    nuclei: shared.Nuclei = None,
    side: Side = None,
    val: Crops = None,
    minutes: Minutes = 10,
    steps: Steps = None,
    seed: Seed = 0,
    credit: Credit = "",
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: Device = None,
) -> None:
    """Train a denoising autoencoder on normal cells."""
    _run("autoencoder", locals())


@train.command()
def gan(
    data: Normals,
    out: Out,
    code: Code = None,
    size: Size = None,
    control_outliers: shared.ControlOutliers = 0.05,
    detector: shared.Detector = None,
    platemap: Platemap = None,
    pattern: shared.Pattern = None,
    nuclei: shared.Nuclei = None,
    side: Side = None,
    val: Crops = None,
    minutes: Minutes = 10,
    steps: Steps = None,
    seed: Seed = 0,
    credit: Credit = "",
    axes: shared.Axes = None,
    threads: shared.Threads = None,
    device: Device = None,
) -> None:
    """Train a GAN on normal cells, and an encoder that inverts it. Sample sheets appear in the model's `samples`."""
    _run("gan", locals())
