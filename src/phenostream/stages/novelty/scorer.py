"""A fitted scorer."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from phenostream.data import archive
from phenostream.stages.novelty.methods import METHODS, Arrays
from phenostream.stages.novelty.space import Space, average_directions, fit_space


@dataclass(frozen=True)
class Scorer:
    method: str
    names: tuple[str, ...]
    """The columns of the features that it takes."""
    space: Space
    model: Arrays

    def score(self, features: np.ndarray) -> np.ndarray:
        """A positive distance for each row. Higher is stranger."""
        cells = self.space.whiten(average_directions(self.names, features)[1])
        return np.maximum(METHODS[self.method].distance(self.model, cells), 1e-3).astype(np.float32)

    def shifts(self, features: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        """The features' names, and (cell, feature) in standard deviations from the controls' mean."""
        names, values = average_directions(self.names, features)
        return names, (self.space.standardise(values).clip(-50, 50) - self.space.mean)[:, : len(names)]

    def deviations(self, features: np.ndarray) -> dict[str, float]:
        names, shifts = self.shifts(features)
        return dict(zip(names, shifts.mean(0).tolist(), strict=True))

    @property
    def constant_features(self) -> list[str]:
        names = average_directions(self.names, np.empty((0, len(self.names))))[0]
        return [name for name, spread in zip(names, self.space.spread, strict=False) if not spread]

    def to_bytes(self) -> bytes:
        return archive.pack({"method": self.method, "names": self.names}, vars(self.space) | self.model)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Scorer":
        description, arrays = archive.unpack(data)
        space = Space(**{field.name: arrays.pop(field.name) for field in fields(Space)})
        return cls(description["method"], tuple(description["names"]), space, arrays)


def fit_scorer(method: str, names: Sequence[str], controls: np.ndarray, outliers: float) -> Scorer:
    """`controls` is (cell, feature). `outliers` is the share of them that is expected to be abnormal."""
    merged, values = average_directions(names, controls)
    space = fit_space(merged, values)
    if not METHODS[method].whitens:
        space = replace(space, whitening=np.eye(len(space.mean), dtype=np.float32))
    return Scorer(method, tuple(names), space, METHODS[method].fit(space.whiten(values), outliers))
