"""Receiving data that comes in pieces."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

from phenostream.data.errors import InputError
from phenostream_services.platform.faults import Invalid, TooLarge


def first_and_data(requests: Iterator[Any]) -> tuple[Any, Iterator[bytes]]:
    first = next(requests, None)
    if first is None:
        raise Invalid("the request is empty")
    return first, (request.data for request in chain([first], requests))


def at_most(limit: int, pieces: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        check_size(size := size + len(piece), limit)
        yield piece


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the data is larger than this server's limit of {limit:,} bytes")


def split_files(sizes: list[int], pieces: Iterable[bytes], limit: int) -> list[bytes]:
    """Files that were sent end to end."""
    check_size(sum(sizes), limit)
    data = b"".join(at_most(limit, pieces))
    if len(data) != sum(sizes) or min(sizes) < 0:
        raise Invalid("the data sent is not the sum of the files' sizes")
    return [data[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]


def base_name(file: str) -> str:
    """The last part of a caller's path, if it is fit to name a file here."""
    name = re.split(r"[/\\]", file)[-1]
    if name in ("", ".", "..") or re.search(r"[\0:]" if os.name == "nt" else r"\0", name) or len(name.encode()) > 255:
        raise InputError(f"{file!r} is not a file name")
    return name


def write_files(pieces: Iterable[bytes], sizes: dict[Path, int]) -> None:
    """Cut the pieces into files of these sizes."""
    remaining, rest = iter(pieces), memoryview(b"")
    for path, size in sizes.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            while (missing := size - file.tell()) > 0:
                if not rest and (rest := memoryview(next(filter(None, remaining), b""))) == b"":
                    raise InputError(f"{path.name}: there is less data than its stated size")
                rest = rest[file.write(rest[:missing]) :]
    if rest or any(remaining):
        raise InputError("there is more data than the files' stated sizes")
