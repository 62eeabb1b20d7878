"""From the network's maps to objects. Each pixel predicts its object's box, and pixels that agree are one object.

`models.maps` describes the maps.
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


@dataclass(frozen=True)
class Groups:
    boxes: np.ndarray
    confidence: np.ndarray
    probabilities: np.ndarray
    """(object, class)."""
    cells: list[np.ndarray]
    """For each object, the (y, x) of the cells of its mask."""


def suppress(boxes: np.ndarray, scores: np.ndarray, iou: float) -> np.ndarray:
    """The indices that non-maximum suppression keeps, best first."""
    sized = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1).astype(np.float64)
    return np.array(cv2.dnn.NMSBoxes(sized, scores.astype(np.float32), 0.0, iou), int).ravel()


def group_pixels(maps: np.ndarray, has_masks: bool, same_object: float = 0.5) -> Groups:
    layers, _, height, width = maps.shape
    layer, y, x = np.nonzero(maps[:, OBJECT] > (_IN_MASK if has_masks else _FAINTEST))
    cells = maps[layer, :, y, x]
    centres = (np.stack([x, y, x, y], 1).astype(np.float32) + 0.5) * STRIDE
    boxes = centres + np.exp(cells[:, SIDES].clip(-4, 6)) * np.array([-REACH, -REACH, REACH, REACH], np.float32)
    scores = expit(cells[:, OBJECT]) * expit(cells[:, QUALITY])
    index = np.full((layers, height, width), -1, np.int32)
    index[layer, y, x] = np.arange(len(y))

    picture = np.zeros((height, width), np.float32)
    picture[y[layer == 0], x[layer == 0]] = scores[layer == 0]
    peaks = np.flatnonzero((layer == 0) & (scores >= cv2.dilate(picture, None)[y, x]))
    seeds = boxes[peaks[suppress(boxes[peaks], scores[peaks], same_object)]]
    # The pixels' vote is steadier than any one of them, and brings together seeds that were the same object.
    for last in (False, True):
        group, cell, agreement = _join(seeds, np.ones(len(seeds)), boxes, index)
        weights = scores[cell] * agreement**3 + 1e-12
        totals = np.bincount(group, weights, len(seeds))
        seeds = _means(group, boxes[cell], weights, len(seeds))
        if not last:
            seeds = seeds[suppress(seeds, totals, same_object)]

    confidence = _means(group, scores[cell, None], weights, len(seeds))[:, 0]
    if has_masks and len(cell):
        # An object's pixels fill out the box that they predict. A scrap of another object's do not.
        reach = np.full((len(seeds), 4), -1e6, np.float32)
        np.maximum.at(reach, group, centres[cell] * np.array([-1, -1, 1, 1], np.float32) + STRIDE / 2)
        confidence *= np.minimum(box_iou(reach * (-1, -1, 1, 1), seeds) / 0.65, 1)
    elif len(cell):
        best = np.zeros(len(seeds), np.float32)
        np.maximum.at(best, group, scores[cell] * agreement)
        confidence = best
    probabilities = (
        _means(group, softmax(cells[cell, CLASSES], axis=1), weights, len(seeds)) if len(cell) else cells[:0, CLASSES]
    )
    if has_masks:
        # A doubtful object keeps only the pixels that clearly prefer it, and a pixel in doubt joins both objects.
        group, cell, _ = _join(seeds, confidence**0.2, boxes, index, nearly=0.75)
    order = np.argsort(group, kind="stable")
    places = np.stack([y, x])[:, cell[order]]
    return Groups(
        seeds,
        confidence,
        probabilities,
        np.split(places, np.searchsorted(group[order], np.arange(1, len(seeds))), axis=1),
    )


def _means(group: np.ndarray, values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    sums = np.stack([np.bincount(group, column * weights, count) for column in values.T], axis=1)
    return (sums / np.maximum(np.bincount(group, weights, count), 1e-20)[:, None]).astype(np.float32)


def _join(
    seeds: np.ndarray, pull: np.ndarray, boxes: np.ndarray, index: np.ndarray, nearly: float = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(seed, cell, IoU) for each cell and the seeds around it whose IoU times `pull` is `nearly` the best."""
    limit = np.array(index.shape[:0:-1])
    low = np.clip(np.floor(seeds[:, :2] / STRIDE) - 1, 0, limit).astype(int)
    size = np.clip(np.ceil(seeds[:, 2:] / STRIDE) + 1, 0, limit).astype(int) - low
    counts = size.prod(1)
    seed = np.repeat(np.arange(len(seeds)), counts)
    down, across = np.divmod(np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts), size[seed, 0])
    cell = index[:, low[seed, 1] + down, low[seed, 0] + across]
    seed, cell = seed[np.nonzero(cell >= 0)[1]], cell[cell >= 0]
    agreement = box_iou(seeds[seed], boxes[cell])
    best, claim = np.zeros(len(boxes)), agreement * pull[seed]
    np.maximum.at(best, cell, claim)
    chosen = (claim >= nearly * best[cell]) & (agreement > 0.15)
    return seed[chosen], cell[chosen], agreement[chosen]


def draw_masks(
    maps: np.ndarray, groups: Groups, rows: np.ndarray, origin: np.ndarray, scale: float, shape: tuple[int, ...]
) -> list[Mask | None]:
    """These objects' masks in an image of `shape`. The maps start at its point `origin`, enlarged by `scale`."""
    inside = expit(maps[0, OBJECT])
    fringe = np.where(maps[0, OBJECT] > _IN_MASK, 0, inside)
    step = scale / STRIDE
    masks: list[Mask | None] = []
    for row in rows:
        x0, y0 = np.maximum(groups.boxes[row, :2] // STRIDE - 2, 0).astype(int)
        x1, y1 = (groups.boxes[row, 2:] // STRIDE + 4).astype(int)
        soft, (y, x) = fringe[y0:y1, x0:x1].copy(), groups.cells[row]
        soft[y - y0, x - x0] = inside[y, x]
        left, top = (max(0, int(start + cell / step)) for start, cell in zip(origin, (x0, y0), strict=True))
        width = min(shape[1], int(origin[0] + (x0 + soft.shape[1]) / step + 1)) - left
        height = min(shape[0], int(origin[1] + (y0 + soft.shape[0]) / step + 1)) - top
        move = [
            [step, 0, (left + 0.5 - origin[0]) * step - 0.5 - x0],
            [0, step, (top + 0.5 - origin[1]) * step - 0.5 - y0],
        ]
        if min(width, height, soft.size) <= 0:
            masks.append(None)
            continue
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(soft, np.array(move), (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        # Against the object's own peak, or a faint one would shrink to its centre.
        masks.append(Mask.trimmed(left, top, pixels > 0.42 * inside[y, x].max(initial=0.3)))
    return masks
