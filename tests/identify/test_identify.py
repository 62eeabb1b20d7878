import json

import cv2
import numpy as np
import pytest
import skimage.data
import tifffile
from cultures import CLASSES, DOTS, RINGS, RODS, micrograph, write, write_specimens
from lab import phenostream_command, real_data

import phenostream
from phenostream import InputError
from phenostream.files.annotations.folders import read_picture, read_specimens
from phenostream.stages.tiling.patches import cut_patches


@pytest.fixture(scope="module")
def results(textures, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("specimens"), np.random.default_rng(0)
    dots = micrograph([DOTS])
    sparse = np.full_like(dots, 170)
    sparse[:64, :64] = dots[:64, :64]
    pictures = {
        "dots.png": dots,
        "dots.jpg": dots,
        "=rods.png": micrograph([RODS]),
        "rings.png": micrograph([RINGS]),
        "mixed.png": micrograph([DOTS, DOTS, RODS]),
        "blurred.png": cv2.GaussianBlur(dots, (0, 0), 3),
        "grey.png": dots[..., 0],
        "cat.png": skimage.data.chelsea(),
        "blank.png": rng.normal((150, 170, 190), 5, dots.shape).astype(np.uint8),
        "sparse.png": sparse,
        "pixel.png": dots[:1, :1],
    }
    for name, picture in pictures.items():
        write(folder / name, picture)
    tifffile.imwrite(folder / "deep.tif", 900 + 13 * dots[..., ::-1].astype(np.uint16))
    done = phenostream_command("identify", folder, "--model", textures, "--out", folder / "out")
    assert done.returncode == 0, done.stderr
    return phenostream.read_results(folder / "out")


def test_each_texture_is_called_whatever_the_file_format_gain_or_offset(results):
    calls = results.calls.set_index("specimen")["call"]
    assert calls[["dots.png", "dots.jpg", "deep.tif", "=rods.png", "rings.png"]].tolist() == [DOTS] * 3 + [RODS, RINGS]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("mixed", "possible mixture"),
        ("blurred", "poor focus"),
        ("grey", "channels"),
        ("cat", "unlike the training data|poor focus"),
        ("blank", "too few usable patches: 0"),
        ("sparse", "too few usable patches: 1"),
        ("pixel", "too few usable patches: 0"),
    ],
)
def test_what_must_not_be_called_is_inconclusive_with_its_reason(results, name, reason):
    row = results.calls.query(f"specimen == '{name}.png'")
    assert row["call"].item() == "inconclusive"
    assert row["reason"].str.contains(reason).item(), row["reason"].item()


def test_reading_stops_early_and_the_rest_is_shown_as_unread(results, page):
    patches = results.objects.query("file == 'dots.png'")
    assert len(patches) == 36
    assert 8 <= (patches["state"] == "voted").sum() < 30
    assert patches.query("state == 'unread'")["class"].isna().all()
    page.goto((results.folder / "report.html").as_uri())
    assert RINGS in page.inner_text("body")
    assert page.evaluate("document.querySelector('.gallery img').naturalWidth") > 0


def test_a_folder_is_one_specimen_and_a_damaged_picture_costs_only_itself(textures, tmp_path):
    for seed in range(3):
        write(tmp_path / "in" / "one" / f"{seed}.png", micrograph([RODS], seed, 2))
        write(tmp_path / "in" / "two" / f"{seed}.png", micrograph([CLASSES[seed % 2]], seed, 2))
    (tmp_path / "in" / "one" / "cut.png").write_bytes(b"\x89PNG")
    results = phenostream.identify(tmp_path / "in", textures, specimen="folder", out=tmp_path / "out")
    assert results.calls["call"].tolist() == [RODS, "inconclusive"]
    assert "1 of 4 pictures could not be read" in results.calls["reason"][0]
    assert not results.complete


def test_evaluate_gives_intervals_and_counts_a_class_that_the_model_lacks_apart(textures, tmp_path):
    data = write_specimens(tmp_path / "val", 4, seed=1)
    write(data / "cats" / "a.png", skimage.data.chelsea())
    facts = json.loads(phenostream_command("evaluate", textures, data, "--json", "--out", tmp_path / "out").stdout)
    assert facts["confusion"] == (4 * np.eye(3)).tolist()
    assert facts["specimen_accuracy"]["low"] == pytest.approx(0.7575, abs=1e-3)
    assert (facts["other_classes_inconclusive"]["value"], facts["other_classes_inconclusive"]["of"]) == (1, 1)
    assert "Calibration" in (tmp_path / "out" / "report.html").read_text()


def test_specimens_of_one_patient_are_one_group(tmp_path):
    data = write_specimens(tmp_path, 2, classes=[DOTS, RODS])
    (data / "specimens.csv").write_text("Specimen;Patient ID\ns0-0;P1\ns0-1;p1 \ns1-0;P1\ns1-1;P2\n")
    assert sorted(each.group for each in read_specimens(data)) == ["p1", "p1", "p1", "p2"]
    (data / "specimens.csv").write_text("specimen,patient\ns0-0,P1\n")
    with pytest.raises(InputError, match="does not list"):
        read_specimens(data)


def test_a_class_with_one_specimen_cannot_be_validated_and_is_refused(tmp_path):
    with pytest.raises(InputError, match="at least two usable specimens"):
        phenostream.train_classifier(write_specimens(tmp_path / "data", 1), tmp_path / "model", threads=1, patch=64)


def test_a_fine_texture_is_not_taken_for_noise():
    for path in real_data("fungi").glob("val/*/H[56]_[13][86]/*"):
        assert not cut_patches(read_picture(path, None), 512, 128)["blank"].any()


@pytest.mark.slow
def test_the_papers_recipe_learns_to_tell_two_textures_apart(tmp_path):
    data = write_specimens(tmp_path / "data", 4, classes=[DOTS, RODS])
    manifest = phenostream.train_classifier(data, tmp_path / "model", recipe="paper", steps=8, threads=1)
    assert manifest["rules"]["hard_votes"]
    assert (manifest["training"]["specimens"], manifest["validation"]["specimens"]) == (6, 2)
    kinds = [DOTS, RODS, RODS, DOTS]
    unseen = [micrograph([kind], 100 + seed, 2)[..., ::-1] for seed, kind in enumerate(kinds)]
    assert phenostream.identify(unseen, tmp_path / "model").calls["best"].tolist() == kinds
