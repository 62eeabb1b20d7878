"""Trying a few labelled pictures on a model, before any work."""

from collections.abc import Sequence
from pathlib import Path

from phenostream.data.errors import InputError
from phenostream.files.annotations.folders import read_picture

_TRIES = 8


def check_pictures_fit(paths: Sequence[Path], channels: list[str], axes: str | None) -> None:
    """Raise `InputError` if none of a few of the pictures has the channels that a model takes."""
    errors = []
    step = 1 + len(paths) // _TRIES
    for path in paths[::step]:
        try:
            field = read_picture(path, axes)
        except InputError:  # It is reported with the results.
            continue
        if field.places_of(channels) is not None:
            return
        errors.append(f"{path}: {field.mismatch(channels)}")
    if errors:
        raise InputError(errors[0])
