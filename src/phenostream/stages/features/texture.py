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
    """Each object's own range cut into equal steps, so that texture depends on neither brightness nor gain."""
    low, high = regions.reduce(np.minimum, values), regions.reduce(np.maximum, values)
    scaled = (values - regions.spread(low)) * regions.spread(ratio(np.full(len(low), LEVELS - 1e-3), high - low))
    return scaled.astype(np.uint8)


def texture_features(regions: Regions, channels: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Named `<statistic>_<channel>_<distance>_<direction>_<levels>`. `channels` holds values for each pixel."""
    count, width = len(regions.area), regions.labels.shape[1]
    pairs = [np.flatnonzero(regions.continues(dy, dx)) for dy, dx in _STEPS]
    partners = [regions.at[pair] + (dy * width + dx) for pair, (dy, dx) in zip(pairs, _STEPS, strict=True)]
    picture = np.zeros(regions.labels.size, np.uint8)
    features = {}
    for channel, values in channels.items():
        picture[regions.at] = levels = grey_levels(regions, values)
        rows = (regions.owner * LEVELS + levels) * LEVELS
        counts = np.stack(
            [
                np.bincount(rows.take(pair) + picture.take(partner), minlength=count * LEVELS**2)
                for pair, partner in zip(pairs, partners, strict=True)
            ]
        )
        for name, column in _haralick(counts.reshape(-1, LEVELS, LEVELS).astype(np.float32)).items():
            for direction, part in enumerate(column.reshape(len(_STEPS), count)):
                features[f"{name}_{channel}_{DISTANCE}_{direction:02}_{LEVELS}"] = part
    return features


def _entropy(p: np.ndarray) -> np.ndarray:
    return -np.einsum("ij,ij->i", p, np.log2(np.maximum(p, np.float32(1e-20))))


def _haralick(counts: np.ndarray) -> dict[str, np.ndarray]:
    p = (counts + counts.transpose(0, 2, 1)).reshape(len(counts), -1)
    total = p.sum(1, keepdims=True)
    p /= np.maximum(total, 1)
    marginal, sums, differences = p @ _MARGINAL, p @ _SUMS, p @ _DIFFERENCES
    mean = marginal @ _LEVEL
    variance = np.maximum(marginal @ _LEVEL**2 - mean**2, 0)
    contrast = differences @ _LEVEL**2
    entropy, marginal_entropy = _entropy(p), _entropy(marginal)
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
