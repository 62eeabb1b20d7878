"""The `phenostream` command. Nothing slow is imported before a command runs."""

import atexit
import gc
import os
import signal
import sys
from typing import TYPE_CHECKING

from phenostream.data.errors import InputError

if TYPE_CHECKING:
    from typer import Typer


def main() -> None:
    # Parallel work is done by processes; the libraries' own threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Loading pandas and scipy makes a great many objects that live until the end. Searching them for garbage, as they
    # come and again at exit, would be a tenth of a small run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from phenostream.cli.commands import app

    run(app, "phenostream")


def run(app: "Typer", name: str, *expected: type[Exception]) -> None:
    """Whatever stops a command from starting is one line, and exit status 2."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        sys.exit(app(args=sys.argv[1:] or ["--help"], prog_name=name, standalone_mode=False))
    except Exception as error:
        usage = getattr(error, "format_message", None)
        if not usage and not isinstance(error, (InputError, *expected)):
            raise
        print(f"{name}:", *(usage() if usage else str(error)).split(), file=sys.stderr)
        sys.exit(2)
