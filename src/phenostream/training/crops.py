"""Random crops of the training images, with what the network should say of each cell."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from phenostream.data.boxes import box_overlap
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects
from phenostream.models.maps import LAYERS, STRIDE
from phenostream.stages.detection.spec import DetectorSpec

CORE = 0.55
"""An object that has only a box is taught in this central part of it."""


@dataclass(frozen=True)
class Picture:
    """A training image at the network's scale, with its objects in the original's pixels."""

    name: str
    planes: np.ndarray
    scale: float
    objects: Objects
    ignored: np.ndarray

    @cached_property
    def crowding(self) -> np.ndarray:
        """A weight for each object: 1, or 5 where its mask lies against another's. Those are the ones to learn from."""
        masks, weights = self.objects.masks, np.ones(len(self.objects))
        grown = self.objects.boxes + np.array([-1, -1, 1, 1])
        for row, mask in enumerate(masks):
            near = [masks[i] for i in np.flatnonzero(box_overlap(grown[row], grown)) if i != row] if mask else []
            if mask and any(near):
                halo = Mask(mask.x - 1, mask.y - 1, cv2.dilate(np.pad(mask.pixels, 1).view(np.uint8), None) > 0)
                weights[row] += 4 * any(halo.shared_pixels(other) for other in near if other)
        return weights


@dataclass(frozen=True)
class Target:
    """Each is (layer, y, x), with a last axis of 4 for the boxes."""

    cover: np.ndarray
    """How much of the cell is in an object, or -1 where that is not known."""
    weight: np.ndarray
    """Of the cell's box and class. Negative where only a box is known, in which the network must find the object."""
    boxes: np.ndarray
    classes: np.ndarray


