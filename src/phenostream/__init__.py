"""Microscope images in, phenotypes out. Research software, not a certified diagnostic device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from phenostream.errors import InputError

if TYPE_CHECKING:
    from phenostream.api import detect, evaluate, fitness, import_mmdet, screen, train_detector
    from phenostream.images.inspection import inspect
    from phenostream.results import Results, read_results
    from phenostream.simulation import simulate

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Results",
    "detect",
    "evaluate",
    "fitness",
    "import_mmdet",
    "inspect",
    "read_results",
    "screen",
    "simulate",
    "train_detector",
]

# Loaded on first use, so that `--help` and the worker processes import only what they need.
_HOMES = {
    "inspect": "images.inspection",
    "read_results": "results",
    "Results": "results",
    **dict.fromkeys(("detect", "evaluate", "fitness", "import_mmdet", "screen", "train_detector"), "api"),
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phenostream' has no attribute {name!r}")
    return getattr(import_module(f"phenostream.{_HOMES[name]}"), name)
