"""Arrays and DataFrames in, tables out, with no folder and no process."""

import doctest
import gc
import inspect
import pickle
import pydoc
import re
import subprocess
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import tifffile
from cultures import DOTS, RODS, cell, micrograph
from drawings import drawing
from lab import MOVED, ROOT, SMALL_PLATE, scene
from PIL import Image
from skimage.measure import regionprops

import phenostream
from phenostream import InputError
from phenostream.assays import assay_names
from phenostream.cli.commands import app
from phenostream.running import workers
from phenostream.training.simulation.movies import CONDITIONS, simulate_movie

STACK, TRUTH = scene()
IMAGE = STACK[0]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    yield
    assert not list((tmp_path / "here").iterdir())


@pytest.fixture
def no_process(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setattr(workers.loky, "ProcessPoolExecutor", None)


def test_segment_gives_labels_and_a_table_that_agree(no_process):
    nuclei = phenostream.segment(IMAGE, "nuclei")
    regions = regionprops(nuclei.labels)
    assert len(regions) == len(nuclei.table) == pytest.approx(TRUTH.max(), abs=1)
    centroids = np.array([region.centroid[::-1] for region in regions]) + 0.5
    assert np.median(np.abs(nuclei.table[["centroid_x", "centroid_y"]] - centroids)) < 1e-6
    assert nuclei.table["area"].median() == np.median([region.area for region in regions])


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (IMAGE.astype(float), {}),
        (IMAGE.astype(">i8"), {}),
        (np.asfortranarray(IMAGE), {}),
        (np.dstack([IMAGE] * 3), {}),
        (np.stack([IMAGE // 2, IMAGE]), {"axes": "zyx"}),
        (STACK, {"channel": 1}),
        (np.moveaxis(STACK[::-1], 0, -1), {"axes": "YXC", "channel": "2"}),
        (phenostream.as_field(STACK[::-1], channels=["GFP", "Hoechst 33342"]), {}),
        (Image.fromarray(IMAGE), {}),
    ],
    ids=["float", "big-endian", "fortran", "grey-colour", "depth", "channel", "channel-last", "field", "pillow"],
)
def test_the_same_picture_in_any_form_gives_the_same_labels(image, options):
    np.testing.assert_array_equal(phenostream.segment(image, **options).labels, phenostream.segment(IMAGE).labels)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: phenostream.segment(IMAGE[0]), "not an image"),
        (lambda: phenostream.segment(IMAGE.astype(complex)), "not intensities"),
        (lambda: phenostream.segment(STACK), "Ch1, Ch2"),
        (lambda: phenostream.segment(np.zeros((2, 2, 50, 50))), "axes"),
        (lambda: phenostream.segment(None), "not NoneType"),
        (lambda: phenostream.segment(IMAGE, "nucleii"), "nucleii"),
        (lambda: phenostream.segment(IMAGE, threshold=5), "from 0 to 1"),
        (lambda: phenostream.stages.segment(IMAGE, threshold=50), "from 0 to 1"),
        (lambda: phenostream.detect([], "nuclei"), "no images"),
        (lambda: phenostream.detect([IMAGE, "a.tif"], "nuclei"), "not both"),
        (lambda: phenostream.detect({"../a": IMAGE}, "nuclei"), "cannot name"),
        (lambda: phenostream.detect(IMAGE, "nuclei", samples={"a": 1}), "a file or a DataFrame"),
        (lambda: phenostream.detect(IMAGE, "nuclei", watch=True), "needs a folder"),
        (lambda: phenostream.screen([STACK], pd.DataFrame({"well": ["A1", "A2", "A3"], "control": "neg"})), "wells"),
    ],
)
def test_what_cannot_be_used_is_refused_with_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_arrays_and_their_files_give_the_same_objects(tmp_path):
    images = [scene(seed)[0][0] for seed in range(3)]
    paths = [tmp_path / f"{index}.tif" for index in range(3)]
    for path, image in zip(paths, images, strict=True):
        tifffile.imwrite(path, image)
    tifffile.imwrite(tmp_path / "not listed.tif", IMAGE)
    from_arrays, from_files = (phenostream.detect(each, "nuclei").objects for each in (images, paths))
    pd.testing.assert_frame_equal(*(each.drop(columns=["file", "sample"]) for each in (from_arrays, from_files)))
    assert [len(each) for each in phenostream.segment(paths)] == from_files.groupby("field").size().tolist()


