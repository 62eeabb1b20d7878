"""Which frames make up each movie, and each one's place in time."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

import numpy as np

from phenostream.data.sources import FieldSource
from phenostream.files.instruments.names import natural

Movie = dict[int, FieldSource]
"""By frame number, from 0. A number that is left out is a frame that is missing."""
_CLOCK = 100_000
"""A number this large in a file's name is a time of day or a date, and gives only the order."""


def group_movies(fields: Iterable[FieldSource], title: str) -> dict[str, Movie]:
    fields = list(fields)
    stacks = {(field.file, field.series) for field in fields if field.frame}
    several = {field.file for field in fields if field.series}
    movies = defaultdict(list)
    for field in fields:
        path = PurePosixPath(field.file)
        if (field.file, field.series) in stacks:
            name = field.file
        elif field.well and field.time:
            name = " ".join(filter(None, (field.plate, field.well, field.site)))
        else:
            name = f"{path.parent}\0{re.sub(r'[0-9]+', '', path.name)}"
        movies[name + (f" position {(field.series or 0) + 1}" if field.file in several else "")].append(field)
    # Frames in one folder whose names differ in more than numbers are of different movies, or are no frames at all.
    longer = [name.partition("\0")[0] for name, its in movies.items() if len(its) > 1]
    named = {}
    for name, its in sorted(movies.items(), key=lambda each: natural(each[0])):
        folder, _, stem = name.partition("\0")
        if stem and len(its) == 1:
            name = its[0].name
        elif stem:
            name = (title if folder == "." else folder) + (f"/{stem}" if longer.count(folder) > 1 else "")
        named[name] = _numbered(its)
    return named


def first_files(movies: dict[str, Movie]) -> dict[str, str]:
    return {name: movie[min(movie)].file for name, movie in movies.items()}


def _numbered(fields: list[FieldSource]) -> Movie:
    if any(field.frame for field in fields):
        return {field.frame or 0: field for field in sorted(fields, key=lambda field: field.frame or 0)}
    fields = sorted(fields, key=lambda field: natural(field.time or field.file))
    numbers = [
        list(map(int, re.findall(r"\d{1,18}", field.time or PurePosixPath(field.file).stem))) for field in fields
    ]
    varying = [np.array(column) for column in zip(*numbers, strict=False) if len(set(column)) > 1]
    if (
        len(varying) == 1
        and varying[0].max() < _CLOCK
        and (steps := np.diff(varying[0])).min() > 0
        and not (steps % steps.min()).any()
    ):
        return dict(zip(((varying[0] - varying[0][0]) // steps.min()).tolist(), fields, strict=True))
    return dict(enumerate(fields))


def is_tangled(movie: Movie) -> bool:
    """Whether two numbers in the names each start again, as a position's and a frame's do."""
    if any(field.frame or field.time for field in movie.values()):
        return False
    numbers = [re.findall(r"\d{1,18}", PurePosixPath(field.file).stem) for field in movie.values()]
    counts = [len(set(column)) for column in zip(*numbers, strict=False) if len(set(column)) > 1]
    return len(counts) > 1 and np.prod(counts, dtype=float) < 1.5 * len(movie)
