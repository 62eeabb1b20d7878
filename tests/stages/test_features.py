"""cp-measure, which is CellProfiler's measurement code as a library, is the reference."""

import numpy as np
import pytest
from cp_measure.bulk import get_core_measurements
from lab import scene

from phenostream.stages.features.cells import grow_rings, measure_cells, ring_width
from phenostream.stages.features.regions import Regions
from phenostream.stages.features.texture import LEVELS, grey_levels
from phenostream.training.simulation import Phenotype

pytestmark = pytest.mark.filterwarnings("ignore:::cp_measure", "ignore:::skimage")

PIXELS, NUCLEI = scene(phenotype=Phenotype(cells=40, enlarged=0.3))
PIXELS, NUCLEI = np.pad(PIXELS / np.float32(4096), ((0, 0), (9, 9), (9, 9))), np.pad(NUCLEI, 9)
COMPARTMENTS = {"Nuclei": NUCLEI, "Cytoplasm": grow_rings(NUCLEI, ring_width(np.bincount(NUCLEI.ravel())[1:]))}
FEATURES = measure_cells(NUCLEI, {"DNA": PIXELS[0], "GFP": PIXELS[1]}, {"DNA": 1e-3, "GFP": 1e-3})
REFERENCE = get_core_measurements()


def test_two_channels_give_at_least_200_features_that_pycytominer_recognises():
    assert len(FEATURES) >= 200
    assert all(name.startswith(("Nuclei_", "Cytoplasm_", "Cells_")) for name in FEATURES)


def test_shape_matches_cellprofiler():
    expected = REFERENCE["sizeshape"](NUCLEI, PIXELS[0]) | REFERENCE["feret"](NUCLEI, PIXELS[0])
    approximate = ("ConvexArea", "Solidity", "MinFeretDiameter", "MaxFeretDiameter", "MaximumRadius", "MeanRadius")
    compared = [name for name in expected if f"Nuclei_AreaShape_{name}" in FEATURES]
    assert len(compared) >= 16
    for name in compared:
        tolerance = 0.06 if name in approximate else 1e-5
        np.testing.assert_allclose(FEATURES[f"Nuclei_AreaShape_{name}"], expected[name], tolerance, 1e-6, err_msg=name)


def test_hu_moments_match_scikit_image():
    from skimage.measure import regionprops

    ours = np.array([FEATURES[f"Nuclei_AreaShape_HuMoment_{index}"] for index in range(4)]).T
    np.testing.assert_allclose(ours, [region.moments_hu[:4] for region in regionprops(NUCLEI)], 1e-6, 1e-12)


@pytest.mark.parametrize("compartment", COMPARTMENTS)
def test_intensity_matches_cellprofiler(compartment):
    expected = REFERENCE["intensity"](COMPARTMENTS[compartment], PIXELS[1])
    compared = [name for name in expected if name.startswith("Intensity_")]
    assert len(compared) == 15
    for name in compared:
        np.testing.assert_allclose(FEATURES[f"{compartment}_{name}_GFP"], expected[name], 1e-4, 1e-5, err_msg=name)


@pytest.mark.parametrize("compartment", COMPARTMENTS)
def test_texture_matches_cellprofiler_on_the_same_grey_levels(compartment):
    labels = COMPARTMENTS[compartment]
    regions = Regions.of(labels, labels.max())
    # CellProfiler takes level 0 for background, so the levels go in one higher and three features shift.
    levels = np.zeros(labels.shape, np.uint8)
    levels.put(regions.at, grey_levels(regions, PIXELS[1].take(regions.at)) + 1)
    expected = REFERENCE["texture"](labels, levels)
    assert len(expected) == 52
    for name, values in expected.items():
        statistic, distance, direction, _ = name.split("_")
        ours = FEATURES[f"{compartment}_Texture_{statistic}_GFP_{distance}_{direction}_{LEVELS}"]
        if statistic == "DifferenceVariance":
            continue  # Its value depends on the number of levels, empty ones included.
        np.testing.assert_allclose(ours + 2 * (statistic == "SumAverage"), values, 1e-3, 2e-3, err_msg=name)


def test_a_nucleus_with_no_room_for_a_ring_has_missing_ring_features_only():
    labels = np.pad(np.pad(np.ones((6, 6), np.int32), 8, constant_values=2), 6)
    features = measure_cells(labels, {"DNA": PIXELS[0, :34, :34]}, {"DNA": 1e-3})
    assert np.isnan(features["Cytoplasm_Intensity_MedianIntensity_DNA"]).tolist() == [True, False]
    assert all(np.isfinite(values).all() for name, values in features.items() if name.startswith("Nuclei_"))
