"""An imported MMDetection FCOS, with that library's own resizing and post-processing, so results carry over."""

import cv2
import numpy as np

from phenostream.data.objects import Objects
from phenostream.models.network import Network
from phenostream.stages.detection.grouping import suppress
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.levels import Levels

_LEAST_CLASS_SCORE = 0.05
_SAME_OBJECT = 0.5


def find_like_mmdet(
    spec: DetectorSpec, network: Network, pixels: np.ndarray, levels: Levels, thresholds: np.ndarray
) -> Objects:
    """Boxes without masks, in the (channel, y, x) `pixels`. `thresholds` has each class's least confidence."""
    if pixels.dtype != np.uint8:  # The weights have only ever seen 8-bit pictures.
        low = min(middle - span / 2 for middle, span in zip(levels.middle, levels.span, strict=True))
        low = max(low, float(pixels.min()))
        pixels = np.clip((pixels.astype(np.float32) - low) * (255 / max(levels.span)), 0, 255).round().astype(np.uint8)
    height, width = pixels.shape[1:]
    long_side, short_side = sorted(spec.network["size"], reverse=True)
    factor = min(long_side / max(height, width), short_side / min(height, width))
    size = max(1, int(width * factor + 0.5)), max(1, int(height * factor + 0.5))
    planes = np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR) for plane in pixels]).astype(np.float32)
    mean, deviation = (np.array(spec.network[name], np.float32)[:, None, None] for name in ("mean", "std"))
    planes = ((planes if spec.network["rgb"] else planes[::-1]) - mean) / deviation
    planes = np.pad(planes, ((0, 0), (0, -size[1] % 32), (0, -size[0] % 32)))

    boxes, class_scores, centredness = (output[0] for output in network(planes[None]))
    places, classes = np.nonzero(class_scores > _LEAST_CLASS_SCORE)
    boxes = np.clip(boxes[places], 0, size * 2) / np.array([size[0] / width, size[1] / height] * 2, np.float32)
    scores = class_scores[places, classes] * centredness[places, 0]
    rows = np.flatnonzero((scores >= thresholds[classes]) & (boxes[:, 2:] > boxes[:, :2]).all(1))
    # Moving each class's boxes far from the others' makes one suppression work class by class.
    rows = rows[suppress(boxes[rows] + classes[rows, None] * (height + width + 1.0), scores[rows], _SAME_OBJECT)]
    shares = class_scores[places[rows], classes[rows]] / class_scores[places[rows]].sum(1)
    return Objects.found(boxes[rows].astype(np.float32), classes[rows], scores[rows], shares)
