"""Each `train` command as one Python function. Each saves a model in `out`, and returns its manifest.

A trainer needs torch, so it is imported only when its function is called. Pictures may be arrays, and sheets
DataFrames: see `taking_arrays`.
"""

import time
from pathlib import Path
from typing import Any, TypedDict, Unpack

from phenostream.data.axes import check_axes
from phenostream.data.errors import InputError
from phenostream.files.inputs import Place
from phenostream.models.bundle import EARLIER_MODEL, MANIFEST, model_folder, read_model
from phenostream.models.cores import usable_cores
from phenostream.models.network import require_torch
from phenostream.training.in_memory import taking_arrays
from phenostream.training.job import Job, Progress, train_and_save
from phenostream.training.options import CellOptions, ClassifierOptions, DetectorOptions

_SECONDS_TO_START_AND_END = 3
_MOST_MINUTES = 1e6


class TrainingKeywords(TypedDict, total=False):
    """The keyword arguments that every `train_` function takes."""

    val: Place | None
    """A folder of validation data."""
    minutes: float
    """The time limit for the whole call. Default: 10."""
    steps: int | None
    """End after this many steps, for a repeatable model."""
    seed: int
    credit: str
    """Who made the data, for the manifest."""
    axes: str | None
    """The order of the images' axes, such as `CYX`, for files that do not record it."""
    threads: int | None
    """Default: every usable core."""
    device: str | None
    """`cpu` or `cuda`. Default: CUDA if there is one."""
    progress: Progress


class NormalCellKeywords(TrainingKeywords, total=False):
    """The keyword arguments of the functions that learn from normal cells."""

    detector: Place | None
    """The model that finds the cells, if the data is whole images."""
    platemap: Place | None
    """Learn from this plate's negative controls."""
    pattern: str | None
    """How file names give the well, field and channel."""
    nuclei: str | int | None
    """The channel that shows the nuclei."""
    side: int | None
    """A crop's side in the image, in pixels. Default: about twice a cell's length."""
    size: int | None
    """A crop's side at the network's input: 32, 64 or 128 pixels."""
    scorer: str
    """The novelty method. Default: `knn`."""
    control_outliers: float
    """The fraction of normal cells that may score above the cutoff. Default: 0.05."""


@taking_arrays
def train_detector(
    data: Place,
    out: Place,
    *,
    init: Place | None = None,
    classes: str | None = None,
    curriculum: str | None = None,
    staged: bool = False,
    wide: bool = False,
    detail: float = 1,
    **options: Unpack[TrainingKeywords],
) -> dict[str, Any]:
    """Train a detector of boxes and masks on a folder of annotated images. An interrupted training resumes.

    `init` is a model to continue from. `classes` is `candescence` or a JSON file of the classes' roles. `curriculum`
    teaches easy images first, and is a table of grades or `difficulty`. `staged` unfreezes the backbone in stages,
    `wide` doubles the network's width, and `detail` shows it the objects that many times larger.
    """
    _check_keywords("train_detector", options, TrainingKeywords.__optional_keys__)
    job = _new_job(data, out, options)
    _keep_initial_model(_path(init), job.out)
    from phenostream.training import detector

    settings = DetectorOptions(_path(init), classes, curriculum, staged, wide, detail)
    return dict(train_and_save(job, lambda: detector.train(job, settings)).manifest)


@taking_arrays
def train_classifier(
    data: Place,
    out: Place,
    *,
    recipe: str = "dino",
    error_rate: float = 0.05,
    groups: Place | None = None,
    patch: int | None = None,
    nuclei: str | int | None = None,
    **options: Unpack[TrainingKeywords],
) -> dict[str, Any]:
    """Train a classifier of specimens or of single cells, from a folder for each class.

    `recipe` is `dino`, `paper` or `svm`. `error_rate` is the fraction of calls that may be wrong, `groups` a table of
    each specimen's patient or isolate, and `patch` the side of a patch in pixels.
    """
    _check_keywords("train_classifier", options, TrainingKeywords.__optional_keys__)
    job = _new_job(data, out, options)
    from phenostream.training import classifier

    settings = ClassifierOptions(recipe, error_rate, _path(groups), patch, _channel(nuclei))
    return dict(train_and_save(job, lambda: classifier.train(job, settings)).manifest)


