"""Hit calling on simulated plates with the faults that real ones have. Each field is measured once, and used often."""

from functools import cache

import numpy as np
import pytest
from lab import scene

import faults
from phenostream.assays.screen.treatments import dose_curves, pool_treatments
from phenostream.data.wells import position
from phenostream.training.simulation import Phenotype
from plates import by_column, measured, screen_layout

CELLS = 80


@cache
def pixels(seed, **phenotype):
    return scene(seed, Phenotype(**{"cells": CELLS} | phenotype))[0].astype(np.float32)


@cache
def field(seed, change=None, *arguments, **phenotype):
    given = pixels(seed, **phenotype)
    return measured(change(given, *arguments) if change else given)


def moved(seed, share=1.0):
    return measured(faults.spliced(pixels(seed), pixels(seed, translocation=1), share))


def controls(count=8):
    return [field(seed) for seed in range(count)]


def inactive(count=16):
    return [(f"inactive {seed}", field(seed)) for seed in range(10, 10 + count)]


def called(wells, call="hit"):
    return wells.loc[wells[call].fillna(False), "treatment"].tolist()


WRONG = {
    "positives": lambda seed: moved(seed),
    "a third positive": lambda seed: moved(seed, 0.35),
    "knocked down": lambda seed: field(seed, faults.brightened, 1, 0.2),
    "dead": lambda seed: field(seed, cells=0),
}


@pytest.mark.parametrize("fault", WRONG)
def test_a_third_of_the_controls_may_be_wrong_and_are_named_and_kept_out_of_z_prime(fault):
    samples = [("positive", moved(30)), ("positive", moved(31)), ("active", moved(32, 0.4)), *inactive(5)]
    wrong = [WRONG[fault](seed) for seed in (6, 7, 8)]
    wells, plate = screen_layout(by_column([*controls(6), *wrong], samples))
    assert called(wells) == ["positive", "positive", "active"]
    assert plate["left_out_controls"] == ["A02", "G01", "H01"]
    assert all(well in plate["note"] for well in plate["left_out_controls"])
    assert plate["z_prime"] == pytest.approx(screen_layout(by_column(controls(6), samples))[1]["z_prime"], abs=0.02)


@pytest.mark.parametrize(("right", "wrong", "positives"), [(4, 4, 0), (3, 5, 0), (2, 7, 0), (0, 6, 2), (2, 1, 0)])
def test_a_plate_whose_controls_cannot_be_trusted_is_not_scored(right, wrong, positives):
    swapped = [field(40 + seed, translocation=1) for seed in range(wrong + positives)]
    samples = [*inactive(), *(("positive", each) for each in swapped[wrong:])]
    wells, plate = screen_layout(by_column([*controls(right), *swapped[:wrong]], samples))
    assert plate["note"].startswith("not scored")
    assert wells[["hit", "toxic", "effect", "rank"]].isna().all(axis=None)


def test_a_positive_control_that_got_no_drug_is_named_and_kept_out_of_z_prime():
    positives = [("positive", field(seed, translocation=1)) for seed in (40, 41, 42)]
    _, plate = screen_layout(by_column(controls(), [*positives, ("positive", field(10))]))
    assert plate["left_out_controls"] == ["D02"]
    assert plate["z_prime"] > 0.8


@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        ((faults.brightened, 1, 0.2), "GFP brightness 0.2"),
        ((faults.brightened, 1, 3), "GFP brightness"),
        ((faults.resized, 2), "nuclear area"),
        ((faults.resized, 0.5), "nuclear area 0.5"),
    ],
)
def test_a_shift_of_the_whole_population_is_a_hit_in_either_direction(change, evidence):
    wells, _ = screen_layout(by_column(controls(), [("shifted", field(30, *change)), *inactive()]))
    assert called(wells) == ["shifted"]
    assert evidence in wells.loc["A02", "evidence"]


def test_a_weak_dna_stain_is_no_phenotype():
    wells, _ = screen_layout(by_column(controls(), [("pale", field(30, faults.brightened, 0.45, 1)), *inactive()]))
    assert called(wells) == []
    assert wells.loc["A02", "fold_DNA_stain"] == pytest.approx(0.45, abs=0.08)


def test_lethal_wells_are_toxic_and_rank_right_after_the_hits():
    samples = [*inactive(), ("few", field(30, cells=6)), ("none", field(30, cells=0)), ("active", moved(31))]
    wells, _ = screen_layout(by_column(controls(), samples))
    assert (called(wells), called(wells, "toxic")) == (["active"], ["few", "none"])
    assert wells.nsmallest(3, "rank")["treatment"].tolist() == ["active", "none", "few"]


