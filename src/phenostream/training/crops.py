"""Random crops of the detector's training images, and what the network should give for each.

The network's maps have one *cell* for every `STRIDE` pixels. A *transform* is a 2×3 affine matrix on (x, y).
"""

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
_TOUCHING_WEIGHT = 5
_UNKNOWN = -1
_LEAST_VISIBLE = 0.25
"""With less of its box in the crop than this, a labeller might have left an object out."""


@dataclass(frozen=True)
class Picture:
    """A training image at the network's scale, with its objects in the original's pixels."""

    name: str
    planes: np.ndarray
    """(plane, y, x)."""
    scale: float
    """What the original was enlarged by."""
    objects: Objects
    ignored: np.ndarray
    """Boxes (n, 4) in which nothing is taught as background."""

    @cached_property
    def crowding(self) -> np.ndarray:
        """A weight for each object: 1, or more where its mask touches another's. Those are the ones to learn from."""
        masks = self.objects.masks
        weights = np.ones(len(self.objects))
        grown_boxes = self.objects.boxes + np.array([-1, -1, 1, 1])
        for row, mask in enumerate(masks):
            if not mask:
                continue
            nearby = np.flatnonzero(box_overlap(grown_boxes[row], grown_boxes))
            neighbours = [masks[other] for other in nearby if other != row]
            if not any(neighbours):
                continue
            dilated = cv2.dilate(np.pad(mask.pixels, 1).view(np.uint8), None) > 0
            halo = Mask(mask.x - 1, mask.y - 1, dilated)
            if any(halo.shared_pixels(neighbour) for neighbour in neighbours if neighbour):
                weights[row] = _TOUCHING_WEIGHT
        return weights


@dataclass(frozen=True)
class Target:
    """The ground truth of one crop. Each array is (layer, y, x), with a last axis of 4 for the boxes."""

    cover: np.ndarray
    """How much of the cell is in an object, or -1 where that is not known."""
    weight: np.ndarray
    """The weight of the cell's box and class in the loss.

    Negative where only a box is known, in which the network must find the object.
    """
    boxes: np.ndarray
    """x0, y0, x1, y1 in the crop's pixels."""
    classes: np.ndarray


class Cropper:
    """Data augmentation: square crops of `side` pixels, placed, turned, zoomed and lit at random."""

    def __init__(self, spec: DetectorSpec, pictures: list[Picture], rng: np.random.Generator) -> None:
        self._spec = spec
        self._rng = rng
        side = np.ceil(1.5 * spec.longest / 32) * 32
        self.side = int(np.clip(side, 128, 384))
        classes = np.concatenate([picture.objects.classes for picture in pictures])
        class_counts = np.bincount(classes, minlength=len(spec.classes))
        self._rarity = 1 / np.sqrt(np.maximum(class_counts, 1))

    def draw(self, picture: Picture) -> tuple[np.ndarray, Target]:
        """A new crop (plane, side, side) in float32, and its ground truth."""
        linear, shift = self._random_placement(picture)
        # OpenCV puts a pixel's centre at its index, where boxes put its corner.
        from_planes = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
        size = (self.side, self.side)
        planes = np.stack([cv2.warpAffine(plane.astype(np.float32), from_planes, size) for plane in picture.planes])
        self._relight(planes)
        from_original = np.column_stack([linear * picture.scale, shift])
        return planes, make_target(picture, from_original, self.side, self._spec.masks)

    def _random_placement(self, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
        """The linear part (2, 2) and the shift (2,) that take the picture's planes to a crop."""
        zoom = self._random_zoom()
        angle = self._random_angle(picture.objects)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = rotation * zoom
        _, height, width = picture.planes.shape
        extent = np.array([width, height])
        margin = np.minimum(self.side / 2 / np.abs(zoom), extent / 2)
        centre = np.clip(self._random_centre(picture, extent), margin, extent - margin)
        return linear, self.side / 2 - linear @ centre

    def _random_zoom(self) -> np.ndarray:
        """Factors for x and y. A negative one mirrors the picture."""
        rng = self._rng
        spread = 0.15
        if self._spec.finds_its_scale:
            spread = 0.8 if rng.random() < 0.2 else 0.3
        log_zoom = rng.uniform(-spread, spread)
        log_stretch = rng.uniform(-0.08, 0.08, 2)
        mirror = np.array([1, rng.choice([-1, 1])])
        return np.exp(log_zoom + log_stretch) * mirror

    def _random_angle(self, objects: Objects) -> float:
        """In radians. A box stays tight only under quarter turns, so any other angle needs masks."""
        if all(objects.masks) and self._rng.random() < 0.6:
            return self._rng.uniform(0, 2 * np.pi)
        return self._rng.integers(4) * np.pi / 2

    def _random_centre(self, picture: Picture, extent: np.ndarray) -> np.ndarray:
        """(x, y), mostly near an object, and more often one of a rare class or one that touches another."""
        rng = self._rng
        objects = picture.objects
        centre = rng.uniform(0, extent)
        if len(objects) and rng.random() < 0.85:
            odds = self._rarity[objects.classes] * picture.crowding
            chosen = rng.choice(len(objects), p=odds / odds.sum())
            box = objects.boxes[chosen] * picture.scale
            centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.3, 0.3, 2) * self.side
        return centre

    def _relight(self, planes: np.ndarray) -> None:
        """Change the focus, gain, background and noise, in place."""
        rng = self._rng
        channels = len(self._spec.channels)
        # Brightness may be what tells classes apart. So it varies less with several classes, and not at all in the
        # later planes, which give it against the noise.
        strength = 1.0 if self._spec.finds_its_scale else 0.4
        relative = planes[:channels]
        if rng.random() < 0.25 * strength:
            sigma = rng.uniform(0.5, 1.3)
            relative[:] = [cv2.GaussianBlur(plane, (0, 0), sigma) for plane in relative]
        log_gain = rng.uniform(-0.7, 0.4)
        channel_log_gains = rng.uniform(-0.2, 0.2, (channels, 1, 1))
        relative *= np.exp(strength * (log_gain + channel_log_gains))
        ramp = np.linspace(-1, 1, self.side) * rng.normal(0, 0.1 * strength)
        offsets = rng.normal(0, 0.1 * strength, (channels, 1, 1))
        relative += ramp + offsets
        if rng.random() < 0.4 * strength:
            white_noise = rng.standard_normal(planes.shape[1:], np.float32)
            grain = cv2.GaussianBlur(white_noise, (0, 0), rng.uniform(0.2, 1.2))
            relative += grain * (rng.uniform(0, 0.2) / grain.std())


