import numpy as np
import pytest
from cultures import write
from lab import scene

import phenostream
from phenostream import InputError
from phenostream.files.sheets.samples import assign_samples, check_assigned, read_samples


def sheet_of(folder, rows):
    (folder / "samples.csv").write_text("file,condition\n" + "".join(f"{row},{row}\n" for row in rows))
    return folder / "samples.csv"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1", "2"], {"1/1.tif": "1", "1/2.tif": "1", "2/1.tif": "2", "2/2.tif": "2", "3/1.tif": None}),
        (["1", "2"], {"day/1/2.tif": "1", "day/2/1.tif": "2"}),
        (["1", "2"], {"1/2/a.tif": "1", "2/1/a.tif": "2", "3/1/a.tif": None}),
        (["a", "b"], {"a/b/x.tif": "a", "b/a.tif": "b"}),
        (["1", "2"], {"1.tif": "1", "2.ome.tif": "2", "old/1.tif": None}),
        (["1", "2", "1/2.tif"], {"1/1.tif": "1", "1/2.tif": "1/2.tif", "2/1.tif": "2"}),
        (["1.tif", "2.tif"], {"1/2.tif": "2.tif", "2/1.tif": "1.tif"}),
        (["1/", "2/"], {"1/1.tif": "1/", "1/2.tif": "1/"}),
        (["1/1", "1/2", "2/1"], {"1/1/2.tif": "1/1", "1/2/1.tif": "1/2", "2/1/1.tif": "2/1"}),
        (["wt", "ko"], {"day1/wt/a.tif": "wt", "old/day2/wt/a.tif": "wt", "day1/ko/a.tif": "ko"}),
        (["day1", "wt", "odd"], {"day1/wt/a.tif": "wt", "day1/wt/odd.tif": "odd", "day1/b.tif": "day1"}),
        (["a.tif", "y/a.tif"], {"x/a.tif": "a.tif", "y/a.tif": "y/a.tif"}),
        (["wt", "ko"], {"wt/wt.tif": "wt", "new/ko.tif": "ko"}),
        (["0", "0.5"], {"0/a.tif": "0", "0.5/0.tif": "0.5"}),
    ],
)
def test_each_image_belongs_to_the_row_that_means_it(tmp_path, rows, expected):
    found = assign_samples({file: file for file in expected}, read_samples(sheet_of(tmp_path, rows)))
    assert found.doubt == ""
    assert {file: sample.name for file, sample in found.samples.items()} == {f: s for f, s in expected.items() if s}


@pytest.mark.parametrize(
    ("rows", "files", "cause"),
    [
        (["a.tif"], ["wt/a.tif", "ko/a.tif"], "the image ko/a.tif and the image wt/a.tif"),
        (["1", "2", "3"], ["1/1.tif", "1/3.tif", "2/1.tif", "2/3.tif"], "the folder 3 may be missing"),
        (["1", "2", "3"], ["1/1.tif", "1/2.tif", "2/3.tif"], "the folder 3 may be missing.*write 2/3.tif"),
        (["1", "2", "3"], ["1/1/a.tif", "1/3/a.tif", "2/2/a.tif"], "the folder 3 may be missing"),
        (["1", "3"], ["1/1.tif", "1/2.tif", "2/3.tif"], "the folder 1 and the image 1/1.tif; write 1/ or 1/1.tif"),
    ],
)
def test_a_row_that_may_mean_two_things_is_named_and_never_guessed(tmp_path, rows, files, cause):
    sheet, files = read_samples(sheet_of(tmp_path, rows)), {file: file for file in files}
    with pytest.raises(InputError, match=cause):
        check_assigned(files, sheet, "images")
    assert rows[0] not in [sample.name for sample in assign_samples(files, sheet).samples.values()]


def test_a_column_of_folders_tells_files_of_one_name_apart(tmp_path):
    (tmp_path / "samples.csv").write_text("folder,file,condition\nwt,1.tif,wild type\nko,1.tif,mutant\n")
    found = assign_samples({"a": "wt/1.tif", "b": "ko/1.tif"}, read_samples(tmp_path / "samples.csv"))
    assert [sample.condition for sample in found.samples.values()] == ["wild type", "mutant"]


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (("wt", "ko"), {"wt/x.tif": "a", "ko/x.tif": None, "ko/y.tif": "b", "wt/y.tif": None}),
        (("wt", "ko"), {"wt/x.tif": "a", "old/y.tif": None}),
        (("wt", "ko"), {"wt/x.tif": "a", "wt/old/x.tif": None, "day1/ko/TimePoint_1/y.tif": "b"}),
        (("D:\\scans\\wt", "D:\\scans\\ko\\"), {"wt/x.tif": "a", "ko/x.tif": None, "ko/y.tif": "b"}),
        (("day1/wt", "day2/wt"), {"day1/wt/x.tif": "a", "day1/wt/y.tif": None}),
        ((".", "ko"), {"x.tif": "a", "ko/x.tif": None, "ko/y.tif": "b"}),
        (("scans", "scans"), {"x.tif": "a", "more/y.tif": "b"}),
    ],
)
def test_a_row_keeps_to_the_folder_that_it_names(tmp_path, folders, expected):
    (tmp_path / "samples.csv").write_text(f"folder,file,sample\n{folders[0]},x.tif,a\n{folders[1]},y,b\n")
    found = assign_samples({file: file for file in expected}, read_samples(tmp_path / "samples.csv"))
    assert found.doubt == ""
    assert {file: sample.name for file, sample in found.samples.items()} == {f: s for f, s in expected.items() if s}


def test_a_movie_belongs_to_its_folder_its_well_or_its_position(tmp_path):
    movies = {"0.5": "0.5/0.tif", "0": "0/0.tif", "P B03 1": "P_B03_t1.tif", "x/a.lif position 2": "x/a.lif"}
    rows = ["0.5", "0", "P B03 1", "a.lif position 2"]
    found = assign_samples(movies, read_samples(sheet_of(tmp_path, [*rows, "a"])))
    assert [sample.name for sample in found.samples.values()] == rows


def test_movies_in_numbered_folders_keep_their_folders_sample(tmp_path):
    for file in ("1/2", "1/3", "2/2", "2/3"):
        write(tmp_path / "movies" / f"{file}.png", scene(size=96)[0][0].astype(np.uint16))
    options = {"interval": 30, "pixel_size": 1, "cell_size": 16, "out": tmp_path / "out", "threads": 1}
    with pytest.raises(InputError, match="fits both"):
        phenostream.dynamics(tmp_path / "movies", samples=sheet_of(tmp_path, ["2.png"]), **options)
    results = phenostream.dynamics(tmp_path / "movies", samples=sheet_of(tmp_path, ["1", "2"]), **options)
    assert results.movies["condition"].astype(str).tolist() == ["1", "2"]


def test_numbered_folders_of_numbered_images_are_counted_by_folder(tmp_path):
    for file in ("1/1", "1/2", "2/1", "2/2"):
        write(tmp_path / "images" / f"{file}.png", scene()[0][0].astype(np.uint16))
    options = {"out": tmp_path / "out", "threads": 1}
    with pytest.raises(InputError, match="fits both"):
        phenostream.detect(tmp_path / "images", "nuclei", samples=sheet_of(tmp_path, ["1.png"]), **options)
    assert not options["out"].exists()
    results = phenostream.detect(tmp_path / "images", "nuclei", samples=sheet_of(tmp_path, ["1", "2"]), **options)
    assert results.fields["sample"].astype(str).tolist() == ["1", "1", "2", "2"]