IMAGING_FAILURES = {
    "blank frame": lambda given: given * 0,
    "lamp off": lambda given: np.random.default_rng(0).normal(100, 3, given.shape),
    "no focus": lambda given: faults.blurred(given, 30) + np.random.default_rng(0).normal(0, 8, given.shape),
    "reporter's lamp off": lambda given: np.stack([given[0], np.random.default_rng(0).normal(100, 3, given[1].shape)]),
    "opaque bubble": lambda given: faults.in_the_dark(given, 0.75, offset=100, noise=3),
    "no DNA stain": lambda given: np.stack([pixels(0, cells=0)[0], given[1]]),
    "frame cut off": lambda given: faults.spliced(given, given * 0, 0.7),
    "blank reporter channel": lambda given: given * np.reshape([1, 0], (2, 1, 1)),
}


@pytest.mark.parametrize("failure", IMAGING_FAILURES)
def test_an_imaging_failure_is_neither_toxic_nor_a_hit(failure):
    wells, _ = screen_layout(by_column(controls(), [("failed", field(30, IMAGING_FAILURES[failure])), *inactive(4)]))
    assert (called(wells), called(wells, "toxic")) == ([], [])
    assert wells.loc["A02", "reason"]
    assert np.isnan(wells.loc["A02", "cell_loss"])


def test_several_imaging_failures_on_a_mostly_dead_plate_do_not_hide_each_other():
    failed = [(name, field(30, failure)) for name, failure in IMAGING_FAILURES.items()]
    dying = [("dying", field(seed, cells=6)) for seed in range(40, 52)]
    wells, _ = screen_layout(by_column(controls(), [*failed, *dying]))
    assert (called(wells), set(called(wells, "toxic"))) == ([], {"dying"})


@pytest.mark.parametrize("flat", [None, np.ones((1, 320, 320), np.float32)], ids=["plain", "flat field"])
def test_an_unlit_field_is_known_at_any_camera_offset_and_with_a_flat_field(flat):
    given = [*map(pixels, range(4)), IMAGING_FAILURES["lamp off"](pixels(0)), pixels(0, cells=0)]
    *living, unlit, dead = (measured(each + 2000, flat=flat) for each in given)
    wells, _ = screen_layout(by_column(living, [("unlit", unlit), ("dead", dead)]))
    assert called(wells, "toxic") == ["dead"]


def test_heavy_blur_among_sparse_cells_is_neither_toxic_nor_a_hit():
    def far_out_of_focus(sigma):
        sharp = pixels(sigma, cells=25)
        return measured(faults.blurred(sharp, sigma) + np.random.default_rng(sigma).normal(0, 7, sharp.shape))

    blurred = [("", far_out_of_focus(sigma)) for sigma in (12, 16, 20, 25, 30)]
    wells, _ = screen_layout(by_column([field(seed, cells=25) for seed in range(10)], blurred))
    assert (called(wells), called(wells, "toxic")) == ([], [])
    assert wells["hit"].notna().all()


def under_a_bright_lens(given, seed):
    y, x = np.indices(given.shape[1:]) / given.shape[1] - 0.5
    return given + 2000 * (1 - 2 * (x**2 + y**2))


def confluent(given, seed):
    has_cells = seed < 30
    return given + np.reshape([0, has_cells * (500 + 30 * seed)], (2, 1, 1))


@pytest.mark.parametrize("background", [under_a_bright_lens, confluent])
def test_a_dead_well_is_toxic_whatever_the_background(background):
    living = [field(seed, background, seed) for seed in range(8)]
    dead = field(30, background, 30, cells=0)
    assert called(screen_layout(by_column(living, [("dead", dead)]))[0], "toxic") == ["dead"]


def test_a_complete_knockout_is_a_hit_and_no_failed_image():
    def knocked_out(given):
        return np.stack([given[0], pixels(0, cells=0)[1]])

    assert called(screen_layout(by_column(controls(), [("knockout", field(30, knocked_out))]))[0]) == ["knockout"]


def test_a_fluorescent_drug_that_kills_is_toxic():
    glowing = field(30, np.add, ((((0,),), ((400,),))), cells=0)
    assert called(screen_layout(by_column(controls(), [("glowing", glowing)]))[0], "toxic") == ["glowing"]


def test_three_controls_are_enough_to_call_a_lethal_well():
    assert called(screen_layout(by_column(controls(3), [("few", field(30, cells=12))]))[0], "toxic") == ["few"]


