"""No command costs a user a file: one of their own, an input, or good results."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from cultures import cell, write
from drawings import write_coco

import phenostream
from phenostream import InputError
from phenostream.files.output.folder import open_output, restore_results
from phenostream.models.bundle import Model, check_replaceable, read_model
from phenostream.training.simulation.movies import CONDITIONS

FIRST = {"run.json": "1", "wells.csv": "1", "same.csv": "0", "masks/a.tif": "1", "masks/plate/b.tif": "1"}
SECOND = {"run.json": "2", "wells.csv": "2", "same.csv": "0", "masks/a.tif": "2", "ctc/c.tif": "2"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(out, files):
    with open_output(out) as output, output.replacing_results() as folder:
        put(folder, files)


def held(folder):
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {each.as_posix(): (folder / each).read_text("latin-1") for each in files if each.parts[0][0] != "."}


def never_measuring(step, done, total):
    pytest.fail(f"the run got as far as {step}")


class Killed(BaseException):
    pass


def die_after(moves, patch):
    """From then on nothing on the disk changes, as when the process is killed."""
    count = itertools.count()

    def mortal(change):
        def call(*arguments, **options):
            if next(count) >= moves:
                raise Killed
            return change(*arguments, **options)

        return call

    for name in ("rename", "replace", "unlink"):
        patch.setattr(Path, name, mortal(getattr(Path, name)))
    patch.setattr(shutil, "rmtree", lambda *_, **__: None)


def test_a_rerun_removes_only_the_files_that_a_run_wrote_and_that_are_unchanged(tmp_path):
    publish(tmp_path, FIRST | {"curves.csv": "1"})
    mine = {"counts.csv": "mine", "detections.json": "mine", "masks/drawn.tif": "mine", "curves.csv": "edited"}
    put(tmp_path, mine)
    for _ in range(2):
        publish(tmp_path, SECOND)
        assert held(tmp_path) == SECOND | mine
    assert not (tmp_path / "masks" / "plate").exists()


@pytest.mark.parametrize("name", ["wells.csv", "masks/a.tif", "ctc/c.tif", "ctc", "ctc/c.tif/notes.txt"])
def test_a_users_file_in_the_way_of_a_result_leaves_everything_as_it_was(tmp_path, name):
    publish(tmp_path, FIRST)
    put(tmp_path, {name: "mine"})
    with pytest.raises(InputError, match="already holds"):
        publish(tmp_path, SECOND)
    assert held(tmp_path) == FIRST | {name: "mine"}


def test_masks_that_were_moved_elsewhere_and_linked_are_not_removed(tmp_path):
    publish(tmp_path / "out", FIRST)
    (tmp_path / "out" / "masks").rename(tmp_path / "archive")
    (tmp_path / "out" / "masks").symlink_to(tmp_path / "archive")
    publish(tmp_path / "out", {"run.json": "2"})
    assert held(tmp_path / "archive") == {"a.tif": "1", "plate/b.tif": "1"}


@pytest.mark.parametrize("name", ["wells.csv", "masks/P1_B03_s1.tif"])
def test_an_edited_result_stops_a_rerun_before_it_measures_anything(demo, small, name):
    shutil.copytree(demo.folder, small["out"])
    put(small["out"], {name: "mine"})
    with pytest.raises(InputError, match=f"already holds {name}"):
        phenostream.screen(**small, progress=never_measuring)


def test_a_users_table_in_the_way_stops_a_first_run_before_it_measures_anything(autoencoder, tmp_path):
    write(image := tmp_path / "cell.png", cell(np.random.default_rng(0), False))
    put(tmp_path / "out", {"comparisons.csv": "mine"})
    with pytest.raises(InputError, match=r"comparisons\.csv, which no run wrote"):
        phenostream.score(image, autoencoder, out=tmp_path / "out", progress=never_measuring)


def test_results_of_0_2_0_are_set_aside_since_any_of_them_may_have_been_edited(tmp_path):
    old = FIRST | {"fields.csv": "field\na\nplate/b\n", "wells.csv": "edited"}
    mine = {"counts.csv": "mine", "masks/drawn.tif": "mine"}
    put(tmp_path, old | mine | {".phenostream/written": "fields.csv wells.csv same.csv masks run.json"})
    for _ in range(2):
        publish(tmp_path, SECOND)
        assert held(tmp_path) == SECOND | mine | {f"earlier-results/{name}": text for name, text in old.items()}


def test_a_table_that_is_open_in_excel_leaves_the_earlier_results_whole(tmp_path, monkeypatch):
    def rename(path, target, rename=Path.rename):
        if path == tmp_path / "masks" / "a.tif":
            raise PermissionError(errno.EACCES, "The file is being used by another process", str(path))
        return rename(path, target)

    publish(tmp_path, FIRST)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename)
        with pytest.raises(InputError, match=r"cannot replace a\.tif .* results are unchanged; close"):
            publish(tmp_path, SECOND)
    assert held(tmp_path) == FIRST
    publish(tmp_path, SECOND)
    assert held(tmp_path) == SECOND


@pytest.mark.parametrize("moves", range(12))
def test_a_kill_at_any_point_of_replacing_loses_nothing(tmp_path, monkeypatch, moves):
    publish(tmp_path, FIRST)
    with monkeypatch.context() as patch:
        die_after(moves, patch)
        with pytest.raises(Killed):
            publish(tmp_path, SECOND)
    assert "run.json" not in held(tmp_path) or held(tmp_path) in (FIRST, SECOND)
    restore_results(tmp_path)
    assert held(tmp_path) == FIRST
    publish(tmp_path, SECOND)
    assert held(tmp_path) == SECOND


def test_a_reference_in_the_output_folder_is_used_and_kept(demo, small):
    before = held(shutil.copytree(demo.folder, small["out"]) / "reference")
    assert len(phenostream.screen(**small, reference=small["out"]).wells) == 7
    assert held(small["out"] / "reference") == before


def test_a_classifier_in_the_output_folder_is_used_and_kept(tmp_path):
    phenostream.simulate_movies(tmp_path, donors=1, frames=6, conditions=dict(list(CONDITIONS.items())[:2]))
    out = phenostream.dynamics(tmp_path / "movies", samples=tmp_path / "samples.csv", out=tmp_path / "out").folder
    before = held(out / "classifier")
    assert len(phenostream.dynamics(min(tmp_path.glob("movies/*")), classifier=out / "classifier", out=out).movies) == 1
    assert held(out / "classifier") == before != {}


def test_earlier_results_that_are_a_runs_images_or_plate_map_are_never_replaced(demo, small):
    out = shutil.copytree(demo.folder, small["out"])
    with pytest.raises(InputError, match=r"wells\.csv, which this run reads"):
        phenostream.screen(demo.folder.parent / "images", out / "wells.csv", out=out, progress=never_measuring)
    mask = min(out.glob("masks/*"))
    phenostream.detect(mask, "nuclei", out=out)
    assert list(out.glob("masks/*")) == [mask]


def test_a_picture_given_to_morph_is_not_replaced(autoencoder, tmp_path):
    write(first := tmp_path / "first.png", cell(np.random.default_rng(0), False))
    out = phenostream.morph(first, first, autoencoder, out=tmp_path / "morph")
    with pytest.raises(InputError, match=r"strip\.png, which this run reads"):
        phenostream.morph(first, out / "strip.png", autoencoder, out=out)


def model(text):
    return Model.of({"format_version": 1, "task": "detector"}, {"model.onnx": text, "weights.safetensors": text})


def test_a_folder_with_some_other_manifest_is_not_taken_for_a_model(tmp_path):
    put(tmp_path, {"manifest.json": '{"images": []}'})
    with pytest.raises(InputError, match="other than a model"):
        check_replaceable(tmp_path)


def test_saving_a_model_keeps_a_file_that_the_user_put_in_its_place(tmp_path):
    model(b"1").save(tmp_path)
    model(b"2").save(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["manifest.json", "model.onnx", "weights.safetensors"]
    put(tmp_path, {"model.onnx": "mine"})
    model(b"3").save(tmp_path)
    assert (read_model(tmp_path).digest, held(tmp_path)["earlier-model/model.onnx"]) == (model(b"3").digest, "mine")


@pytest.mark.parametrize("moves", range(8))
def test_a_model_survives_a_kill_while_it_is_being_replaced(tmp_path, monkeypatch, moves):
    model(b"1").save(tmp_path)
    with monkeypatch.context() as patch:
        die_after(moves, patch)
        with pytest.raises(Killed):
            model(b"2").save(tmp_path)
    check_replaceable(tmp_path)
    assert read_model(tmp_path).digest == model(b"1").digest


def test_training_keeps_the_model_that_it_was_given(shapes, tmp_path):
    folder, data = shutil.copytree(shapes, tmp_path / "model"), write_coco(tmp_path / "data", range(4))
    with pytest.raises(InputError, match="given as --detector"):
        phenostream.train_novelty(data, folder, detector=folder)
    phenostream.train_detector(data, folder, init=folder, steps=1, threads=1)
    (kept,) = folder.glob("earlier-model-*")
    assert read_model(kept).digest == read_model(shapes).digest != read_model(folder).digest
