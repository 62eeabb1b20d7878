"""Grouping outliers by the way in which they differ from the controls, however strongly."""

import numpy as np

from phenostream.stats.distances import evenly

FEWEST_CELLS = 8
MOST_CLUSTERS = 12
_SEEDS = 32
_K_MEANS_ROUNDS = 15
_AT_ONCE = 10_000
_ALIKE = 0.55
"""Groups whose mean directions have at least this cosine are one phenotype."""


def _directions(shifts: np.ndarray) -> np.ndarray:
    """Unit rows, from shifts in the controls' standard deviations. No single feature can outweigh the rest."""
    return _unit(np.arcsinh(shifts.astype(np.float32) / 2))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-12)


def find_clusters(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's cluster, from 1 for the largest or 0 for none, and its cosine similarity to that cluster's mean.

    `shifts` is (cell, feature) in the controls' standard deviations, and may be a memory map larger than the memory.
    It starts from many small groups, so that a rare phenotype has one of its own, and merges those that are alike.
    """
    sample = _directions(evenly(shifts, _AT_ONCE))
    centres, sums = _spherical_k_means(sample)
    cluster_of_centre, means = _merge_alike(sums)

    clusters = np.empty(len(shifts), int)
    similarity = np.empty(len(shifts), np.float32)
    for start in range(0, len(shifts), _AT_ONCE):
        batch = slice(start, start + _AT_ONCE)
        cells = _directions(shifts[batch])
        nearest = (cells @ centres.T).argmax(1)
        clusters[batch] = cluster_of_centre[nearest]
        similarity[batch] = np.einsum("ij,ij->i", cells, means[clusters[batch]])
    return _numbered_by_size(clusters), similarity


def _spherical_k_means(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's unit centre and the sum of its members, both (group, feature)."""
    rng = np.random.default_rng(0)
    centres = sample[:1]
    # As in k-means++, a cell is likelier to be the next seed the further it is from those so far.
    for _ in range(min(_SEEDS, len(sample) // FEWEST_CELLS) - 1):
        similarity = (sample @ centres.T).max(1).astype(float)
        weights = (1.001 - similarity) ** 2
        seed = rng.choice(len(sample), p=weights / weights.sum())
        centres = np.vstack([centres, sample[seed]])
    for _ in range(_K_MEANS_ROUNDS):
        nearest = (sample @ centres.T).argmax(1)
        membership = np.eye(len(centres), dtype=np.float32)[nearest]
        sums = membership.T @ sample
        centres = _unit(sums)
    return centres, sums


def _merge_alike(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merges the most similar groups in turn. Returns each group's cluster, and each cluster's mean direction."""
    sums = sums.copy()
    clusters = np.arange(len(sums))
    while True:
        similarity = np.triu(_unit(sums) @ _unit(sums).T, 1)
        if not similarity.max() >= _ALIKE:
            return clusters, _unit(sums)
        kept, merged = np.unravel_index(similarity.argmax(), similarity.shape)
        sums[kept] += sums[merged]
        sums[merged] = 0
        clusters[clusters == merged] = kept


def _numbered_by_size(clusters: np.ndarray) -> np.ndarray:
    sizes = np.bincount(clusters)
    largest = np.argsort(-sizes, kind="stable")[:MOST_CLUSTERS]
    kept = largest[sizes[largest] >= FEWEST_CELLS]
    numbers = np.zeros(len(sizes), int)
    numbers[kept] = np.arange(1, len(kept) + 1)
    return numbers[clusters]
