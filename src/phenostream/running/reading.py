"""How long an image may take to read, before its decoder is taken to have hung."""

import math
import os
from contextlib import AbstractContextManager

from phenostream.data.errors import InputError
from phenostream.running.workers import time_limit

SETTING = "PHENOSTREAM_READ_SECONDS"
BASE_SECONDS = 60
BYTES_A_SECOND = 1_000_000
"""Slower than any share or decoder in working order."""
MOST_EXTRA_SECONDS = 3600


def base_seconds() -> float:
    """The time that even the smallest file is given. The environment variable `SETTING` overrides the default."""
    given = os.environ.get(SETTING) or BASE_SECONDS
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(f"{SETTING}={given} is not a number of seconds above 0")
    return seconds


def seconds_to_read(size: int) -> int:
    """The time limit for files of `size` bytes in all: the base time, and more for each megabyte."""
    extra_seconds = min(size // BYTES_A_SECOND, MOST_EXTRA_SECONDS)
    return math.ceil(base_seconds() + extra_seconds)


def reading(file: str, size: int) -> AbstractContextManager[None]:
    """In a worker, the time limit for reading `size` bytes of `file` and of the other files of its field."""
    seconds = seconds_to_read(size)
    reason = (
        f"{os.path.basename(file)}: still not read after {seconds} seconds; it may be damaged, or its drive may have "
        f"stopped answering (for very slow storage, raise {SETTING})"
    )
    return time_limit(seconds, reason, file)
