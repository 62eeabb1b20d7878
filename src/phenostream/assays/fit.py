"""Trying a few of a run's fields on its model, before any work."""

from collections.abc import Callable
from itertools import islice

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.discovery import Inventory
from phenostream.files.fields import open_part, read_field

_TRIES = 8
_SMALL_ENOUGH_TO_TRY = 2**24
"""Pixels. Larger images are not decoded twice."""


def check_some_fit(
    found: Inventory, axes: str | None, admit: Callable[[Field], object], patch: tuple[int, int] = (1, 1)
) -> None:
    """Stops the run only if it is plain that no field would fit: `admit` raises `InputError` for each one tried."""
    sources = [source for source in found.fields if not source.problem]
    errors = []
    for source in islice(sources, 0, None, 1 + len(sources) // _TRIES):
        try:
            with open_part(found.root, source.file, axes) as (series, *_):
                if series.sizes["Y"] * series.sizes["X"] > _SMALL_ENOUGH_TO_TRY:
                    return
            field = read_field(source, found.root, axes, patch)
        except InputError:  # The run reports it as a failed field.
            continue
        try:
            admit(field)
        except InputError as error:
            errors.append(f"{source.file}: {error}")
        else:
            return
    if errors:
        raise InputError(errors[0])
