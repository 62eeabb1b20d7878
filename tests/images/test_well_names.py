import numpy as np
import pytest
import tifffile

from phenostream import InputError
from phenostream.files.discovery import discover
from phenostream.files.instruments.mentions import well_in_name, wells_of_positions
from phenostream.files.instruments.names import read_names
from phenostream.files.sheets.platemap import Well
from phenostream.files.sheets.plates import check_no_well_is_lost


def found(folder, *stems, **options):
    for stem in stems:
        (folder / stem).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{stem}.tif", np.zeros((4, 4), np.uint8))
    return discover(folder, **options)


ALONE = {
    "B02": ["B2_T01", "B02_T01", "T01_B2", "B2_Z10_S03", "B2_X20", "B02_C01", "B02_F01", "H2_B02", "B/2/R10"],
    "C03": ["P1_C03", "C3", "C3_T01", "C03_F1", "C03_T01_Z05_C01", "C1-scan_C03", "WellC03_F01", "well_c3"],
    "T01": ["T01", "cells_T01", "P1_T01", "T01_s2", "Well T01", "T/1/R2"],
    "AF48": ["AF48", "AF48_T01"],
    "B03": ["Exp_A_1_R2_B03", "Drug_A_10_R1_B03", "A/1/R2_B03", "96-well_P1_B03", "TileScan 1_B_3_R10_ch00"],
    "C01": ["C01", "C1-DAPI", "C1-Site_0.ome", "C1-1", "Exp_A_2_R1_C01"],
    None: ["T01_Z05_C01", "A01_B02", "B2_C01", "A/1", "Donor_A_1_R1", "Donor_A_1_R10"],
}


@pytest.mark.parametrize(("name", "well"), [(name, well) for well, names in ALONE.items() for name in names])
def test_a_name_gives_its_well_and_not_a_counter_beside_it(name, well):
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
        {"B2_F01": "B02", "B2_F02": "B02", "B3_F01": "B03"},
        {"B02_drugA": "B02", "C01_ctrl": "C01", "C02_ctrl": "C02", "F01_x": "F01", "F02_x": "F02"},
        {"B2_T01": "B02", "scan_C03": "C03", "montage_A01_H12": ""},
        {"plate1/C01": "C01", "plate1/C02": "C02"},
        {f"F{column:02}": f"F{column:02}" for column in range(1, 13)},
        {"E2_C03": "C03", "P4_C04": "C04", "dmso_B02": "B02"},
        {"B2_dmso_F01": "B02", "C2_taxol_10uM_F01": "C02"},
        {"movie_T00": "", "movie_T01": "", "movie_T02": ""},
        {"movie_T71": "", "movie_T72": "", "movie_T73": ""},
        {"Exp_T01_s1_w1": "T01", "Exp_Z10_s1_w1": "Z10"},
        {"Run_A1_B02_w1": "B02", "Run_A1_T01_w1": "T01"},
    ],
    ids=lambda wells: next(iter(wells)),
)
def test_the_names_beside_a_file_tell_rows_from_counters(tmp_path, wells):
    assert {field.field: field.well for field in found(tmp_path, *wells).fields} == wells


@pytest.mark.parametrize(
    "naming",
    [
        "{row}{column}-Site_0.ome",
        "{row}{column}-DAPI",
        "drug{row}/{row}{column:02}",
        "Drug_A_{column}_R1_{row}{column}",
    ],
)
@pytest.mark.parametrize("rows", ["ABCDEFGHIJKLMNOP", "C", "F"])
def test_every_well_of_a_plate_keeps_its_file(naming, rows):
    wells = {naming.format(row=r, column=c) + ".tif": f"{r}{c:02}" for r in rows for c in range(1, 7)}
    names = read_names(list(wells))
    assert {file: name.well for file, name in names.items()} == wells
    assert {name.site for name in names.values()} == {""}


def test_a_mapped_well_whose_file_cannot_be_placed_is_not_passed_over(tmp_path):
    fields = found(tmp_path, "x_A01", "x_A02", "x_B03_B04", "overview").fields
    plates = {tmp_path.name: tmp_path.name}
    check_no_well_is_lost(fields, plates, [Well("", "A01"), Well("", "H12")])
    with pytest.raises(InputError, match=r"well B03 .* x_B03_B04\.tif .* --pattern"):
        check_no_well_is_lost(fields, plates, [Well("", "A01"), Well("", "B03")])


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
