"""The few measures in which a well's whole population is compared with the controls'. All are base-2 logarithms."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from phenostream.data.field import Field
from phenostream.data.objects import Objects
from phenostream.stats.replicates import robust_deviation

AREA = "nuclear_area"
ELONGATION = "nuclear_elongation"
DNA = "DNA_stain"
DNA_SPREAD = "DNA_spread"
"""The brightest nuclei over the dim ones, which rises when some condense or replicate their DNA."""
BRIGHTNESS = "brightness_"
RATIO = "nuclear_ratio_"
"""These two are followed by a channel's name."""
DENSITY = "density"
Shifts = TypeVar("Shifts", float, np.ndarray)

LEAST_FOLD = {AREA: 1.3, ELONGATION: 1.3, DNA: 3.0, DNA_SPREAD: 1.6, BRIGHTNESS: 2.0, RATIO: 1.5, DENSITY: 2.5}
"""The smallest change that counts, up or down. Untreated wells of one real plate differ by somewhat less."""
LEAST_FALL_OF_DNA = 4.0
"""A stain is much more often too weak than too strong."""


def least_shift(measure: str) -> float:
    """The measure's `LEAST_FOLD`, as a log2 fold change."""
    return next(float(np.log2(fold)) for kind, fold in LEAST_FOLD.items() if measure.startswith(kind))


def is_large(measure: str, shift: Shifts) -> bool | np.ndarray:
    """Whether a log2 fold change is enough to count. NaN is not."""
    return (shift >= least_shift(measure)) | (shift <= -_least_fall(measure))


def _least_fall(measure: str) -> float:
    return float(np.log2(LEAST_FALL_OF_DNA)) if measure == DNA else least_shift(measure)


def in_words(measure: str) -> str:
    """`brightness_GFP` is "GFP brightness"."""
    for kind in (BRIGHTNESS, RATIO):
        if measure.startswith(kind):
            return f"{measure.removeprefix(kind)} {kind.replace('_', ' ').strip()}"
    return measure.replace("_", " ")


def describe_population(field: Field, cells: Objects, usable: np.ndarray) -> dict[str, list[float]]:
    """For each measure, its level in the `usable` cells, and its sampling variance times their number."""
    survey = field.surveyed
    if not usable.any():
        return {}

    def feature(name: str) -> np.ndarray:
        return np.fmax(cells[name][usable], 0)

    length = feature("Nuclei_AreaShape_MajorAxisLength") + 1e-3
    width = feature("Nuclei_AreaShape_MinorAxisLength") + 1e-3
    values = {AREA: feature("Nuclei_AreaShape_Area"), ELONGATION: length / width}
    for index, channel in enumerate(field.channel_names):
        # The noise keeps the logarithm of a dark channel steady.
        nucleus = feature(f"Nuclei_Intensity_MeanIntensity_{channel}") + survey.noise[index]
        ring = feature(f"Cytoplasm_Intensity_MeanIntensity_{channel}") + survey.noise[index]
        if index == survey.nuclei:
            values[DNA] = nucleus
        else:
            values[BRIGHTNESS + channel] = (nucleus + ring) / 2
            values[RATIO + channel] = nucleus / ring
    logs = {measure: np.log2(each, dtype=float) for measure, each in values.items()}

    # The factors 1.57 and 2.6 are the large-sample variances of the quantiles, for a normal distribution.
    described = {}
    for measure, of_cells in logs.items():
        variance = 1.57 * robust_deviation(of_cells) ** 2
        described[measure] = [float(np.median(of_cells)), variance]
    dim, bright = np.quantile(logs[DNA], [0.25, 0.9]).tolist()
    _, dna_variance = described[DNA]
    described[DNA_SPREAD] = [bright - dim, 2.6 * dna_variance]
    return described


def stain_gain(level: float, usual: float) -> float:
    """The factor that evens out a well's DNA stain, as far as staining alone can explain. Levels are of `DNA`."""
    return float(2 ** np.clip(usual - level, -least_shift(DNA), _least_fall(DNA)))


def rescaled(features: np.ndarray, names: Sequence[str], gains: Mapping[str, float]) -> np.ndarray:
    """(cell, feature) as if each channel in `gains` had been that many times as bright."""
    factors = np.ones(len(names), np.float32)
    for index, name in enumerate(names):
        if "_Intensity_" in name and "_MassDisplacement_" not in name:
            channel = name.rpartition("_")[2]
            factors[index] = gains.get(channel, 1.0)
    return features * factors
