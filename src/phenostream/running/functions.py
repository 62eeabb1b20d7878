"""Each assay as one Python function, made from its declaration."""

import inspect
import textwrap
from dataclasses import MISSING
from functools import cache
from inspect import Parameter
from os import PathLike
from typing import TYPE_CHECKING, Protocol

from phenostream.assays.registry import SomeAssay, find_assay
from phenostream.assays.runs import no_progress
from phenostream.report import chart_engine
from phenostream.running.arguments import arguments_of

if TYPE_CHECKING:
    from phenostream.data.results import Results

_IMAGES_HELP = "Or an array, a list of arrays or of paths, or a dict of arrays by name."
_ONLY_IN_PYTHON = {
    "progress": "Called with a step's name, how much of it is done, and how much there is.",
    "stop": "With `watch`, a `threading.Event` that ends the run with the files that are there.",
}
_NOTES = """A sheet may be a DataFrame. With `out=None`, which is the default unless the images are one path, no folder
is left behind, and no report is drawn before `phenostream.render` asks for it.

Raises `InputError` if the run cannot start. A field that fails raises nothing, and has its reason in `fields`."""


class AssayFunction(Protocol):
    """`help` shows each one's arguments."""

    def __call__(self, *arguments: object, **options: object) -> "Results": ...


@cache
def assay_function(name: str) -> AssayFunction:
    """It takes the options of the command of that name."""
    assay = find_assay(name)
    signature = _signature(assay)

    def run(*arguments: object, **options: object) -> "Results":
        try:
            given = signature.bind(*arguments, **options).arguments
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        images = given.pop(assay.images)
        if not isinstance(images, str | PathLike):
            given.setdefault("out", None)
        elif given.get("out", True) and not given.get("server") and assay.expects_charts(given):
            chart_engine.start()  # It has a core to itself while this process loads its libraries.
        from phenostream.running.start import run_assay

        progress = given.pop("progress", None) or no_progress
        return run_assay(assay, images, given, progress, given.pop("stop", None))

    run.__name__ = run.__qualname__ = name
    run.__module__ = "phenostream"
    run.__doc__ = _docstring(assay)
    run.__signature__ = signature  # type: ignore[attr-defined]
    return run


def _signature(assay: SomeAssay) -> inspect.Signature:
    parameters = [Parameter(assay.images, Parameter.POSITIONAL_OR_KEYWORD)]
    for argument in arguments_of(assay):
        if argument.default is MISSING:
            parameters.append(Parameter(argument.name, Parameter.POSITIONAL_OR_KEYWORD))
        else:
            parameters.append(Parameter(argument.name, Parameter.KEYWORD_ONLY, default=argument.default))
    parameters += [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _ONLY_IN_PYTHON]
    return inspect.Signature(parameters, return_annotation="Results")


def _docstring(assay: SomeAssay) -> str:
    helps = {assay.images: f"{assay.images_help} {_IMAGES_HELP}"}
    helps |= {argument.name: argument.option.help for argument in arguments_of(assay) if argument.option}
    lines = (
        textwrap.fill(f"{name}: {text}", 110, subsequent_indent="    ")
        for name, text in (helps | _ONLY_IN_PYTHON).items()
    )
    return "\n\n".join([inspect.getdoc(assay) or "", "\n".join(lines), _NOTES])
