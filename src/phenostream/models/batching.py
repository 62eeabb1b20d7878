"""Joining the inputs of calls that come at about the same time."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from phenostream.models.network import Network

MOST_VALUES = 2**24
MOST_ROWS = 2048
"""A batch holds no more pixel values than the first, and no more inputs than the second."""
WAIT_SECONDS = 0.002

_InputKind = tuple[tuple[int, ...], np.dtype]
"""Only inputs of one shape and type can share a batch."""


@dataclass
class _Batch:
    inputs: list[np.ndarray] = field(default_factory=list)
    rows: int = 0
    full: threading.Event = field(default_factory=threading.Event)
    outputs: Future[list[np.ndarray]] = field(default_factory=Future)


class Batcher:
    """A `Network` for many threads. The first caller waits a moment for others, and longer while the device is busy.

    `turn` is held while the network runs, and may be shared by all networks on a device. `observe` is told the size of
    each batch.
    """

    def __init__(self, network: Network, turn: threading.Lock, observe: Callable[[int], None]) -> None:
        self._network = network
        self._turn = turn
        self._observe = observe
        self._filling: dict[_InputKind, _Batch] = {}
        self._lock = threading.Lock()

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        capacity = int(np.clip(MOST_VALUES // images[0].size, 1, MOST_ROWS))
        parts = [self._join(images[start : start + capacity], capacity) for start in range(0, len(images), capacity)]
        if len(parts) == 1:
            return parts[0]
        return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]

    def _join(self, images: np.ndarray, capacity: int) -> list[np.ndarray]:
        """Add the images to a batch and wait for their outputs. The first caller in a batch runs it."""
        kind = (images.shape[1:], images.dtype)
        with self._lock:
            batch = self._filling.get(kind)
            if batch is None or batch.rows + len(images) > capacity:
                if batch:
                    batch.full.set()
                batch = self._filling[kind] = _Batch()
            start = batch.rows
            batch.inputs.append(images)
            batch.rows += len(images)
            if batch.rows == capacity:
                batch.full.set()
        if start == 0:
            self._run(kind, batch)
        return [output[start : start + len(images)] for output in batch.outputs.result()]

    def _run(self, kind: _InputKind, batch: _Batch) -> None:
        batch.full.wait(WAIT_SECONDS)
        with self._turn:
            with self._lock:
                if self._filling.get(kind) is batch:
                    del self._filling[kind]
            self._observe(batch.rows)
            try:
                batch.outputs.set_result(self._network(np.concatenate(batch.inputs)))
            except Exception as error:
                batch.outputs.set_exception(error)