class Cropper:
    def __init__(self, spec: DetectorSpec, pictures: list[Picture], rng: np.random.Generator) -> None:
        self._spec, self._rng = spec, rng
        self.side = int(np.clip(-(-1.5 * spec.longest // 32) * 32, 128, 384))
        totals = np.bincount(np.concatenate([each.objects.classes for each in pictures]), minlength=len(spec.classes))
        self._rarity = 1 / np.sqrt(np.maximum(totals, 1))

    def draw(self, picture: Picture) -> tuple[np.ndarray, Target]:
        move = self._placement(picture)
        # OpenCV puts a pixel's centre at its index, where boxes put its corner.
        centred = np.column_stack([move[:, :2], move[:, 2] + move[:, :2].sum(1) / 2 - 0.5])
        size = (self.side, self.side)
        planes = np.stack([cv2.warpAffine(plane.astype(np.float32), centred, size) for plane in picture.planes])
        move[:, :2] *= picture.scale
        return self._relight(planes), make_target(picture, move, self.side, self._spec.masks)

    def _placement(self, picture: Picture) -> np.ndarray:
        rng, objects = self._rng, picture.objects
        spread = (0.8 if rng.random() < 0.2 else 0.3) if self._spec.finds_its_scale else 0.15
        zoom = np.exp(rng.uniform(-spread, spread) + rng.uniform(-0.08, 0.08, 2)) * (1, rng.choice([-1, 1]))
        # A box cannot be turned by any angle, and stay tight.
        angle = rng.uniform(0, 2 * np.pi) if all(objects.masks) and rng.random() < 0.6 else rng.integers(4) * np.pi / 2
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom
        extent = np.array(picture.planes.shape[:0:-1])
        centre = rng.uniform(0, extent)
        if len(objects) and rng.random() < 0.85:
            odds = self._rarity[objects.classes] * picture.crowding
            box = objects.boxes[rng.choice(len(objects), p=odds / odds.sum())] * picture.scale
            centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.3, 0.3, 2) * self.side
        margin = np.minimum(self.side / 2 / np.abs(zoom), extent / 2)
        return np.column_stack([linear, self.side / 2 - linear @ np.clip(centre, margin, extent - margin)])

    def _relight(self, planes: np.ndarray) -> np.ndarray:
        rng, channels = self._rng, len(self._spec.channels)
        # Brightness may be what tells classes apart, so it varies less with several, and not at all against the noise.
        strength = 1.0 if self._spec.finds_its_scale else 0.4
        relative = planes[:channels]
        if rng.random() < 0.25 * strength:
            sigma = rng.uniform(0.5, 1.3)
            relative[:] = [cv2.GaussianBlur(plane, (0, 0), sigma) for plane in relative]
        relative *= np.exp(strength * (rng.uniform(-0.7, 0.4) + rng.uniform(-0.2, 0.2, (channels, 1, 1))))
        ramp = np.linspace(-1, 1, self.side) * rng.normal(0, 0.1 * strength)
        relative += ramp + rng.normal(0, 0.1 * strength, (channels, 1, 1))
        if rng.random() < 0.4 * strength:
            grain = cv2.GaussianBlur(rng.standard_normal(planes.shape[1:], np.float32), (0, 0), rng.uniform(0.2, 1.2))
            relative += grain * (rng.uniform(0, 0.2) / grain.std())
        return planes


def _moved(boxes: np.ndarray, move: np.ndarray) -> np.ndarray:
    corners = boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ move[:, :2].T + move[:, 2]
    return np.concatenate([corners.min(1), corners.max(1)], axis=1)


def make_target(picture: Picture, move: np.ndarray, side: int, with_masks: bool) -> Target:
    cells = side // STRIDE
    shape = (LAYERS, cells, cells)
    target = Target(np.zeros(shape, "f4"), np.zeros(shape, "f4"), np.zeros((*shape, 4), "f4"), np.zeros(shape, "i8"))
    claim, unknown = np.zeros(shape, np.float32), np.zeros(shape[1:], bool)
    objects = picture.objects
    boxes = _moved(objects.boxes, move)
    windows = np.clip(np.concatenate([boxes[:, :2] // STRIDE, boxes[:, 2:] // STRIDE + 1], axis=1), 0, cells).astype(
        int
    )
    for row in np.flatnonzero((windows[:, 2:] > windows[:, :2]).all(1)):
        x0, y0, x1, y1 = windows[row].tolist()
        here, box, sign = (slice(y0, y1), slice(x0, x1)), np.clip(boxes[row], 0, side), 1
        if with_masks and (mask := objects.masks[row]):
            cover, box = _moved_mask(mask, move, windows[row])
            target.cover[0][here] += cover
            strength = cover * (cover > 0.25)
        elif with_masks:
            unknown[here], sign = True, -1
            strength = np.full((y1 - y0, x1 - x0), 0.2 / (1 + objects.sizes[row]), np.float32)
        else:
            strength = _core(box, windows[row])
            if np.prod(box[2:] - box[:2]) < 0.25 * np.prod(boxes[row, 2:] - boxes[row, :2]):
                unknown[here] = True  # So little of it shows that a labeller might have left it out.
                continue
            np.maximum(target.cover[0][here], np.minimum(3 * strength, 1), out=target.cover[0][here])
            strength = (strength > 0) * (strength + 1 / (1 + objects.sizes[row] * picture.scale / 8))
        if not (area := np.count_nonzero(strength)):
            continue
        # The stronger claim takes the first layer, and pushes the one that was there down to the second.
        first = strength > claim[0][here]
        second = ~first & (strength > claim[1][here])
        for array, value in (
            (target.boxes, box),
            (target.classes, objects.classes[row]),
            (target.weight, sign / area**0.7),
        ):
            array[1][here][first] = array[0][here][first]
            array[0][here][first], array[1][here][second] = value, value
        claim[1][here] = np.maximum(claim[1][here], np.minimum(claim[0][here], strength))
        claim[0][here] = np.maximum(claim[0][here], strength)

    for x0, y0, x1, y1 in np.clip(_moved(picture.ignored, move) / STRIDE + (0, 0, 1, 1), 0, cells).astype(int):
        unknown[y0:y1, x0:x1] = True
    # Two neighbours that each cover part of a cell do not overlap there.
    target.cover[1] = np.clip(target.cover[0] - 1, 0, 1) if with_masks else claim[1] > 0
    target.weight[1] *= target.cover[1] > 0.5
    np.minimum(target.cover, 1, out=target.cover)
    target.cover[:, unknown & (target.cover[0] < 0.5)] = -1
    return target


def _moved_mask(mask: Mask, move: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of each cell of the window that the mask covers, and the box of what shows."""
    x0, y0, x1, y1 = window * STRIDE
    local = np.column_stack(
        [move[:, :2], move[:, :2] @ (mask.x + 0.5, mask.y + 0.5) + move[:, 2] - (x0 + 0.5, y0 + 0.5)]
    )
    fine = cv2.warpAffine(mask.pixels.astype(np.float32), local, (x1 - x0, y1 - y0))
    x, y, width, height = cv2.boundingRect((fine > 0.45).view(np.uint8))
    cover = cv2.resize(fine, window[2:] - window[:2], interpolation=cv2.INTER_AREA) * (width > 0)
    return cover, np.array([x0 + x, y0 + y, x0 + x + width, y0 + y + height], np.float32)


def _core(box: np.ndarray, window: np.ndarray) -> np.ndarray:
    """1 at the box's centre, falling to 0 at the edge of its core."""
    radii = np.maximum(CORE * (box[2:] - box[:2]) / 2, 1.2 * STRIDE)
    x, y = (
        ((np.arange(window[i], window[i + 2]) + 0.5) * STRIDE - (box[i] + box[i + 2]) / 2) / radii[i] for i in (0, 1)
    )
    return np.maximum(1 - x**2 - y[:, None] ** 2, 0).astype(np.float32)
