import csv
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from lab import CONTROLS, MOVED, NORMAL, SMALL_PLATE, scene, write_map, write_plate

import phenostream
from faults import brightened
from phenostream import InputError
from phenostream.training.simulation import Phenotype, simulate_field
from phenostream.training.simulation.plates import EC50
from plates import measured


def hits(results):
    return results.wells.query("hit")["Metadata_Well"].tolist()


def test_the_demo_finds_what_was_planted(demo):
    treatments = demo.treatments.set_index(["treatment", "dose"])
    assert treatments.loc["translocator"].sort_index().loc[10:, "hit"].all()
    assert not treatments.loc[("inactive", 100), "hit"]
    assert treatments.loc[("growth arrest", 100), "hit"]
    assert treatments.loc[("growth arrest", 100), "cell_loss"] == pytest.approx(0.5, abs=0.15)
    assert demo.wells.query("treatment == 'growth arrest'")["features"].str.contains("AreaShape").all()
    assert EC50 / 2 < demo.curves["ec50"][0] < EC50 * 2


@pytest.mark.parametrize("detector", ["nuclei", "threshold"])
@pytest.mark.parametrize("diameter", [8, 11.5, 17.2])
def test_like_fields_differ_only_as_their_cells_do_whatever_the_nucleus_size(diameter, detector):
    """A length or level rounded for each field would shift all its cells together, and make false hits."""
    rng = np.random.default_rng(0)
    fields = [measured(simulate_field(rng, NORMAL, int(20 * diameter), diameter)[0], detector) for _ in range(25)]
    cells = [each.objects.features[each.objects.is_usable] for each in fields]
    between, within = np.std([np.nanmean(c, 0) for c in cells], 0), np.mean([np.nanstd(c, 0) for c in cells], 0)
    assert (between / within).max() < 0.45


def test_effect_still_grows_once_every_cell_is_an_outlier(demo):
    doses = demo.treatments.query("treatment == 'translocator'").set_index("dose")
    assert doses.loc[30, "outlier_fraction"] > 0.98
    assert doses.loc[300, "effect"] > doses.loc[30, "effect"] + 0.2


def test_tables_and_masks_agree(demo):
    objects = demo.objects
    assert objects.groupby("field").size().to_dict() == demo.fields.set_index("field")["objects"].to_dict()
    assert objects["score"].isna().equals(objects["on_border"])
    scored = objects.dropna(subset="score").astype({"outlier": bool}).groupby("Metadata_Well")["outlier"]
    np.testing.assert_allclose(scored.mean(), demo.wells["outlier_fraction"], atol=1e-5)
    assert sorted(demo.wells["rank"]) == list(range(1, 49))
    cell = objects.iloc[100]
    y, x = np.nonzero(tifffile.imread(demo.folder / "masks" / cell["file"]) == cell["object"])
    assert [x.min(), y.min(), x.max() + 1, y.max() + 1] == cell[["x0", "y0", "x1", "y1"]].tolist()


@pytest.mark.parametrize(("scorer", "share"), [("mahalanobis", 0.15), ("kde", 0.1), ("svm", 0.05)])
def test_every_scorer_finds_the_hit_and_the_cutoff_makes_the_asked_share_of_controls_outliers(small, scorer, share):
    results = phenostream.screen(**small, scorer=scorer, control_outliers=share)
    assert hits(results) == ["B03"]
    assert results.wells.query("control == 'negative'")["outlier_fraction"].mean() == pytest.approx(share, abs=0.015)


def test_wells_are_told_apart_as_empty_failed_and_not_acquired(small):
    def overexpose(well, pixels):
        return np.minimum(pixels * 6, 4095) if well == "C04" else pixels

    write_plate(small["images"], {"C01": Phenotype(cells=0), "C04": NORMAL}, change=overexpose)
    (small["images"] / "P1_C02_s1.tif").write_bytes(b"II*\0 not really")
    write_map(small["platemap"], "C01,,,", "C02,,,", "C03,,,")
    results = phenostream.screen(**small)
    wells = results.wells.set_index("Metadata_Well")
    assert wells.loc["C01":"C04", "status"].tolist() == ["empty", "failed", "not_acquired", "failed"]
    assert (wells.loc["C01", "cell_loss"], wells.loc["C04", "reason"][:9]) == (1, "saturated")
    assert "P1_C02_s1.tif" in wells.loc["C02", "reason"]
    assert not tifffile.imread(results.folder / "masks" / "P1_C01_s1.tif").any()
    assert (hits(results), results.complete) == (["B03"], False)


def test_cell_loss_alone_is_not_a_hit(small):
    write_plate(small["images"], {"C01": Phenotype(cells=20)}, seed=5)
    well = phenostream.screen(**small).wells.set_index("Metadata_Well").loc["C01"]
    assert well["cell_loss"] > 0.5
    assert not well["hit"]


def test_each_plate_is_normalised_to_its_own_controls(small):
    write_plate(small["images"], seed=1, plate="P2", change=lambda well, pixels: pixels * 9 + 300)
    wells = phenostream.screen(**small).wells.query("hit")
    assert wells[["Metadata_Plate", "Metadata_Well"]].to_numpy().tolist() == [["P1", "B03"], ["P2", "B03"]]


