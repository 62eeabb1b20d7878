"""Microscope images in, phenotypes out. Research software, not a certified diagnostic device."""

from importlib import import_module
from typing import TYPE_CHECKING

from phenostream.data.errors import InputError as InputError

if TYPE_CHECKING:
    from phenostream.data.field import Field as Field
    from phenostream.data.objects import Objects as Objects
    from phenostream.data.results import Results as Results
    from phenostream.files.fields import as_field as as_field
    from phenostream.files.inspection import inspect as inspect
    from phenostream.files.results import read_results as read_results
    from phenostream.running.functions import AssayFunction
    from phenostream.running.reports import render as render
    from phenostream.running.segmenting import segment as segment
    from phenostream.stages.tracking.linking import link_tracks as link_tracks
    from phenostream.training.functions import *  # noqa: F403
    from phenostream.training.model_functions import *  # noqa: F403
    from phenostream.training.simulation import simulate as simulate
    from phenostream.training.simulation.movies import simulate_movies as simulate_movies

    screen: AssayFunction
    detect: AssayFunction
    fitness: AssayFunction
    identify: AssayFunction
    score: AssayFunction
    dynamics: AssayFunction

__version__ = "0.2.0"

# Loaded on first use, so that `--help` and the worker processes import only what they need.
_HOMES = {
    "Field": "data.field",
    "Objects": "data.objects",
    "Results": "data.results",
    "as_field": "files.fields",
    "inspect": "files.inspection",
    "read_results": "files.results",
    "render": "running.reports",
    "segment": "running.segmenting",
    "link_tracks": "stages.tracking.linking",
    "simulate": "training.simulation",
    "simulate_movies": "training.simulation.movies",
    **{f"train_{kind}": "training.functions" for kind in ("detector", "classifier", "novelty", "autoencoder", "gan")},
    **dict.fromkeys(
        ("evaluate", "morph", "import_mmdet", "export_torchserve", "export_cells"), "training.model_functions"
    ),
}


def __dir__() -> list[str]:
    from phenostream.assays import assay_names

    return sorted(["InputError", "stages", *_HOMES, *assay_names()])


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Each installed assay is a function here."""
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        if name == "stages":
            return import_module(f"{__name__}.stages")
        if name == "torchserve_handler":  # Archives that users keep name it here, where it cannot move.
            return import_module(f"{__name__}.models.networks.handler").torchserve_handler
        if name == "__all__":
            return __dir__()
        if name.startswith("_") or name not in __dir__():
            raise AttributeError(f"module 'phenostream' has no attribute {name!r}")
        return import_module(f"{__name__}.running.functions").assay_function(name)
