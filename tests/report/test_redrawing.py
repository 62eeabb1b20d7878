"""`phenostream report`."""

import shutil

import numpy as np
import pytest
from cultures import RODS, cell, micrograph
from drawings import drawing
from lab import ROOT, phenostream_command

import phenostream
from phenostream import InputError
from phenostream.training.simulation.movies import CONDITIONS, simulate_movie


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".phenostream" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def remove_drawings(folder):
    (folder / "report.html").unlink()
    shutil.rmtree(folder / "figures", ignore_errors=True)


@pytest.fixture
def screened(demo, tmp_path):
    return shutil.copytree(demo.folder, tmp_path / "results")


def test_a_copy_of_a_screens_results_gets_the_same_report_and_figures(screened):
    shutil.rmtree(screened / ".phenostream")
    before = contents(screened)
    remove_drawings(screened)
    assert phenostream_command("report", screened).returncode == 0
    assert contents(screened) == before
    assert any(name.startswith("figures/dose") for name in before)


def test_every_other_assays_report_is_drawn_again_to_the_same_bytes(shapes, textures, autoencoder, tmp_path):
    rng = np.random.default_rng(0)
    drawings = [drawing(seed)[0] for seed in range(2)]
    movie = np.stack([frame.pixels for frame in simulate_movie(rng, CONDITIONS["mock"], 3)])
    for results in (
        phenostream.detect(drawings, shapes, out=tmp_path / "detect"),
        phenostream.fitness(drawings, shapes, "rod", out=tmp_path / "fitness"),
        phenostream.identify(micrograph([RODS]), textures, out=tmp_path / "identify"),
        phenostream.score([cell(rng), cell(rng, True)], autoencoder, out=tmp_path / "score"),
        phenostream.dynamics(movie, interval=7, pixel_size=0.6, cell_size=11, out=tmp_path / "dynamics"),
    ):
        before = contents(results.folder)
        assert b"data:image/" in before["report.html"]
        remove_drawings(results.folder)
        phenostream.render(results.folder)
        assert contents(results.folder) == before


def test_an_edited_report_is_kept_and_the_redrawn_one_is_the_runs_own(screened, demo):
    before = contents(screened)
    (screened / "report.html").write_text("my notes")
    phenostream.render(screened)
    assert contents(screened) == before | {"earlier-results/report.html": b"my notes"}
    phenostream.detect(drawing(0)[0], "nuclei", out=screened)
    assert not (screened / "wells.csv").exists() and not (screened / "figures").exists()


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("a,b\n1,2\n")])
def test_a_report_stays_if_its_tables_are_lost(screened, damage):
    damage(screened / "wells.csv")
    before = contents(screened)
    with pytest.raises(InputError, match="left untouched"):
        phenostream.render(screened)
    assert contents(screened) == before


def test_the_results_of_an_earlier_release_are_left_untouched(tmp_path):
    old = shutil.copytree(ROOT / "tests" / "stored" / "0.1.0" / "screen", tmp_path / "old")
    (old / "report.html").write_text("with its pictures")
    before = sorted(old.rglob("*")), contents(old)
    done = phenostream_command("report", old)
    assert (done.returncode, "hold their pictures only in report.html" in done.stderr) == (2, True)
    assert (sorted(old.rglob("*")), contents(old)) == before
