"""Finding assays, Phenostream's own and other packages', by their entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TypeAlias

from phenostream.assays.assay import Assay
from phenostream.assays.options import Settings
from phenostream.data.errors import InputError

GROUP = "phenostream.assays"

SomeAssay: TypeAlias = Assay[Settings, object]
"""An assay as those see it who know nothing of its settings or its sheet."""


@cache
def _entry_points() -> dict[str, EntryPoint]:
    """No other package can replace one of Phenostream's own."""
    found = sorted(entry_points(group=GROUP), key=lambda each: each.module.startswith(f"{GROUP}."))
    return {each.name: each for each in found}


def assay_names() -> list[str]:
    """Of all that are installed. None of them is imported."""
    return sorted(_entry_points())


@cache
def find_assay(name: str) -> SomeAssay:
    """Raises `InputError` if there is none of that name, or its package is broken."""
    if name not in _entry_points():
        raise InputError(f"there is no assay {name!r}; there are: {', '.join(assay_names())}")
    entry_point = _entry_points()[name]
    try:
        assay = entry_point.load()()
        if not isinstance(assay, Assay) or assay.name != name:
            raise TypeError(f"it is not an Assay called {name}")
    except Exception as error:  # Another package's code may raise anything.
        raise InputError(f"the assay {name} cannot be loaded from {entry_point.value} ({error})") from error
    return assay