def test_where_half_the_controls_lost_their_cells_the_healthy_ones_are_kept():
    sparse = [field(seed, cells=18) for seed in range(30, 34)]
    wells, plate = screen_layout(by_column([*controls(4), *sparse], inactive(8)))
    assert plate["left_out_controls"] == wells.query("toxic").index.tolist() == ["E01", "F01", "G01", "H01"]


def test_one_knockdown_among_wells_of_one_name_is_found():
    samples = [("sample", each) for _, each in inactive()] + [("sample", field(30, faults.brightened, 1, 0.3))]
    assert screen_layout(by_column(controls(), samples))[0].query("hit").index.tolist() == ["A04"]


def test_a_well_that_differs_only_in_density_says_so():
    wells, _ = screen_layout(by_column(controls(), [("sparse", field(30, cells=42)), *inactive()]))
    assert (called(wells), called(wells, "toxic")) == ([], [])
    assert wells.loc["A02", "reason"].startswith("differs only in density")


def dose_series(phenotypes):
    """Doses double from 1, with a well for each."""
    doses = [("drug", field(10 + step, **each), 2.0**step) for step, each in enumerate(phenotypes)]
    return screen_layout(by_column(controls(), doses))


def test_the_lethal_doses_of_a_series_are_shown_and_do_not_flatten_its_curve():
    wells, _ = dose_series([{"translocation": level} for level in (0, 0.1, 0.5, 0.9, 1)] + [{"cells": 0}] * 2)
    (curve,) = dose_curves(wells).itertuples()
    assert (curve.response, curve.toxic_from, curve.doses) == ("distance", 32, 7)
    assert 2 < curve.ec50 < 8
    assert sorted(pool_treatments(wells).query("toxic")["dose"]) == [32, 64]


def test_a_series_that_only_kills_gets_a_curve_of_cell_loss():
    wells, _ = dose_series([{"cells": count} for count in (CELLS, CELLS, 60, 40, 15, 3, 0)])
    (curve,) = dose_curves(wells).itertuples()
    assert curve.response == "cell_loss"
    assert 4 < curve.ec50 < 16


LIGHT = {
    "left to right": lambda row, column: 1 + 0.25 * column,
    "top to bottom": lambda row, column: 1.9 - 0.15 * row,
    "edge": lambda row, column: 1.0 if row in (0, 7) or column == 0 else 1.6,
    "column 3": lambda row, column: 1.5 if column == 2 else 1.0,
}


@pytest.mark.parametrize("pattern", LIGHT)
def test_a_position_effect_is_corrected_and_the_hit_within_it_stays(pattern):
    layout = by_column(range(8), [(f"compound {seed}", seed) for seed in range(10, 34)])
    layout = {
        well: (*entry[:3], field(entry[3], faults.brightened, 1, LIGHT[pattern](*position(well))))
        for well, entry in layout.items()
    }
    layout["D03"] = ("", "active", None, field(30, faults.brightened, 1, 0.3 * LIGHT[pattern](3, 2)))
    wells, plate = screen_layout(layout)
    assert called(wells) == ["active"]
    assert plate["corrected"][0]["measure"] == "GFP brightness"
    assert wells["fold_brightness_GFP"].drop("D03").between(0.8, 1.25).all()


def test_a_dose_series_across_the_columns_is_not_taken_for_a_gradient():
    gains = (1, 0.85, 0.7, 0.55, 0.4)
    samples = [
        ("knockdown", field(10 + row, faults.brightened, 1, gain), 2.0**step)
        for step, gain in enumerate(gains)
        for row in range(4)
    ]
    wells, plate = screen_layout(by_column(controls(), samples, 4))
    assert plate["corrected"] == []
    assert wells.groupby("dose")["fold_brightness_GFP"].mean().tolist() == pytest.approx(gains, rel=0.12)
    assert wells.query("dose == 16")["hit"].all()


@pytest.mark.parametrize("count", [4, 8])
def test_a_column_of_hits_is_not_taken_for_a_stripe(count):
    actives = [(f"active {seed}", field(seed, faults.brightened, 1, 2.5)) for seed in range(30, 30 + count)]
    wells, _ = screen_layout(by_column(controls(), [*actives, *inactive(24)]))
    assert called(wells) == [name for name, _ in actives]


def test_a_strong_series_that_the_map_does_not_describe_is_left_in_and_noted():
    gains = (1, 0.6, 0.35, 0.2, 0.12)
    samples = [("", field(10 + row, faults.brightened, 1, gain)) for gain in gains for row in range(4)]
    wells, plate = screen_layout(by_column(controls(), samples, 4))
    assert wells.filter(regex="0[567]$", axis=0)["hit"].tolist() == [True] * 12
    assert "not corrected" in plate["note"]
