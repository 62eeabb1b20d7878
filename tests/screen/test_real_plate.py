import numpy as np
import pandas as pd
import pytest
import tifffile
from lab import PATTERN, real_data
from PIL import Image, ImageFilter
from scipy.stats import spearmanr

import phenostream


def rescreen(tmp_path, change):
    plate = real_data("plate")
    for path in (plate / "images").iterdir():
        with Image.open(path) as picture:
            tifffile.imwrite(tmp_path / f"{path.stem}.tif", np.asarray(change(picture, path.stem)))
    return phenostream.screen(tmp_path, plate / "platemap.csv", pattern=PATTERN, nuclei=2, out=tmp_path / "out")


def test_every_positive_is_a_hit_and_no_negative(real_plate):
    wells = real_plate.wells
    assert wells.loc[wells["control"] == "positive", "hit"].all()
    assert not wells.loc[wells["control"] == "negative", "hit"].any()
    assert real_plate.run["summary"]["z_prime"] >= 0.85


def test_effect_follows_dose_and_points_to_the_reporter_moving_into_the_nucleus(real_plate):
    dosed = real_plate.wells.query("dose > 0")
    assert spearmanr(dosed["dose"], dosed["effect"])[0] >= 0.88
    assert dosed.query("dose > 10")["features"].str.match(r"Cells_Math_NucleusToRing\w+_Ch1 \+").all()


def test_16_bit_at_another_gain_and_offset_gives_the_same_wells(real_plate, tmp_path):
    wells = rescreen(tmp_path, lambda picture, _: np.uint16(np.asarray(picture) * 23.7 + 900)).wells
    np.testing.assert_allclose(wells["cells"], real_plate.wells["cells"], rtol=0.03)
    np.testing.assert_allclose(wells["outlier_fraction"], real_plate.wells["outlier_fraction"], atol=0.05)


def test_defocused_controls_are_left_out_and_are_not_hits(real_plate, tmp_path):
    blur = {"A-01": 1.5, "C-02": 5}
    results = rescreen(tmp_path, lambda picture, name: picture.filter(ImageFilter.GaussianBlur(blur.get(name[-4:], 0))))
    assert set(real_plate.fields["qc"]) == {"pass"}
    assert results.fields.query("qc == 'out_of_focus'")["Metadata_Well"].tolist() == ["A01", "C02"]
    assert not results.wells.query("control == 'negative'")["hit"].any()
    assert results.objects.query("Metadata_Well == 'A01'")["score"].isna().all()


@pytest.mark.filterwarnings("ignore:::pycytominer", "ignore::pandas.errors.PerformanceWarning")
def test_pycytominer_aggregates_the_objects_unchanged(real_plate):
    from pycytominer import aggregate

    objects = pd.read_parquet(real_plate.folder / "objects.parquet")
    profiles = aggregate(objects)
    assert profiles.shape[0] == 48
    assert profiles.shape[1] > 200
    assert (
        profiles["Nuclei_AreaShape_Area"][0]
        == objects.query("Metadata_Well == 'A01'")["Nuclei_AreaShape_Area"].median()
    )


def test_the_dose_series_is_not_taken_for_a_gradient_nor_any_control_for_wrong(real_plate):
    (plate,) = real_plate.run["plates"]
    assert (plate["corrected"], plate["left_out_controls"], real_plate.run["summary"]["toxic"]) == ([], [], 0)
    assert real_plate.wells.query("dose > 5")["hit"].all()
    assert not real_plate.wells.query("dose < 2")["hit"].any()
