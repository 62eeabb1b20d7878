"""Judging, exploring, importing and exporting models."""

from pathlib import Path
from typing import Any

from phenostream.assays.counting.settings import CountingSettings
from phenostream.data.axes import check_axes
from phenostream.data.errors import InputError
from phenostream.files.inputs import Place
from phenostream.files.output.folder import check_output
from phenostream.models.bundle import check_replaceable, read_model
from phenostream.models.network import require_torch
from phenostream.training.in_memory import taking_arrays


@taking_arrays
def evaluate(
    model: Place,
    data: Place,
    *,
    out: Place | None = None,
    against: Place | None = None,
    threshold: float | None = None,
    tile: int | None = None,
    refine: int = 0,
    axes: str | None = None,
) -> dict[str, Any]:
    """A model's figures on labelled images, as `phenostream evaluate --json` prints them. `out` gets a report."""
    axes = CountingSettings.parse({"tile": tile, "threshold": threshold, "axes": axes}).axes
    given = read_model(Path(model))
    other = Path(against) if against else None
    folder = Path(out) if out else None
    if (refine and given.task != "gan") or (given.task != "detector" and (other or tile or threshold is not None)):
        raise InputError("--against, --threshold and --tile are for a detector, and --refine is for a GAN")
    if folder:
        check_output(folder, ("evaluation.json", "report.html", "figures/"))
    if given.task == "detector":
        from phenostream.training.evaluation import run

        return run.evaluate(given, Path(data), other, folder, threshold, tile, axes)
    if given.task == "classifier":
        from phenostream.training.evaluation import classifier

        return classifier.evaluate(given, Path(data), folder, axes)
    from phenostream.training.evaluation import cells

    return cells.evaluate(given, Path(data), folder, axes, refine)


@taking_arrays
def morph(
    first: Place,
    second: Place,
    model: Place,
    *,
    out: Place = "morph",
    steps: int = 9,
    refine: int = 0,
    cells: Place | None = None,
    axes: str | None = None,
) -> Path:
    """Draw the way from one cell to another, and the latent space's main directions. Returns the folder."""
    from phenostream.training.evaluation import morphing

    ends = Path(first), Path(second)
    classes = Path(cells) if cells else None
    return morphing.morph(read_model(Path(model)), ends, Path(out), steps, refine, classes, check_axes(axes))


def import_mmdet(checkpoint: Place, out: Place, *, classes: str | None = None) -> dict[str, Any]:
    """Save an MMDetection FCOS checkpoint as a model in `out`. Returns its manifest."""
    check_replaceable(Path(out))
    require_torch()
    from phenostream.training.mmdet import import_checkpoint

    model = import_checkpoint(Path(checkpoint), classes)
    try:
        model.save(Path(out))
    except OSError as error:
        raise InputError(f"cannot write the model to {out}: {error.strerror or error}") from error
    return dict(model.manifest)


def export_torchserve(model: Place, out: Place = "model-store") -> Path:
    """Write an archive for TorchServe into the folder `out`. Returns its path."""
    from phenostream.models.torchserve import write_archive

    return write_archive(read_model(Path(model)), Path(out))


def export_cells(results: Place, images: Place, out: Place, *, most: int = 200) -> dict[str, int]:
    """Write crops of a screen's clusters and of its normal cells, a folder each. Returns how many each holds."""
    from phenostream.assays.screen.export import export_cells

    return export_cells(Path(results), Path(images), Path(out), most)
