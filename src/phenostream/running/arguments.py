"""An assay's arguments, as its Python function and its command both have them."""

from collections import Counter
from dataclasses import MISSING
from pathlib import Path

from phenostream.assays.options import Declared, Option, declared_options
from phenostream.assays.registry import SomeAssay
from phenostream.data.errors import InputError
from phenostream.running.options import RunOptions


def arguments_of(assay: SomeAssay) -> list[Declared]:
    """All but the images: first those that are required, in the order in which Python takes them by position.

    Raises `InputError` if two have one name.
    """
    arguments = []
    if assay.sheet:
        option = Option(assay.sheet.help, assay.sheet.metavar)
        arguments.append(Declared(assay.sheet.name, Path | None, option, MISSING if assay.sheet.required else None))
    for model in assay.models:
        option = Option(model.help, model.metavar)
        arguments.append(Declared(model.name, str | None, option, MISSING if model.required else model.default))
    settings = [each for each in declared_options(assay.settings).values() if each.option]
    arguments += sorted(settings, key=lambda each: each.name == "axes")
    arguments += declared_options(RunOptions).values()
    names = Counter([assay.images, *(each.name for each in arguments), "progress", "stop"])
    taken = [name for name, count in names.items() if count > 1]
    if taken:
        raise InputError(f"the assay {assay.name} must rename its option {taken[0]}, as a run has another of that name")
    return sorted(arguments, key=lambda each: each.default is not MISSING)
