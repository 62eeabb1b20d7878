import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from phenostream import InputError
from phenostream.data.channels import Channel, channel_name, nuclei_channel
from phenostream.data.wells import parse_well, position, well_name
from phenostream.files.discovery import discover
from phenostream.files.fields import read_field
from phenostream.files.instruments.names import parse_name

GUID = "46C9B2CD-0BB3-4B8A-9187-2805F4C90506"


def touch(folder, *names):
    for value, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((4, 4), value, np.uint8)).save(folder / name, "PNG" if ".png" in name else "TIFF")
    return folder


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (f"TimePoint_2/ZStep_3/Exp_C05_s1_w1{GUID}.tif", ("ImageXpress", "Exp", "C05", "1", "1", "3", "2")),
        (f"Exp_C05_s12{GUID}.tif", ("ImageXpress", "Exp", "C05", "12", "", "", "")),
        ("My_B02_run_AF48_w2.TIF", ("ImageXpress", "My_B02_run", "AF48", "", "2", "", "")),
        ("r27c01f04p02-ch3sk1fk1fl1.tiff", ("Opera", "", "AA01", "4", "3", "2", "1")),
        ("Barcode_B11_T0001F006L01A04Z14C01.tif", ("Yokogawa", "Barcode", "B11", "6", "01", "14", "1")),
        ("A - 01(fld 1 wv 390 - Blue).tif", ("IN Cell", "", "A01", "1", "390 - Blue", "", "")),
        ("P7_B - 3(fld 02 wv UV - DAPI z 3 time 2 - 500 ms).tif", ("IN Cell", "P7", "B03", "2", "UV - DAPI", "3", "2")),
        ("C - 4(wv Cy5 - Cy5).tif", ("IN Cell", "", "C04", "", "Cy5 - Cy5", "", "")),
        ("MFGTMP_140206180002_A01f00d0.TIF", ("ArrayScan", "MFGTMP_140206180002", "A01", "0", "0", "", "")),
        ("A10_02_1_3_Bright Field_001.tif", ("Cytation", "", "A10", "3", "Bright Field", "", "1")),
    ],
)
def test_each_instruments_names_are_understood(file, expected):
    name = parse_name(file)
    assert (name.instrument, name.plate, name.well, name.site, name.channel, name.z, name.time) == expected


@given(st.text(alphabet="AB019_-( )/.fldwvsrcpTZ²٣", max_size=40))
def test_any_name_gives_a_real_well_or_none(text):
    name = parse_name(f"x{text}.tif")
    assert name is None or parse_well(name.well) == name.well


@given(st.integers(0, 47), st.integers(0, 71))
def test_well_names_round_trip(row, column):
    assert position(parse_well(well_name(row, column).lower())) == (row, column)


def test_channels_and_planes_join_and_clutter_is_listed(tmp_path):
    images = [f"ZStep_{z}/Exp_A01_s1_w{w}{GUID}.tif" for z in (1, 2) for w in (1, 2)]
    clutter = [f"ZStep_1/Exp_A01_s1_w1_thumb{GUID}.tif", "Thumbs.db", "Index.xml", "._Exp_A01_s1_w1.tif"]
    inventory = discover(touch(tmp_path, *images, *clutter))
    (source,) = inventory.fields
    field = read_field(source, tmp_path)
    assert (field.pixels[:, 0, 0].tolist(), field.planes) == ([2, 3], 2)
    assert set(inventory.unused) == set(clutter)


