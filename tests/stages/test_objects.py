"""The one kind of objects, and the stages over it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cultures import cell
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from lab import MOVED, ROOT, as_field, scene
from skimage.measure import regionprops

from phenostream import InputError, stages
from phenostream.data import archive
from phenostream.data.field_result import FieldResult, OtherFormat
from phenostream.data.labels import measure_extents
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects
from phenostream.stages.tiling import tiles

FIELD = as_field(scene()[0])


def measured(field):
    return stages.measure_features(stages.segment(field), field)


@given(arrays(np.int32, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, 4)))
def test_a_label_images_areas_boxes_and_centroids_are_scikit_images(labels):
    extents = measure_extents(labels, 4)
    assert extents.areas.sum() == np.count_nonzero(labels)
    for region in regionprops(labels):
        row = region.label - 1
        assert (extents.areas[row], *extents.boxes[row][[1, 0, 3, 2]]) == (region.area, *region.bbox)
        assert extents.centroids[row] - 0.5 == pytest.approx(region.centroid[::-1])


@pytest.mark.parametrize("find", [stages.segment, stages.find_nuclei])
def test_objects_and_their_field_reach_the_next_stage_unchanged(find):
    field = stages.survey_field(FIELD)
    objects = stages.measure_features(find(field), field)
    objects = objects.with_columns(note=np.array(["é", None] + ["a"] * (len(objects) - 2), object))
    after = FieldResult.from_bytes(FieldResult.of(field).with_objects(objects).to_bytes())
    pd.testing.assert_frame_equal(after.objects.table, objects.table)
    np.testing.assert_array_equal(after.objects.labels, objects.labels)
    np.testing.assert_array_equal(stages.find_nuclei(after.field).labels, stages.find_nuclei(field).labels)


@pytest.mark.parametrize(("description", "age"), [({}, "an older"), ({"format_version": 2}, "a newer")])
def test_another_releases_message_is_known_as_such(description, age):
    with pytest.raises(OtherFormat, match=age):
        FieldResult.from_bytes(archive.pack(description, {}))


@pytest.mark.parametrize("find", [stages.segment, stages.find_nuclei])
def test_chosen_objects_keep_their_masks_and_are_numbered_anew(find):
    objects = find(stages.survey_field(FIELD))
    chosen = objects[[7, 2]]
    assert np.unique(chosen.labels).tolist() == [0, 1, 2]
    assert [mask.box for mask in chosen.masks] == [objects.masks[row].box for row in (7, 2)]
    assert chosen.table["centroid_x"].tolist() == objects["centroid_x"][[7, 2]].tolist()


def test_features_do_not_depend_on_the_tiles(monkeypatch):
    nuclei = stages.segment(FIELD)
    whole = stages.measure_features(nuclei, FIELD)
    monkeypatch.setattr(tiles, "TILE_SIZE", 110)
    monkeypatch.setattr(tiles, "HALO", 60)
    tiled = stages.measure_features(nuclei, FIELD)
    names = [name for name in whole.feature_names if "Texture" not in name]  # Rounding can move a pixel's grey level.
    pd.testing.assert_frame_equal(tiled.table[names], whole.table[names], rtol=1e-3, atol=1e-2)


def test_an_object_that_another_hides_has_no_features():
    square = Mask(20, 20, np.ones((10, 10), bool))
    twins = FIELD.holding(Objects.labelled([square.box] * 2, [0, 0], [square] * 2))
    areas = stages.measure_features(twins, FIELD)["Nuclei_AreaShape_Area"]
    np.testing.assert_array_equal(areas, [np.nan, 100])


def test_measured_cells_can_be_scored_classified_and_tracked():
    normal, moved = as_field(scene(1)[0]), as_field(scene(2, MOVED)[0])
    reference = stages.fit_reference([measured(FIELD), measured(as_field(scene(3)[0]))])
    usual, strange = (np.nanmedian(stages.score(measured(each), reference)["score"]) for each in (normal, moved))
    assert strange > 1.5 * usual
    classes = stages.classify(measured(moved), moved, ROOT / "tests" / "stored" / "0.2.0" / "svm")["class"]
    assert np.mean(classes == "moved") > 0.7
    frames = stages.link([measured(replace(FIELD, pixels=np.roll(FIELD.pixels, 2 * step, 2))) for step in range(3)])
    tracks = pd.concat(frame.table for frame in frames).groupby("track")
    assert tracks["centroid_x"].diff().median() == pytest.approx(2, abs=0.2)
    assert tracks["Nuclei_Intensity_MeanIntensity_GFP"].count().median() == 3


def test_a_whole_picture_can_be_scored_as_one_cell(autoencoder):
    rng = np.random.default_rng(5)
    assert stages.score_appearance(None, cell(rng, dividing=True), autoencoder)["outlier"].tolist() == [True]


def test_a_stage_says_what_it_lacks():
    nuclei = stages.segment(FIELD)
    with pytest.raises(InputError, match="measure_features"):
        stages.fit_reference(nuclei)
    with pytest.raises(InputError, match="survey_field"):
        stages.find_nuclei(FIELD)
    with pytest.raises(InputError, match="shape"):
        stages.measure_features(nuclei, FIELD.pixels[:, :100])


THREE = Objects.found(np.array([[0, 0, 2, 2]] * 3)).with_columns(area=[30, 10, 20])


def test_a_column_of_a_sorted_table_still_means_the_same_objects():
    table = THREE.table.sort_values("area")
    assert THREE[table["area"] > 15]["area"].tolist() == [30, 20]
    assert THREE.with_columns(twice=table["area"] * 2)["twice"].tolist() == [60, 20, 40]
    with pytest.raises(InputError, match="index"):
        THREE[:2][table["area"].head(2) > 15]


def test_one_fields_objects_hold_columns_and_are_no_list_of_frames():
    assert ("area" in THREE, "x0" in THREE, "volume" in THREE) == (True, True, False)
    with pytest.raises(TypeError, match="not iterable"):
        stages.link(THREE)


def test_a_new_column_has_a_value_for_each_object_or_one_for_all():
    assert THREE.with_columns(well="A01")[1:].table["well"].tolist() == ["A01", "A01"]
    with pytest.raises(InputError, match="2 values, but there are 3 objects"):
        THREE.with_columns(area=np.ones(2))
