import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab import real_data
from scipy import stats

from phenostream.stats.dose_response import fit_curve
from phenostream.stats.proportions import wilson
from phenostream.stats.replicates import Null, benjamini_hochberg, stouffer, z_prime


def test_wilson_intervals_match_r():
    for case in json.loads((real_data("statistics") / "wilson.json").read_text())["cases"]:
        interval = wilson(case["successes"], case["n"], case["conf"])
        assert interval == pytest.approx(case["prop_test_full_precision"], abs=1e-9)


@given(st.lists(st.floats(1e-12, 0.999), min_size=1, max_size=30))
def test_q_values_and_pooled_p_values_match_scipy(p_values):
    p_values, weights = np.array(p_values), np.arange(1.0, len(p_values) + 1)
    np.testing.assert_allclose(benjamini_hochberg(p_values), stats.false_discovery_control(p_values))
    assert stouffer(p_values, weights) == pytest.approx(stats.combine_pvalues(p_values, "stouffer", weights).pvalue)


def test_one_well_is_tested_as_a_new_observation_among_the_controls():
    controls = np.array([0.1, -0.2, 0.05, 0.3, -0.1])
    p_value = Null.fit(controls, np.full(5, 200), 0.1).p_value(np.array([0.9]), np.array([200]))
    assert p_value == pytest.approx(stats.ttest_ind([0.9], controls, alternative="greater").pvalue)


def test_a_well_with_few_cells_needs_a_larger_effect():
    null = Null.fit(np.array([0.01, -0.02, 0.0, 0.03]), np.full(4, 500), 0.2)
    assert null.p_value(np.array([0.2]), np.array([500])) < 0.01 < 0.05 < null.p_value(np.array([0.2]), np.array([10]))


def test_z_prime():
    assert z_prime(np.array([0.0, 0.1, 0.2]), np.array([1.0, 1.1, 1.2])) == pytest.approx(0.4)
    assert z_prime(np.array([0.0, 0.1]), np.array([1.0])) is None


def test_the_ec50_interval_covers_the_truth():
    rng, doses = np.random.default_rng(0), np.repeat([0, 1, 3, 10, 30, 100, 300], 3)
    curves = [fit_curve(doses, 2 * doses / (doses + 12) + rng.normal(0, 0.1, len(doses))) for _ in range(60)]
    assert np.median([curve.ec50 for curve in curves]) == pytest.approx(12, rel=0.05)
    assert np.mean([curve.ec50_low <= 12 <= curve.ec50_high for curve in curves]) >= 0.88
    assert fit_curve(doses[:12], np.ones(12)) is None