def test_row_i_of_a_sheet_is_about_array_i(shapes, no_process):
    counts = [(1 + index % 6, 2) for index in range(12)]
    images = [drawing(index, counts=each)[0] for index, each in enumerate(counts)]
    sheet = pd.DataFrame({"sample": [f"s{index}" for index in range(12)]}, index=range(12, 0, -1))
    results = phenostream.fitness(images, shapes, "disc", samples=sheet)
    assert results.populations.set_index("sample").loc[sheet["sample"], "focal"].tolist() == [n for n, _ in counts]


def test_a_screen_of_arrays_finds_its_hit_and_its_cells_carry_their_treatment(no_process):
    stacks = {well: scene(seed, phenotype)[0] for seed, (well, phenotype) in enumerate(SMALL_PLATE.items())}
    platemap = pd.DataFrame({"well": list(stacks), "control": ["negative"] * 4 + [None] * 3})
    platemap = platemap.assign(treatment=["DMSO"] * 4 + ["a", "b", "c"], dose=[None] * 4 + [1, 2, 0.5])
    listed = phenostream.screen(list(stacks.values()), platemap, nuclei=1)
    named = phenostream.screen(stacks, platemap[::-1].set_index("well"), nuclei=1)
    pd.testing.assert_frame_equal(listed.wells, named.wells)
    assert listed.wells.query("hit")["treatment"].tolist() == ["c"]
    given = listed.objects.query("Metadata_Well == 'B03'")[["Metadata_Treatment", "Metadata_Dose"]]
    assert given.drop_duplicates().to_numpy().tolist() == [["c", 0.5]]


def test_identify_score_and_dynamics_take_arrays(textures, autoencoder, no_process):
    calls = phenostream.identify([micrograph([kind])[..., ::-1] for kind in (RODS, DOTS)], textures).calls
    assert calls["call"].tolist() == [RODS, DOTS]
    rng = np.random.default_rng(3)
    resting, dividing = phenostream.score([cell(rng), cell(rng, True)], autoencoder).objects["score"]
    assert dividing > 2 * resting
    frames = [frame.pixels for frame in simulate_movie(rng, CONDITIONS["mock"], 4)]
    scales = {"interval": 7, "pixel_size": 0.6, "cell_size": 11}
    stacked, listed = (phenostream.dynamics(movie, **scales).tracks for movie in (np.stack(frames), frames))
    pd.testing.assert_frame_equal(stacked.drop(columns="sample"), listed.drop(columns="sample"))
    assert stacked.groupby("track").size().median() == 4


def test_evaluate_and_inspect_take_arrays(autoencoder):
    rng = np.random.default_rng(4)
    cells = {name: [cell(rng, name == "dividing") for _ in range(6)] for name in ("resting", "dividing")}
    assert phenostream.evaluate(autoencoder, cells)["classes"]["dividing"]["auroc"] > 0.9
    assert phenostream.inspect(STACK)["sizes"] == {"T": 1, "C": 2, "Z": 1, "Y": 320, "X": 320}


def test_results_without_a_folder_last_as_long_as_the_object():
    results = phenostream.detect(IMAGE, "nuclei")
    folder = results.folder
    assert not (folder / "report.html").exists()
    del results
    gc.collect()
    assert not folder.exists()


def test_results_and_objects_complete_by_tab_and_show_users_text_as_text():
    results = phenostream.detect({"<img src=x>": IMAGE}, "nuclei")
    assert {"objects", "counts", "fields", "run"} <= set(dir(results))
    assert "&lt;img" in results._repr_html_() and "<img" not in results._repr_html_()
    assert pickle.loads(pickle.dumps(results)).counts.equals(results.counts)
    nuclei = phenostream.segment(IMAGE)
    assert {"labels", "table"} <= set(dir(nuclei)) and "area" in nuclei._ipython_key_completions_()
    assert "centroid_x" in nuclei._repr_html_()
    assert {"segment", "screen", "stages"} <= set(dir(phenostream))


