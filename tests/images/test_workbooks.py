import datetime
import re
import tracemalloc
import zipfile

import openpyxl
import pytest

from phenostream import InputError
from phenostream.files.sheets.platemap import read_platemap
from phenostream.files.sheets.records import read_sheets
from phenostream.files.sheets.samples import read_samples

TABLES = {
    "list": (read_platemap, [["well", "control", "treatment"], ["A01", "negative", "DMSO"], ["A02", None, "taxol"]]),
    "grid": (read_platemap, [[None, 1, 2], ["A", "DMSO", "taxol"], ["B", "DMSO", "taxol 5 nM"]]),
    "samples": (read_samples, [["file", "condition", "start"], ["a", "wild type", 0.5], ["b", "mutant", 0.25]]),
}


def merged(cells):
    return f'<mergeCells><mergeCell ref="{cells}"/></mergeCells>'


def workbook(path, rows, values=(), more_rows="", after="", edit=lambda xml: xml, sheets=0):
    """The far-flung parts are written as XML, since openpyxl would make every cell that they touch."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in values:
        book.active[cell] = "7"
    for _ in range(sheets):
        book.create_sheet()["XFD1048576"] = "x"
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    first = "xl/worksheets/sheet1.xml"
    parts[first] = edit(parts[first].replace("</sheetData>", f"{more_rows}</sheetData>{after}"))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


FAR_FLUNG = {
    "format in the last cell": {"more_rows": '<row r="1048576"><c r="XFD1048576" s="0"/></row>'},
    "formatted rows": {"more_rows": "".join(f'<row r="{n}"><c r="A{n}" s="0"/></row>' for n in range(9, 30_000))},
    "value in the last row": {"values": ["A1048576"]},
    "value in the last column": {"values": ["XFD1"]},
    "values in several far places": {"values": ["XFD2", "B70000", "XFD1048576"]},
    "small dimension": {"edit": lambda xml: xml.replace('ref="A1:C3"', 'ref="A1"')},
    "vast dimension": {"edit": lambda xml: xml.replace('ref="A1:C3"', 'ref="A1:XFD1048576"')},
    "many sheets": {"sheets": 20},
    "links": {"after": '<hyperlinks><hyperlink ref="A1:XFD1048576" location="A1"/></hyperlinks>'},
    "validation": {"after": '<dataValidations><dataValidation type="list" sqref="B1:B1048576"/></dataValidations>'},
    "whole sheet merged": {"after": merged("A1:XFD1048576")},
    "merged below": {"after": merged("A5:XFD1048576")},
    "merged note below": {"values": ["A5"], "after": merged("A5:XFD1048576")},
    "merged note beside": {"values": ["E1"], "after": merged("E1:XFD1048576")},
    "last value merged to the end": {"after": merged("C3:XFD1048576")},
}


@pytest.mark.parametrize("kind", FAR_FLUNG)
@pytest.mark.parametrize("table", TABLES)
def test_far_flung_marks_change_nothing_and_take_little_memory(tmp_path, table, kind):
    read, rows = TABLES[table]
    clean = read(workbook(tmp_path / "clean.xlsx", rows))
    path = workbook(tmp_path / "marked.xlsx", rows, **FAR_FLUNG[kind])
    tracemalloc.start()
    try:
        assert read(path) == clean
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_well_far_below_the_others_is_read_and_a_mistake_there_is_given_its_line(tmp_path):
    rows = [["well", "control"], ["A01", "negative"], *[[]] * 500]
    assert read_platemap(workbook(tmp_path / "map.xlsx", [*rows, ["B02", "positive"]]))[-1].well == "B02"
    with pytest.raises(InputError, match="line 503: the control 'positiv'"):
        read_platemap(workbook(tmp_path / "map.xlsx", [*rows, ["B02", "positiv"]]))


def test_a_merged_cell_gives_the_value_that_it_shows_to_all_its_wells(tmp_path):
    rows = [["Plate: P7"], [None, None, 1, 2], ["A", None, "DMSO", "hidden"], ["B"], ["C", None, "taxol"]]
    ranges = "".join(f'<mergeCell ref="{cells}"/>' for cells in ("A1:XFD1", "A3:B3", "A4:B4", "A5:B5", "C3:D4"))
    wells = read_platemap(workbook(tmp_path / "map.xlsx", rows, after=f"<mergeCells>{ranges}</mergeCells>"))
    assert {well.plate for well in wells} == {"P7"}
    assert [well.well for well in wells if well.treatment == "DMSO"] == ["A01", "A02", "B01", "B02"]


def test_a_merged_note_under_a_list_is_skipped(tmp_path):
    path = workbook(tmp_path / "map.xlsx", [*TABLES["list"][1], ["Plated on Monday"]], after=merged("A4:C4"))
    assert [well.well for well in read_platemap(path)] == ["A01", "A02"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda xml: xml,
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    ],
    ids=["usual", "no addresses", "prefixed"],
)
def test_cells_of_every_type_read_as_text(tmp_path, edit):
    row = ["007", " µ & <b> ", 3, 0.1, 1e-9, True, "#N/A", datetime.datetime(2024, 3, 1), datetime.timedelta(hours=30)]
    ((_, rows),) = read_sheets(workbook(tmp_path / "a.xlsx", [row, row], edit=edit))
    assert list(rows.values()) == [[str(value).strip() for value in row]] * 2


def test_scattered_values_past_the_limit_and_a_damaged_sheet_are_refused(tmp_path):
    diagonal = [{column: "x"} for column in range(1, 3300)]
    with pytest.raises(InputError, match="limit of 10,000,000 cells"):
        read_platemap(workbook(tmp_path / "map.xlsx", diagonal))
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_platemap(workbook(tmp_path / "map.xlsx", TABLES["list"][1], edit=lambda xml: xml[:-200]))
