"""Every figure that `evaluate` gives of a detector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc

from phenostream.training.evaluation import scores
from phenostream.training.evaluation.matching import MISSED, Scene

OUTCOMES = ("correct", "misclassifications", "blind_spots", "hallucinations", "double_counts")
SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, np.inf)}
DENSITIES = {"up to 20": (0, 20), "21 to 70": (21, 70), "over 70": (71, np.inf)}


def _coco(
    scenes: Sequence[Scene],
    matches: list[list[np.ndarray]],
    areas: tuple[float, float] = scores.ANY_SIZE,
    only: int | None = None,
) -> dict[str, Any]:
    """`matches` is by IoU, then scene."""
    ranked = [
        [r for kind, r in scores.rankings(scenes, each, areas).items() if only in (None, kind)] for each in matches
    ]
    if not ranked[0]:
        return {"objects": 0}
    precision, recall = (
        np.array([[getattr(r, name) for r in row] for row in ranked]) for name in ("average_precision", "recall")
    )
    return {
        "objects": sum(each.labelled for each in ranked[0]),
        "ap": float(precision.mean()),
        "ap50": float(precision[0].mean()),
        "ap75": float(precision[5].mean()),
        "recall": float(recall.mean()),
        "recall50": float(recall[0].mean()),
    }


def average_precisions(scenes: Sequence[Scene], classes: list[str], masks: bool) -> dict[str, Any]:
    matches = [[scene.match(iou, masks) for scene in scenes] for iou in scores.IOUS]
    by_density = {}
    for name, (least, most) in DENSITIES.items():
        chosen = [index for index, scene in enumerate(scenes) if least <= len(scene.true) <= most]
        by_density[name] = _coco([scenes[i] for i in chosen], [[row[i] for i in chosen] for row in matches])
    return _coco(scenes, matches) | {
        "by_class": {name: _coco(scenes, matches, only=kind) for kind, name in enumerate(classes)},
        "by_size": {name: _coco(scenes, matches, areas) for name, areas in SIZES.items()},
        "by_density": by_density,
    }


def at_thresholds(scenes: Sequence[Scene], classes: list[str], masks: bool) -> dict[str, Any]:
    """Candescence's kinds of error, of scenes that hold only what passed the thresholds."""
    matrix = scores.confusion(scenes, len(classes), masks)
    right, found, labelled = np.diag(matrix)[:-1], matrix.sum(0)[:-1], matrix.sum(1)[:-1]
    doubles = sum(
        int((is_double(scene) & (scene.match(0.5, masks, by_class=False) == MISSED)).sum()) for scene in scenes
    )

    def rates(right: int, found: int, labelled: int) -> dict[str, float | None]:
        parts = {"precision": (right, found), "recall": (right, labelled), "f1": (2 * right, found + labelled)}
        return {name: float(top / bottom) if bottom else None for name, (top, bottom) in parts.items()}

    return rates(right.sum(), found.sum(), labelled.sum()) | {
        "by_class": {name: rates(*each) for name, *each in zip(classes, right, found, labelled, strict=True)},
        "correct": int(right.sum()),
        "misclassifications": int(matrix[:-1, :-1].sum() - right.sum()),
        "blind_spots": int(matrix[:, -1].sum()),
        "hallucinations": int(matrix[-1].sum()) - doubles,
        "double_counts": doubles,
        "confusion": matrix.tolist(),
    }


def is_double(scene: Scene) -> np.ndarray:
    """Which found objects lie on a labelled one that another has taken."""
    pairs = scene.match(0.5, by_class=False)
    return (scene.box_ious[:, pairs[pairs >= 0]] >= 0.3).any(1) & (pairs < 0)


def compare_accuracy(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """Candescence's χ² test of correct against incorrect predictions in two data sets."""
    table = np.array([[each["correct"], sum(each[kind] for kind in OUTCOMES[1:])] for each in (one, other)])
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    chi2 = float(((table - expected) ** 2 / np.maximum(expected, 1e-12)).sum())
    return {"table": table.tolist(), "chi2": chi2, "p_value": float(chdtrc(1, chi2))}