@pytest.mark.parametrize(
    ("files", "plates"),
    [
        (["one/Images/r01c01f01p01-ch1.tiff", "two/Images/r02c01f01p01-ch1.tiff"], ["one", "two"]),
        (["day1/Exp_A01_s1_w1.tif", "day2/Exp_A01_s1_w1.tif"], ["day1", "day2"]),
        (["P1_A01_s1_w1.tif", "P2_A01_s1_w1.tif"], ["P1", "P2"]),
        (["A01/P_A01_s1_w1.tif", "A02/P_A02_s1_w1.tif"], ["P", "P"]),
        (["blue/P_A01_s1_w1.tif", "green/P_A01_s1_w2.tif"], ["P"]),
    ],
)
def test_folders_are_plates_unless_they_only_sort_wells_or_channels(tmp_path, files, plates):
    assert [field.plate for field in discover(touch(tmp_path, *files)).fields] == plates


def test_a_missing_or_doubled_channel_fails_only_its_field(tmp_path):
    files = [f"P_A0{n}_w{w}.tif" for n in (1, 2) for w in (1, 2)] + ["P_A03_w1.tif", "P_A02_w2.png"]
    whole, doubled, lacking = (field.problem for field in discover(touch(tmp_path, *files)).fields)
    assert (whole, lacking) == ("", "no file for channel 2")
    assert "same well, site and channel" in doubled


def test_files_that_differ_only_in_extension_get_their_own_masks(tmp_path):
    assert [field.field for field in discover(touch(tmp_path, "a.png", "a.tif")).fields] == ["a", "a~2"]


def test_a_pattern_may_take_parts_from_folders(tmp_path):
    touch(tmp_path, "p9/b3/dapi.png", "p9/b3/gfp.png", "notes.png")
    inventory = discover(tmp_path, r"(?P<plate>\w+)/(?P<well>\w+)/(?P<channel>\w+)\.png")
    assert [(field.plate, field.well, len(field.parts)) for field in inventory.fields] == [("p9", "B03", 2)]
    assert inventory.unused == {"notes.png": "does not match --pattern"}


@pytest.mark.parametrize("pattern", ["(", "plain", "(?P<colour>.)", "(?P<row>.)"])
def test_a_bad_pattern_is_explained(tmp_path, pattern):
    with pytest.raises(InputError, match="--pattern"):
        discover(touch(tmp_path, "a.png"), pattern)


def test_a_loaddata_table_gives_fields_whose_masks_stay_inside_the_results(tmp_path):
    touch(tmp_path, "raw/x.png", "raw/y.png", "tables/keep.png")
    (table := tmp_path / "tables" / "load.csv").write_text(
        "Image_FileName_DNA,Image_PathName_DNA,Image_FileName_Actin,Image_PathName_Actin,Metadata_Plate,Metadata_Well\n"
        f"x.png,..\\raw,y.png,{tmp_path / 'raw'},007,b2\n"
    )
    inventory = discover(table)
    (source,) = inventory.fields
    assert (source.field, source.plate, source.well) == ("raw/x", "007", "B02")
    assert [channel.name for channel in read_field(source, inventory.root).channels] == ["DNA", "Actin"]


@pytest.mark.parametrize(
    ("tokens", "wanted", "index"),
    [
        (["GFP", "Hoechst 33342"], None, 1),
        (["Blue - FITC", "UV - DAPI"], None, 1),
        (["390 - Blue", "473 - Green"], "blue", 0),
        (["01", "02"], "2", 1),
        (["0", "1"], "d0", 0),
        (["GFP", "DAPI"], "2", 1),
    ],
)
def test_the_nuclei_channel_is_found_by_stain_name_or_token(tokens, wanted, index):
    assert nuclei_channel([Channel(channel_name(token), token) for token in tokens], wanted) == index


def test_the_nuclei_channel_is_never_guessed():
    with pytest.raises(InputError, match="--nuclei one of: Ch1, Ch2"):
        nuclei_channel([Channel("Ch1"), Channel("Ch2")], None)


def test_a_name_that_is_not_text_is_listed_and_costs_no_other_file(tmp_path):
    inventory = discover(touch(tmp_path, "a.png", "\udcb5m.png"))
    assert ([field.field for field in inventory.fields], list(inventory.unused)) == (["a"], ["?m.png"])
