"""Which frames make up each movie, and each one's place in time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

import numpy as np

from phenostream.data.sources import FieldSource
from phenostream.files.instruments.names import natural

Movie = dict[int, FieldSource]
"""By frame number, from 0. A number that is left out is a frame that is missing."""
_CLOCK = 100_000
"""A number this large in a file's name is a time of day or a date, and gives only the order."""
_NUMBER = re.compile(r"\d{1,18}")


def group_movies(fields: Iterable[FieldSource], title: str) -> dict[str, Movie]:
    """The movies by name, in natural order.

    A movie is a stack of frames in one file, the time points of one site in a well, or the files of one folder whose
    names differ only in their numbers. The last kind is named for its folder, or `title` if that is the top one.
    """
    groups = _group_frames(list(fields))
    # Frames in one folder whose names differ in more than numbers are of different movies, or are no frames at all.
    movies_in_folder = Counter(key.partition("\0")[0] for key, frames in groups.items() if len(frames) > 1)
    movies = {}
    for key in sorted(groups, key=natural):
        frames = groups[key]
        folder, are_loose_files, stem = key.partition("\0")
        if not are_loose_files:
            name = key
        elif len(frames) == 1:
            name = frames[0].name
        else:
            name = title if folder == "." else folder
            if stem and movies_in_folder[folder] > 1:
                name += f"/{stem}"
        movies[name] = _numbered(frames)
    return movies


def _group_frames(fields: list[FieldSource]) -> dict[str, list[FieldSource]]:
    """By the movie's name or, for loose files, by the folder and the name less its numbers, with a NUL between."""
    stacks = {(field.file, field.series) for field in fields if field.frame}
    files_with_positions = {field.file for field in fields if field.series}
    groups = defaultdict(list)
    for field in fields:
        if (field.file, field.series) in stacks:
            key = field.file
        elif field.well and field.time:
            key = " ".join(filter(None, (field.plate, field.well, field.site)))
        else:
            path = PurePosixPath(field.file)
            stem = re.sub(r"[0-9]+", "", path.name)
            key = f"{path.parent}\0{stem}"
        if field.file in files_with_positions:
            key += f" position {(field.series or 0) + 1}"
        groups[key].append(field)
    return groups


def first_files(movies: dict[str, Movie]) -> dict[str, str]:
    """For each movie the file of its first frame, which is matched to the rows of a sample sheet."""
    return {name: movie[min(movie)].file for name, movie in movies.items()}


def _numbered(fields: list[FieldSource]) -> Movie:
    """Where one number in the names counts the frames, a gap in it is a missing frame."""
    if any(field.frame for field in fields):
        fields = sorted(fields, key=lambda field: field.frame or 0)
        return {field.frame or 0: field for field in fields}

    fields = sorted(fields, key=lambda field: natural(field.time or field.file))
    names = [field.time or PurePosixPath(field.file).stem for field in fields]
    numbers = [list(map(int, _NUMBER.findall(name))) for name in names]
    varying = [np.array(column) for column in zip(*numbers, strict=False) if len(set(column)) > 1]
    if len(varying) == 1 and _counts_frames(varying[0]):
        counter = varying[0]
        frame_numbers = (counter - counter[0]) // np.diff(counter).min()
        return dict(zip(frame_numbers.tolist(), fields, strict=True))
    return dict(enumerate(fields))


def _counts_frames(numbers: np.ndarray) -> bool:
    """Whether they rise by multiples of one step, and are too small to be a time of day."""
    if numbers.max() >= _CLOCK:
        return False
    steps = np.diff(numbers)
    return steps.min() > 0 and not (steps % steps.min()).any()


def is_tangled(movie: Movie) -> bool:
    """Whether two numbers in the names each start again, as a position's and a frame's do."""
    if any(field.frame or field.time for field in movie.values()):
        return False
    numbers = [_NUMBER.findall(PurePosixPath(field.file).stem) for field in movie.values()]
    distinct_counts = [len(set(column)) for column in zip(*numbers, strict=False)]
    varying_counts = [count for count in distinct_counts if count > 1]
    # Numbers that start again occur in nearly every combination. Those that rise together occur in few.
    return len(varying_counts) > 1 and np.prod(varying_counts, dtype=float) < 1.5 * len(movie)
