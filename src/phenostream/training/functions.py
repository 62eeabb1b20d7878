"""Each `train` command as one Python function. Each saves a model in `out`, and returns its manifest.

All take `val`, `minutes`, `steps`, `seed`, `credit`, `axes`, `threads`, `device` and `progress(step, done, total)`.
"""

import time
from os import PathLike
from pathlib import Path
from typing import Any

from phenostream.data.errors import InputError
from phenostream.files.fields import check_axes
from phenostream.models.bundle import EARLIER_MODEL, MANIFEST, model_folder, read_model
from phenostream.models.cores import usable_cores
from phenostream.models.network import require_torch

Place = str | PathLike[str]
_SECONDS_TO_START_AND_END = 3


def _path(given: Place | None) -> Path | None:
    return Path(given) if given else None


def _protect_given_models(own: dict[str, Any], out: Path) -> None:
    """Training may continue in the folder of `init`, whose model is then kept inside it."""
    for option in ("features", "detector", "init"):
        folder = model_folder(own[option]) if own.get(option) else None
        if not (folder and (folder / MANIFEST).exists() and out.exists() and folder.samefile(out)):
            continue
        if option != "init":
            raise InputError(f"--out {out} holds the model given as --{option}; choose another folder")
        earlier = read_model(folder)
        try:
            earlier.save(out / f"{EARLIER_MODEL}-{earlier.digest[:12]}")
        except OSError as error:
            raise InputError(f"cannot write the model to {out}: {error.strerror or error}") from error


def _train(
    module: str,
    own: dict[str, Any],
    data: Place,
    out: Place,
    *,
    val: Place | None = None,
    minutes: float = 10,
    steps: int | None = None,
    seed: int = 0,
    credit: str = "",
    axes: str | None = None,
    threads: int | None = None,
    device: str | None = None,
    progress: Any = lambda step, done, total: None,
) -> dict[str, Any]:
    if not 0 < minutes < 1e6 or seed < 0 or any(count is not None and count < 1 for count in (steps, threads)):
        raise InputError("--minutes, --steps and --threads must be above 0, and --seed not below it")
    deadline = time.monotonic() + 60 * minutes - _SECONDS_TO_START_AND_END
    require_torch()
    from phenostream.training import cells, classifier, detector
    from phenostream.training.job import train_and_save

    trainer: Any = {"cells": cells, "classifier": classifier, "detector": detector}[module]
    _protect_given_models(own, Path(out))
    shared = _path(val), deadline, steps, seed, credit, check_axes(axes), threads or usable_cores(), device, progress
    job = trainer.Training(Path(data), Path(out), *shared, **own)
    return dict(train_and_save(job, trainer.train).manifest)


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
    **options: Any,
) -> dict[str, Any]:
    """Train a detector of boxes and masks."""
    own = {"classes": classes, "curriculum": curriculum, "staged": staged, "wide": wide, "detail": detail}
    return _train("detector", own | {"init": _path(init)}, data, out, **options)


def train_classifier(
    data: Place,
    out: Place,
    *,
    recipe: str = "dino",
    error_rate: float = 0.05,
    groups: Place | None = None,
    patch: int | None = None,
    nuclei: str | int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Train a classifier of specimens or of single cells, from a folder for each class."""
    own = {"recipe": recipe, "error_rate": error_rate, "groups": _path(groups), "patch": patch}
    return _train("classifier", own | {"nuclei": None if nuclei is None else str(nuclei)}, data, out, **options)


def _train_on_normal_cells(
    own: dict[str, Any],
    data: Place,
    out: Place,
    *,
    detector: Place | None = None,
    platemap: Place | None = None,
    pattern: str | None = None,
    nuclei: str | int | None = None,
    side: int | None = None,
    size: int | None = None,
    scorer: str = "knn",
    control_outliers: float = 0.05,
    **options: Any,
) -> dict[str, Any]:
    own |= {"detector": _path(detector), "platemap": _path(platemap), "pattern": pattern, "side": side, "size": size}
    own |= {"nuclei": None if nuclei is None else str(nuclei), "scorer": scorer, "control_outliers": control_outliers}
    return _train("cells", own, data, out, **options)


def train_novelty(data: Place, out: Place, *, features: Place | None = None, **options: Any) -> dict[str, Any]:
    """Fit a scorer on normal cells: crops, or with `detector` or `platemap` the cells of whole images."""
    return _train_on_normal_cells({"task": "novelty", "features": _path(features)}, data, out, **options)


def train_autoencoder(
    data: Place, out: Place, *, variational: bool = False, code: int | None = None, **options: Any
) -> dict[str, Any]:
    """Train a denoising autoencoder. The cells are given as for `train_novelty`."""
    return _train_on_normal_cells(
        {"task": "autoencoder", "variational": variational, "code": code}, data, out, **options
    )


def train_gan(data: Place, out: Place, *, code: int | None = None, **options: Any) -> dict[str, Any]:
    """Train a GAN and the encoder that inverts it. The cells are given as for `train_novelty`."""
    return _train_on_normal_cells({"task": "gan", "code": code}, data, out, **options)
