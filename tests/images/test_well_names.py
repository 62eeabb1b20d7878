import numpy as np
import pytest
import tifffile

from phenostream.images.discovery import discover
from phenostream.images.mentions import well_in_name, wells_of_positions


def found(folder, *stems, **options):
    for stem in stems:
        (folder / stem).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{stem}.tif", np.zeros((4, 4), np.uint8))
    return discover(folder, **options)


ALONE = {
    "B02": ["B2_T01", "B02_T01", "T01_B2", "B2_Z10_S03", "B2_X20", "B02_C01", "B02_F01", "H2_B02", "B/2/R10"],
    "C03": ["P1_C03", "C3", "C3_T01", "C03_F1", "C03_T01_Z05_C01", "C1-scan_C03", "WellC03_F01", "well_c3"],
    "T01": ["plate1_T01", "P1_T01", "T01_s2", "Well T01", "T/1/R2"],
    "AF48": ["AF48", "AF48_T01"],
    None: ["cells_T01", "R10", "a_Z10", "a_X40", "T01_Z05_C01", "C1-a", "A01_B02", "B2_C01", "A/1", "template_S03"],
}


@pytest.mark.parametrize(("name", "well"), [(name, well) for well, names in ALONE.items() for name in names])
def test_a_name_gives_its_well_and_never_a_counter(name, well):
    assert well_in_name(name) == well


@pytest.mark.parametrize(
    "wells",
    [
        {"T01": "T01", "S03": "S03", "Z10": "Z10"},
        {"scan_A01": "A01", "scan_T01": "T01", "scan_T02": "T02", "scan_R5": "R05"},
        {"dmso_A01": "A01", "dmso_B01": "B01", "taxol_Z10": "Z10"},
        {"A01_T01": "A01", "T01_T01": "T01", "T01_T02": "T01", "S03_T02": "S03"},
        {"B2_F01": "B02", "B2_F02": "B02", "C3_F01": "C03", "P4_F01": "P04"},
        {"H2_C03": "C03", "H2_D04": "D04"},
        {"B2_T01": "B02", "B2_Z01": "B02"},
        {"plate_C01": "C01", "plate_C02": "C02"},
        {"plate_T01": "", "plate_T02": ""},
        {"cells_F01": "", "cells_F02": "", "cells_C1_b": "", "cells_C2_b": ""},
        {"movie_T01": "", "stack_Z01": "", "B03": "B03"},
        {"Exp_T01_s1_w1": "T01", "Exp_Z10_s1_w1": "Z10"},
        {"Run_A1_B02_w1": "B02", "Run_A1_T01_w1": "T01"},
    ],
    ids=lambda wells: next(iter(wells)),
)
def test_the_names_beside_a_file_tell_rows_from_counters(tmp_path, wells):
    assert {field.field: field.well for field in found(tmp_path, *wells).fields} == wells


def test_a_counter_before_a_wavelength_is_not_taken_for_imagexpresss_well(tmp_path):
    names = [f"Exp_B03_T0{time}_w{channel}" for time in (1, 2) for channel in (1, 2)] + ["cells_s04_w1"]
    fields = found(tmp_path, *names).fields
    assert [(each.plate, each.well, each.site, each.time, len(each.parts)) for each in fields] == [
        ("Exp", "B03", "", "1", 2),
        ("Exp", "B03", "", "2", 2),
        ("cells", "", "4", "", 1),
    ]


def test_leicas_folders_are_row_column_and_region_of_one_plate(tmp_path):
    fields = found(tmp_path, "scan/B/3/R2", "scan/B/3/R10", "scan/C/11/R1").fields
    assert [(field.plate, field.well, field.site) for field in fields] == [
        ("scan", "B03", "2"),
        ("scan", "B03", "10"),
        ("scan", "C11", "1"),
    ]


def test_positions_inside_a_file_give_their_wells():
    names = ["TileScan 1/B/3/R10", "TileScan 1/B/3/R10_Merged", "TileScan 1/C/4", "Scan/D5/R12", "TileScan 2/R10"]
    assert wells_of_positions(names) == ["B03", "B03", "C04", "D05", None]


@pytest.mark.parametrize("pattern", [None, r"_(?P<well>[A-P]\d\d)_"])
def test_calibration_images_are_listed_as_unused(tmp_path, pattern):
    calibration = ["DC_DCAM#1_CAM3", "DC_sCMOS #1_CAM1", "SC_BP445-45_20x v2_M01_CH01", "shading_DAPI"]
    inventory = found(tmp_path, "SC_M01_T0001F001L01A01Z01C01", *calibration, pattern=pattern)
    assert [(field.field, field.well) for field in inventory.fields] == [("SC_M01_T0001F001L01A01Z01C01", "M01")]
    assert inventory.unused == {f"{name}.tif": "calibration image" for name in calibration}


def test_images_that_were_corrected_for_shading_are_used(tmp_path):
    assert len(found(tmp_path, "flatfield_corrected_1", "shading corrected/B03").fields) == 2
