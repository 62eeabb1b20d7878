"""Against values computed with R, and by DD-SIMCA's authors."""

import json

import numpy as np
import pandas as pd
import pytest
from lab import real_data

from phenostream.stages.novelty import simca
from phenostream.stats.blocks import quade
from phenostream.stats.effects import common_language, hedges_g, paired_hedges_g, shift_function
from phenostream.stats.proportions import wilson


def cases(name):
    return json.loads((real_data("statistics") / f"{name}.json").read_text())["cases"]


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def test_wilson_intervals_match_r():
    for case in cases("wilson"):
        assert wilson(case["successes"], case["n"], case["conf"]) == close(case["prop_test_full_precision"])


@pytest.mark.parametrize("distribution", ["TDist", "Normal"])
def test_the_quade_test_and_its_pairs_match_r(distribution):
    for case in cases("quade"):
        found = quade(np.array(case["blocks_by_groups"]), normal=distribution == "Normal")
        assert [found.f, *found.degrees, found.p_value] == close([case["F"], *case["df"], case["p"]])
        for (one, other), values in found.pairs.items():
            plain, adjusted = (
                case["posthoc"][f"{distribution}_{how}"][f"{'ABCDE'[one]}-{'ABCDE'[other]}"] for how in ("none", "holm")
            )
            assert values == close([plain["statistic"], plain["p"], adjusted["p"]])


def test_donors_that_agree_in_everything_get_the_chance_of_that():
    found = quade(np.array([[0.0, 0.5, 1], [0, 0.5, 1], [0, 0.5, 1]]))
    assert [found.p_value, found.pairs[0, 2][1]] == close([1 / 36, 1 / 4])


def test_effect_sizes_match_r():
    for case in cases("effect_sizes"):
        x, y = np.array(case["x"]), np.array(case["y"])
        assert common_language(x, y) == close(case["cles_ties_half_VD_A"])
        assert common_language(x, y, ties=0) == close(case["cles_strict_x_gt_y_base_R"])
        found = {
            "cohen_d": hedges_g(x, y, corrected=False),
            "hedges_g": hedges_g(x, y),
            "hedges_g_paired_within_true_default": paired_hedges_g(x, y),
            "hedges_g_paired_within_false": paired_hedges_g(x, y, within=False),
        }
        for name in found.keys() & case.keys():
            assert found[name] == close([case[name]["estimate"], *case[name]["ci95"]]), name


def test_the_shift_function_matches_r_within_the_spread_of_its_bootstrap():
    for case in cases("harrell_davis_shift"):
        shift = shift_function(np.array(case["x"]), np.array(case["y"]), np.array(case["q"]))
        assert [*shift.first, *shift.second] == close([*case["hd_x"], *case["hd_y"]])
        for ours, name in ((shift.low, "ci.low"), (shift.high, "ci.up")):
            theirs = np.array([run[name] for run in case["qcomhd_runs"]]) / (shift.high - shift.low)
            assert np.abs(ours / (shift.high - shift.low) - theirs.mean(0)).max() <= np.ptp(theirs, axis=0).max()


@pytest.mark.parametrize(
    ("case", "components", "robust", "alpha", "gamma", "left_out"),
    [(1, 6, False, 0.05, 0.01, []), (2, 4, True, 0.01, 0.001, []), (3, 2, False, 0.01, 0.01, [31, 39])],
)
def test_dd_simca_decides_as_its_authors_program_does(case, components, robust, alpha, gamma, left_out):
    folder = real_data("statistics") / "ddsimca"

    def wines(name):
        table = pd.read_csv(folder / f"wines_{name}.csv", sep=";", decimal=",", index_col=0)
        return table.select_dtypes("number").to_numpy()

    training = np.delete(wines("baro"), left_out, axis=0)
    model = simca.fit(training, components, robust)
    for name, cells in {"train": training, "alt": wines("grigno"), "full": wines("full"), "new": wines("new")}.items():
        rows = [row.split(";") for row in (folder / f"ddsimca-case{case}-{name}.csv").read_text().splitlines()]
        limits = [float(row[1].replace(",", ".")) for row in rows if row[0].startswith("F crit")]
        assert [simca.acceptance_limit(model, alpha), simca.outlier_limit(model, gamma)] == pytest.approx(
            limits, rel=1e-3
        )
        decided = [row for row in rows if len(row) > 4 and row[4] in ("in", "out")]
        distances = simca.full_distance(model, cells)
        assert (distances <= simca.acceptance_limit(model, alpha)).tolist() == [row[4] == "in" for row in decided]
        assert distances == pytest.approx([float(row[7].replace(",", ".")) for row in decided], rel=1e-4)