@pytest.mark.parametrize("name", assay_names())
def test_a_function_has_its_commands_options(name):
    (command,) = (each.callback for each in app.registered_commands if each.name == name)
    function = getattr(phenostream, name)
    options = set(inspect.signature(command).parameters)
    assert set(inspect.signature(function).parameters) == options | {"progress", "stop"}
    assert all(f"{option}: " in pydoc.render_doc(function) for option in options)


def test_the_manuals_python_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), re.DOTALL)
    names = {
        "image": IMAGE,
        "other_image": scene(1)[0][0],
        "stack": scene(2, MOVED)[0],
        "control": phenostream.as_field(STACK, channels=["DAPI", "GFP"]),
        "four_stacks": [*(scene(seed)[0] for seed in range(3)), scene(3, MOVED)[0]],
    }
    exec("\n".join(blocks), names)
    assert names["screened"].wells["hit"].tolist() == [False, False, False, True]
    assert names["report"].exists() and len(names["strangest"]) == 5


@pytest.mark.parametrize(
    "path",
    [path for path in sorted((ROOT / "src").rglob("*.py")) if ">>> " in path.read_text(encoding="utf-8")],
    ids=lambda path: path.stem,
)
def test_a_docstrings_example_runs(path):
    failed, attempted = doctest.testmod(import_module(".".join(path.relative_to(ROOT / "src").with_suffix("").parts)))
    assert attempted and not failed


def test_rows_follow_the_arrays_even_if_they_are_numbered_backwards():
    sheet = pd.DataFrame({"image": [1, 0], "condition": ["full", "half"]})
    results = phenostream.detect([IMAGE, IMAGE[:, : IMAGE.shape[1] // 2]], "nuclei", samples=sheet)
    counts = results.shares.set_index("condition")["count"]
    assert counts["full"] > counts["half"]


def test_a_sheet_may_name_images_by_the_paths_that_were_listed(tmp_path):
    paths = [tmp_path / "a.tif", tmp_path / "b.tif"]
    for path in paths:
        tifffile.imwrite(path, IMAGE)
    sheet = pd.DataFrame({"file": paths, "condition": ["x", "y"]})
    assert set(phenostream.detect(paths, "nuclei", samples=sheet).shares["condition"]) == {"x", "y"}


def test_results_never_give_the_tables_of_a_later_run(tmp_path):
    first = phenostream.detect([IMAGE], "nuclei", out=tmp_path / "same")
    phenostream.detect([IMAGE, IMAGE], "nuclei", out=tmp_path / "same")
    with pytest.raises(InputError, match="a later run replaced"):
        first.tables["objects"]


def test_a_report_and_the_tables_outlast_results_that_were_not_kept():
    report = phenostream.render(phenostream.detect([IMAGE], "nuclei"))
    tables = phenostream.detect([IMAGE], "nuclei").tables
    gc.collect()
    assert "nucleus" in report.read_text()
    assert len(tables["fields"]) == 1


def test_a_generator_may_fill_one_array_again_and_again():
    def frames():
        buffer = IMAGE.copy()
        yield buffer
        buffer[:] = IMAGE.min()
        yield buffer

    assert len(phenostream.detect(frames(), "nuclei").objects) == len(phenostream.segment(IMAGE, "nuclei"))


@pytest.mark.parametrize("planes", [2, 4])
def test_channels_that_come_last_need_axes_and_none_is_dropped(planes):
    stack = np.dstack([IMAGE] * planes)
    with pytest.raises(InputError, match="YXC"):
        phenostream.as_field(stack)
    assert len(phenostream.as_field(stack, axes="YXC").channels) == planes


def test_masked_pixels_count_as_missing():
    hidden = np.broadcast_to(np.arange(IMAGE.shape[1]) < IMAGE.shape[1] // 2, IMAGE.shape)
    masked = phenostream.segment(np.ma.masked_array(IMAGE, hidden), "nuclei")
    assert np.array_equal(masked.labels, phenostream.segment(np.where(hidden, np.nan, IMAGE), "nuclei").labels)


def test_a_palette_picture_is_read_by_its_colours():
    picture = Image.fromarray(np.array([[0, 1], [1, 0]], np.uint8))
    picture.putpalette([200, 100, 50, 10, 20, 30])
    assert phenostream.as_field(picture).pixels[:, 0, 0].tolist() == [200, 100, 50]
