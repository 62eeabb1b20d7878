import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from cultures import write
from lab import phenostream_command, real_data

import phenostream
from phenostream import InputError
from phenostream.assays.dynamics.calls import cross_validate
from phenostream.assays.dynamics.tracked import DESCRIPTORS, Tracked
from phenostream.files.sheets.samples import Sample
from phenostream.training.simulation.movies import CONDITIONS, Behaviour, simulate_movie

STUDY = {"mock": CONDITIONS["mock"], "brief": Behaviour(0.3, 22), "lasting": Behaviour(0.7, 600)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    phenostream.simulate_movies(folder, donors=3, frames=36, conditions=STUDY)
    return phenostream.dynamics(folder / "movies", samples=folder / "samples.csv", out=folder / "out")


def test_each_simulated_sample_is_called_by_a_fit_without_its_donor(study):
    assert study.run["summary"]["validation"]["wrong"] == 0
    assert study.run["summary"]["validation"]["right"] >= 8
    spreading = study.movies.groupby("condition")["spreading"].mean()
    assert spreading[list(STUDY)].tolist() == pytest.approx([each.spreading for each in STUDY.values()], abs=0.1)
    assert study.movies.query("condition != 'mock'")["stability"].min() > 0.8
    assert study.comparisons.query("measure == 'spreading'")["quade_p_value"].max() < 0.05


def test_speeds_are_in_micrometres_a_minute_and_differ_by_state(study):
    speeds = study.tracks.groupby("spreading")["speed"].median()
    assert speeds[False] == pytest.approx(12, rel=0.03)
    assert 5 <= speeds[True] < 6.4  # The true 5 is one pixel a frame, to which the outline's jitter adds.
    assert (study.shifts.query("condition == 'brief, spreading' and quantile == 0.5")["high"] < 0).all()


def test_the_report_plays_the_movies(study, page):
    page.goto((study.folder / "report.html").as_uri())
    assert page.locator("img[src^='data:image/webp']").count() == 9
    assert page.locator(".confusion tr").count() == 4
    assert page.locator("svg .mark-area path").count() >= 4


def test_a_saved_classifier_calls_a_new_movie_and_its_cells_states(study, tmp_path):
    frames = list(simulate_movie(np.random.default_rng(9), STUDY["lasting"], 36))
    tifffile.imwrite(
        tmp_path / "new.tif", np.stack([frame.pixels for frame in frames]), imagej=True, metadata={"axes": "ZYX"}
    )
    options = {"classifier": study.folder / "classifier", "pixel_size": 0.6, "out": tmp_path / "out"}
    results = phenostream.dynamics(tmp_path / "new.tif", interval=7, **options)
    assert results.movies["call"].item() == "lasting"
    cells = results.tracks.dropna(subset="spreading")
    true = [frames[c.frame].spreading[frames[c.frame].labels[int(c.y), int(c.x)] - 1] for c in cells.itertuples()]
    assert (cells["spreading"] == true).mean() > 0.95


def test_conditions_that_do_not_differ_are_called_no_better_than_chance():
    rng, right, made = np.random.default_rng(0), 0, 0
    for _ in range(4):
        movies = []
        for donor, condition in ((str(donor), condition) for donor in range(4) for condition in ("mock", "a", "b")):
            state = np.repeat(rng.random(20 * 5) < 0.04, 8)
            cells = pd.DataFrame(rng.normal(rng.normal(0, 0.3), 1, (800, 9)) + 6 * state[:, None], columns=DESCRIPTORS)
            cells = cells.assign(
                track=np.arange(800) // 40, frame=np.arange(800) % 40, clustered=False, on_border=False
            )
            sample = Sample(donor + condition, condition, donor, control=condition == "mock")
            movies.append(Tracked(sample.name, sample, {}, 40, 7, cells))
        calls = cross_validate(movies, "mock")
        right, made = right + sum(calls[each.name].call == each.sample.condition for each in movies), made + 12
    assert right <= made / 3


@pytest.fixture
def frames(tmp_path):
    picture = cv2.imread(str(real_data("phase-contrast") / "val" / "images" / "set15.png"), cv2.IMREAD_GRAYSCALE)
    for frame in range(8):
        write(tmp_path / "drift" / f"t{frame}.png", picture[3 * frame :, 4 * frame :][:600, :600])
    return tmp_path / "drift"


def test_a_real_frames_drift_is_its_speed_across_missing_and_damaged_frames(frames, tmp_path):
    (frames / "t2.png").unlink()
    (frames / "t5.png").write_bytes(b"\x89PNG")
    done = phenostream_command(
        "dynamics", frames, "--interval", 30, "--pixel-size", 0.87, "--out", out := tmp_path / "out"
    )
    assert done.returncode == 1
    assert "lacks the frames 2, 5" in done.stderr
    tracks = phenostream.read_results(out).tracks
    assert tracks.groupby("frame")["speed"].median().dropna().to_dict() == pytest.approx(
        dict.fromkeys((1, 3, 4, 6, 7), 8.7), rel=0.05
    )
    assert tracks["spreading"].isna().all()

    (challenge,) = (out / "ctc").iterdir()
    listed = {
        (label, frame)
        for label, first, last, _ in np.loadtxt(challenge / "res_track.txt", int)
        for frame in range(first, last + 1)
    }
    assert listed == {
        (label, frame)
        for frame in range(8)
        for label in np.unique(tifffile.imread(challenge / f"mask{frame:03}.tif"))[1:]
    }
    assert len(pd.read_csv(next((out / "napari").iterdir()))[["axis-0", "axis-1", "axis-2"]]) == len(tracks)


def test_the_scales_are_never_assumed_and_one_picture_is_no_movie(frames, tmp_path):
    with pytest.raises(InputError, match="give --interval and --pixel-size"):
        phenostream.dynamics(frames, out=tmp_path / "out")
    with pytest.raises(InputError, match="found no movie"):
        phenostream.dynamics(frames / "t0.png", interval=1, pixel_size=1, out=tmp_path / "out")


def test_a_movie_with_no_cells_or_no_readable_frame_costs_no_other(study, tmp_path):
    shutil.copy(study.folder.parent / "movies" / "simulated-1-mock.ome.tif", tmp_path)
    tifffile.imwrite(tmp_path / "empty.tif", np.full((5, 64, 64), 7, np.uint16))
    (tmp_path / "cut.tif").write_bytes(b"II*\0")
    (sheet := tmp_path / "s.csv").write_text("Movie,Donor,Condition\nsimulated-1-mock,1,Mock\nempty,1,a\ncut,1,b\n")
    movies = phenostream.dynamics(tmp_path, samples=sheet, interval=7, pixel_size=0.6, out=tmp_path / "out").movies
    assert movies[["frames", "tracks"]].to_numpy().tolist()[:2] == [[0, 0], [5, 0]]
    assert movies["spreading"].notna().tolist() == [False, False, True]
