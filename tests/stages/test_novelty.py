import numpy as np
import pytest

from phenostream.stages.novelty import Scorer, fit_scorer
from phenostream.stages.novelty.methods import METHODS

NAMES = [f"Cells_Test_{index}" for index in range(30)]
MIXING = np.random.default_rng(0).normal(size=(30, 30)) * np.geomspace(1e-3, 1e3, 30)


def cells(count, seed, shift=0.0):
    return ((np.random.default_rng(seed).normal(size=(count, 30)) + shift) @ MIXING).astype(np.float32)


@pytest.mark.parametrize("method", METHODS)
def test_each_scorer_fits_50000_cells_and_keeps_growing_with_distance(method):
    scorer = fit_scorer(method, NAMES, cells(50_000, 1), 0.05)
    normal, near, far, remote = (scorer.score(cells(500, 2, shift)) for shift in (0, 2, 20, 200))
    assert np.mean(near > np.quantile(normal, 0.95)) > 0.95
    assert remote.min() > far.max() > far.min() > near.max()
    np.testing.assert_array_equal(Scorer.from_bytes(scorer.to_bytes()).score(cells(500, 2)), normal)


def test_trimming_keeps_a_few_wild_controls_from_hiding_a_phenotype():
    controls = np.concatenate([cells(2000, 1), cells(60, 3, 100)])
    scorer = fit_scorer("mahalanobis", NAMES, controls, 0.05)
    assert np.median(scorer.score(cells(200, 2, 2))) > np.quantile(scorer.score(cells(200, 4)), 0.99)


def test_features_with_no_spread_are_dropped_and_reported():
    controls, others = cells(300, 1), cells(50, 2)
    controls[:, 3], controls[:, 4], others[0, 5] = 7, np.nan, np.nan
    scorer = fit_scorer("knn", NAMES, controls, 0.05)
    assert scorer.constant_features == NAMES[3:5]
    assert scorer.score(others).max() < 15
