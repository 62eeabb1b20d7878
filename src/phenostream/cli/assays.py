"""The assays' commands, made from their declarations.

Exit status: 0, all done; 1, done, but some fields failed; 2, no results were written.
"""

import inspect
import signal
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import MISSING
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_origin

import typer

from phenostream.assays.options import Declared, flag
from phenostream.assays.registry import SomeAssay, assay_names, find_assay
from phenostream.cli.display import progress, say
from phenostream.data.errors import InputError
from phenostream.running.arguments import arguments_of

if TYPE_CHECKING:
    from phenostream.data.results import Results

_FIELDS_LISTED = 5


def add_commands(app: typer.Typer) -> None:
    """One for each installed assay. One whose package is broken costs no other command."""
    for name in assay_names():
        try:
            assay = find_assay(name)
            command = _checked_command(assay)
        except InputError as error:
            anything = {"ignore_unknown_options": True, "allow_extra_args": True}
            app.command(name, help="It cannot be loaded.", context_settings=anything)(_failing(error))
        else:
            app.command(name, help=inspect.getdoc(assay))(command)


def as_option(argument: Declared) -> object:
    """The annotation from which typer makes the option. Its value is checked later, as a Python caller's is."""
    option = argument.option
    assert option
    kind = str if get_origin(argument.kind) is Literal else argument.kind
    return Annotated[kind, typer.Option(flag(argument.name), metavar=option.metavar, help=option.help)]


def _failing(error: InputError) -> Callable[[], None]:
    def command() -> None:
        raise error

    return command


def _checked_command(assay: SomeAssay) -> Callable[..., None]:
    """Typer builds all the commands at once, so another package's is first built alone."""
    try:
        command = _command(assay)
        if not type(assay).__module__.startswith("phenostream."):
            alone = typer.Typer(add_completion=False)
            alone.command()(command)
            typer.main.get_command(alone)
    except InputError:
        raise
    except Exception as error:  # Another package's declarations may raise anything.
        raise InputError(f"the options of the assay {assay.name} cannot make a command ({error})") from error
    return command


def _command(assay: SomeAssay) -> Callable[..., None]:
    def command(**arguments: object) -> None:
        from phenostream.running.functions import assay_function

        with progress() as show:
            stop = _stop_on_signal() if arguments["watch"] else None
            results = assay_function(assay.name)(**arguments, progress=show, stop=stop)
        _say_findings(assay, results, Path(str(arguments["out"])))
        raise typer.Exit(0 if results.complete else 1)

    images = Annotated[Path, typer.Argument(help=assay.images_help)]
    parameters = [Parameter(assay.images, Parameter.KEYWORD_ONLY, annotation=images)]
    for argument in arguments_of(assay):
        default = Parameter.empty if argument.default is MISSING else argument.default
        parameters.append(
            Parameter(argument.name, Parameter.KEYWORD_ONLY, default=default, annotation=as_option(argument))
        )
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


def _stop_on_signal() -> threading.Event:
    """The first Ctrl-C ends a watched run with its results. The second abandons it."""
    stop = threading.Event()

    def finish(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    return stop


def _say_findings(assay: SomeAssay, results: "Results", out: Path) -> None:
    for message in assay.describe(results):
        say(message.text, message.is_problem)
    doubtful = assay.doubtful_fields(results)
    for line in doubtful[:_FIELDS_LISTED]:
        say(line, problem=True)
    if len(doubtful) > _FIELDS_LISTED:
        say(f"...and {len(doubtful) - _FIELDS_LISTED:,} more; see fields.csv", problem=True)
    for note in results.run.get("notes", ()):
        say(note, problem=True)
    unused = Counter(results.run["unused"].values())
    if unused:
        say("Files not used: " + ", ".join(f"{count:,} ({reason})" for reason, count in unused.most_common(5)))
    say(f"Report: {out / 'report.html'}")
