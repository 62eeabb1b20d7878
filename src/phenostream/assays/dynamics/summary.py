"""The summary of `dynamics`: from ended frames to every file of the results."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from phenostream.assays import Job, Progress
from phenostream.assays.dynamics import calls, comparisons, states
from phenostream.assays.dynamics.calls import Behaviour, Call
from phenostream.assays.dynamics.exports import export_movie
from phenostream.assays.dynamics.movies import Movie, first_files, group_movies
from phenostream.assays.dynamics.page import write_report
from phenostream.assays.dynamics.route import model_of
from phenostream.assays.dynamics.saved import SCORER, Saved
from phenostream.assays.dynamics.tracked import BOX, GRADIENTS, Load, Tracked, track_movie
from phenostream.data.records import Record
from phenostream.files import results
from phenostream.files.sheets.samples import Sample, assign_samples
from phenostream.stages.classification.verdict import INCONCLUSIVE
from phenostream.stages.novelty import Novelty, Scorer
from phenostream.stats.votes import NaiveBayes

MOST_ANIMATED, MOST_FRAMES_SHOWN = 30, 720
_NUMBERS = dict.fromkeys(("confidence", *BOX, "score"), pa.float32())
_OBJECTS = {
    **dict.fromkeys(("field", "file", "sample", "class"), pa.string()),
    **dict.fromkeys(("object", "track"), pa.int32()),
    **_NUMBERS,
    "outlier": pa.bool_(),
}
_TRACKS = [
    "sample",
    "track",
    "frame",
    "x",
    "y",
    "area",
    "speed",
    "spreading",
    "time",
    "clustered",
    "on_border",
    "object",
    *GRADIENTS,
]


def _track_all(
    movies: dict[str, Movie], listed: dict[str, Sample], records: list[Record], load: Load, progress: Progress
) -> Iterator[Tracked]:
    by_source = {record.source: record for record in records}
    names = [sample.name for sample in listed.values()]
    for number, (name, movie) in enumerate(movies.items(), 1):
        sample = listed.get(name) or Sample(name)
        # Tracks are numbered within a movie, so movies that share a sample's name keep their own beside it.
        own = sample.name if names.count(sample.name) < 2 else f"{sample.name}: {name}"
        yield track_movie(own, sample, {frame: by_source[source] for frame, source in movie.items()}, load)
        progress("Tracking", number, len(movies))


def summarise(job: Job, records: list[Record], load: Load, folder: Path, novelty: Novelty, progress: Progress) -> None:
    records = sorted(records, key=lambda record: record.source.field)
    frames = group_movies((record.source for record in records), job.title)
    listed = assign_samples(first_files(frames), job.sheet)
    movies = list(_track_all(frames, listed.samples, records, load, progress))
    classify = _apply if "classifier" in job.recipe.models else _fit
    behaviours, found, stable, figures = classify(job, movies, novelty, folder)

    pictures, each_shows = {}, min(80, MOST_FRAMES_SHOWN // min(len(movies), MOST_ANIMATED))
    for index, behaviour in enumerate(behaviours):
        name = f"{index + 1:02}-" + re.sub(r"[^\w.-]+", "_", behaviour.movie.name)[-60:]
        pictures[behaviour.movie.name] = export_movie(
            behaviour, load, folder, name, each_shows * (index < MOST_ANIMATED)
        )
        progress("Writing masks", index + 1, len(movies))
    _write_cells(behaviours, folder)

    described = pd.DataFrame([_movie_row(each, found.get(each.movie.name, Call())) for each in behaviours])
    tables = {
        "fields": results.field_table(records, ("width", "height", "pixel_size_um", "interval_s")),
        "movies": described.assign(stability=stable),
        "frames": _stacked({each.movie.name: _by_frame(each) for each in behaviours}),
        "episodes": _stacked({each.movie.name: each.tracks for each in behaviours}),
        "votes": pd.DataFrame(
            [row for name, call in found.items() for row in call.rows(name)], columns=calls.VOTE_COLUMNS
        ),
        "comparisons": comparisons.compare_donors(described),
        "shifts": comparisons.shift_functions(behaviours),
    }
    figures |= results.field_figures(tables["fields"]) | {
        "movies": len(movies),
        "tracks": int(described["tracks"].sum()),
    }
    run = job.run_record(figures) | {"notes": [*listed.notes, *_notes(job, behaviours)]}
    results.write_tables(folder, tables, run)
    write_report(
        folder / "report.html", job.title, run, tables, {name: each for name, each in pictures.items() if each}
    )


Classified = tuple[list[Behaviour], dict[str, Call], Any, dict[str, Any]]


def _apply(job: Job, movies: list[Tracked], novelty: Novelty, folder: Path) -> Classified:
    saved = Saved.of(model := job.recipe.models["classifier"])
    scorer = novelty.adopt(Scorer.from_bytes(model.files.get(SCORER, b"")))
    voters, behaviours = (
        {by: NaiveBayes(**each) for by, each in saved.voters.items()},
        [Behaviour.of(each, scorer) for each in movies],
    )
    found = {
        each.movie.name: Call(
            INCONCLUSIVE, f"its frames are {each.movie.interval:g} s apart, and the classifier's {saved.interval:g}"
        )
        if not 2 / 3 < each.movie.interval / saved.interval < 3 / 2 and each.movie.frames
        else calls.call_sample(voters, saved.control, each)
        for each in behaviours
    }
    return behaviours, found, np.nan, {}


def _fit(job: Job, movies: list[Tracked], novelty: Novelty, folder: Path) -> Classified:
    """Movies of a known condition are called by cross-validation, and the others by the fit on all of those."""
    controls = states.usable([movie for movie in movies if movie.sample.control])
    scorer = states.calibrate(controls, novelty) if controls else None
    behaviours = [Behaviour.of(movie, scorer) for movie in movies]
    if not scorer:
        return behaviours, {}, np.nan, {}
    control, known = (
        controls[0].sample.condition,
        [each for each in behaviours if each.movie.sample.condition and len(each.fractions)],
    )
    voters = calls.fit_voters(known, control) if control else {}
    found = {each.movie.name: calls.call_sample(voters, control, each) for each in behaviours}
    figures = {}
    if voters:
        found |= calls.cross_validate([each.movie for each in known], control, novelty)
        made = [
            (found[each.movie.name].call, each.movie.sample.condition) for each in known if found[each.movie.name].call
        ]
        right, undecided = (sum(call == (wanted or true) for call, true in made) for wanted in ("", INCONCLUSIVE))
        figures = {"validation": {"right": right, "inconclusive": undecided, "wrong": len(made) - right - undecided}}
    kept = {by: asdict(voter) for by, voter in voters.items()}
    saved = Saved(
        model_of(job.recipe).digest,
        job.recipe.settings.cell_size,
        controls[0].interval,
        control,
        kept,
        figures.get("validation", {}),
    )
    saved.to_model({SCORER: scorer.to_bytes()}).save(folder / "classifier")
    return behaviours, found, states.stability(controls, movies), figures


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


def _by_frame(behaviour: Behaviour) -> pd.DataFrame:
    movie, frames = behaviour.movie, pd.RangeIndex(behaviour.movie.length, name="frame")
    counts = movie.cells["frame"].value_counts().reindex(frames, fill_value=0).mask(frames.isin(movie.missing))
    return pd.DataFrame(
        {"time": frames * movie.interval, "cells": counts, "spreading": behaviour.fractions.reindex(frames)}, frames
    )


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["sample"]).reset_index()


def _write_cells(behaviours: list[Behaviour], folder: Path) -> None:
    tables = []
    with results.ObjectFile(folder, _OBJECTS) as objects:
        for each in behaviours:
            movie = each.movie
            cells = movie.cells.assign(
                sample=movie.name,
                score=each.scores,
                spreading=each.spreading,
                time=movie.cells["frame"] * movie.interval,
            )
            tables.append(cells[_TRACKS])
            places = (
                cells["frame"].map({number: getattr(record.source, part) for number, record in movie.frames.items()})
                for part in ("field", "file")
            )
            numbers = (cells[name].to_numpy() for name in ("object", "track", *_NUMBERS))
            objects.add(
                *(place.to_numpy(object) for place in places),
                movie.name,
                "cell",
                *numbers,
                each.spreading.to_numpy(object, na_value=None),
            )
    pd.concat(tables).to_parquet(folder / "tracks.parquet", index=False)


def _notes(job: Job, behaviours: list[Behaviour]) -> Iterator[str]:
    yield from job.notes
    for movie in (each.movie for each in behaviours if each.movie.missing and each.movie.frames):
        listed = ", ".join(map(str, movie.missing[:10])) + ("…" if len(movie.missing) > 10 else "")
        yield f"{movie.name} lacks the frames {listed}, counted from 0. Speeds across them use the true time."
    if not any(len(each.fractions) for each in behaviours):
        yield (
            "No state is given: that needs --classifier, or control movies in --samples with "
            f"{2 * states.FEWEST_CELLS} free cells."
        )
    if job.sheet and (
        unlisted := [each.movie.name for each in behaviours if each.movie.sample not in job.sheet.values()]
    ):
        yield f"{len(unlisted)} movies, such as {unlisted[0]}, are not in the sample sheet."
    if absent := set(job.sheet.values()) - {each.movie.sample for each in behaviours}:
        yield f"{len(absent)} samples, such as {min(sample.name for sample in absent)}, have no movie."
