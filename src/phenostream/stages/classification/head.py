"""From embeddings to class scores, and to how unlike the training patches they are."""

from dataclasses import dataclass

import numpy as np

from phenostream.data import archive
from phenostream.stats.distances import squared_distances

NEIGHBOURS = 3


@dataclass(frozen=True)
class Head:
    """The last step of a classifier: a linear model or an SVM on embeddings, which are (patch, feature) throughout."""

    mean: np.ndarray
    spread: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    support: np.ndarray
    """An SVM's support vectors, on whose Gaussian kernels the weights then act. Otherwise empty."""
    axes: np.ndarray
    """(feature, axis): the principal axes of the standardised training patches."""
    exemplars: np.ndarray
    """Training patches, as `place` gives them."""

    def standardise(self, embeddings: np.ndarray) -> np.ndarray:
        """In standard deviations from the training patches' mean. A missing value counts as typical."""
        return np.nan_to_num((embeddings - self.mean) / self.spread).clip(-30, 30)

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        """(patch, class), higher for a likelier class. They are not probabilities."""
        inputs = self.standardise(embeddings)
        if len(self.support):
            inputs = kernel(inputs, self.support)
        return inputs @ self.weights + self.bias

    def place(self, embeddings: np.ndarray) -> np.ndarray:
        """(patch, axis + 1): the coordinates along the principal `axes`, then the distance from their span."""
        standard = self.standardise(embeddings)
        along = standard @ self.axes
        squared_residual = np.maximum((standard**2).sum(1) - (along**2).sum(1), 0)
        return np.column_stack([along, np.sqrt(squared_residual)])

    def strangeness(self, embeddings: np.ndarray, hidden: np.ndarray | None = None) -> np.ndarray:
        """Each patch's root mean square distance to its nearest exemplars, in standard deviations a feature.

        `hidden` masks the (patch, exemplar) pairs that do not count.
        """
        places = self.place(embeddings)
        along, residual = places[:, :-1], places[:, -1:]
        squared = squared_distances(along, self.exemplars[:, :-1]) + residual**2
        if hidden is not None:
            squared[hidden] = squared.max()
        nearest = np.partition(squared, min(NEIGHBOURS, squared.shape[1]) - 1, axis=1)[:, :NEIGHBOURS]
        return np.sqrt(nearest.mean(1) / len(self.mean))

    def to_bytes(self) -> bytes:
        """An archive of the arrays as float32, which `from_bytes` reads."""
        return archive.pack({}, {name: array.astype(np.float32) for name, array in vars(self).items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Head":
        _, arrays = archive.unpack(data)
        return cls(**arrays)


def kernel(standard: np.ndarray, support: np.ndarray) -> np.ndarray:
    """(patch, support vector): a Gaussian kernel whose variance is the number of features."""
    return np.exp(squared_distances(standard, support) / (-2 * standard.shape[1]))
