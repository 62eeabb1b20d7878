from contextlib import suppress

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from phenostream import InputError
from phenostream.files.sheets.platemap import Well, read_platemap
from phenostream.files.sheets.plates import match_plates

EXPECTED = [("A01", "negative", "DMSO", None), ("A02", "", "taxol", 0.5), ("B01", "", "taxol", 1500)]
FORMS = {
    "plain": "well,control,treatment,dose\nA01,negative,DMSO,\nA02,,taxol,0.5\nB01,,taxol,1500\n",
    "european": "\ufeffWell;Control;Treatment;Dose\r\na1;Neg;DMSO;\r\na2;;taxol;0,5\r\nb1;;Taxol;1.500\r\n",
    "tabs": "Well ID\tType\tCompound\tConc (nM)\nA 1\tnegcon\tDMSO\tNA\nA-2\tsample\ttaxol\t.5\nB01\ttrt\ttaxol\t1.5e3",
    "titled": "My plate, day 2\n\n,well,control,treatment,dose\n,A01,negative,DMSO,-\n\n"
    ',A02,-,taxol,0.5\n,B01,-,taxol,"1,500"\n\nExported on Monday',
    "rows": "row,col,compound,dose\nA,1,DMSO,\nA,2,taxol,0.5 nM\n2,1,taxol,1.5 µM\n",
    "grid": "Layout\n,1,2\nA,DMSO,taxol 0.5 nM\nB,taxol 1500 nM,\n",
    "grids": "control,1,2\nA,negative,\nB,,\n\ntreatment,1,2\nA,DMSO,taxol\nB,taxol,\n\n"
    "Dose (nM)\n,1,2\nA,,0.5\nB,1500,\n",
}


def read(tmp_path, text):
    (tmp_path / "map.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_platemap(tmp_path / "map.csv")


def essentials(wells):
    return sorted((well.well, well.control, well.treatment, well.dose) for well in wells)


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_a_map_reads_the_same(tmp_path, form):
    assert essentials(read(tmp_path, FORMS[form])) == EXPECTED


def test_a_dash_in_the_row_of_units_is_no_unit(tmp_path):
    assert read(tmp_path, "well,dose (nM)\n,-\nA01,5")[0].unit == "nM"


def test_a_workbook_may_have_a_sheet_for_each_plate_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name in ("P1", "P2"):
        sheet = book.create_sheet(name)
        for row in ([None, 1, 2], ["A", "negative", "taxol"], ["B", None, "nocodazole"]):
            sheet.append(row)
        sheet.merge_cells("B2:B3")
    book.save(tmp_path / "map.xlsx")
    negatives = [(w.plate, w.well) for w in read_platemap(tmp_path / "map.xlsx") if w.control == "negative"]
    assert negatives == [("P1", "A01"), ("P1", "B01"), ("P2", "A01"), ("P2", "B01")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither a list"),
        ("well,control\nA01,negative\nZZ99,\nA02,", "line 3: 'ZZ99' is not a well"),
        ("well,control\nA01,negativ", "line 2: the control 'negativ'"),
        ("well,control\nA01,negative\nA1,positive", "listed twice"),
        ('well,dose\nA01,"1,500"', "may mean 1500 or 1.5"),
        ("well,dose\nA01,high", "'high' is not a number"),
        ("well,dose\nA01,\uff10\uff0e\uff15", "is not a number"),
        ("well,dose\nA01,0,5", "more cells than the header"),
        ("well,dose,dose\nA01,1,2", "two columns"),
        ('well,treatment\nA01,"taxol\nA02,x\n', "quot"),
        ("plate,well\nP1,A01\n,A02", "the plate is blank"),
        ("well,treatment\nA01,µ".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_map_that_cannot_be_read_for_certain_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.sampled_from(sorted(FORMS.values())), st.integers(0, 120), st.text(',;\n"A1.e²-\t\0 ', max_size=5))
def test_a_mangled_map_gives_valid_wells_or_a_clear_error(tmp_path, text, at, noise):
    with suppress(InputError):
        for well in read(tmp_path, text[:at] + noise + text[at + 1 :]):
            assert well.control in ("", "negative", "positive")
            assert well.dose is None or well.dose >= 0


def test_plates_are_found_in_the_map_by_folder_or_barcode_but_never_by_guess():
    platemap = [Well("123", "A01"), Well("BR7", "A01")]
    aliases = {"00123": {"00123"}, "br7__2026": {"br7__2026", "br7"}}
    assert match_plates(aliases, platemap) == {"00123": "123", "br7__2026": "BR7"}
    with pytest.raises(InputError, match="'other' does not match"):
        match_plates({"other": {"other"}}, platemap)
