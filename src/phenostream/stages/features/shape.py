"""CellProfiler's AreaShape measurements."""

import cv2
import numpy as np

from phenostream.stages.features.regions import Regions, ratio

_HALF_TURN = 16
"""The convex hull is measured in twice this many directions."""
_ANGLES = np.arange(2 * _HALF_TURN) * np.pi / _HALF_TURN
_COS = np.cos(_ANGLES).astype(np.float32)[:, None]
_SIN = np.sin(_ANGLES).astype(np.float32)[:, None]

_SIDE_STEPS = ((0, 1), (0, -1), (1, 0), (-1, 0))
_CORNER_STEPS = ((1, 1), (1, -1), (-1, 1), (-1, -1))

# The length that an edge pixel adds, by its edge neighbours at [sides, corners] (Benkrid and Crookes 2000).
_LENGTH = np.zeros((5, 5))
_LENGTH[2:4, :3] = 1
_LENGTH[0, 2] = _LENGTH[1, 3] = 2**0.5
_LENGTH[1, 1:3] = (1 + 2**0.5) / 2


def bounding_boxes(regions: Regions) -> np.ndarray:
    """(object, 4) as x0, y0, x1, y1 in `regions.labels`, end exclusive."""
    edge = regions.edge
    coordinates = np.stack([edge.x, edge.y])
    starts = edge.reduce(np.minimum, coordinates)
    ends = edge.reduce(np.maximum, coordinates) + 1
    return np.concatenate([starts, ends]).T.astype(np.int32)


def shape_features(regions: Regions) -> dict[str, np.ndarray]:
    """By CellProfiler's name, a value for each object. Lengths and areas are in pixels. No object may be empty."""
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
    """The ellipse with the same second moments, and the first four of Hu's invariants."""
    area = regions.area

    def magnitude_of_mean(values: np.ndarray) -> np.ndarray:
        return np.abs(np.add.reduceat(values, regions.start)) / area

    # Complex moments turn with the object, so their magnitudes are Hu's invariants.
    z = regions.centred(regions.y) + 1j * regions.centred(regions.x)
    z_squared = z * z
    radius_squared = z.real**2 + z.imag**2
    spread = regions.mean(radius_squared)
    elongation = magnitude_of_mean(z_squared)
    triangularity = magnitude_of_mean(z_squared * z)
    skew = magnitude_of_mean(radius_squared * z)
    major_variance = (spread + elongation) / 2
    minor_variance = np.maximum(spread - elongation, 0) / 2
    return {
        "MajorAxisLength": 4 * np.sqrt(major_variance),
        "MinorAxisLength": 4 * np.sqrt(minor_variance),
        "Eccentricity": np.sqrt(1 - ratio(minor_variance, major_variance, 1)),
        "HuMoment_0": spread / area,
        "HuMoment_1": (elongation / area) ** 2,
        "HuMoment_2": triangularity**2 / area**3.0,
        "HuMoment_3": skew**2 / area**3.0,
    }


def _perimeter(regions: Regions) -> np.ndarray:
    edge = regions.edge
    outline = np.zeros_like(regions.labels)
    outline.put(edge.at, edge.own_label)
    ring = Regions(outline, edge.at, edge.owner, edge.area)
    sides = sum(ring.continues(dy, dx).view(np.uint8) for dy, dx in _SIDE_STEPS)
    corners = sum(ring.continues(dy, dx).view(np.uint8) for dy, dx in _CORNER_STEPS)
    return edge.sum(_LENGTH[sides, corners])


def _hull(regions: Regions, x0: np.ndarray, y0: np.ndarray, y1: np.ndarray) -> tuple[np.ndarray, ...]:
    """The convex area and the least and greatest Feret diameters, from each object's reach in 32 directions."""
    edge = regions.edge
    x = (edge.x - edge.spread(x0)).astype(np.float32)
    y = (edge.y - edge.spread(y0)).astype(np.float32)
    reach = np.maximum.reduceat(_COS * x + _SIN * y, edge.start, axis=1)
    widths = reach[:_HALF_TURN] + reach[_HALF_TURN:]

    # The hull runs through the middles of the pixels' sides, and not through their centres.
    reach += np.maximum(np.abs(_COS), np.abs(_SIN)) / 2 - 1e-3
    convex_area = np.maximum(_pixels_within(reach, y1 - y0), regions.area)
    return convex_area, widths.min(0), widths.max(0)


def _pixels_within(reach: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Counts, row by row, the pixels of each object's box that lie within its (direction, object) `reach`."""
    first_row = np.cumsum(heights) - heights
    y = (np.arange(heights.sum()) - np.repeat(first_row, heights)).astype(np.float32)
    # Each direction demands that x × cos is at most this.
    limit = np.repeat(reach, heights, axis=1) - _SIN * y
    rightwards = _COS[:, 0] > 0.01
    leftwards = _COS[:, 0] < -0.01
    last_x = np.floor((limit[rightwards] / _COS[rightwards]).min(0))
    first_x = np.ceil((limit[leftwards] / _COS[leftwards]).max(0))
    row_lengths = np.maximum(last_x - first_x + 1, 0)
    return np.add.reduceat(row_lengths, first_row)


def _depth(regions: Regions) -> np.ndarray:
    """Each pixel's distance from the outside of its object: 1 on the edge."""
    inner = np.zeros(regions.labels.shape, np.uint8)
    inner.put(regions.at[~regions.on_edge], 1)
    return cv2.distanceTransform(inner, cv2.DIST_L2, 5).take(regions.at) + 1
