"""With maps that say exactly what training asks for, the objects must come back exactly."""

import cv2
import numpy as np
import pytest

from phenostream.data.boxes import box_iou
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects
from phenostream.models.maps import CLASSES, REACH, STRIDE
from phenostream.stages.detection import grouping
from phenostream.stages.detection.parts import link_parts
from phenostream.training.crops import Picture, make_target

SIDE = 160


def perfect_maps(objects, with_masks):
    target = make_target(Picture("", np.empty(0), 1, objects, np.empty((0, 4))), np.eye(2, 3), SIDE, with_masks)
    y, x = (np.indices(target.cover.shape[1:]) + 0.5) * STRIDE
    reach = np.maximum((target.boxes - np.stack([x, y, x, y], -1)) * (-1, -1, 1, 1), 0.2)
    presence = np.where(target.weight > 0, 12 * (target.cover - 0.5), -9)
    channels = [presence, np.full_like(presence, 5), *np.log(reach / REACH).transpose(3, 0, 1, 2)]
    return np.stack([*channels, *(9.0 * (target.classes == kind) for kind in (0, 1))], axis=1).astype(np.float32)


def rod(start, end):
    return Mask.trimmed(0, 0, cv2.line(np.zeros((SIDE, SIDE), np.uint8), start, end, 1, 9))


def test_crossing_worms_each_keep_the_pixels_that_they_share():
    masks = [rod((20, 80), (140, 70)), rod((70, 20), (90, 140))]
    maps = perfect_maps(Objects.labelled([mask.box for mask in masks], [0, 1], masks), True)
    groups = grouping.group_pixels(maps, True)
    rows = np.argsort(groups.probabilities.argmax(1))
    found = grouping.draw_masks(maps, groups, rows, np.zeros(2), 1, (SIDE, SIDE))
    assert [
        mask.shared_pixels(true) / true.pixels.sum() for mask, true in zip(found, masks, strict=True)
    ] == pytest.approx([1, 1], abs=0.08)
    assert found[0].shared_pixels(found[1]) > 0.6 * masks[0].shared_pixels(masks[1])


def test_a_small_box_inside_a_large_one_is_found_and_linked_to_it():
    boxes = [(10, 10, 150, 90), (70, 40, 90, 60), (20, 120, 40, 140)]
    groups = grouping.group_pixels(perfect_maps(true := Objects.labelled(boxes, [0, 1, 1], [None] * 3), False), False)
    assert len(groups.boxes) == 3
    assert box_iou(true.boxes[:, None], groups.boxes).max(1).min() > 0.95
    assert link_parts(true, {1: [0]}).tolist() == [-1, 0, -1]


def test_a_cell_split_between_two_classes_is_still_a_sure_object():
    maps = perfect_maps(Objects.labelled([(40, 40, 80, 80)], [0], [None]), False)
    maps[:, CLASSES] = 0
    groups = grouping.group_pixels(maps, False)
    assert (groups.confidence.tolist(), groups.probabilities.max()) == (pytest.approx([1], abs=0.05), 0.5)
