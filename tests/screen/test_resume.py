import errno
import os
import shutil
import time

import pandas as pd
import pytest
from lab import MOVED, SMALL_PLATE, write_plate

import phenostream
from phenostream import InputError
from phenostream.files.output.folder import open_output
from phenostream.running.workers import Crash, Workers


def stored(out):
    return {
        path.name: path.stat().st_mtime_ns for path in (out / ".phenostream" / "fields").iterdir() if not path.suffix
    }


def stop_at(step, count, error):
    def progress(now, done, total):
        if now == step and done >= count:
            raise error

    return progress


def test_an_interrupted_run_leaves_no_results_and_resumes_without_redoing_fields(small, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        phenostream.screen(**small, threads=1, progress=stop_at("Measuring fields", 3, KeyboardInterrupt))
    finished = stored(small["out"])
    assert len(finished) >= 3
    assert os.listdir(small["out"]) == [".phenostream"]
    resumed = phenostream.screen(**small)
    assert finished.items() <= stored(small["out"]).items()
    pd.testing.assert_frame_equal(resumed.wells, phenostream.screen(**small | {"out": tmp_path / "fresh"}).wells)


def test_other_pixels_under_the_same_name_size_and_date_are_measured_again(small):
    phenostream.screen(**small)
    before = (path := small["images"] / "P1_B01_s1.tif").stat()
    write_plate(small["images"], {"B01": MOVED})
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert phenostream.screen(**small).wells.query("hit")["Metadata_Well"].tolist() == ["B01", "B03"]


def test_other_settings_are_measured_again_and_old_masks_do_not_linger(small):
    phenostream.screen(**small)
    before = stored(small["out"])
    (small["images"] / "P1_B01_s1.tif").unlink()
    phenostream.screen(**small, nuclei="GFP")
    assert not before.keys() & stored(small["out"]).keys()
    assert len(os.listdir(small["out"] / "masks")) == len(SMALL_PLATE) - 1


@pytest.mark.parametrize("options", [{}, {"watch": True, "idle": 0.1}], ids=["at once", "watching"])
def test_a_rerun_in_which_no_image_can_be_read_keeps_the_results_and_the_measured_fields(small, options):
    wells, before = phenostream.screen(**small).wells, stored(small["out"])
    for path in small["images"].iterdir():
        path.write_bytes(b"")
    with pytest.raises(InputError, match=r"earlier results .* are kept; the first was P1_A01_s1\.tif"):
        phenostream.screen(**small, **options)
    pd.testing.assert_frame_equal(phenostream.read_results(small["out"]).wells, wells)
    assert before.items() <= stored(small["out"]).items()


def test_fields_that_were_unreadable_or_absent_for_one_run_are_not_measured_again(small, tmp_path):
    phenostream.screen(**small)
    before, whole = stored(small["out"]), shutil.copytree(small["images"], tmp_path / "whole")
    (small["images"] / "P1_B01_s1.tif").write_bytes(b"")
    (small["images"] / "P1_B02_s1.tif").unlink()
    assert not phenostream.screen(**small).complete
    shutil.copytree(whole, small["images"], dirs_exist_ok=True)
    assert phenostream.screen(**small).complete
    assert stored(small["out"]) == before


def test_fields_measured_by_one_back_end_are_not_reused_for_another(small, monkeypatch):
    run = {"images": small["images"] / "P1_A01_s1.tif", "platemap": small["platemap"], "out": small["out"]}
    reference = phenostream.screen(**small).folder
    before = stored(small["out"])
    monkeypatch.setenv("PHENOSTREAM_BACKEND", "torch")
    assert phenostream.screen(**run, reference=reference).complete
    assert not before.keys() & stored(small["out"]).keys()


def test_a_full_disk_is_a_clear_error_and_leaves_the_earlier_results_whole(small):
    before = phenostream.screen(**small).wells
    full = OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(InputError, match="No space left"):
        phenostream.screen(**small, scorer="kde", progress=stop_at("Scoring wells", 3, full))
    pd.testing.assert_frame_equal(phenostream.read_results(small["out"]).wells, before)


def test_results_inside_the_images_folder_are_not_read_as_images(small):
    for _ in range(2):
        assert len(phenostream.screen(**small | {"out": small["images"] / "results"}).fields) == len(SMALL_PLATE)


def test_a_folder_in_use_or_holding_the_users_own_masks_is_refused(small, tmp_path):
    with open_output(small["out"]), pytest.raises(InputError, match="in use by another run"):
        phenostream.screen(**small)
    (tmp_path / "mine" / "masks").mkdir(parents=True)
    with pytest.raises(InputError, match="already holds masks"):
        phenostream.screen(**small | {"out": tmp_path / "mine"})


def test_a_job_that_kills_its_worker_costs_no_other_job():
    with Workers(2) as workers:
        results = dict(workers.run(lambda job: os._exit(1) if job == 3 else job * 2, range(8)))
    assert isinstance(results.pop(3), Crash)
    assert results == {job: job * 2 for job in range(8) if job != 3}


def test_a_job_that_hangs_is_ended_and_its_worker_replaced():
    with Workers(1, seconds=5) as workers:
        with pytest.raises(Crash, match="not finished"):
            workers.call(time.sleep, 1000)
        assert workers.call(abs, -1) == 1
