"""Lint and bubbles on simulated fields."""

from itertools import product

import cv2
import numpy as np
import pytest
from lab import CONTROLS, NORMAL, scene, write_plate

import faults
import phenostream
from phenostream.training.simulation import Phenotype
from plates import by_column, measured, screen_layout


def large_field(seed=0):
    pixels, labels = scene(seed, Phenotype(cells=190), size=512)
    return pixels.astype(np.float32), labels


@pytest.fixture(scope="module")
def controls():
    return [measured(large_field(seed)[0]) for seed in range(1, 5)]


def several(pixels, radius, **look):
    for centre in product((0.2, 0.5, 0.8), repeat=2):
        pixels = faults.with_bubble(pixels, radius, 1, 0, centre=centre, **look)
    return pixels


ARTEFACTS = {
    "bright fibre": lambda pixels: faults.with_fibre(pixels, 30_000, glow=0.6),
    "faint fibre": lambda pixels: faults.with_fibre(pixels, 700, width=5, seed=1),
    "fibre in the reporter alone": lambda pixels: faults.with_fibre(pixels, (0, 5000), seed=2),
    "speck of dust": lambda pixels: faults.with_bubble(pixels, 45, 1, 0, glow=9000),
    "small bubbles": lambda pixels: several(pixels, 28, rim=3000),
    "precipitate": lambda pixels: several(pixels, 8, glow=12_000),
    "smear in the reporter alone": lambda pixels: (
        pixels + [[[0]], [[1]]] * faults.with_bubble(0 * pixels, 90, glow=5000)
    ),
    "dark bubble": lambda pixels: faults.with_bubble(pixels, 130),
    "blurring bubble": lambda pixels: faults.with_bubble(pixels, 130, 1, 3),
    "bubble with a rim": lambda pixels: faults.with_bubble(pixels, 110, 0.7, 0, rim=1500),
}


@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_an_artefact_is_flagged_and_makes_no_hit_and_no_loss_of_cells(artefact, controls):
    field = measured(ARTEFACTS[artefact](large_field()[0]))
    well = screen_layout(by_column(controls, [("inactive", field)]))[0].loc["E01"]
    assert 0.02 < well["artefact"] < 0.6
    assert "lint or a bubble" in well["reason"]
    assert not well["hit"]
    assert well["outlier_fraction"] < 0.15
    assert abs(well["cell_loss"]) < 0.25


@pytest.mark.parametrize("radius", [190, 230])
def test_a_bubble_that_dims_over_a_third_of_the_field_makes_no_hit(radius, controls):
    field = measured(faults.with_bubble(large_field()[0], radius, 0.2, 0))
    well = screen_layout(by_column(controls, [("inactive", field)]))[0].loc["E01"]
    assert "lint or a bubble" in well["reason"]
    assert not (well["hit"] or well["toxic"])


def some_cells(pixels, labels, gains):
    chosen = cv2.dilate(np.uint8((labels > 0) & (labels % 4 == 0)), np.ones((3, 3)))
    return np.where(chosen, faults.brightened(pixels, *gains), pixels)


def neuron(pixels, labels):
    lit = faults.with_fibre(pixels, (0, 3000), width=4, glow=0)
    row = int((lit - pixels)[1, :, 60].argmax())
    cv2.circle(lit[1], (60, row), 18, 9000, -1)
    return lit


PHENOTYPES = {
    "bright reporter": lambda pixels, labels: faults.brightened(pixels, 1, 10),
    "a bright clone": lambda pixels, labels: faults.spliced(pixels, faults.brightened(pixels, 1, 10), 0.2),
    "condensed nuclei": lambda pixels, labels: some_cells(pixels, labels, (6, 1)),
    "giant nuclei": lambda pixels, labels: faults.spliced(pixels, faults.resized(pixels, 6), 0.3),
    "a bright neuron": neuron,
}


@pytest.mark.parametrize("phenotype", PHENOTYPES)
def test_a_bright_or_large_phenotype_is_no_artefact(phenotype):
    assert measured(PHENOTYPES[phenotype](*large_field())).outcome.artefact == 0


def test_cells_under_lint_are_listed_but_not_scored_and_a_hit_with_lint_stays_one(small):
    wells = dict.fromkeys(CONTROLS, NORMAL) | {"B01": NORMAL, "B03": Phenotype(cells=60, translocation=1)}

    def add_lint(well, pixels):
        return faults.with_fibre(pixels, 9000).astype(np.uint16) if well[0] == "B" else pixels

    write_plate(small["images"], wells, change=add_lint)
    results = phenostream.screen(**small)
    assert results.wells.query("hit")["Metadata_Well"].tolist() == ["B03"]
    assert results.fields.query("qc == 'artefact'")["Metadata_Well"].tolist() == ["B01", "B03"]
    covered = results.objects.query("in_artefact")
    assert set(covered["Metadata_Well"]) == {"B01", "B03"}
    assert covered["score"].isna().all()
