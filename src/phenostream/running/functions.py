"""Each assay as one Python function."""

from typing import TYPE_CHECKING, Any

from phenostream.assays import find_assay
from phenostream.running.start import Options, Place, run_assay

if TYPE_CHECKING:
    from phenostream.files.results import Results


def screen(
    images: Place,
    platemap: Place,
    *,
    nuclei: str | int | None = None,
    detector: Place = "nuclei",
    scorer: str = "knn",
    control_outliers: float = 0.05,
    fdr: float = 0.05,
    reference: Place | None = None,
    flat_field: Place | None = None,
    features: Place | None = None,
    classifier: Place | None = None,
    axes: str | None = None,
    **options: Any,
) -> "Results":
    """Rank the wells of one or more plates by how their cells differ from the negative controls.

    The arguments are the options of `phenostream screen`. `options` are those of every assay: `out`, `pattern`,
    `threads`, `device`, `server`, `watch` with `idle` and `stop`, and `progress(step, done, total)`.
    Raises `InputError` if the run cannot start. A field that fails raises nothing, and has its reason in `fields`.
    """
    own = None if detector in ("nuclei", "threshold") else detector
    channel = None if nuclei is None else str(nuclei)
    settings = find_assay("screen").settings(
        channel, axes, scorer, control_outliers, fdr, "nuclei" if own else str(detector)
    )
    models = {"reference": reference, "flat_field": flat_field, "detector": own}
    models |= {"features": features, "classifier": classifier}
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
    settings = find_assay("detect").settings(masks, tile, threshold, pixel_size, axes)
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
    settings = find_assay("fitness").settings(masks, tile, threshold, pixel_size, axes, focal)
    return run_assay("fitness", images, samples, settings, {"model": model}, Options(**options))


def identify(
    images: Place,
    model: Place,
    *,
    specimen: str = "image",
    all_patches: bool = False,
    axes: str | None = None,
    **options: Any,
) -> "Results":
    """Call each specimen's class, or `inconclusive`, as `phenostream identify` does."""
    settings = find_assay("identify").settings(specimen, all_patches, axes)
    return run_assay("identify", images, None, settings, {"model": model}, Options(**options))


def score(
    images: Place,
    model: Place,
    *,
    detector: Place | None = None,
    samples: Place | None = None,
    refine: int = 0,
    nuclei: str | int | None = None,
    axes: str | None = None,
    **options: Any,
) -> "Results":
    """Score how abnormal each cell is, as `phenostream score` does. Without a detector, each image is one cell."""
    settings = find_assay("score").settings(refine, None if nuclei is None else str(nuclei), axes)
    return run_assay("score", images, samples, settings, {"model": model, "detector": detector}, Options(**options))


def dynamics(
    movies: Place,
    *,
    samples: Place | None = None,
    model: Place = "label-free",
    classifier: Place | None = None,
    interval: float | None = None,
    pixel_size: float | None = None,
    channel: str | int | None = None,
    cell_size: float | None = None,
    axes: str | None = None,
    **options: Any,
) -> "Results":
    """Track cells, tell when they spread, and classify the samples, as `phenostream dynamics` does."""
    named = None if channel is None else str(channel)
    settings = find_assay("dynamics").settings(interval, pixel_size, named, cell_size, axes)
    models = {"model": model, "classifier": classifier}
    return run_assay("dynamics", movies, samples, settings, models, Options(**options))
