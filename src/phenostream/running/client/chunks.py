"""Sending data in pieces, since gRPC refuses large messages."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

CHUNK_BYTES = 2**20


def cut(data: bytes) -> Iterator[bytes]:
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def read_pieces(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


def with_data(first: Any, data: Iterable[bytes]) -> Iterator[Any]:
    """A request stream: `first`, then messages of its type that hold only `data`."""
    yield first
    for block in data:
        yield from (type(first)(data=piece) for piece in cut(block))