def make_target(picture: Picture, transform: np.ndarray, side: int, with_masks: bool) -> Target:
    """The ground truth of a crop of `side` pixels, to which `transform` takes the original image's pixels."""
    cells = side // STRIDE
    painter = _TargetPainter(cells)
    objects = picture.objects
    boxes = _transform_boxes(objects.boxes, transform)
    first_cells = boxes[:, :2] // STRIDE
    end_cells = boxes[:, 2:] // STRIDE + 1
    windows = np.clip(np.concatenate([first_cells, end_cells], axis=1), 0, cells).astype(int)
    in_crop = (windows[:, 2:] > windows[:, :2]).all(1)
    for row in np.flatnonzero(in_crop):
        window = windows[row]
        mask = objects.masks[row]
        visible_box = np.clip(boxes[row], 0, side)
        if with_masks and mask:
            painter.add_mask(window, mask, transform, objects.classes[row])
        elif with_masks:
            painter.add_box_among_masks(window, visible_box, objects.classes[row], objects.sizes[row])
        elif _area(visible_box) < _LEAST_VISIBLE * _area(boxes[row]):
            painter.ignore(window)
        else:
            painter.add_box(window, visible_box, objects.classes[row], objects.sizes[row] * picture.scale)

    ignored = _transform_boxes(picture.ignored, transform) / STRIDE + np.array([0, 0, 1, 1])
    for window in np.clip(ignored, 0, cells).astype(int):
        painter.ignore(window)
    return painter.finish(with_masks)


