"""Grouping outliers by the way in which they differ from the controls, however strongly."""

import numpy as np

from phenostream.stats.distances import evenly

FEWEST_CELLS = 8
MOST_CLUSTERS = 12
_SEEDS = 32
_AT_ONCE = 10_000
_ALIKE = 0.55
"""Groups whose mean directions have at least this cosine are one phenotype."""


def _directions(shifts: np.ndarray) -> np.ndarray:
    """Unit rows, from shifts in the controls' standard deviations. No single feature can outweigh the rest."""
    return _unit(np.arcsinh(shifts.astype(np.float32) / 2))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-12)


def find_clusters(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's cluster, from 1 for the largest or 0 for none, and its cosine with that cluster's mean.

    `shifts` is (cell, feature) in the controls' standard deviations, and may be a file's map larger than the memory.
    It starts from many small groups, so that a rare phenotype has one of its own, and joins those that are alike.
    """
    sample, rng = _directions(evenly(shifts, _AT_ONCE)), np.random.default_rng(0)
    centres = sample[:1]
    for _ in range(min(_SEEDS, len(sample) // FEWEST_CELLS) - 1):
        odds = (1.001 - (sample @ centres.T).max(1).astype(float)) ** 2
        centres = np.vstack([centres, sample[rng.choice(len(sample), p=odds / odds.sum())]])
    for _ in range(15):
        sums = np.eye(len(centres), dtype=np.float32)[(sample @ centres.T).argmax(1)].T @ sample
        centres = _unit(sums)
    group = np.arange(len(centres))
    while (alike := np.triu(_unit(sums) @ _unit(sums).T, 1)).max() >= _ALIKE:
        kept, joined = np.unravel_index(alike.argmax(), alike.shape)
        sums[kept] += sums[joined]
        sums[joined], group[group == joined] = 0, kept
    found, likeness = np.empty(len(shifts), int), np.empty(len(shifts), np.float32)
    for start in range(0, len(shifts), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        cells = _directions(shifts[some])
        found[some] = group[(cells @ centres.T).argmax(1)]
        likeness[some] = np.einsum("ij,ij->i", cells, _unit(sums)[found[some]])
    sizes = np.bincount(found)
    largest = [each for each in np.argsort(-sizes, kind="stable")[:MOST_CLUSTERS] if sizes[each] >= FEWEST_CELLS]
    numbers = np.zeros(len(sizes), int)
    numbers[largest] = np.arange(1, len(largest) + 1)
    return numbers[found], likeness
