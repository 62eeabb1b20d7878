"""Distances between rows."""

import numpy as np


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The (row, other) Euclidean distances, squared, between two (n, feature) arrays. It takes one matrix product."""
    squared = (-2 * rows) @ others.T
    squared += np.einsum("ij,ij->i", others, others)
    squared += np.einsum("ij,ij->i", rows, rows)[:, None]
    return np.maximum(squared, 0, out=squared)


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the rows, evenly spaced from the first to the last."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)]
