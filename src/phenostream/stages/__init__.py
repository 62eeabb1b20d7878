"""The stages: functions on a `Field` and its `Objects`, which know no file, assay or transport.

Each is loaded on first use, so that a service loads only the stage that it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from phenostream.stages.anomaly.appearance import encode as encode
    from phenostream.stages.anomaly.appearance import score_appearance as score_appearance
    from phenostream.stages.artefacts.avoiding import measure_around_artefacts as measure_around_artefacts
    from phenostream.stages.classification.cells import classify as classify
    from phenostream.stages.classification.votes import vote as vote
    from phenostream.stages.detection.nuclei import find_nuclei as find_nuclei
    from phenostream.stages.detection.segmenting import segment as segment
    from phenostream.stages.features.measuring import measure_features as measure_features
    from phenostream.stages.novelty.cells import fit_reference as fit_reference
    from phenostream.stages.novelty.cells import score as score
    from phenostream.stages.tiling.patches import cut_patches as cut_patches
    from phenostream.stages.tiling.survey import survey_field as survey_field
    from phenostream.stages.tracking.frames import link as link

_HOMES = {
    "survey_field": "tiling.survey",
    "cut_patches": "tiling.patches",
    "segment": "detection.segmenting",
    "find_nuclei": "detection.nuclei",
    "measure_features": "features.measuring",
    "measure_around_artefacts": "artefacts.avoiding",
    "classify": "classification.cells",
    "vote": "classification.votes",
    "encode": "anomaly.appearance",
    "score_appearance": "anomaly.appearance",
    "fit_reference": "novelty.cells",
    "score": "novelty.cells",
    "link": "tracking.frames",
}
_RUN_NETWORKS = ("detection", "classification", "anomaly")
__all__ = sorted(_HOMES)


def preload(stage: str) -> None:
    """Import what a stage such as `detection` needs, so that its first field does not wait for that."""
    if stage in _RUN_NETWORKS:
        import_module("onnxruntime")
    for home in _HOMES.values():
        if home.startswith(f"{stage}."):
            import_module(f"{__name__}.{home}")


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
