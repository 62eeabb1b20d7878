"""Boxes: arrays whose last axis is x0, y0, x1, y1 in pixels, end exclusive."""

import numpy as np

Box = tuple[int, int, int, int]


def box_area(boxes: np.ndarray) -> np.ndarray:
    """In square pixels."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area in common, for arrays of boxes that broadcast together."""
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, from 0 to 1, for arrays of boxes that broadcast together."""
    shared = box_overlap(first, second)
    return shared / np.maximum(box_area(first) + box_area(second) - shared, 1e-9)


def box_centres(boxes: np.ndarray) -> np.ndarray:
    """(box, 2) as x, y."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def border_distance(boxes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """In pixels, from each box to the nearest edge of a field of `shape` (height, width)."""
    height, width = shape
    return np.concatenate([boxes[:, :2], (width, height) - boxes[:, 2:]], axis=1).min(1)


def touches_border(boxes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Whether the edge of a field of `shape` (height, width) cuts each box."""
    return border_distance(boxes, shape) < 1.5
