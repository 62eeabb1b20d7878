"""CellProfiler's Texture measurements (Haralick et al. 1973)."""

import numpy as np

from phenostream.stages.features.regions import Regions, ratio

LEVELS = 8
DISTANCE = 3
_STEPS = ((0, DISTANCE), (DISTANCE, DISTANCE), (DISTANCE, 0), (DISTANCE, -DISTANCE))

_LEVEL = np.arange(LEVELS, dtype=np.float32)
_I, _J = np.indices((LEVELS, LEVELS)).reshape(2, -1)
# Multiplying a flattened co-occurrence matrix by these gives the distributions of i, i + j and |i − j|.
_MARGINAL = np.eye(LEVELS, dtype=np.float32)[_I]
_SUMS = np.eye(2 * LEVELS - 1, dtype=np.float32)[_I + _J]
_DIFFERENCES = np.eye(LEVELS, dtype=np.float32)[np.abs(_I - _J)]


def grey_levels(regions: Regions, values: np.ndarray) -> np.ndarray:
    """Each pixel's level, from 0 to `LEVELS` − 1.

    Each object's own range is cut into equal steps, so that texture depends on neither brightness nor gain.
    """
    low = regions.reduce(np.minimum, values)
    high = regions.reduce(np.maximum, values)
    gain = ratio(np.full(len(low), LEVELS - 1e-3), high - low)
    scaled = (values - regions.spread(low)) * regions.spread(gain)
    return scaled.astype(np.uint8)


def texture_features(regions: Regions, channels: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A value for each object, by the name `<statistic>_<channel>_<distance>_<direction>_<levels>`.

    `channels` holds a value for each pixel of `regions`. An object too small for a pair of pixels gets NaN.
    """
    count = len(regions.area)
    width = regions.labels.shape[1]
    # For each direction: the pixels whose partner lies in the same object, and those partners' places in the image.
    pairs = []
    for dy, dx in _STEPS:
        paired = np.flatnonzero(regions.continues(dy, dx))
        pairs.append((paired, regions.at[paired] + (dy * width + dx)))

    level_image = np.zeros(regions.labels.size, np.uint8)
    features = {}
    for channel, values in channels.items():
        levels = grey_levels(regions, values)
        level_image[regions.at] = levels
        # Flat indices into an (object, level, partner's level) array of counts.
        row_starts = (regions.owner * LEVELS + levels) * LEVELS
        counts = [
            np.bincount(row_starts.take(paired) + level_image.take(partners), minlength=count * LEVELS**2)
            for paired, partners in pairs
        ]
        co_occurrences = np.stack(counts).reshape(-1, LEVELS, LEVELS).astype(np.float32)
        for name, column in _haralick(co_occurrences).items():
            for direction, part in enumerate(column.reshape(len(_STEPS), count)):
                features[f"{name}_{channel}_{DISTANCE}_{direction:02}_{LEVELS}"] = part
    return features


def _entropy(p: np.ndarray) -> np.ndarray:
    return -np.einsum("ij,ij->i", p, np.log2(np.maximum(p, np.float32(1e-20))))


def _haralick(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The statistics of (matrix, level, level) co-occurrence counts, after each matrix is made symmetric."""
    p = (counts + counts.transpose(0, 2, 1)).reshape(len(counts), -1)
    total = p.sum(1, keepdims=True)
    p /= np.maximum(total, 1)
    marginal = p @ _MARGINAL
    sums = p @ _SUMS
    differences = p @ _DIFFERENCES
    mean = marginal @ _LEVEL
    variance = np.maximum(marginal @ _LEVEL**2 - mean**2, 0)
    contrast = differences @ _LEVEL**2
    entropy = _entropy(p)
    marginal_entropy = _entropy(marginal)
    information = np.maximum(2 * marginal_entropy - entropy, 0)
    features = {
        "AngularSecondMoment": np.einsum("ij,ij->i", p, p),
        "Contrast": contrast,
        "Correlation": 1 - ratio(contrast, 2 * variance),
        "Variance": variance,
        "InverseDifferenceMoment": differences @ (1 / (1 + _LEVEL**2)),
        "SumAverage": 2 * mean,
        "SumVariance": np.maximum(4 * variance - contrast, 0),
        "SumEntropy": _entropy(sums),
        "Entropy": entropy,
        "DifferenceVariance": differences.var(1),
        "DifferenceEntropy": _entropy(differences),
        "InfoMeas1": -ratio(information, marginal_entropy),
        "InfoMeas2": np.sqrt(1 - np.exp(-2 * information)),
    }
    return {name: np.where(total[:, 0] > 0, column, np.nan) for name, column in features.items()}
