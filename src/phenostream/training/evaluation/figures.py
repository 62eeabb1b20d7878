"""Every figure that `evaluate` gives of a detector."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from phenostream.training.evaluation import scores
from phenostream.training.evaluation.matching import MISSED, SAME_OBJECT_IOU, Scene
from phenostream.training.evaluation.saving import Facts

OUTCOMES = ("correct", "misclassifications", "blind_spots", "hallucinations", "double_counts")
SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, np.inf)}
"""COCO's ranges of a box's area, in pixels."""
DENSITIES = {"up to 20": (0, 20), "21 to 70": (21, 70), "over 70": (71, np.inf)}
"""Ranges of the number of labelled objects in an image."""
_IOU_50 = 0
_IOU_75 = 5


def average_precisions(scenes: Sequence[Scene], classes: list[str], masks: bool) -> Facts:
    """Compute COCO's average precision and recall of boxes or masks: in all, and by class, size and density."""
    matches = [[scene.match(iou, masks) for scene in scenes] for iou in scores.IOUS]
    by_density = {}
    for name, (least, most) in DENSITIES.items():
        chosen = [index for index, scene in enumerate(scenes) if least <= len(scene.true) <= most]
        chosen_matches = [[at_iou[index] for index in chosen] for at_iou in matches]
        by_density[name] = _coco([scenes[index] for index in chosen], chosen_matches)
    return _coco(scenes, matches) | {
        "by_class": {name: _coco(scenes, matches, only_class=number) for number, name in enumerate(classes)},
        "by_size": {name: _coco(scenes, matches, areas) for name, areas in SIZES.items()},
        "by_density": by_density,
    }


def at_thresholds(scenes: Sequence[Scene], classes: list[str], masks: bool) -> Facts:
    """Count Candescence's kinds of error, with precision, recall and F1, at an IoU of 0.5.

    The scenes must hold only the found objects that passed the thresholds.
    """
    matrix = scores.confusion(scenes, len(classes), masks)
    correct = np.diag(matrix)[:-1]
    found = matrix.sum(axis=0)[:-1]
    labelled = matrix.sum(axis=1)[:-1]
    double_counts = 0
    for scene in scenes:
        is_false_positive = scene.match(0.5, masks, by_class=False) == MISSED
        double_counts += int((is_double(scene) & is_false_positive).sum())
    return _rates(correct.sum(), found.sum(), labelled.sum()) | {
        "by_class": {name: _rates(correct[row], found[row], labelled[row]) for row, name in enumerate(classes)},
        "correct": int(correct.sum()),
        "misclassifications": int(matrix[:-1, :-1].sum() - correct.sum()),
        "blind_spots": int(matrix[:, -1].sum()),
        "hallucinations": int(matrix[-1].sum()) - double_counts,
        "double_counts": double_counts,
        "confusion": matrix.tolist(),
    }


def is_double(scene: Scene) -> np.ndarray:
    """Mark the found objects that lie on a labelled one that another has taken. The shape is (found,)."""
    pairs = scene.match(0.5, by_class=False)
    taken = pairs[pairs >= 0]
    lies_on_taken = (scene.box_ious[:, taken] >= SAME_OBJECT_IOU).any(axis=1)
    return lies_on_taken & (pairs < 0)


def compare_accuracy(one: Facts, other: Facts) -> Facts:
    """Run Candescence's χ² test of correct against incorrect predictions, on two results of `at_thresholds`."""
    errors = OUTCOMES[1:]
    table = np.array([[counts["correct"], sum(counts[error] for error in errors)] for counts in (one, other)])
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    chi2 = float(((table - expected) ** 2 / np.maximum(expected, 1e-12)).sum())
    return {"table": table.tolist(), "chi2": chi2, "p_value": float(chdtrc(1, chi2))}


def _coco(
    scenes: Sequence[Scene],
    matches: list[list[np.ndarray]],
    areas: tuple[float, float] = scores.ANY_SIZE,
    only_class: int | None = None,
) -> Facts:
    """`matches` holds the results of `Scene.match`, by IoU and then by scene."""
    rankings = []
    for at_iou in matches:
        by_class = scores.rankings(scenes, at_iou, areas)
        rankings.append([ranking for number, ranking in by_class.items() if only_class in (None, number)])
    if not rankings[_IOU_50]:
        return {"objects": 0}
    precision = np.array([[ranking.average_precision for ranking in at_iou] for at_iou in rankings])
    recall = np.array([[ranking.recall for ranking in at_iou] for at_iou in rankings])
    return {
        "objects": sum(ranking.labelled for ranking in rankings[_IOU_50]),
        "ap": float(precision.mean()),
        "ap50": float(precision[_IOU_50].mean()),
        "ap75": float(precision[_IOU_75].mean()),
        "recall": float(recall.mean()),
        "recall50": float(recall[_IOU_50].mean()),
    }


def _rates(correct: int, found: int, labelled: int) -> Facts:
    return {
        "precision": _ratio(correct, found),
        "recall": _ratio(correct, labelled),
        "f1": _ratio(2 * correct, found + labelled),
    }


def _ratio(part: int, total: int) -> float | None:
    return float(part / total) if total else None
