import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from drawings import drawing
from lab import phenostream_command, real_data, scene

import phenostream
from phenostream import InputError
from phenostream.data.boxes import box_iou
from phenostream.files.annotations import read_dataset
from phenostream.files.sheets.samples import assign_samples, read_samples
from phenostream.models.bundle import read_model
from phenostream.stages.detection import detector
from phenostream.stages.tiling.levels import measure_levels
from phenostream.stats.compositions import ErrorRates, compare_shares, estimate_share
from phenostream.training.simulation import Phenotype

CORNERS = ["x0", "y0", "x1", "y1"]


def images(folder, **pictures):
    for name, pixels in pictures.items():
        (path := folder / "images" / f"{name}.tif").parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, pixels)
    return folder / "images"


def test_detect_gives_objects_masks_sizes_and_coco_that_can_be_trained_on(shapes, tmp_path):
    pixels, true = drawing(100)
    folder = images(tmp_path, a=pixels, gain=pixels * np.float32(0.01) - 40, blank=drawing(1, counts=(0, 0))[0])
    (folder / "broken.png").write_bytes(b"")
    results = phenostream.detect(folder, shapes, masks=True, pixel_size=0.5, out=tmp_path / "out")
    assert results.fields.set_index("field")["status"].to_dict() == {
        "a": "ok",
        "blank": "empty",
        "broken": "failed",
        "gain": "ok",
    }
    found, other = (results.objects.query("field == @name") for name in ("a", "gain"))
    assert box_iou(true.boxes[:, None], found[CORNERS].to_numpy()).max(1).min() > 0.7
    assert box_iou(other[CORNERS].to_numpy()[:, None], found[CORNERS].to_numpy()).max(1).min() > 0.9
    assert results.counts.query("field == 'a'")[["class", "count", "share"]].to_numpy().tolist() == [
        ["disc", 4, 0.5],
        ["rod", 4, 0.5],
    ]
    assert found.query("`class` == 'disc'")["area_um2"].mean() == pytest.approx(np.pi * 25, rel=0.2)
    assert set(np.unique(tifffile.imread(results.folder / "masks" / "a.tif"))) == {0, *found["object"]}
    shutil.copy(results.folder / "detections.json", folder)
    again = read_dataset(folder).examples[0].objects
    assert [mask.pixels.sum() for mask in again.masks] == found["area"].tolist()


def test_an_object_on_a_tile_seam_is_found_once_and_whole_and_there_is_no_cap(shapes, monkeypatch):
    pixels = drawing(5, size=1000, counts=(200, 200))[0][None]
    model, found = detector.load_detector(read_model(shapes)), []
    for side in (2048, 96):
        monkeypatch.setattr(detector, "TILE", side)
        found.append(model.find(pixels, measure_levels(pixels, False), model.thresholds()).boxes)
    whole, tiled = found
    assert len(whole) == len(tiled) == pytest.approx(400, abs=4)
    assert box_iou(whole[:, None], tiled).max(1).min() > 0.9


def test_the_tile_option_changes_no_object_even_a_doubtful_one(tmp_path):
    pixels = np.pad(drawing(5, size=300, counts=(12, 12))[0], ((0, 0), (0, 300)), constant_values=500)
    folder = images(tmp_path, a=pixels)
    whole, tiled = (
        phenostream.detect(folder, "nuclei", tile=tile, threshold=0.02, out=tmp_path / str(tile)).objects
        for tile in (None, 200)
    )
    assert len(whole) >= 20
    np.testing.assert_allclose(tiled[[*CORNERS, "confidence"]], whole[[*CORNERS, "confidence"]], atol=1e-3)


def test_a_model_of_several_classes_rescales_by_pixel_size_and_counts_parts_apart(shapes, tmp_path):
    manifest = json.loads((path := shutil.copytree(shapes, tmp_path / "model") / "manifest.json").read_text())
    path.write_text(json.dumps(manifest | {"pixel_size_um": 0.9, "parts": {"disc": ["rod"]}}))
    results = phenostream.detect(
        images(tmp_path, a=drawing(100, zoom=3)[0]), path.parent, pixel_size=0.3, out=tmp_path / "out"
    )
    assert results.run["summary"]["classes"] == {"disc": 4, "rod": 4}
    assert (results.run["summary"]["cells"], results.shares["role"].tolist()) == (4, ["part", "cell"])


def test_conditions_are_compared_by_their_replicates(shapes, tmp_path, page):
    plan = {
        f"{name}{rep}/x{site}": counts
        for name, counts in (("wt", (7, 1)), ("mut", (1, 7)))
        for rep in range(3)
        for site in range(2)
    }
    folder = images(
        tmp_path, **{name: drawing(seed, counts=counts)[0] for seed, (name, counts) in enumerate(plan.items())}
    )
    rows = [f"{name}{rep},<i>{name},{rep}" for name in ("wt", "mut") for rep in range(3)]
    (sheet := tmp_path / "samples.csv").write_text("\n".join(["sample,condition,replicate", *rows]))
    results = phenostream.detect(folder, shapes, samples=sheet, out=tmp_path / "out")
    disc = results.comparisons.iloc[0]
    assert (disc["replicates"], disc["share"], disc["q_value"] < 0.05) == (3, pytest.approx(7 / 8, abs=0.05), True)
    page.goto((results.folder / "report.html").as_uri())
    assert (page.locator(".gallery img").count(), "<i>wt" in page.inner_text("body")) == (12, True)


