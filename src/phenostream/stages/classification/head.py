"""From embeddings to class scores, and to how unlike the training patches they are."""

from dataclasses import dataclass

import numpy as np

from phenostream.data import archive
from phenostream.stats.distances import squared_distances

NEIGHBOURS = 3


@dataclass(frozen=True)
class Head:
    mean: np.ndarray
    spread: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    support: np.ndarray
    """An SVM's support vectors, on whose Gaussian kernels the weights then act. Otherwise empty."""
    axes: np.ndarray
    exemplars: np.ndarray
    """Training patches, along the main `axes` of the embedding, and with what those leave as one more."""

    def standardise(self, embeddings: np.ndarray) -> np.ndarray:
        return np.nan_to_num((embeddings - self.mean) / self.spread).clip(-30, 30)

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        standard = self.standardise(embeddings)
        return (kernel(standard, self.support) if len(self.support) else standard) @ self.weights + self.bias

    def place(self, embeddings: np.ndarray) -> np.ndarray:
        standard = self.standardise(embeddings)
        along = standard @ self.axes
        return np.column_stack([along, np.sqrt(np.maximum((standard**2).sum(1) - (along**2).sum(1), 0))])

    def strangeness(self, embeddings: np.ndarray, hidden: np.ndarray | None = None) -> np.ndarray:
        """The distance to the nearest training patches, but for the (patch, exemplar) pairs that are `hidden`."""
        places = self.place(embeddings)
        squared = squared_distances(places[:, :-1], self.exemplars[:, :-1]) + places[:, -1:] ** 2
        if hidden is not None:
            squared[hidden] = squared.max()
        nearest = np.partition(squared, min(NEIGHBOURS, squared.shape[1]) - 1, axis=1)[:, :NEIGHBOURS]
        return np.sqrt(nearest.mean(1) / len(self.mean))

    def to_bytes(self) -> bytes:
        return archive.pack({}, {name: array.astype(np.float32) for name, array in vars(self).items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Head":
        return cls(**archive.unpack(data)[1])


def kernel(standard: np.ndarray, support: np.ndarray) -> np.ndarray:
    return np.exp(squared_distances(standard, support) / (-2 * standard.shape[1]))
