"""A trained detector: choosing the scale, running tile by tile, and joining the seams."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from phenostream.data.boxes import box_iou
from phenostream.data.errors import InputError
from phenostream.data.objects import Objects
from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.maps import LAYERS, STRIDE
from phenostream.models.network import Network
from phenostream.models.runtime import network_of
from phenostream.stages.detection import grouping
from phenostream.stages.detection.fcos import find_like_mmdet
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.blank import Occupied
from phenostream.stages.tiling.levels import Levels, network_input
from phenostream.stages.tiling.tiles import Box

TILE = 1024
"""In the network's pixels, without the halo."""
GRID = 16
"""The network's coarsest stride. Tiles start on it, so that each sees an object exactly as its neighbour does."""
LEAST_CONFIDENCE = 0.005
_SIGHT = 176
"""No pixel further away than this changes the network's output at a place. It is a multiple of `GRID`."""
_SMALLEST_PIECE = 128
_PROBE = 640
_SEAM = 6
_LARGEST_SCALE = 6.0


@dataclass(frozen=True)
class Detector:
    spec: DetectorSpec
    network: Network

    def thresholds(self, given: float | None = None) -> np.ndarray:
        return np.array([self.spec.thresholds.get(name, 0.5) if given is None else given for name in self.spec.classes])

    def find(
        self,
        pixels: np.ndarray,
        levels: Levels,
        thresholds: np.ndarray,
        *,
        pixel_size_um: float | None = None,
        scale: float | None = None,
        tile: int | None = None,
        masks: bool = True,
    ) -> Objects:
        """Every object that reaches its class's threshold, surest first.

        `tile`, in the image's pixels, makes the network work in smaller pieces. It saves memory and changes no result.
        """
        spec = self.spec
        if spec.family == "mmdet-fcos":
            return find_like_mmdet(spec, self.network, pixels, levels, thresholds)
        if scale is None and pixel_size_um and spec.pixel_size_um and not spec.finds_its_scale:
            scale = spec.scale * pixel_size_um / spec.pixel_size_um
            if not spec.scale / 20 < scale <= max(_LARGEST_SCALE, spec.scale):
                raise InputError(
                    f"its pixels are {pixel_size_um:g} µm, too far from the model's {spec.pixel_size_um:g}"
                )
        look = _Look(self, pixels, levels, tile)
        if scale is None:
            known = pixel_size_um / spec.pixel_size_um if pixel_size_um and spec.pixel_size_um else 1
            scale = look.estimate_scale(min(spec.scale * known, _LARGEST_SCALE)) if spec.finds_its_scale else spec.scale
        return look.everywhere(scale, thresholds, masks and spec.masks)

    def typical_size(self, pixels: np.ndarray, levels: Levels) -> float | None:
        """Of the image's objects, in its pixels. None if it has none."""
        look = _Look(self, pixels, levels)
        evidence, size = look.probe(scale := look.estimate_scale(self.spec.scale))
        return size * self.spec.object_size / scale if evidence else None


@kept_with_model
def load_detector(model: Model) -> Detector:
    return Detector(DetectorSpec.of(model), network_of(model))