def test_many_cells_from_few_unlike_replicates_prove_nothing():
    one, other = np.array([[9000, 1000], [5000, 5000]]), np.array([[7000, 3000], [3000, 7000]])
    assert compare_shares(one, other, 0)["p_value"] > 0.3
    assert "two replicates" in compare_shares(one[:1], other, 0)["note"]


def test_fitness_leaves_out_cut_animals_flags_bad_pictures_and_gives_relative_fitness(shapes, tmp_path):
    pixels, true = drawing(100, counts=(2, 6))
    cut = int(true.boxes[:, 0].min()) + 6
    crowd, clipped = drawing(7, size=500, counts=(40, 40))[0], np.minimum(drawing(8)[0], 900)
    folder = images(
        tmp_path, p1=pixels, p2=drawing(101, counts=(2, 6))[0], cut=pixels[:, cut:], crowd=crowd, clipped=clipped
    )
    (sheet := tmp_path / "samples.csv").write_text("file;population;start\np1.tif;A;50%\np2;A;0,5\nabsent;B;\n")
    ran = phenostream_command(
        "fitness", folder, "--model", shapes, "--focal", "Rod", "--samples", sheet, "--out", tmp_path / "out"
    )
    assert ran.returncode == 0, ran.stderr
    results = phenostream.read_results(tmp_path / "out")
    populations, pictures = results.populations.set_index("sample"), results.pictures.set_index("field")
    assert populations.loc["A", ["focal", "total", "raw_proportion"]].tolist() == [12, 16, 0.75]
    assert populations.loc["A", "fitness_low"] < populations.loc["A", "fitness"] == pytest.approx(3, rel=0.3)
    assert (populations.loc["B", "total"], pd.isna(populations.loc["B", "proportion"])) == (0, True)
    assert pictures.loc["cut", "total"] == np.count_nonzero(true.boxes[:, 0] > cut + 1)
    assert pictures.loc[["p1", "crowd", "clipped"], "flag"].tolist() == ["", "crowded", "overexposed"]
    with pytest.raises(InputError, match="disc, rod"):
        phenostream.fitness(folder, shapes, "worm", out=tmp_path / "other")


def test_correction_removes_the_bias_toward_the_middle_and_the_interval_covers_clustered_pictures():
    rng, chances = np.random.default_rng(0), np.array([[0.8, 0.15, 0.05], [0.1, 0.8, 0.1]])
    estimates = []
    for _ in range(200):
        confusion = np.array([*(rng.multinomial(200, row) for row in chances), [0, 0, 0]])
        focal = rng.binomial(50, rng.beta(24, 6, 10))
        called = rng.multinomial(focal, chances[0]) + rng.multinomial(50 - focal, chances[1])
        estimates.append(estimate_share(called[:, 0], called[:, :2].sum(1), ErrorRates.of(confusion, 0, [0, 1])))
    table = pd.DataFrame(estimates)
    assert (table["raw_proportion"].mean() < 0.72, table["proportion"].mean()) == (True, pytest.approx(0.8, abs=0.01))
    assert ((table["low"] <= 0.8) & (table["high"] >= 0.8)).mean() >= 0.93


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,colour\nx,y", "found no header"),
        ("file,sample\na.tif,A\na.tif,B", "two samples"),
        ("file,sample,condition\na,A,x\nb,A,y", "described differently"),
        ("sample,start\nA,50", "write 0.5 or 50%"),
    ],
)
def test_a_sample_sheet_that_contradicts_itself_names_the_cause(tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_samples(tmp_path / "s.csv")


def test_a_sample_sheet_may_name_a_file_or_a_folder(tmp_path):
    (tmp_path / "s.csv").write_text("Day 1\n\nFile name,Sample\nday1\\A.TIF,one\nb,two\nday1/,rest\n")
    sheet = read_samples(tmp_path / "s.csv")
    files = {file: file for file in ("day1/a.tif", "x/b.ome.tif", "day1/c.tif")}
    assert [sample.name for sample in assign_samples(files, sheet).samples.values()] == ["one", "two", "rest"]


@pytest.mark.parametrize("diameter", [6, 16, 70])
def test_the_built_in_model_finds_nuclei_at_any_scale(tmp_path, diameter):
    pixels, true = scene(phenotype=Phenotype(cells=40), size=16 * diameter, diameter=diameter)
    found = phenostream.detect(images(tmp_path, a=pixels[0]), "nuclei", out=tmp_path / "out")
    assert len(found.objects) == pytest.approx(true.max(), abs=1)


def test_the_built_in_model_keeps_its_accuracy_and_finds_nothing_in_noise(tmp_path):
    noise = np.random.default_rng(0).normal(500, 20, (400, 400)).astype(np.float32)
    blanks = images(tmp_path, noise=noise, smooth=cv2.GaussianBlur(noise, (0, 0), 1), flat=noise * 0, dot=noise[:1, :1])
    assert set(phenostream.detect(blanks, "nuclei", out=tmp_path / "out").fields["status"]) == {"empty"}
    assert phenostream.evaluate("nuclei", real_data("nuclei") / "val")["f1"] > 0.88


def test_analysis_imports_no_torch(tmp_path):
    images(tmp_path, a=scene()[0][0])
    code = "import sys, phenostream; phenostream.detect('images', 'nuclei'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).strip() == "False"
