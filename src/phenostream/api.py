"""Each command as one Python function."""

from typing import TYPE_CHECKING, Any

from phenostream.assays.screen.settings import Settings
from phenostream.running.start import Options, Place, run_assay

if TYPE_CHECKING:
    from phenostream.results import Results


def screen(
    images: Place,
    platemap: Place,
    *,
    nuclei: str | int | None = None,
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
    settings = Settings(None if nuclei is None else str(nuclei), axes, scorer, control_outliers, fdr)
    models = {"reference": reference, "flat_field": flat_field}
    return run_assay("screen", images, platemap, settings, models, Options(**options))
