import cv2
import numpy as np
import pandas as pd
import pytest
from cultures import cell, write, write_cells
from lab import phenostream_command, real_data, trained, write_plate
from PIL import Image

import phenostream
from phenostream import InputError
from phenostream.assays.score.comparisons import compare
from phenostream.models.bundle import read_model
from phenostream.stages.anomaly.model import load_cell_model
from phenostream.stages.tiling.crops import upright


@pytest.fixture(scope="module")
def novelty(normal_cells):
    return trained("novelty", normal_cells)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return write_cells(tmp_path_factory.mktemp("mixed"), 1, resting=60, dividing=12)


@pytest.mark.parametrize("kind", ["novelty", "autoencoder", "gan"])
def test_dividing_cells_are_outliers_and_new_normal_ones_mostly_are_not(request, kind, mixed, tmp_path):
    results = phenostream.score(mixed, request.getfixturevalue(kind), out=tmp_path, threads=1)
    table = results.comparisons.set_index("sample")
    assert table.loc["dividing", "outlier_fraction"] > 0.9
    assert table.loc["resting", "outlier_fraction"] < 0.17
    assert table.loc["dividing", ["p_value", "ks_p_value"]].max() < 0.01 < table.loc["resting", "p_value"]
    assert results.objects["outlier"].sum() == results.run["summary"]["outliers"]
    assert "dividing/cell" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("kind", ["novelty", "autoencoder", "gan"])
def test_turning_mirroring_gain_and_offset_hardly_change_a_score(request, kind):
    model, rng = load_cell_model(read_model(request.getfixturevalue(kind))), np.random.default_rng(2)
    crops = np.array([cell(rng, index % 2) for index in range(20)])[:, None]

    def scores(given):
        return model.score(upright(given, model.spec.size)).scores

    for changed in (np.rot90(crops, 1, (2, 3)), crops[..., ::-1], 3.7 * crops + 500):
        np.testing.assert_allclose(scores(changed), scores(crops), rtol=0.02)
    turn = cv2.getRotationMatrix2D((23.5, 23.5), 33, 1)
    turned = np.array(
        [
            cv2.warpAffine(each[0], turn, (48, 48), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
            for each in crops
        ]
    )
    assert np.median(np.abs(np.log(scores(turned[:, None]) / scores(crops)))) < 0.1


def test_refining_brings_reconstructions_closer_and_gets_its_own_cutoff(gan, mixed, tmp_path):
    quick, slow = (
        phenostream.score(mixed / "dividing", gan, refine=steps, out=tmp_path / str(steps), threads=1)
        for steps in (0, 8)
    )
    assert slow.objects["score"].mean() < quick.objects["score"].mean()
    assert slow.run["summary"]["cutoff"] != quick.run["summary"]["cutoff"]
    assert len(list((gan / "samples").glob("*.png"))) >= 3


def test_morph_writes_the_strip_the_animation_and_the_map(normal_cells, mixed, tmp_path):
    phenostream.train_autoencoder(normal_cells, tmp_path / "vae", variational=True, steps=100, threads=1)
    ends = mixed / "resting" / "cell0.png", mixed / "dividing" / "cell0.png"
    done = phenostream_command("morph", *ends, "--model", tmp_path / "vae", "--cells", mixed, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    with Image.open(tmp_path / "out" / "strip.png") as strip, Image.open(tmp_path / "out" / "morph.gif") as animation:
        assert (strip.width // strip.height, animation.n_frames > 20) == (11, True)
    places = pd.read_csv(tmp_path / "out" / "cells.csv").groupby("class")["x"]
    assert np.ptp(places.mean()) > 2 * places.std().max()


def test_wells_that_differ_only_as_wells_do_fool_the_ks_test_and_not_the_test_of_images():
    rng = np.random.default_rng(0)

    def well():
        return 2 ** rng.normal(rng.normal(0, 0.3), 1, 400)

    rows = pd.DataFrame([compare([well()], [well() for _ in range(4)], 4) for _ in range(200)])
    assert (rows["ks_p_value"] < 0.01).mean() > 0.3
    assert (rows["p_value"] < 0.01).mean() <= 0.03


def test_whole_fields_need_a_detector_and_controls_that_the_model_learnt_are_no_reference(small, tmp_path):
    with pytest.raises(InputError, match="give --detector"):
        phenostream.train_novelty(
            write(tmp_path / "large" / "a.png", np.zeros((900, 900), np.uint8)).parent, tmp_path / "no"
        )
    phenostream.train_novelty(small["images"], tmp_path / "model", platemap=small["platemap"], threads=1)
    rows = [f"P1_A0{n}_s1,DMSO,yes" for n in range(1, 5)] + ["P1_B01_s1,inactive,", "P1_B03_s1,drug,"]
    (sheet := tmp_path / "sheet.csv").write_text("\n".join(["file,condition,control", *rows]))
    for seed, reference in enumerate(("model", "controls")):
        write_plate(small["images"], seed=seed)
        options = {"detector": "nuclei", "samples": sheet, "out": small["out"]}
        table = phenostream.score(small["images"], tmp_path / "model", **options).comparisons
        pooled = table.query("sample == ''").set_index("condition")
        assert set(pooled["against"]) == {reference}
        assert pooled.loc["drug", "p_value"] < 0.01 < pooled.loc["inactive", "p_value"]


def test_mitotic_cells_stand_out_from_real_interphase_ones(tmp_path):
    mitosis = real_data("mitosis")
    classes = phenostream.train_novelty(mitosis / "train", tmp_path, val=mitosis / "val", threads=1)["validation"][
        "classes"
    ]
    assert min(row["auroc"] for row in classes.values() if not row["normal"]) > 0.97
    assert classes["inter"]["outlier_fraction"] < 0.1
