"""The `phenostream` command. Nothing slow is imported before a command runs."""

import os
import signal
import sys

from phenostream.errors import InputError


def main() -> None:
    # Parallel work is done by processes; the libraries' own threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from phenostream.cli.commands import app

    try:
        app()
    except InputError as error:
        print("phenostream:", *str(error).split(), file=sys.stderr)
        sys.exit(2)
