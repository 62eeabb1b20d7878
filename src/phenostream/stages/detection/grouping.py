"""From the network's maps to objects. Each pixel predicts its object's box, and pixels that agree are one object.

`models.maps` describes the maps. A cell here is one position in them, which covers `STRIDE` pixels each way.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, softmax

from phenostream.data.boxes import box_iou
from phenostream.data.masks import Mask
from phenostream.models.maps import CLASSES, OBJECT, QUALITY, REACH, SIDES, STRIDE

_FAINTEST = -3.0
_IN_MASK = -0.85
"""The least object logit at which a cell takes part, for a model without masks and for one with them."""
_LEAST_IOU = 0.15
"""A cell never joins an object whose box overlaps the cell's own prediction by less."""
_OUTWARDS = (-1, -1, 1, 1)
"""The direction in which each of x0, y0, x1 and y1 lies from the inside of a box."""


@dataclass(frozen=True)
class Groups:
    """The objects in one set of maps."""

    boxes: np.ndarray
    """(object, 4) as x0, y0, x1, y1 in pixels of the network's input."""
    confidence: np.ndarray
    probabilities: np.ndarray
    """(object, class)."""
    cells: list[np.ndarray]
    """For each object, the (y, x) of the cells of its mask."""


def suppress(boxes: np.ndarray, scores: np.ndarray, iou: float) -> np.ndarray:
    """The indices that non-maximum suppression keeps, best first. `boxes` is (box, 4) as x0, y0, x1, y1."""
    corners_and_sizes = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1).astype(np.float64)
    kept = cv2.dnn.NMSBoxes(corners_and_sizes, scores.astype(np.float32), 0.0, iou)
    return np.array(kept, int).ravel()


def group_pixels(maps: np.ndarray, has_masks: bool, same_object: float = 0.5) -> Groups:
    """The objects in (layer, channel, y, x) maps. Boxes whose IoU is above `same_object` are taken for one."""
    layers, _, height, width = maps.shape
    layer, y, x = np.nonzero(maps[:, OBJECT] > (_IN_MASK if has_masks else _FAINTEST))
    outputs = maps[layer, :, y, x]
    centres = (np.stack([x, y, x, y], 1).astype(np.float32) + 0.5) * STRIDE
    to_sides = np.exp(outputs[:, SIDES].clip(-4, 6)) * (REACH * np.array(_OUTWARDS, np.float32))
    boxes = centres + to_sides
    scores = expit(outputs[:, OBJECT]) * expit(outputs[:, QUALITY])
    cell_at = np.full((layers, height, width), -1, np.int32)
    cell_at[layer, y, x] = np.arange(len(y))

    # Each object starts as the box of a local maximum of the first layer's scores.
    in_front = layer == 0
    score_map = np.zeros((height, width), np.float32)
    score_map[y[in_front], x[in_front]] = scores[in_front]
    peaks = np.flatnonzero(in_front & (scores >= cv2.dilate(score_map, None)[y, x]))
    objects = boxes[peaks[suppress(boxes[peaks], scores[peaks], same_object)]]

    # The cells' vote is steadier than any one of them, and brings together seeds that were the same object.
    for is_last_round in (False, True):
        owner, cell, iou = _join(objects, np.ones(len(objects)), boxes, cell_at)
        weights = scores[cell] * iou**3 + 1e-12
        objects = _means(owner, boxes[cell], weights, len(objects))
        if not is_last_round:
            total_weights = np.bincount(owner, weights, len(objects))
            objects = objects[suppress(objects, total_weights, same_object)]

    count = len(objects)
    confidence = _means(owner, scores[cell, None], weights, count)[:, 0]
    probabilities = outputs[:0, CLASSES]
    if len(cell):
        probabilities = _means(owner, softmax(outputs[cell, CLASSES], axis=1), weights, count)
        if has_masks:
            confidence *= _filled_share(objects, owner, centres[cell])
        else:
            confidence = np.zeros(count, np.float32)
            np.maximum.at(confidence, owner, scores[cell] * iou)
    if has_masks:
        # A doubtful object keeps only the cells that clearly prefer it, and a cell in doubt joins both objects.
        owner, cell, _ = _join(objects, confidence**0.2, boxes, cell_at, nearly=0.75)

    order = np.argsort(owner, kind="stable")
    places = np.stack([y, x])[:, cell[order]]
    boundaries = np.searchsorted(owner[order], np.arange(1, count))
    return Groups(objects, confidence, probabilities, np.split(places, boundaries, axis=1))


