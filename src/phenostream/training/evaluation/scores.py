"""Average precision, thresholds and the confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenostream.data.boxes import box_area
from phenostream.training.evaluation.matching import MISSED, NEITHER, Scene

IOUS = np.linspace(0.5, 0.95, 10).tolist()
ANY_SIZE = (0.0, np.inf)
_RECALL_LEVELS = np.linspace(0, 1, 101)
_THRESHOLDS_TRIED = np.arange(0.05, 0.9, 0.01)
_FEWEST_FOR_OWN_THRESHOLD = 10


@dataclass(frozen=True)
class Ranking:
    """One class's found objects over all scenes, surest first. Both arrays have the shape (found,)."""

    confidence: np.ndarray
    right: np.ndarray
    """Whether each is a true positive."""
    labelled: int
    """How many objects of the class were labelled."""

    @property
    def recall(self) -> float:
        """The share of the labelled objects that were found."""
        return float(self.right.sum()) / self.labelled

    @property
    def average_precision(self) -> float:
        """COCO's average precision: the mean of the best precision at or beyond each of 101 levels of recall."""
        true_positives = np.cumsum(self.right)
        precision = true_positives / np.arange(1, len(true_positives) + 1)
        best_beyond = np.maximum.accumulate(precision[::-1])[::-1]
        first_reaching = np.searchsorted(true_positives / self.labelled, _RECALL_LEVELS)
        # A level of recall that is never reached has a precision of zero.
        return float(np.append(best_beyond, 0)[first_reaching].mean())


def rankings(
    scenes: Sequence[Scene], matches: Sequence[np.ndarray], areas: tuple[float, float] = ANY_SIZE
) -> dict[int, Ranking]:
    """Rank the found objects of each class that has labelled objects, by the class's number.

    `matches` holds each scene's result of `Scene.match`.
    Only boxes whose area in pixels is within `areas` count, and a true positive goes by its labelled box.
    """
    if not scenes:
        return {}
    found_classes = []
    confidences = []
    true_positives = []
    labelled_classes = []
    for scene, pairs in zip(scenes, matches, strict=True):
        labelled_fits = _has_area(scene.true.boxes, areas)
        is_matched = pairs >= 0
        is_counted = (pairs == MISSED) & _has_area(scene.found.boxes, areas)
        is_counted[is_matched] = labelled_fits[pairs[is_matched]]
        found_classes.append(scene.found.classes[is_counted])
        confidences.append(scene.found.confidence[is_counted])
        true_positives.append(is_matched[is_counted])
        labelled_classes.append(scene.true.classes[labelled_fits])

    surest_first = np.argsort(-np.concatenate(confidences), kind="stable")
    classes = np.concatenate(found_classes)[surest_first]
    confidence = np.concatenate(confidences)[surest_first]
    right = np.concatenate(true_positives)[surest_first]
    numbers, totals = np.unique(np.concatenate(labelled_classes), return_counts=True)
    return {
        int(number): Ranking(confidence[classes == number], right[classes == number], int(total))
        for number, total in zip(numbers, totals, strict=True)
    }


def mean_ap(scenes: Sequence[Scene], ious: Sequence[float] = (0.5,), masks: bool = False) -> float:
    """Average the average precision over classes and IoUs. It is 0 if nothing was labelled."""
    precisions = []
    for iou in ious:
        matches = [scene.match(iou, masks) for scene in scenes]
        precisions += [ranking.average_precision for ranking in rankings(scenes, matches).values()]
    return float(np.mean(precisions)) if precisions else 0.0


def fit_thresholds(scenes: Sequence[Scene], count: int) -> np.ndarray:
    """Choose the least confidence for each of `count` classes, with the shape (count,).

    Each is the middle of the thresholds whose F1 is within 1% of the best, because the peak alone is noisy.
    A class with few labelled objects takes the threshold of all classes together.
    Matching ignores class, so a cell that is split between two classes is still an object worth keeping.
    """
    pairs = np.concatenate([scene.match(0.5, by_class=False) for scene in scenes])
    found_classes = np.concatenate([scene.found.classes for scene in scenes])
    confidence = np.concatenate([scene.found.confidence for scene in scenes])
    labelled_classes = np.concatenate([scene.true.classes for scene in scenes])

    thresholds = np.full(count, _best_threshold(confidence, pairs, len(labelled_classes)))
    totals = np.bincount(labelled_classes, minlength=count)
    for number in range(count):
        if totals[number] >= _FEWEST_FOR_OWN_THRESHOLD:
            of_class = found_classes == number
            thresholds[number] = _best_threshold(confidence[of_class], pairs[of_class], totals[number])
    return thresholds


def confusion(scenes: Sequence[Scene], count: int, masks: bool = False) -> np.ndarray:
    """Count objects by labelled class and found class at an IoU of 0.5, with the shape (count + 1, count + 1).

    The last column holds the false negatives, and the last row the false positives.
    """
    matrix = np.zeros((count + 1, count + 1), int)
    for scene in scenes:
        pairs = scene.match(0.5, masks, by_class=False)
        is_matched = pairs >= 0
        labelled_as = np.full(len(pairs), count)
        labelled_as[is_matched] = scene.true.classes[pairs[is_matched]]
        is_counted = pairs != NEITHER
        np.add.at(matrix, (labelled_as[is_counted], scene.found.classes[is_counted]), 1)
        not_found = np.delete(scene.true.classes, pairs[is_matched])
        matrix[:count, count] += np.bincount(not_found, minlength=count)
    return matrix


def _has_area(boxes: np.ndarray, areas: tuple[float, float]) -> np.ndarray:
    least, most = areas
    area = box_area(boxes)
    return (least <= area) & (area < most)


def _best_threshold(confidence: np.ndarray, pairs: np.ndarray, labelled: int) -> float:
    passes = confidence >= _THRESHOLDS_TRIED[:, None]
    true_positives = passes[:, pairs >= 0].sum(axis=1)
    false_positives = passes[:, pairs == MISSED].sum(axis=1)
    # Matching ignores class, so a class can have more true positives than labelled objects.
    positives = max(labelled, true_positives[0])
    f1 = 2 * true_positives / (true_positives + false_positives + positives)
    return float(np.median(_THRESHOLDS_TRIED[f1 >= 0.99 * f1.max()]))
