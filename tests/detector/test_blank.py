"""Which simulated fields are blank."""

import cv2
import numpy as np
import pytest
from lab import real_data

from phenostream.data.channels import Channel
from phenostream.data.field import Field
from phenostream.files.annotations.folders import read_picture
from phenostream.stages.tiling.blank import Occupied, is_blank
from phenostream.stages.tiling.patches import cut_patches

SIDE = 360
Y, X = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]


def noisy(scene, noise=3):
    return np.random.default_rng(0).normal(scene, noise).round().clip(0, 255).astype(np.uint8)


def jpeg(pixels, quality=60):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_UNCHANGED)


def smear(contrast, radius=18):
    """Dark cells with pale centres, which cover half of a bright field."""
    cells = np.zeros((SIDE, SIDE), np.float32)
    for centre in np.random.default_rng(1).integers(SIDE, size=(SIDE**2 // (4 * radius**2), 2)).tolist():
        cv2.circle(cells, centre, radius, 1, -1)
        cv2.circle(cells, centre, radius // 2, 0.5, -1)
    return 200 - contrast * cv2.GaussianBlur(cells, (0, 0), 1)


LIGHTS = {"even": 100 + 0 * X, "sloping": 100 + 30 * X + 10 * Y, "vignetted": 60 + 80 * np.exp(-(X**2) - Y**2)}
TREATMENTS = {
    "raw": lambda pixels: pixels,
    "blurred": lambda pixels: cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1.5),
    "median": lambda pixels: cv2.medianBlur(pixels, 3),
    "jpeg": jpeg,
    "enlarged": lambda pixels: cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC),
    "other gain": lambda pixels: 900 + 13 * pixels.astype(np.uint16),
}


@pytest.mark.parametrize("treatment", TREATMENTS)
@pytest.mark.parametrize("light", LIGHTS)
def test_noise_is_blank_under_any_light(light, treatment):
    assert is_blank(TREATMENTS[treatment](noisy(LIGHTS[light]))[None])


def test_hot_pixels_banding_and_single_photons_are_blank():
    rng, hot = np.random.default_rng(0), noisy(LIGHTS["even"])
    hot[rng.integers(SIDE, size=9), rng.integers(SIDE, size=9)] = 255
    banded = noisy(LIGHTS["even"] + rng.normal(0, 2, (SIDE, 1)))
    assert [is_blank(each[None]) for each in (hot, banded, 4 * rng.poisson(0.15, hot.shape))] == [True] * 3


@pytest.mark.parametrize("treatment", TREATMENTS)
@pytest.mark.parametrize(("contrast", "radius"), [(120, 18), (120, 6), (9, 18)])
def test_a_field_full_of_cells_is_not_blank(contrast, radius, treatment):
    assert not is_blank(TREATMENTS[treatment](noisy(smear(contrast, radius)))[None])


def test_a_noisy_crop_that_one_cell_fills_is_not_blank():
    cell = cv2.GaussianBlur(cv2.circle(np.full((64, 64), 60.0), (32, 32), 22, 110, -1), (0, 0), 3)
    assert not is_blank(noisy(cell, 20)[None])


def prophase(seed):
    """A crop of 64 pixels that a nucleus of condensing chromatin nearly fills."""
    texture = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(64, 64)), (0, 0), 1.1)
    nucleus = cv2.GaussianBlur(cv2.ellipse(np.zeros((64, 64)), (32, 32), (29, 23), 40 * seed, 0, 360, 1, -1), (0, 0), 2)
    return noisy(30 + nucleus * (100 + 30 * texture / texture.std()), 9)


@pytest.mark.parametrize("zoom", [1, 1.5, 2, 4])
def test_a_crop_of_a_nucleus_with_coarse_chromatin_is_not_blank(zoom):
    crops = [cv2.resize(prophase(seed), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) for seed in range(10)]
    assert not any(is_blank(crop[None]) for crop in crops)


def test_a_crop_of_noise_is_blank():
    assert all(is_blank(noisy(LIGHTS["sloping"][:side, :side])[None]) for side in (40, 64, 128, 224))


@pytest.mark.parametrize("interpolation", [cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
@pytest.mark.parametrize("zoom", [3, 4, 6])
def test_enlarged_noise_is_blank(zoom, interpolation):
    pixels = noisy(np.full((600 // zoom, 600 // zoom), 100))
    assert is_blank(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=interpolation)[None])


def test_noise_that_jpeg_keeps_in_only_some_blocks_is_blank():
    assert is_blank(jpeg(noisy(LIGHTS["even"]), 50)[None])


@pytest.mark.parametrize("radius", [2, 3, 4])
def test_tiny_cells_that_cover_half_of_a_field_are_not_blank(radius):
    cells = np.zeros((SIDE, SIDE), np.float32)
    for centre in np.random.default_rng(1).integers(SIDE, size=(SIDE**2 // (4 * radius**2), 2)).tolist():
        cv2.circle(cells, centre, radius, 1, -1)
    assert not is_blank(noisy(30 + 100 * cv2.GaussianBlur(cells, (0, 0), 1))[None])


def test_one_dim_cell_in_one_channel_keeps_its_part_of_a_large_field():
    scene = np.full((2, 400, 3000), 100.0)
    cv2.circle(scene[1], (2900, 200), 6, 112, -1)
    occupied = Occupied.of(noisy(scene))
    assert [occupied.touches(np.array([x, 190, x + 20, 210])) for x in (100, 1500, 2890)] == [False, False, True]


def test_no_real_smear_or_plate_of_worms_is_blank():
    paths = [*real_data("smears").glob("val/images/*"), *real_data("worms-unlabelled").glob("*.jpg")]
    assert [path.name for path in paths if is_blank(read_picture(path, None).pixels)] == []


def test_no_real_crop_of_a_nucleus_is_blank():
    paths = real_data("mitosis").glob("val/*/*.png")
    assert [path.name for path in paths if is_blank(read_picture(path, None).pixels)] == []


def test_a_patch_of_cells_is_not_blank_for_an_unused_colour_or_for_their_small_size():
    cells = noisy(smear(120))
    unused_red = Field(np.stack([0 * cells, cells, cells]), tuple(map(Channel, ("Red", "Green", "Blue"))))
    spots = np.full((128, 128), 100.0)
    for y, x in np.random.default_rng(0).integers(126, size=(150, 2)):
        spots[y : y + 2, x : x + 2] += (90, -60)  # Lit from one side, as in DIC.
    small = Field(noisy(spots)[None], (Channel("Ch1"),))
    assert [cut_patches(field, 512, 128)["blank"].item() for field in (unused_red, small)] == [False, False]
