"""Microscope images in, phenotypes out. Research software, not a certified diagnostic device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from phenostream.errors import InputError as InputError

if TYPE_CHECKING:
    from phenostream.api.assays import *  # noqa: F403
    from phenostream.api.models import *  # noqa: F403
    from phenostream.api.training import *  # noqa: F403
    from phenostream.images.inspection import inspect as inspect
    from phenostream.results import Results as Results
    from phenostream.results import read_results as read_results
    from phenostream.simulation import simulate as simulate
    from phenostream.simulation.movies import simulate_movies as simulate_movies
    from phenostream.tracking.linking import link_tracks as link_tracks

__version__ = "0.2.0"

# Loaded on first use, so that `--help` and the worker processes import only what they need.
_HOMES = {
    **dict.fromkeys(("screen", "detect", "fitness", "identify", "score", "dynamics"), "api.assays"),
    **dict.fromkeys(("evaluate", "morph", "import_mmdet", "export_torchserve", "export_cells"), "api.models"),
    **{f"train_{kind}": "api.training" for kind in ("detector", "classifier", "novelty", "autoencoder", "gan")},
    **dict.fromkeys(("Results", "read_results"), "results"),
    "inspect": "images.inspection",
    "link_tracks": "tracking.linking",
    "simulate": "simulation",
    "simulate_movies": "simulation.movies",
}
__all__ = ["InputError"]
__all__ += sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phenostream' has no attribute {name!r}")
    return getattr(import_module(f"phenostream.{_HOMES[name]}"), name)
