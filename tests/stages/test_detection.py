import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lab import as_field, scene

from phenostream import stages
from phenostream.data.boxes import box_iou
from phenostream.stages.detection import detector
from phenostream.stages.tiling import tiles
from phenostream.stages.tiling.tiles import plan_tiles
from phenostream.training.simulation import Phenotype

RNG = np.random.default_rng(0)
NOISE = RNG.standard_normal((400, 400))
Y, X = np.ogrid[-1:1:400j, -1:1:400j]


@pytest.fixture(scope="module", params=["threshold", "nuclei"])
def detect(request):
    def find_and_measure(pixels, **options):
        field = stages.survey_field(as_field(pixels), **options)
        return stages.measure_features(
            stages.find_nuclei(field, None if request.param == "threshold" else "nuclei"), field
        )

    return find_and_measure


@pytest.mark.parametrize("diameter", [7, 16, 50])
def test_nuclei_of_any_size_are_found_without_being_told_the_size(detect, diameter):
    pixels, truth = scene(size=20 * diameter, diameter=diameter)
    labels = detect(pixels).labels
    assert labels.max() == pytest.approx(truth.max(), abs=1)
    assert np.count_nonzero(labels & -(truth > 0).astype(int)) > 0.9 * np.count_nonzero(truth)


@settings(max_examples=10)
@given(st.floats(1e-4, 15), st.floats(-30000, 3000))
def test_gain_and_offset_change_no_object(detect, gain, offset):
    pixels = scene()[0]
    before, after = detect(pixels), detect((pixels + offset) * gain)
    assert len(after.boxes) == len(before.boxes)
    assert np.mean((before.labels > 0) != (after.labels > 0)) < 1e-3


@pytest.mark.parametrize(
    "blank",
    [
        1000 + 20 * NOISE,
        RNG.poisson(0.3, (400, 400)),
        100 + 3000 * np.exp(-(X**2 + Y**2) / 2) + 10 * NOISE,
        np.where(RNG.random((400, 400)) < 1e-3, 4000, 100 + 5 * NOISE),
        cv2.imdecode(cv2.imencode(".jpg", np.uint8(20 + 2 * NOISE), [cv2.IMWRITE_JPEG_QUALITY, 75])[1], 0),
        cv2.GaussianBlur(NOISE, (0, 0), 1),
        2 * NOISE + 3 * NOISE[:, :1],
        np.full((64, 64), 7),
        np.ones((1, 1)),
        NOISE[:1],
    ],
    ids=["noise", "photons", "vignetting", "hot-pixels", "jpeg", "denoised", "stripes", "constant", "pixel", "line"],
)
def test_a_blank_field_has_no_objects(detect, blank):
    assert len(detect(blank[None]).boxes) == 0


def test_a_nearly_empty_field_has_its_few_real_objects(detect):
    for seed in range(5):
        pixels, truth = scene(seed, Phenotype(cells=3), size=600)
        assert len(detect(pixels).boxes) == truth.max()


def test_touching_nuclei_stay_apart_and_a_long_one_stays_whole(detect):
    image = np.zeros((200, 200), np.float32)
    for centre in ((40, 40), (59, 40), (140, 40), (40, 140)):
        cv2.circle(image, centre, 10, 500, -1)
    cv2.ellipse(image, ((140, 140), (36, 15), 30), 500, -1)
    assert len(detect((cv2.GaussianBlur(image, (0, 0), 1) + 5 * NOISE[:200, :200])[None]).boxes) == 5


def test_bright_specks_do_not_hide_the_nuclei(detect):
    pixels, truth = scene()
    for y, x in RNG.integers(5, 310, (6, 2)):
        pixels[0, y : y + 5, x : x + 5] = 60000
    assert len(detect(pixels).boxes) >= truth.max() - 2


@pytest.mark.parametrize(("detect", "pixels_moved"), [("threshold", 1), ("nuclei", 2)], indirect=["detect"])
def test_cell_on_a_tile_seam_is_counted_once_and_whole(detect, pixels_moved, monkeypatch):
    pixels = scene(phenotype=Phenotype(cells=900), size=1200)[0]
    whole = detect(pixels)
    monkeypatch.setattr(tiles, "TILE_SIZE", 300)
    monkeypatch.setattr(detector, "TILE", 304)
    tiled = detect(pixels)
    assert len(tiled.boxes) == len(whole.boxes) == tiled.labels.max()
    # Each tile is sampled on its own grid, so an outline may move by a pixel or so.
    assert box_iou(whole.boxes[:, None], tiled.boxes).max(1).min() > 0.7
    assert np.abs(np.sort(tiled.boxes, axis=0) - np.sort(whole.boxes, axis=0)).max() <= pixels_moved
    assert np.mean(np.bincount(tiled.labels.ravel())[1:] == tiled["Nuclei_AreaShape_Area"]) > 0.99


@given(st.integers(1, 300), st.integers(1, 300), st.integers(20, 200))
def test_tile_cores_cover_a_field_exactly_once(height, width, size):
    covered = np.zeros((height, width), int)
    for x0, y0, x1, y1 in (tile.core for tile in plan_tiles((height, width), (size, size), 10)):
        covered[y0:y1, x0:x1] += 1
    assert (covered == 1).all()


def test_labels_pass_65535():
    spot = np.zeros((14, 14), np.float32)
    cv2.circle(spot, (7, 7), 3, 200, -1)
    pixels = np.tile(cv2.GaussianBlur(spot, (0, 0), 0.7), (260, 260)).astype(np.uint8)[None]
    cells = stages.find_nuclei(stages.survey_field(as_field(pixels)), None)
    assert len(cells.boxes) == cells.labels.max() == 260**2


def test_cells_cut_by_the_border_are_marked(detect):
    cells = detect(scene()[0][:, 14:, 14:])
    touching = (cells.boxes[:, :2] == 0).any(1)
    assert touching.any()
    assert cells["on_border"][touching].all()
    assert cells["on_border"].mean() < 0.5


@pytest.mark.parametrize("with_flat_field", [False, True])
def test_a_nucleus_on_the_dim_side_measures_like_one_on_the_bright_side(detect, with_flat_field):
    light = np.tile(np.linspace(0.5, 1.5, 640, dtype=np.float32), (640, 1))
    pixels = 100 + (scene(phenotype=Phenotype(cells=300), size=640)[0] - 100.0) * light
    cells = detect(pixels, flat=light[None] if with_flat_field else None)
    brightness, left = cells["Nuclei_Intensity_MeanIntensity_DNA"], cells.boxes[:, 0] < 310
    assert np.median(brightness[left]) / np.median(brightness[~left]) == pytest.approx(1, abs=0.08)


def test_focus_falls_with_blur_and_noise_does_not_pass_for_detail():
    sharp = scene()[0][0].astype(np.float32)
    blurred = cv2.GaussianBlur(sharp, (0, 0), 3)
    images = (sharp, blurred, blurred + 60 * NOISE[:320, :320])
    good, bad, noisy = (stages.survey_field(image).survey.focus for image in images)
    assert max(bad, noisy) < 0.6 * good
