"""Each command as one Python function."""

import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phenostream.assays import Progress
from phenostream.assays.counting.route import Settings as DetectSettings
from phenostream.assays.fitness import Settings as FitnessSettings
from phenostream.assays.screen.settings import DETECTORS, Settings
from phenostream.errors import InputError
from phenostream.images.sources import check_axes
from phenostream.models.bundle import check_replaceable, read_model
from phenostream.running.start import Options, Place, run_assay

if TYPE_CHECKING:
    from phenostream.results import Results

_SECONDS_TO_START_AND_END = 3


def screen(
    images: Place,
    platemap: Place,
    *,
    nuclei: str | int | None = None,
    detector: Place = Settings.detector,
    scorer: str = Settings.scorer,
    control_outliers: float = Settings.control_outliers,
    fdr: float = Settings.fdr,
    reference: Place | None = None,
    flat_field: Place | None = None,
    axes: str | None = None,
    **options: Any,
) -> "Results":
    """Rank the wells of one or more plates by how their cells differ from the negative controls.

    The arguments are the options of `phenostream screen`. `options` are those of every assay: `out`, `pattern`,
    `threads`, `device`, `server`, `watch` with `idle` and `stop`, and `progress(step, done, total)`.
    Raises `InputError` if the run cannot start. A field that fails raises nothing, and has its reason in `fields`.
    """
    own = None if detector in DETECTORS else detector
    channel = None if nuclei is None else str(nuclei)
    settings = Settings(channel, axes, scorer, control_outliers, fdr, Settings.detector if own else str(detector))
    models = {"reference": reference, "flat_field": flat_field, "detector": own}
    return run_assay("screen", images, platemap, settings, models, Options(**options))


def detect(
    images: Place,
    model: Place,
    *,
    samples: Place | None = None,
    masks: bool = False,
    tile: int | None = None,
    threshold: float | None = None,
    pixel_size: float | None = None,
    axes: str | None = None,
    **options: Any,
) -> "Results":
    """Find objects and count them by class, as `phenostream detect` does. `options` are as for `screen`."""
    settings = DetectSettings(masks, tile, threshold, pixel_size, axes)
    return run_assay("detect", images, samples, settings, {"model": model}, Options(**options))


def fitness(
    images: Place,
    model: Place,
    focal: str,
    *,
    samples: Place | None = None,
    masks: bool = False,
    tile: int | None = None,
    threshold: float | None = None,
    pixel_size: float | None = None,
    axes: str | None = None,
    **options: Any,
) -> "Results":
    """Estimate the `focal` class's share of each population, as `phenostream fitness` does."""
    settings = FitnessSettings(masks, tile, threshold, pixel_size, axes, focal)
    return run_assay("fitness", images, samples, settings, {"model": model}, Options(**options))


def evaluate(
    model: Place,
    data: Place,
    *,
    out: Place | None = None,
    against: Place | None = None,
    threshold: float | None = None,
    tile: int | None = None,
    axes: str | None = None,
) -> dict[str, Any]:
    """A detector's figures on labelled images, as `phenostream evaluate --json` prints them. `out` gets a report."""
    from phenostream.evaluation.run import evaluate

    axes = DetectSettings(tile=tile, threshold=threshold, axes=axes).axes
    other, folder = (Path(each) if each else None for each in (against, out))
    return evaluate(read_model(Path(model)), Path(data), other, folder, threshold, tile, axes)


def import_mmdet(checkpoint: Place, out: Place, *, classes: str | None = None) -> dict[str, Any]:
    """Save an MMDetection FCOS checkpoint as a model in `out`. Returns its manifest."""
    check_replaceable(Path(out))
    model = _with_torch("mmdet").import_checkpoint(Path(checkpoint), classes)
    model.save(Path(out))
    return dict(model.manifest)


def train_detector(
    data: Place,
    out: Place,
    *,
    val: Place | None = None,
    minutes: float = 10,
    steps: int | None = None,
    seed: int = 0,
    init: Place | None = None,
    classes: str | None = None,
    curriculum: str | None = None,
    staged: bool = False,
    wide: bool = False,
    credit: str = "",
    axes: str | None = None,
    threads: int | None = None,
    device: str | None = None,
    progress: Progress = lambda step, done, total: None,
) -> dict[str, Any]:
    """Train a detector and save it in `out`, as `phenostream train detector` does. Returns its manifest."""
    if not 0 < minutes < 1e6 or seed < 0 or any(count is not None and count < 1 for count in (steps, threads)):
        raise InputError("--minutes, --steps and --threads must be above 0, and --seed not below it")
    deadline = time.monotonic() + 60 * minutes - _SECONDS_TO_START_AND_END
    training = _with_torch("detector")
    folders = {name: Path(given) if given else None for name, given in (("val", val), ("init", init))}
    options: dict[str, Any] = {
        "seed": seed,
        "classes": classes,
        "curriculum": curriculum,
        "staged": staged,
        "wide": wide,
    }
    options |= {"credit": credit, "axes": check_axes(axes), "threads": threads, "device": device, "progress": progress}
    job = training.Training(Path(data), Path(out), deadline=deadline, steps=steps, **folders, **options)
    return dict(training.train(job).manifest)


def _with_torch(module: str) -> Any:
    if not all(map(find_spec, ("torch", "timm", "onnx"))):
        raise InputError("this needs torch; install Phenostream with its `train` extra")
    return import_module(f"phenostream.training.{module}")
