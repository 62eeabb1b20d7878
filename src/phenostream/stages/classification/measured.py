"""Measured features as an SVM takes them."""

import numpy as np

from phenostream.data.errors import InputError
from phenostream.stages.classification.spec import ClassifierSpec


def profile(names: tuple[str, ...], features: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names and the (cell, feature) values that an SVM takes. None depends on which way the cell points."""
    from phenostream.stages.novelty.space import average_directions  # A classifier of pictures does without it.

    merged, values = average_directions(names, features)
    return list(merged), values.astype(np.float32)


def select_features(spec: ClassifierSpec, channels: list[str], names: list[str], features: np.ndarray) -> np.ndarray:
    """An SVM's own columns of (cell, name) features, measured in images that call its channels `channels`."""
    renamed = dict(zip(spec.channels, channels, strict=True))
    columns = {_feature_key(name, {}): column for column, name in enumerate(names)}
    wanted = [_feature_key(name, renamed) for name in spec.features]
    if not set(wanted) <= set(columns):
        raise InputError(f"the classifier takes features that {', '.join(channels)} do not give; train it again")
    return features[:, [columns[key] for key in wanted]]


def renamed_features(names: list[str], renamed: dict[str, str]) -> list[str]:
    """The features' names with each channel that is a key of `renamed` replaced by its value."""
    return ["_".join(_feature_key(name, renamed)) for name in names]


def _feature_key(name: str, renamed: dict[str, str]) -> tuple[str, ...]:
    """A name is `Compartment_Kind_Measure_Channel…`. A correlation is the same whichever channel comes first."""
    words = name.split("_")
    channels = [renamed.get(word, word) for word in words[3:]]
    if words[1:2] == ["Correlation"]:
        channels.sort()
    return *words[:3], *channels