def _filled_share(objects: np.ndarray, owner: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """From 0 to 1, how well each object's cells fill out its box. A scrap of another object's cells does not."""
    # With x0 and y0 negated, one maximum finds all four sides.
    extents = np.full((len(objects), 4), -1e6, np.float32)
    np.maximum.at(extents, owner, centres * np.array(_OUTWARDS, np.float32) + STRIDE / 2)
    return np.minimum(box_iou(extents * _OUTWARDS, objects) / 0.65, 1)


def _means(owner: np.ndarray, values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """From (cell, column) values to their weighted (object, column) means."""
    sums = np.stack([np.bincount(owner, column * weights, count) for column in values.T], axis=1)
    total_weights = np.maximum(np.bincount(owner, weights, count), 1e-20)
    return (sums / total_weights[:, None]).astype(np.float32)


def _join(
    objects: np.ndarray, pull: np.ndarray, boxes: np.ndarray, cell_at: np.ndarray, nearly: float = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gives each cell to the objects whose IoU with its predicted box, times their `pull`, is `nearly` the best.

    Returns the object, the cell and the IoU of each such pair.
    """
    owner, cell = _cells_around(objects, cell_at)
    iou = box_iou(objects[owner], boxes[cell])
    claim = iou * pull[owner]
    best_claim = np.zeros(len(boxes))
    np.maximum.at(best_claim, cell, claim)
    chosen = (claim >= nearly * best_claim[cell]) & (iou > _LEAST_IOU)
    return owner[chosen], cell[chosen], iou[chosen]


def _cells_around(objects: np.ndarray, cell_at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of every pair of an object and a cell that lies in its box or just beside it.

    `cell_at` is (layer, y, x), with -1 where no cell takes part.
    """
    _, height, width = cell_at.shape
    limit = np.array([width, height])
    starts = np.clip(np.floor(objects[:, :2] / STRIDE) - 1, 0, limit).astype(int)
    ends = np.clip(np.ceil(objects[:, 2:] / STRIDE) + 1, 0, limit).astype(int)
    sizes = ends - starts
    areas = sizes.prod(1)
    owner = np.repeat(np.arange(len(objects)), areas)
    index_in_box = np.arange(areas.sum()) - np.repeat(np.cumsum(areas) - areas, areas)
    down, across = np.divmod(index_in_box, sizes[owner, 0])
    cell = cell_at[:, starts[owner, 1] + down, starts[owner, 0] + across]
    takes_part = cell >= 0
    _, position = np.nonzero(takes_part)
    return owner[position], cell[takes_part]


def draw_masks(
    maps: np.ndarray, groups: Groups, rows: np.ndarray, origin: np.ndarray, scale: float, shape: tuple[int, ...]
) -> list[Mask | None]:
    """The masks of the objects `rows` in an image of `shape` (y, x), with None for one that has no pixel there.

    The maps were made from that image enlarged by `scale`, and start at its point `origin` (x, y).
    """
    probability = expit(maps[0, OBJECT])
    fringe = np.where(maps[0, OBJECT] > _IN_MASK, 0, probability)
    cells_per_pixel = scale / STRIDE
    origin_x, origin_y = origin
    masks: list[Mask | None] = []
    for row in rows:
        # In cells: the object's own probabilities, and the faint fringe that belongs to no object.
        x0, y0 = np.maximum(groups.boxes[row, :2] // STRIDE - 2, 0).astype(int)
        x1, y1 = (groups.boxes[row, 2:] // STRIDE + 4).astype(int)
        y, x = groups.cells[row]
        soft_mask = fringe[y0:y1, x0:x1].copy()
        soft_mask[y - y0, x - x0] = probability[y, x]

        # In pixels: the part of the image that those cells cover.
        left = max(0, int(origin_x + x0 / cells_per_pixel))
        top = max(0, int(origin_y + y0 / cells_per_pixel))
        right = min(shape[1], int(origin_x + (x0 + soft_mask.shape[1]) / cells_per_pixel + 1))
        bottom = min(shape[0], int(origin_y + (y0 + soft_mask.shape[0]) / cells_per_pixel + 1))
        if right <= left or bottom <= top or not soft_mask.size:
            masks.append(None)
            continue

        shift_x = (left + 0.5 - origin_x) * cells_per_pixel - 0.5 - x0
        shift_y = (top + 0.5 - origin_y) * cells_per_pixel - 0.5 - y0
        to_cells = np.array([[cells_per_pixel, 0, shift_x], [0, cells_per_pixel, shift_y]])
        size = (right - left, bottom - top)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(soft_mask, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        # The threshold follows the object's own peak, or a faint one would shrink to its centre.
        threshold = 0.42 * probability[y, x].max(initial=0.3)
        masks.append(Mask.trimmed(left, top, pixels > threshold))
    return masks
