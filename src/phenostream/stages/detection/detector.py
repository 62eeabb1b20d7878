"""A trained detector: running it tile by tile, and joining the seams."""

from dataclasses import dataclass, replace

import numpy as np

from phenostream.data.boxes import box_centres, box_iou
from phenostream.data.errors import InputError
from phenostream.data.layers import Outlines
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects
from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.network import Network
from phenostream.models.runtime import network_of
from phenostream.stages.detection.fcos import find_like_mmdet
from phenostream.stages.detection.grouping import draw_masks
from phenostream.stages.detection.scale import LARGEST_SCALE, estimate_scale, probe
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.detection.view import TILE, View, up_to_grid
from phenostream.stages.tiling.levels import Levels
from phenostream.stages.tiling.tiles import Tile, plan_tiles

LEAST_CONFIDENCE = 0.005
_SEAM = 6
"""In the network's pixels. Two tiles may disagree by this much on where an object's centre lies."""


@dataclass(frozen=True)
class Detector:
    spec: DetectorSpec
    network: Network

    def thresholds(self, given: float | None = None) -> np.ndarray:
        """The least confidence for each class: the model's own, unless one is `given` for all."""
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
        """Every object in (channel, y, x) `pixels` that reaches its class's threshold, surest first.

        `scale` enlarges the image for the network. By default it follows from the pixel size or from the objects.
        `tile`, in the image's pixels, makes the network work in smaller pieces. It saves memory and changes no result.
        """
        spec = self.spec
        if spec.family == "mmdet-fcos":
            objects = find_like_mmdet(spec, self.network, pixels, levels, thresholds)
        else:
            view = View(spec, self.network, pixels, levels, tile)
            scale = scale or self._choose_scale(view, pixel_size_um)
            objects = _find_in_tiles(view, scale, thresholds, masks and spec.masks)
        layer = spec.classes[0] if len(spec.classes) == 1 else "object"
        return replace(
            objects,
            layers={layer: Outlines(objects.masks)},
            class_names=tuple(spec.classes),
            shape=(pixels.shape[1], pixels.shape[2]),
            pixel_size_um=pixel_size_um,
        )

    def typical_size(self, pixels: np.ndarray, levels: Levels) -> float | None:
        """Of the objects in (channel, y, x) `pixels`, in those pixels. None if there are none."""
        view = View(self.spec, self.network, pixels, levels)
        scale = estimate_scale(view, self.spec.scale)
        seen = probe(view, scale)
        return seen.size * self.spec.object_size / scale if seen.evidence else None

    def _choose_scale(self, view: View, pixel_size_um: float | None) -> float:
        spec = self.spec
        if not (pixel_size_um and spec.pixel_size_um):
            return estimate_scale(view, min(spec.scale, LARGEST_SCALE)) if spec.finds_its_scale else spec.scale
        if spec.finds_its_scale:
            return estimate_scale(view, min(spec.scale * (pixel_size_um / spec.pixel_size_um), LARGEST_SCALE))
        scale = spec.scale * pixel_size_um / spec.pixel_size_um
        if not spec.scale / 20 < scale <= max(LARGEST_SCALE, spec.scale):
            raise InputError(f"its pixels are {pixel_size_um:g} µm, too far from the model's {spec.pixel_size_um:g}")
        return scale


@kept_with_model
def load_detector(model: Model) -> Detector:
    """Raises `InputError` if the model is no detector."""
    return Detector(DetectorSpec.of(model), network_of(model))


def _find_in_tiles(view: View, scale: float, thresholds: np.ndarray, masks: bool) -> Objects:
    halo = up_to_grid(max(96, 0.6 * view.spec.longest + 48))
    tiles = plan_tiles(view.shape_at(scale), (TILE, TILE), halo)
    objects = _once_each([_find_in_tile(view, scale, tile, thresholds, masks) for tile in tiles])
    return objects[np.argsort(-objects.confidence, kind="stable")]


def _find_in_tile(view: View, scale: float, tile: Tile, thresholds: np.ndarray, masks: bool) -> Objects:
    """In the image's pixels, with a column `on_seam` for those that the next tile may have kept too."""
    maps, groups = view.look(scale, tile.box)
    corner = tile.box[:2]
    scaled_boxes = groups.boxes + corner * 2
    scaled_height, scaled_width = view.shape_at(scale)
    depth = tile.depth(np.clip(box_centres(scaled_boxes), 0, (scaled_width - 1, scaled_height - 1)))
    classes = groups.probabilities.argmax(1)
    is_sure = groups.confidence >= np.maximum(thresholds[classes], LEAST_CONFIDENCE)
    rows = np.flatnonzero((depth > -_SEAM) & is_sure)

    height, width = view.shape
    boxes = np.clip(scaled_boxes[rows] / scale, 0, (width, height, width, height)).astype(np.float32)
    if masks:
        outlines = draw_masks(maps, groups, rows, np.array(corner) / scale, scale, view.shape)
        is_real = np.array([mask is not None for mask in outlines], bool)
        boxes = _boxes_with_masks(boxes, outlines, scale)
    else:
        outlines = [None] * len(rows)
        is_real = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 1
    found = Objects.found(boxes, classes[rows], groups.confidence[rows], groups.probabilities[rows].max(1))
    return found.with_layer("object", Outlines(tuple(outlines))).with_columns(on_seam=depth[rows] < _SEAM)[is_real]


def _boxes_with_masks(voted: np.ndarray, masks: list[Mask | None], scale: float) -> np.ndarray:
    """Each mask's own box. But where part of a mask went to a neighbour, the box that its pixels voted for counts."""
    tight = np.array([mask.box if mask else (0, 0, 0, 0) for mask in masks], np.float32).reshape(-1, 4)
    both = np.hstack([np.minimum(tight, voted)[:, :2], np.maximum(tight, voted)[:, 2:]])
    agree = (box_iou(tight, both) > 0.75) | (np.abs(tight - both).max(1, initial=0) < 3 / scale)
    return np.where(agree[:, None], tight, both)


def _once_each(by_tile: list[Objects]) -> Objects:
    """Tiles may disagree on which side of a seam a centre lies. Both keep such an object, and here one goes."""
    objects = Objects.joined(by_tile)
    rows = np.flatnonzero(objects["on_seam"])
    objects = objects.without_columns("on_seam")
    if len(by_tile) == 1 or not len(rows):
        return objects
    from scipy.spatial import KDTree

    tiles = np.repeat(np.arange(len(by_tile)), list(map(len, by_tile)))[rows]
    boxes = objects.boxes[rows]
    neighbours = KDTree(boxes).query(boxes, min(5, len(rows)))[1].reshape(len(rows), -1)
    is_repeat = (box_iou(boxes[:, None], boxes[neighbours]) > 0.7) & (tiles[neighbours] < tiles[:, None])
    return objects[np.delete(np.arange(len(objects)), rows[is_repeat.any(1)])]
