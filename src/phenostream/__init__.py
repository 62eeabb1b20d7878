"""Microscope images in, phenotypes out. Research software, not a certified diagnostic device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from phenostream.data.errors import InputError as InputError

if TYPE_CHECKING:
    from phenostream.files.inspection import inspect as inspect
    from phenostream.files.results import Results as Results
    from phenostream.files.results import read_results as read_results
    from phenostream.running.functions import *  # noqa: F403
    from phenostream.stages.tracking.linking import link_tracks as link_tracks
    from phenostream.training.functions import *  # noqa: F403
    from phenostream.training.model_functions import *  # noqa: F403
    from phenostream.training.simulation import simulate as simulate
    from phenostream.training.simulation.movies import simulate_movies as simulate_movies

__version__ = "0.2.0"

# Loaded on first use, so that `--help` and the worker processes import only what they need.
_HOMES = {
    **dict.fromkeys(("screen", "detect", "fitness", "identify", "score", "dynamics"), "running.functions"),
    **dict.fromkeys(
        ("evaluate", "morph", "import_mmdet", "export_torchserve", "export_cells"), "training.model_functions"
    ),
    **{f"train_{kind}": "training.functions" for kind in ("detector", "classifier", "novelty", "autoencoder", "gan")},
    **dict.fromkeys(("Results", "read_results"), "files.results"),
    "inspect": "files.inspection",
    "torchserve_handler": "models.networks.handler",
    "link_tracks": "stages.tracking.linking",
    "simulate": "training.simulation",
    "simulate_movies": "training.simulation.movies",
}
__all__ = ["InputError"]
__all__ += sorted(_HOMES.keys() - {"torchserve_handler"})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phenostream' has no attribute {name!r}")
    return getattr(import_module(f"phenostream.{_HOMES[name]}"), name)
