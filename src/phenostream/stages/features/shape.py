"""CellProfiler's AreaShape measurements."""

import cv2
import numpy as np

from phenostream.stages.features.regions import Regions, ratio

_ANGLES = np.arange(32) * np.pi / 16
_COS, _SIN = np.cos(_ANGLES).astype(np.float32)[:, None], np.sin(_ANGLES).astype(np.float32)[:, None]

# The length that an edge pixel adds, by its edge neighbours at [sides, corners] (Benkrid and Crookes 2000).
_LENGTH = np.zeros((5, 5))
_LENGTH[2:4, :3] = 1
_LENGTH[0, 2] = _LENGTH[1, 3] = 2**0.5
_LENGTH[1, 1:3] = (1 + 2**0.5) / 2


def bounding_boxes(regions: Regions) -> np.ndarray:
    """(object, 4) as x0, y0, x1, y1 in `regions.labels`, end exclusive."""
    edge = regions.edge
    corners = np.stack([edge.x, edge.y])
    return np.concatenate([edge.reduce(np.minimum, corners), edge.reduce(np.maximum, corners) + 1]).T.astype(np.int32)


def shape_features(regions: Regions) -> dict[str, np.ndarray]:
    area = regions.area.astype(np.float64)
    x0, y0, x1, y1 = bounding_boxes(regions).T
    perimeter = _perimeter(regions)
    convex_area, narrowest, widest = _hull(regions, x0, y0, y1)
    depth = _depth(regions)
    return {
        "Area": area,
        "BoundingBoxArea": (x1 - x0) * (y1 - y0),
        "ConvexArea": convex_area,
        "EquivalentDiameter": np.sqrt(4 * area / np.pi),
        "Perimeter": perimeter,
        "FormFactor": ratio(4 * np.pi * area, perimeter**2, 1),
        "Compactness": perimeter**2 / (4 * np.pi * area),
        "Extent": area / ((x1 - x0) * (y1 - y0)),
        "Solidity": area / convex_area,
        "MinFeretDiameter": narrowest,
        "MaxFeretDiameter": widest,
        "MaximumRadius": regions.reduce(np.maximum, depth),
        "MeanRadius": regions.mean(depth),
        **_moments(regions),
    }


def _moments(regions: Regions) -> dict[str, np.ndarray]:
    # Complex moments turn with the object, so their magnitudes are Hu's invariants.
    z = (regions.y - regions.spread(regions.mean(regions.y))) + 1j * (
        regions.x - regions.spread(regions.mean(regions.x))
    )
    squared, radial = z * z, z.real**2 + z.imag**2
    area = regions.area
    spread = regions.mean(radial)
    stretch, triangle, skew = (
        np.abs(np.add.reduceat(m, regions.start)) / area for m in (squared, squared * z, radial * z)
    )
    major, minor = (spread + stretch) / 2, np.maximum(spread - stretch, 0) / 2
    return {
        "MajorAxisLength": 4 * np.sqrt(major),
        "MinorAxisLength": 4 * np.sqrt(minor),
        "Eccentricity": np.sqrt(1 - ratio(minor, major, 1)),
        "HuMoment_0": spread / area,
        "HuMoment_1": (stretch / area) ** 2,
        "HuMoment_2": triangle**2 / area**3.0,
        "HuMoment_3": skew**2 / area**3.0,
    }


def _perimeter(regions: Regions) -> np.ndarray:
    edge = regions.edge
    outline = np.zeros_like(regions.labels)
    outline.put(edge.at, edge.own_label)
    ring = Regions(outline, edge.at, edge.owner, edge.area)
    sides = sum(ring.continues(*step).view(np.uint8) for step in ((0, 1), (0, -1), (1, 0), (-1, 0)))
    corners = sum(ring.continues(*step).view(np.uint8) for step in ((1, 1), (1, -1), (-1, 1), (-1, -1)))
    return edge.sum(_LENGTH[sides, corners])


def _hull(regions: Regions, x0: np.ndarray, y0: np.ndarray, y1: np.ndarray) -> tuple[np.ndarray, ...]:
    """Convex area and the Feret diameters, from each object's reach in 32 directions."""
    edge = regions.edge
    x, y = (edge.x - edge.spread(x0)).astype(np.float32), (edge.y - edge.spread(y0)).astype(np.float32)
    reach = np.maximum.reduceat(_COS * x + _SIN * y, edge.start, axis=1)
    widths = reach[:16] + reach[16:]
    reach += np.maximum(np.abs(_COS), np.abs(_SIN)) / 2 - 1e-3
    heights = y1 - y0
    first = np.cumsum(heights) - heights
    row = (np.arange(heights.sum()) - np.repeat(first, heights)).astype(np.float32)
    room = np.repeat(reach, heights, axis=1) - _SIN * row
    right, left = _COS[:, 0] > 0.01, _COS[:, 0] < -0.01
    span = np.floor((room[right] / _COS[right]).min(0)) - np.ceil((room[left] / _COS[left]).max(0)) + 1
    return np.maximum(np.add.reduceat(np.maximum(span, 0), first), regions.area), widths.min(0), widths.max(0)


def _depth(regions: Regions) -> np.ndarray:
    """Each pixel's distance from the outside of its object: 1 on the edge."""
    inner = np.zeros(regions.labels.shape, np.uint8)
    inner.put(regions.at[~regions.on_edge], 1)
    return cv2.distanceTransform(inner, cv2.DIST_L2, 5).take(regions.at) + 1
