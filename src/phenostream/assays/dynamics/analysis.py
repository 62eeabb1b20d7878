"""The analysis of `dynamics`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from phenostream.assays import Run
from phenostream.assays.assay import model_files
from phenostream.assays.dynamics import comparisons, states, tables
from phenostream.assays.dynamics.calls import Behaviour, Call
from phenostream.assays.dynamics.exports import export_movie
from phenostream.assays.dynamics.judging import apply_classifier, fit_classifier
from phenostream.assays.dynamics.movies import Movie, first_files, group_movies
from phenostream.assays.dynamics.settings import DynamicsSettings
from phenostream.assays.dynamics.tracked import Tracked, track_movie
from phenostream.data.objects import BOX_COLUMNS
from phenostream.data.results import Column, Part, Rows, Summary, Table
from phenostream.files.sheets.samples import Sample, Sheet, assign_samples

MOST_ANIMATED = 30
MOST_FRAMES_SHOWN = 720
MOST_FRAMES_OF_A_MOVIE = 80


def analyse(run: Run[DynamicsSettings, Sheet]) -> Iterator[Part]:
    """Tracks, each cell's state, each movie's call, and comparisons between conditions."""
    frames = group_movies((record.source for record in run.records), run.title)
    listed = assign_samples(first_files(frames), run.sheet)
    movies = list(_track_all(run, frames, listed.samples))
    saved = run.recipe.models.get("classifier")
    judgement = apply_classifier(saved, movies) if saved else fit_classifier(run.recipe, movies)
    behaviours = judgement.behaviours
    if judgement.classifier:
        yield from model_files("classifier", judgement.classifier)

    frames_shown = min(MOST_FRAMES_OF_A_MOVIE, MOST_FRAMES_SHOWN // min(len(movies), MOST_ANIMATED))
    for number, behaviour in enumerate(behaviours, 1):
        name = f"{number:02}-" + re.sub(r"[^\w.-]+", "_", behaviour.movie.name)[-60:]
        yield from export_movie(behaviour, run.load, name, frames_shown if number <= MOST_ANIMATED else 0)
        yield _object_rows(behaviour)
        run.progress("Writing masks", number, len(movies))

    described = pd.DataFrame([_movie_row(each, judgement.calls.get(each.movie.name, Call())) for each in behaviours])
    yield Table(tables.FIELDS, run.field_table(*tables.MEASURES))
    yield Table(tables.TRACKS, pd.concat(map(_tracks, behaviours)))
    yield Table(tables.MOVIES, described.assign(stability=judgement.stability))
    yield Table(tables.FRAMES, _stacked({each.movie.name: _by_frame(each) for each in behaviours}))
    yield Table(tables.EPISODES, _stacked({each.movie.name: each.tracks for each in behaviours}))
    yield Table.of(tables.VOTES, [row for name, call in judgement.calls.items() for row in call.rows(name)])
    yield Table(tables.COMPARISONS, comparisons.compare_donors(described))
    yield Table(tables.SHIFTS, comparisons.shift_functions(behaviours))
    figures: dict[str, object] = {"movies": len(movies), "tracks": int(described["tracks"].sum())}
    if judgement.validation:
        figures["validation"] = judgement.validation
    yield Summary(figures, [*listed.notes, *_notes(run.sheet, behaviours)])


def _track_all(
    run: Run[DynamicsSettings, Sheet], movies: dict[str, Movie], listed: dict[str, Sample]
) -> Iterator[Tracked]:
    by_source = {record.source: record for record in run.records}
    names = [sample.name for sample in listed.values()]
    for number, (name, movie) in enumerate(movies.items(), 1):
        sample = listed.get(name) or Sample(name)
        # Tracks are numbered within a movie, so movies that share a sample's name keep their own beside it.
        own = sample.name if names.count(sample.name) < 2 else f"{sample.name}: {name}"
        yield track_movie(own, sample, {frame: by_source[source] for frame, source in movie.items()}, run.load)
        run.progress("Tracking", number, len(movies))


def _movie_row(behaviour: Behaviour, call: Call) -> dict[str, Any]:
    movie = behaviour.movie
    speeds = movie.cells["speed"]
    return {
        "sample": movie.name,
        "donor": movie.sample.replicate,
        "condition": movie.sample.condition,
        "frames": len(movie.frames),
        "missing_frames": len(movie.missing),
        "tracks": movie.cells["track"].nunique(),
        "speed": speeds.groupby(movie.cells["track"]).mean().median(),
        "speed_spreading": speeds[behaviour.spreading.fillna(False)].median(),
        "speed_not_spreading": speeds[~behaviour.spreading.fillna(True)].median(),
        "spreading": behaviour.fractions.median(),
        "call": call.call,
        "reason": call.reason,
    }


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["sample"]).reset_index()


def _by_frame(behaviour: Behaviour) -> pd.DataFrame:
    movie = behaviour.movie
    frames = pd.RangeIndex(movie.length, name="frame")
    counts = movie.cells["frame"].value_counts().reindex(frames, fill_value=0).mask(frames.isin(movie.missing))
    spreading = behaviour.fractions.reindex(frames)
    return pd.DataFrame({"time": frames * movie.interval, "cells": counts, "spreading": spreading}, frames)


def _tracks(behaviour: Behaviour) -> pd.DataFrame:
    movie = behaviour.movie
    cells = movie.cells.assign(
        sample=movie.name, spreading=behaviour.spreading, time=movie.cells["frame"] * movie.interval
    )
    return cells[list(tables.TRACKS.columns)]


def _object_rows(behaviour: Behaviour) -> Rows:
    movie = behaviour.movie
    sources = [movie.frames[number].source for number in movie.cells["frame"].tolist()]
    copied = ("object", "track", "confidence", *BOX_COLUMNS, "centroid_x", "centroid_y")
    columns: dict[str, Column] = {
        "field": np.array([source.field for source in sources], object),
        "file": np.array([source.file for source in sources], object),
        "sample": movie.name,
        "class": "cell",
        **{name: movie.cells[name].to_numpy() for name in copied},
        "score": behaviour.scores.to_numpy(),
        "outlier": behaviour.spreading.to_numpy(float, na_value=np.nan),
    }
    return Rows(tables.OBJECTS, columns)


def _notes(sheet: Sheet, behaviours: list[Behaviour]) -> Iterator[str]:
    movies = [each.movie for each in behaviours]
    for movie in movies:
        if movie.missing and movie.frames:
            listed = ", ".join(map(str, movie.missing[:10])) + ("…" if len(movie.missing) > 10 else "")
            yield f"{movie.name} lacks the frames {listed}, counted from 0. Speeds across them use the true time."
    if not any(len(each.fractions) for each in behaviours):
        yield (
            "No state is given: that needs --classifier, or control movies in --samples with "
            f"{2 * states.FEWEST_CELLS} free cells."
        )
    unlisted = [movie.name for movie in movies if sheet and movie.sample not in sheet.values()]
    if unlisted:
        yield f"{len(unlisted)} movies, such as {unlisted[0]}, are not in the sample sheet."
    absent = set(sheet.values()) - {movie.sample for movie in movies}
    if absent:
        yield f"{len(absent)} samples, such as {min(sample.name for sample in absent)}, have no movie."