def _up(length: float) -> int:
    return max(1, int(-(-length // GRID))) * GRID


class _Look:
    """A detector's work on one image."""

    def __init__(self, detector: Detector, pixels: np.ndarray, levels: Levels, piece: int | None = None) -> None:
        self._spec, self._network, self._pixels, self._levels = detector.spec, detector.network, pixels, levels
        self._piece = piece
        self._occupied = Occupied.of(pixels)
        self._kept: dict[tuple[float, Box], tuple[np.ndarray, grouping.Groups]] = {}

    def _extent(self, scale: float) -> tuple[int, int]:
        return _up(self._pixels.shape[2] * scale), _up(self._pixels.shape[1] * scale)

    def _maps(self, planes: np.ndarray, scale: float) -> np.ndarray:
        """The network's output, (channel, y, x). It is the same whether it is computed whole or in pieces."""
        height, width = planes.shape[1:]
        side = _up(max(self._piece * scale, _SMALLEST_PIECE)) if self._piece else max(height, width)

        def piece(x: int, y: int) -> np.ndarray:
            left, top = max(x - _SIGHT, 0), max(y - _SIGHT, 0)
            seen = planes[None, :, top : y + side + _SIGHT, left : x + side + _SIGHT]
            (maps,) = self._network(np.ascontiguousarray(seen))[0]
            row, column, count = (length // STRIDE for length in (y - top, x - left, side))
            return maps[:, row : row + count, column : column + count]

        if side >= max(height, width):
            return self._network(planes[None])[0][0]
        return np.block([[piece(x, y) for x in range(0, width, side)] for y in range(0, height, side)])

    def _groups(self, scale: float, window: Box) -> tuple[np.ndarray, grouping.Groups]:
        if (scale, window) in self._kept:
            return self._kept[scale, window]
        if self._occupied.touches(np.array(window) / scale):
            planes = network_input(self._pixels, self._levels, scale, window, self._spec.with_brightness)
            maps = self._maps(planes, scale)
        else:
            maps = np.full((LAYERS * (6 + len(self._spec.classes)), 1, 1), -10, np.float32)
        # Cells that lie past the image's edge saw only padding.
        height, width = (np.array(self._pixels.shape[1:]) * scale - window[1::-1]) / STRIDE + 0.5
        maps = maps.reshape(LAYERS, -1, *maps.shape[1:])[..., : max(1, int(height)), : max(1, int(width))]
        return maps, grouping.group_pixels(maps, self._spec.masks, self._spec.same_object)

    def probe(self, scale: float) -> tuple[float, float]:
        """How much of the view is sure objects of about the trained size, and their median size against that size."""
        window = self._busiest_window(scale)
        _, groups = self._kept[scale, window] = self._groups(scale, window)
        sizes = np.sqrt(np.prod(groups.boxes[:, 2:] - groups.boxes[:, :2], axis=1)) / self._spec.object_size
        weights = groups.confidence**6 * (groups.confidence > 0.3) * (sizes > 0.3) * (sizes < 3)
        if not weights.any():
            return 0.0, 1.0
        order = np.argsort(sizes)
        median = sizes[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]
        viewed = np.prod(np.minimum(np.subtract(window[2:], window[:2]), np.array(self._pixels.shape[:0:-1]) * scale))
        return float(weights @ sizes**2 / viewed), float(median)

    def _busiest_window(self, scale: float) -> Box:
        width, height = self._extent(scale)
        if max(width, height) <= TILE:
            return 0, 0, width, height

        def detail(corner: tuple[int, int]) -> float:
            left, top, side = (int(value / scale) for value in (*corner, _PROBE))
            return float(
                self._pixels[:, top : top + side : 1 + side // 64, left : left + side : 1 + side // 64]
                .std((1, 2))
                .sum()
            )

        starts = (
            np.linspace(0, max(0, n - _PROBE), min(8, -(-n // _PROBE))).astype(int).tolist() for n in (width, height)
        )
        x, y = max(product(*starts), key=detail)
        return x, y, min(x + _PROBE, width), min(y + _PROBE, height)

    def estimate_scale(self, expected: float) -> float:
        """Of a few scales, take the one at which the network is surest of most, and correct it by what it found."""
        scales = [s for s in (expected, expected / 2.5, expected / 6) if s == expected or min(self._extent(s)) > GRID]
        evidence = {scale: self.probe(scale) for scale in scales}
        if evidence[expected][1] < 0.7 or not evidence[expected][0]:
            closer = min(2.5 * expected, _LARGEST_SCALE)
            evidence[closer] = self.probe(closer)
        scale = max(evidence, key=lambda each: evidence[each][0])
        size = evidence[scale][1]
        for _ in range(2):
            if 0.82 < size < 1.25 or scale == _LARGEST_SCALE:
                break
            scale = min(scale / size, _LARGEST_SCALE)
            size = self.probe(scale)[1]
        return scale

    def everywhere(self, scale: float, thresholds: np.ndarray, masks: bool) -> Objects:
        width, height = self._extent(scale)
        step, halo = TILE, _up(max(96, 0.6 * self._spec.longest + 48))
        parts, doubtful = [], []
        for y, x in product(range(0, height, step), range(0, width, step)):
            window = max(x - halo, 0), max(y - halo, 0), min(x + step + halo, width), min(y + step + halo, height)
            maps, groups = self._groups(scale, window)
            boxes = groups.boxes + window[:2] * 2
            centres = np.clip((boxes[:, :2] + boxes[:, 2:]) / 2, 0, (width - 1, height - 1))
            depth = np.minimum(centres - (x, y), (x + step, y + step) - centres).min(1)
            classes = groups.probabilities.argmax(1)
            least = np.maximum(thresholds[classes], LEAST_CONFIDENCE)
            rows = np.flatnonzero((depth > -_SEAM) & (groups.confidence >= least))
            found = Objects(
                np.clip(boxes[rows] / scale, 0, self._pixels.shape[:0:-1] * 2).astype(np.float32),
                classes[rows],
                groups.confidence[rows],
                (None,) * len(rows),
                groups.probabilities[rows].max(1),
            )
            real = (found.boxes[:, 2:] - found.boxes[:, :2]).min(1) >= 1
            if masks:
                drawn = grouping.draw_masks(
                    maps, groups, rows, np.array(window[:2]) / scale, scale, self._pixels.shape[1:]
                )
                real = np.array([mask is not None for mask in drawn], bool)
                tight = np.array([mask.box if mask else (0, 0, 0, 0) for mask in drawn], np.float32).reshape(-1, 4)
                # Where part of an object's mask went to a neighbour, the box that its pixels voted for is the truer.
                both = np.hstack([np.minimum(tight, found.boxes)[:, :2], np.maximum(tight, found.boxes)[:, 2:]])
                agreed = (box_iou(tight, both) > 0.75) | (np.abs(tight - both).max(1, initial=0) < 3 / scale)
                found = replace(found, boxes=np.where(agreed[:, None], tight, both), masks=tuple(drawn))
            parts.append(found[real])
            doubtful.append(depth[rows][real] < _SEAM)
        objects = _once_each(parts, doubtful)
        return objects[np.argsort(-objects.confidence, kind="stable")]


def _once_each(parts: list[Objects], doubtful: list[np.ndarray]) -> Objects:
    """Tiles may disagree on which side of a seam a centre lies. Both keep such an object, and here one goes."""
    objects = Objects.joined(parts)
    rows = np.flatnonzero(np.concatenate(doubtful))
    if len(parts) == 1 or not len(rows):
        return objects
    from scipy.spatial import KDTree

    tiles = np.repeat(np.arange(len(parts)), list(map(len, parts)))[rows]
    boxes = objects.boxes[rows]
    neighbours = KDTree(boxes).query(boxes, min(5, len(rows)))[1].reshape(len(rows), -1)
    same = (box_iou(boxes[:, None], boxes[neighbours]) > 0.7) & (tiles[neighbours] < tiles[:, None])
    return objects[np.delete(np.arange(len(objects)), rows[same.any(1)])]
