import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab import real_data

from phenostream import link_tracks
from phenostream.assays.dynamics.movies import group_movies, is_tangled
from phenostream.data.sources import FieldSource, Part
from phenostream.stages.tracking.tracks import episodes, hiding_another
from phenostream.stats.votes import type_2_error, vote


def test_real_cells_keep_their_tracks():
    cells = pd.read_csv(real_data("tracks") / "c2c12" / "tracks.csv").sort_values(["id", "frame"])
    same = cells["id"].diff() == 0
    assert (np.diff(link_tracks(cells["frame"], cells[["x", "y"]]), prepend=0) == 0)[same].mean() >= 0.99


def test_a_cell_that_goes_unseen_for_three_frames_keeps_its_track_and_after_more_does_not():
    frames = np.array([*range(12), 0, 1, 5, 6, 0, 1, 9, 10])
    places = np.column_stack([frames, np.repeat([0, 100, 200], [12, 4, 4])])
    tracks = link_tracks(frames, places, reach=10)
    assert [len(set(tracks[rows])) for rows in (slice(12), slice(12, 16), slice(16, 20))] == [1, 1, 2]


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 30), st.integers(0, 30)), min_size=1))
def test_a_track_is_never_in_two_places_at_once(rows):
    frames, *place = np.array(rows).T
    assert len(set(zip(frames, link_tracks(frames, np.column_stack(place)), strict=True))) == len(rows)


def test_two_cells_taken_for_one_are_a_cluster():
    cells = pd.DataFrame(
        {"track": [1, 1, 1, 1, 2, 2, 2], "frame": [0, 1, 2, 3, 0, 1, 3], "x": [0, 0, 5, 0, 20, 14, 14]}
    )
    assert hiding_another(cells.assign(y=0, pixels=[100, 100, 200, 100, 100, 100, 100])).tolist() == [
        0,
        0,
        1,
        0,
        0,
        0,
        0,
    ]


def test_episodes_are_timed_in_seconds_and_run_on_over_a_short_gap():
    cells = pd.DataFrame({"track": 1, "frame": [0, 1, 2, 3, 5, 6, 7, 8, 9]})
    state = pd.Series([0, 1, 1, 1, 1, None, 1, 0, 1]).astype("boolean")
    assert episodes(cells, state, 10).loc[1].tolist() == pytest.approx([100, 2 * 60 / 100, 80, 70])


def test_frames_that_change_slowly_get_a_wider_interval_than_as_many_tracks():
    labels = np.repeat(["a", "b", "a", "b", "a"], [60, 40, 50, 50, 40])
    assert vote(labels, in_time=False).decides
    assert not vote(labels, in_time=True).decides
    assert type_2_error(0.52, 200) == pytest.approx(0.86, abs=0.01)


def movies(*files):
    return group_movies([FieldSource(file, (Part(file),)) for file in files], "top")


@pytest.mark.parametrize(
    ("files", "frames"),
    [
        (["t9.png", "t10.png", "t12.png"], [0, 1, 3]),
        (["s2_0010.tif", "s2_0020.tif", "s2_0040.tif"], [0, 1, 3]),
        (["at 115940.png", "at 115950.png", "at 120000.png"], [0, 1, 2]),
    ],
)
def test_a_number_that_is_skipped_is_a_missing_frame_unless_it_is_a_time_of_day(files, frames):
    assert {frame: source.file for frame, source in movies(*files[::-1])["top"].items()} == dict(
        zip(frames, files, strict=True)
    )


def test_frames_of_several_movies_in_one_folder_are_never_taken_for_one():
    assert len(movies("mock1.png", "mock2.png", "yeast1.png", "yeast2.png", "a/t1.png", "a/t2.png")) == 3
    assert is_tangled(movies(*(f"pos{place}_t{frame}.png" for place in (1, 2) for frame in range(5)))["top"])


def test_frames_that_are_named_only_by_numbers_are_a_movie_named_for_their_folder():
    assert set(movies("0", "1", "2", "mock/0", "mock/1")) == {"top", "mock"}
