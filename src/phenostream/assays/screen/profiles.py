"""The features by which cells are scored: a model's codes if there are any, and otherwise all that were measured."""

from functools import lru_cache

import numpy as np

from phenostream.data.objects import Objects
from phenostream.stages.anomaly import CODE


def profile_names(cells: Objects) -> tuple[str, ...]:
    """The codes come after the measured features."""
    return _codes_or_all(cells.feature_names)


def profiles(cells: Objects) -> np.ndarray:
    """(cell, feature), in the order of `profile_names`."""
    return cells.features[:, len(cells.feature_names) - len(profile_names(cells)) :]


@lru_cache(maxsize=8)
def _codes_or_all(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name.startswith(CODE)) or names
