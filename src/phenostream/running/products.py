"""The results that a run is going to write, so that a file in their way stops it before the long work."""

from collections.abc import Iterable

from phenostream.assays import Job

_OF_EVERY_ASSAY = ("run.json", "report.html", "figures/", "fields.csv", "objects.parquet")
_OF_ASSAY: dict[str, tuple[str, ...]] = {
    "screen": (
        *("wells.csv", "treatments.csv", "curves.csv", "clusters.csv", "outliers.parquet"),
        *("reference/manifest.json", "reference/scorer.safetensors"),
    ),
    "detect": ("counts.csv", "shares.csv", "comparisons.csv", "detections.json"),
    "fitness": ("populations.csv", "pictures.csv", "detections.json"),
    "identify": ("calls.csv",),
    "score": ("comparisons.csv",),
    "dynamics": (
        *("movies.csv", "frames.csv", "episodes.csv", "votes.csv", "comparisons.csv", "shifts.csv"),
        *("tracks.parquet", "ctc/", "napari/"),
    ),
}


def expected_results(job: Job, fields: Iterable[str] | None) -> list[str]:
    """As `Output.check_room` takes them. `fields` is None while the fields are still to come.

    A result that is not foreseen here costs no file either: the clash is then found when the run ends.
    """
    recipe = job.recipe
    names = [*_OF_EVERY_ASSAY, *_OF_ASSAY.get(recipe.assay, ())]
    if recipe.assay in ("screen", "dynamics") or getattr(recipe.settings, "masks", False):
        names += ["masks/"] if fields is None else [f"masks/{field}.tif" for field in fields]
    if recipe.assay == "dynamics" and "classifier" not in {*recipe.models, *recipe.on_server}:
        has_controls = any(sample.control for sample in job.sheet.values())
        names += ["classifier/manifest.json", "classifier/scorer.safetensors"] if has_controls else []
    return names