class _TargetPainter:
    """Draws a `Target` one object at a time. An object's `window` is x0, y0, x1, y1 in cells.

    Each object claims cells with some strength. A cell's first layer goes to the strongest claim, and its second
    layer to the next.
    """

    def __init__(self, cells: int) -> None:
        shape = (LAYERS, cells, cells)
        self._target = Target(
            cover=np.zeros(shape, np.float32),
            weight=np.zeros(shape, np.float32),
            boxes=np.zeros((*shape, 4), np.float32),
            classes=np.zeros(shape, np.int64),
        )
        self._claims = np.zeros(shape, np.float32)
        self._unknown = np.zeros((cells, cells), bool)

    def add_mask(self, window: np.ndarray, mask: Mask, transform: np.ndarray, label: int) -> None:
        cover, box = _transform_mask(mask, transform, window)
        self._target.cover[0][_slices(window)] += cover
        self._claim(window, cover * (cover > 0.25), box, label)

    def add_box_among_masks(self, window: np.ndarray, box: np.ndarray, label: int, size: float) -> None:
        """Which of its cells the object covers is unknown, so its claim is weaker than any mask's."""
        self.ignore(window)
        x0, y0, x1, y1 = window
        strength = np.full((y1 - y0, x1 - x0), 0.2 / (1 + size), np.float32)
        self._claim(window, strength, box, label, sign=-1)

    def add_box(self, window: np.ndarray, box: np.ndarray, label: int, size: float) -> None:
        """For a detector without masks. Where cores overlap, the smaller object has the stronger claim."""
        core = _core(box, window)
        cover = self._target.cover[0][_slices(window)]
        np.maximum(cover, np.minimum(3 * core, 1), out=cover)
        smallness = 1 / (1 + size / 8)
        self._claim(window, (core > 0) * (core + smallness), box, label)

    def ignore(self, window: np.ndarray) -> None:
        self._unknown[_slices(window)] = True

    def finish(self, with_masks: bool) -> Target:
        target = self._target
        if with_masks:
            # Two neighbours that each cover part of a cell do not overlap there.
            target.cover[1] = np.clip(target.cover[0] - 1, 0, 1)
        else:
            target.cover[1] = self._claims[1] > 0
        target.weight[1] *= target.cover[1] > 0.5
        np.minimum(target.cover, 1, out=target.cover)
        target.cover[:, self._unknown & (target.cover[0] < 0.5)] = _UNKNOWN
        return target

    def _claim(self, window: np.ndarray, strength: np.ndarray, box: np.ndarray, label: int, sign: int = 1) -> None:
        area = np.count_nonzero(strength)
        if not area:
            return
        rows, columns = _slices(window)
        claims = self._claims[:, rows, columns]
        takes_first = strength > claims[0]
        takes_second = ~takes_first & (strength > claims[1])
        target = self._target
        weight = sign / area**0.7
        for array, value in ((target.boxes, box), (target.classes, label), (target.weight, weight)):
            first_layer, second_layer = array[:, rows, columns]
            second_layer[takes_first] = first_layer[takes_first]
            first_layer[takes_first] = value
            second_layer[takes_second] = value
        claims[1] = np.maximum(claims[1], np.minimum(claims[0], strength))
        claims[0] = np.maximum(claims[0], strength)


def _slices(window: np.ndarray) -> tuple[slice, slice]:
    x0, y0, x1, y1 = window.tolist()
    return slice(y0, y1), slice(x0, x1)


def _area(box: np.ndarray) -> float:
    return np.prod(box[2:] - box[:2])


def _transform_boxes(boxes: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """The upright boxes (n, 4) around the transformed ones."""
    corners = boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]]
    corners = corners @ transform[:, :2].T + transform[:, 2]
    return np.concatenate([corners.min(1), corners.max(1)], axis=1)


def _transform_mask(mask: Mask, transform: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of each cell of the window that the mask covers, and the box of what shows."""
    x0, y0, x1, y1 = window * STRIDE
    linear = transform[:, :2]
    mask_origin = np.array([mask.x + 0.5, mask.y + 0.5])
    window_origin = np.array([x0 + 0.5, y0 + 0.5])
    to_window = np.column_stack([linear, linear @ mask_origin + transform[:, 2] - window_origin])
    pixels = cv2.warpAffine(mask.pixels.astype(np.float32), to_window, (x1 - x0, y1 - y0))
    x, y, width, height = cv2.boundingRect((pixels > 0.45).view(np.uint8))
    cover = cv2.resize(pixels, window[2:] - window[:2], interpolation=cv2.INTER_AREA)
    box = np.array([x0 + x, y0 + y, x0 + x + width, y0 + y + height], np.float32)
    return cover * (width > 0), box


def _core(box: np.ndarray, window: np.ndarray) -> np.ndarray:
    """For each cell of the window: 1 at the box's centre, falling to 0 at the edge of its core."""
    radius_x, radius_y = np.maximum(CORE * (box[2:] - box[:2]) / 2, 1.2 * STRIDE)
    centre_x, centre_y = (box[:2] + box[2:]) / 2
    x0, y0, x1, y1 = window
    x = ((np.arange(x0, x1) + 0.5) * STRIDE - centre_x) / radius_x
    y = ((np.arange(y0, y1) + 0.5) * STRIDE - centre_y) / radius_y
    return np.maximum(1 - x**2 - y[:, None] ** 2, 0).astype(np.float32)