def test_a_control_that_got_the_drug_is_left_out_and_hides_no_hit(small):
    write_plate(small["images"], {"A05": MOVED}, seed=2)
    write_map(small["platemap"], controls=[*CONTROLS, "A05"])
    results = phenostream.screen(**small)
    assert hits(results) == ["B03"]
    assert results.wells.query("left_out")["Metadata_Well"].tolist() == ["A05"]
    assert "A05" in results.run["plates"][0]["note"]


def test_a_plate_that_loses_its_controls_is_not_scored_and_costs_no_other_plate(small):
    write_plate(small["images"], SMALL_PLATE | dict.fromkeys(CONTROLS[:2], Phenotype(cells=0)), plate="P2")
    results = phenostream.screen(**small)
    assert (hits(results), results.run["summary"]["unscored_plates"], results.complete) == (["B03"], ["P2"], False)
    assert results.wells.query("Metadata_Plate == 'P2'")["hit"].isna().all()


def test_a_plate_of_nothing_still_gets_its_tables(small):
    write_plate(small["images"], dict.fromkeys(SMALL_PLATE, Phenotype(cells=0)))
    results = phenostream.screen(**small)
    assert (set(results.wells["status"]), len(results.objects)) == ({"empty"}, 0)


def test_a_saved_reference_scores_a_plate_with_no_controls(small, demo):
    write_map(small["platemap"], "B03,,drug,", controls=[])
    results = phenostream.screen(**small, reference=demo.folder / "reference")
    assert hits(results) == ["B03"]
    assert results.run["plates"][0]["scored_against"] == "reference"


def test_a_plate_that_drifted_from_the_reference_is_scored_on_its_own_controls_and_says_so(small, demo):
    write_plate(small["images"], change=lambda well, pixels: pixels * 5)
    results = phenostream.screen(**small, reference=demo.folder)
    assert hits(results) == ["B03"]
    assert results.run["plates"][0]["scored_against"] == "controls"
    assert "drifted" in results.run["plates"][0]["note"]


def test_a_damaged_reference_is_refused(small, demo, tmp_path):
    copy = shutil.copytree(demo.folder / "reference", tmp_path / "reference")
    (copy / "scorer.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        phenostream.screen(**small, reference=copy)


def test_a_flat_field_is_applied_and_one_of_another_size_stops_the_run(small, tmp_path):
    y, x = np.ogrid[-1:1:320j, -1:1:320j]
    tifffile.imwrite(tmp_path / "flat.tif", np.uint16(2000 * (1 - 0.12 * (x**2 + y**2))))
    assert hits(phenostream.screen(**small, flat_field=tmp_path / "flat.tif")) == ["B03"]
    tifffile.imwrite(tmp_path / "flat.tif", np.ones((64, 64), np.uint16))
    with pytest.raises(InputError, match="flat field"):
        phenostream.screen(**small, flat_field=tmp_path / "flat.tif")


def test_channel_files_with_unknown_names_are_not_taken_for_fields(small, tmp_path):
    (images := tmp_path / "loose").mkdir()
    for well in CONTROLS:
        for stain, plane in zip(("dapi", "gfp"), scene()[0], strict=True):
            tifffile.imwrite(images / f"{well} {stain}.tif", plane)
    with pytest.raises(InputError, match="--pattern"):
        phenostream.screen(images, small["platemap"], out=small["out"])


def test_a_treatment_is_never_a_spreadsheet_formula_and_comes_back_as_typed(small):
    write_map(small["platemap"], "B01,,=1+1,", "B02,,NA,", "B03,,007,")
    results = phenostream.screen(**small)
    with (results.folder / "wells.csv").open(newline="") as file:
        assert [row["treatment"] for row in csv.DictReader(file)][4:] == ["'=1+1", "NA", "007"]
    assert results.wells["treatment"].tolist()[4:] == ["=1+1", "NA", "007"]


def test_the_number_of_threads_changes_nothing(small, tmp_path):
    one = phenostream.screen(**small, threads=1)
    two = phenostream.screen(**small | {"out": tmp_path / "two"}, threads=2)
    pd.testing.assert_frame_equal(one.wells, two.wells, check_exact=True)
    pd.testing.assert_frame_equal(one.objects, two.objects, check_exact=True)


def test_the_threshold_detector_finds_the_hit_and_its_reference_serves_no_other_detector(small, tmp_path):
    results = phenostream.screen(**small, detector="threshold")
    assert hits(results) == ["B03"]
    with pytest.raises(InputError, match="same --detector"):
        phenostream.screen(**small | {"out": tmp_path / "other"}, reference=results.folder)


def test_a_saved_reference_finds_a_knockdown_and_a_lethal_well_on_a_plate_with_no_controls(small, demo):
    def knock_down(well, pixels):
        return brightened(pixels, 1, 0.2).astype(np.uint16) if well == "C01" else pixels

    write_plate(small["images"], {"C01": NORMAL, "C02": Phenotype(cells=0)}, change=knock_down)
    write_map(small["platemap"], "B03,,drug,", controls=[])
    results = phenostream.screen(**small, reference=demo.folder)
    assert hits(results) == ["B03", "C01"]
    assert "GFP brightness" in results.wells.set_index("Metadata_Well").loc["C01", "evidence"]
    assert results.wells.query("toxic")["Metadata_Well"].tolist() == ["C02"]
