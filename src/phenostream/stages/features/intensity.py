"""CellProfiler's Intensity and Correlation measurements. `values` holds one number for each pixel of `regions`."""

import numpy as np

from phenostream.stages.features.regions import Regions, ratio


def intensity_features(regions: Regions, values: np.ndarray) -> dict[str, np.ndarray]:
    """By CellProfiler's name, a value for each object: in the unit of `values`, but `MassDisplacement` in pixels."""
    lower, median, upper = regions.quantiles(values, [0.25, 0.5, 0.75])
    on_edge = _moments(regions.edge, values[regions.on_edge])
    deviations = np.abs(values - regions.spread(median))
    return {
        **_moments(regions, values),
        **{f"{name}Edge": column for name, column in on_edge.items()},
        "LowerQuartileIntensity": lower,
        "MedianIntensity": median,
        "UpperQuartileIntensity": upper,
        "MADIntensity": regions.quantiles(deviations, [0.5], shift=-0.5)[0],
        "MassDisplacement": _mass_displacement(regions, values),
    }


def correlation(regions: Regions, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r between two channels within each object; 0 where either is constant."""
    a = regions.centred(first)
    b = regions.centred(second)
    return ratio(regions.sum(a * b), np.sqrt(regions.sum(a * a) * regions.sum(b * b)))


def _moments(regions: Regions, values: np.ndarray) -> dict[str, np.ndarray]:
    total = regions.sum(values)
    mean = total / np.maximum(regions.area, 1)
    return {
        "IntegratedIntensity": total,
        "MeanIntensity": mean,
        "StdIntensity": np.sqrt(regions.mean((values - regions.spread(mean)) ** 2)),
        "MinIntensity": regions.reduce(np.minimum, values),
        "MaxIntensity": regions.reduce(np.maximum, values),
    }


def _mass_displacement(regions: Regions, values: np.ndarray) -> np.ndarray:
    """The distance in pixels from each object's centroid to its intensity-weighted centroid."""
    # Noise takes corrected pixels below zero, and a centre of mass needs masses that are not.
    mass = np.maximum(values, 0, dtype=np.float64)
    total = regions.sum(mass)

    def displacement(coordinate: np.ndarray) -> np.ndarray:
        return ratio(regions.sum(mass * coordinate) - regions.mean(coordinate) * total, total)

    return np.hypot(displacement(regions.x), displacement(regions.y))
