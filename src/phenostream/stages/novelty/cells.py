"""Scoring measured cells against control cells."""

from collections.abc import Sequence

import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.objects import Objects
from phenostream.stages.novelty.methods import METHODS
from phenostream.stages.novelty.scorer import Scorer, fit_scorer

FEWEST_CELLS = 10


def fit_reference(controls: Objects | Sequence[Objects], scorer: str = "knn", control_outliers: float = 0.05) -> Scorer:
    """What is normal, from the whole cells of one or more fields that have been through `measure_features`.

    `scorer` is `knn`, `mahalanobis`, `kde`, `svm` or `simca`. `control_outliers` is the share of the controls that is
    expected to be abnormal. Score other cells than these: a fit's own cells look more normal than they are.
    """
    fields = [each for each in ([controls] if isinstance(controls, Objects) else controls) if len(each)]
    if scorer not in METHODS:
        raise InputError(f"the scorer {scorer} is not one of: {', '.join(METHODS)}")
    if not 0 < control_outliers <= 0.3:
        raise InputError(f"control_outliers {control_outliers} is not a fraction above 0 and up to 0.3")
    if sum(each.is_usable.sum() for each in fields) < FEWEST_CELLS:
        raise InputError(f"a fit needs at least {FEWEST_CELLS} whole cells")
    names = fields[0].feature_names
    cells = np.concatenate([_usable_features(each, names) for each in fields])
    return fit_scorer(scorer, names, cells, control_outliers)


def score(objects: Objects, reference: Scorer) -> Objects:
    """With each cell's `score`, its distance from `fit_reference`'s controls. It is NaN on the border."""
    scores = np.full(len(objects), np.nan, np.float32)
    if objects.is_usable.any():
        scores[objects.is_usable] = reference.score(_usable_features(objects, reference.names))
    return objects.with_columns(score=scores)


def _usable_features(objects: Objects, names: tuple[str, ...]) -> np.ndarray:
    if not objects.feature_names:
        raise InputError("the objects have no features; pass them through `measure_features` first")
    if objects.feature_names != names:
        raise InputError("the objects' features are not the controls'; measure the same channels in both")
    return objects.features[objects.is_usable]
