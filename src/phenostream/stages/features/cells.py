"""Every feature of every cell in one image."""

from itertools import combinations

import cv2
import numpy as np

from phenostream.stages.features.intensity import correlation, intensity_features
from phenostream.stages.features.regions import Regions
from phenostream.stages.features.shape import shape_features
from phenostream.stages.features.texture import DISTANCE, texture_features

_RATIOS = ("MeanIntensity", "MedianIntensity", "LowerQuartileIntensity", "UpperQuartileIntensity")
_MOST_CORRELATED_CHANNELS = 8


def ring_width(area: np.ndarray) -> np.ndarray:
    """From each nucleus's own size. A width set for the field would shift all its cells at once, like a phenotype."""
    return np.maximum(3, 0.3 * np.sqrt(4 * area / np.pi))


def grow_rings(nuclei: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Labels for the pixels that are within its width of their nearest nucleus."""
    outside = nuclei == 0
    distance, nearest = cv2.distanceTransformWithLabels(
        outside.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    at = np.flatnonzero(outside & (distance <= widths.max()))
    owners = nuclei[~outside].take(nearest.take(at) - 1)
    rings = np.zeros_like(nuclei)
    rings.put(at, owners * (distance.take(at) <= widths.take(owners - 1)))
    return rings


def measure_cells(
    labels: np.ndarray, channels: dict[str, np.ndarray], noise: dict[str, float]
) -> dict[str, np.ndarray]:
    """Each feature of the nuclei 1 to n in the (y, x) `labels`, for n of at least 1.

    `channels` are counts above the background. A feature that a cell has no pixels for is NaN.
    """
    count = int(labels.max())
    nuclei = Regions.of(np.pad(labels, DISTANCE), count)
    rings = Regions.of(np.pad(grow_rings(labels, ring_width(nuclei.area)), DISTANCE), count)
    cells = Regions.of(nuclei.labels + rings.labels, count)
    images = {name: np.pad(image, DISTANCE) for name, image in channels.items()}

    features = {f"Nuclei_AreaShape_{name}": column for name, column in shape_features(nuclei).items()}
    features["Cytoplasm_AreaShape_Area"] = rings.area
    features["Cells_AreaShape_Area"] = cells.area
    for compartment, regions in (("Nuclei", nuclei), ("Cytoplasm", rings), ("Cells", cells)):
        values = {name: image.take(regions.at) for name, image in images.items()}
        for first, second in combinations(list(values)[:_MOST_CORRELATED_CHANNELS], 2):
            name = f"{compartment}_Correlation_Correlation_{first}_{second}"
            features[name] = correlation(regions, values[first], values[second])
        if regions is cells:
            continue
        for channel, pixels in values.items():
            for name, column in intensity_features(regions, pixels).items():
                features[f"{compartment}_Intensity_{name}_{channel}"] = column
        for name, column in texture_features(regions, values).items():
            features[f"{compartment}_Texture_{name}"] = column

    for channel in channels:
        for name in _RATIOS:
            inside, around = (
                features[f"{part}_Intensity_{name}_{channel}"].clip(0) for part in ("Nuclei", "Cytoplasm")
            )
            # Added to both sides, this draws a cell with no signal to 1, and bounds one whose ring is dark.
            floor = noise[channel] + 0.05 * (inside + around)
            features[f"Cells_Math_NucleusToRing{name}_{channel}"] = (inside + floor) / (around + floor)
    return features