@taking_arrays
def train_novelty(
    data: Place, out: Place, *, features: Place | None = None, **options: Unpack[NormalCellKeywords]
) -> dict[str, Any]:
    """Fit a scorer on normal cells: crops, or with `detector` or `platemap` the cells of whole images.

    The cells are described by a pretrained network, or by the autoencoder that is given as `features`.
    """
    return _train_on_normal_cells("novelty", data, out, options, features=_path(features))


@taking_arrays
def train_autoencoder(
    data: Place,
    out: Place,
    *,
    variational: bool = False,
    code: int | None = None,
    **options: Unpack[NormalCellKeywords],
) -> dict[str, Any]:
    """Train a denoising autoencoder whose codes have `code` numbers. The cells are given as for `train_novelty`."""
    return _train_on_normal_cells("autoencoder", data, out, options, code=code, variational=variational)


@taking_arrays
def train_gan(
    data: Place, out: Place, *, code: int | None = None, **options: Unpack[NormalCellKeywords]
) -> dict[str, Any]:
    """Train a GAN and the encoder that inverts it. The cells are given as for `train_novelty`."""
    return _train_on_normal_cells("gan", data, out, options, code=code)


def _train_on_normal_cells(
    task: str,
    data: Place,
    out: Place,
    options: NormalCellKeywords,
    *,
    features: Path | None = None,
    code: int | None = None,
    variational: bool = False,
) -> dict[str, Any]:
    _check_keywords(f"train_{task}", options, NormalCellKeywords.__optional_keys__)
    job = _new_job(data, out, options)
    settings = CellOptions(
        task=task,
        detector=_path(options.get("detector")),
        platemap=_path(options.get("platemap")),
        pattern=options.get("pattern"),
        nuclei=_channel(options.get("nuclei")),
        side=options.get("side"),
        size=options.get("size"),
        scorer=options.get("scorer", "knn"),
        control_outliers=options.get("control_outliers", 0.05),
        features=features,
        code=code,
        variational=variational,
    )
    for option, model in (("features", settings.features), ("detector", settings.detector)):
        if model and _is_saved_in(model, job.out):
            raise InputError(f"--out {job.out} holds the model given as --{option}; choose another folder")
    from phenostream.training import cells

    return dict(train_and_save(job, lambda: cells.train(job, settings)).manifest)


def _check_keywords(function: str, options: TrainingKeywords, known: frozenset[str]) -> None:
    """Python does not hold `**options` to its annotation, and a misspelt keyword must not be ignored."""
    for name in options:
        if name not in known:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def _new_job(data: Place, out: Place, options: TrainingKeywords) -> Job:
    """Check the shared options and that torch is installed, and start the clock."""
    minutes = options.get("minutes", 10)
    steps = options.get("steps")
    seed = options.get("seed", 0)
    threads = options.get("threads")
    counts_are_positive = all(count is None or count >= 1 for count in (steps, threads))
    if not 0 < minutes < _MOST_MINUTES or seed < 0 or not counts_are_positive:
        raise InputError("--minutes, --steps and --threads must be above 0, and --seed not below it")
    deadline = time.monotonic() + 60 * minutes - _SECONDS_TO_START_AND_END
    require_torch()
    return Job(
        data=Path(data),
        out=Path(out),
        val=_path(options.get("val")),
        deadline=deadline,
        steps=steps,
        seed=seed,
        credit=options.get("credit", ""),
        axes=check_axes(options.get("axes")),
        threads=threads or usable_cores(),
        requested_device=options.get("device"),
        progress=options.get("progress", lambda step, done, total: None),
    )


def _keep_initial_model(init: Path | None, out: Path) -> None:
    """Training may continue in the folder of `init`, whose model is then kept inside it."""
    if not (init and _is_saved_in(init, out)):
        return
    earlier = read_model(model_folder(init))
    try:
        earlier.save(out / f"{EARLIER_MODEL}-{earlier.digest[:12]}")
    except OSError as error:
        raise InputError(f"cannot write the model to {out}: {error.strerror or error}") from error


def _is_saved_in(model: Path, out: Path) -> bool:
    folder = model_folder(model)
    return (folder / MANIFEST).exists() and out.exists() and folder.samefile(out)


def _path(given: Place | None) -> Path | None:
    return Path(given) if given else None


def _channel(given: str | int | None) -> str | None:
    return None if given is None else str(given)
