"""Average precision, thresholds and the confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenostream.data.boxes import box_area
from phenostream.training.evaluation.matching import MISSED, NEITHER, Scene

IOUS = np.linspace(0.5, 0.95, 10).tolist()
ANY_SIZE = (0.0, np.inf)


@dataclass(frozen=True)
class Ranking:
    """One class's findings over all scenes, surest first."""

    confidence: np.ndarray
    right: np.ndarray
    labelled: int

    @property
    def recall(self) -> float:
        return float(self.right.sum()) / self.labelled

    @property
    def average_precision(self) -> float:
        """COCO's: the best precision at or beyond each of 101 levels of recall."""
        hits = np.cumsum(self.right)
        precision = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
        return float(np.append(precision, 0)[np.searchsorted(hits / self.labelled, np.linspace(0, 1, 101))].mean())


def rankings(
    scenes: Sequence[Scene], matches: Sequence[np.ndarray], areas: tuple[float, float] = ANY_SIZE
) -> dict[int, Ranking]:
    """For each class that has labelled objects whose boxes' areas are in the range."""
    classes, confidence, right, labelled = [], [], [], []
    for scene, pairs in zip(scenes, matches, strict=True):
        true_fits, found_fits = (
            (areas[0] <= (a := box_area(o.boxes))) & (a < areas[1]) for o in (scene.true, scene.found)
        )
        counts = np.where(pairs >= 0, np.append(true_fits, False)[pairs.clip(-1)], (pairs == MISSED) & found_fits)
        classes.append(scene.found.classes[counts])
        confidence.append(scene.found.confidence[counts])
        right.append(pairs[counts] >= 0)
        labelled.append(scene.true.classes[true_fits])
    if not scenes:
        return {}
    order = np.argsort(-np.concatenate(confidence), kind="stable")
    kinds, sure, correct = (np.concatenate(each)[order] for each in (classes, confidence, right))
    totals = zip(*np.unique(np.concatenate(labelled), return_counts=True), strict=True)
    return {int(kind): Ranking(sure[kinds == kind], correct[kinds == kind], int(total)) for kind, total in totals}


def mean_ap(scenes: Sequence[Scene], ious: Sequence[float] = (0.5,), masks: bool = False) -> float:
    each = [
        r.average_precision for iou in ious for r in rankings(scenes, [s.match(iou, masks) for s in scenes]).values()
    ]
    return float(np.mean(each)) if each else 0.0


def fit_thresholds(scenes: Sequence[Scene], count: int) -> np.ndarray:
    """For each class, the middle of the thresholds whose F1 is within 1% of its best. The peak alone is noisy.

    Matching ignores class, so a cell that is split between two classes is still an object worth keeping.
    """
    matches = [scene.match(0.5, by_class=False) for scene in scenes]
    kinds, sure = (np.concatenate([getattr(s.found, name) for s in scenes]) for name in ("classes", "confidence"))
    pairs, labelled = np.concatenate(matches), np.concatenate([scene.true.classes for scene in scenes])
    grid = np.arange(0.05, 0.9, 0.01)

    def best(found: np.ndarray, total: int) -> float:
        right, wrong = ((sure[found & chosen] >= grid[:, None]).sum(1) for chosen in (pairs >= 0, pairs == MISSED))
        f1 = 2 * right / (right + wrong + max(total, right[0]))
        return float(np.median(grid[f1 >= 0.99 * f1.max()]))

    overall = best(pairs != NEITHER, len(labelled))
    totals = np.bincount(labelled, minlength=count)
    return np.array([best(kinds == kind, totals[kind]) if totals[kind] >= 10 else overall for kind in range(count)])


def confusion(scenes: Sequence[Scene], count: int, masks: bool = False) -> np.ndarray:
    """[labelled class, found class]. The last column is objects that were missed, and the last row false findings."""
    matrix = np.zeros((count + 1, count + 1), int)
    for scene in scenes:
        pairs = scene.match(0.5, masks, by_class=False)
        counted = pairs != NEITHER
        np.add.at(matrix, (np.append(scene.true.classes, count)[pairs[counted]], scene.found.classes[counted]), 1)
        matrix[:count, count] += np.bincount(np.delete(scene.true.classes, pairs[pairs >= 0]), minlength=count)
    return matrix
