"""Joining the inputs of calls that come at about the same time."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from phenostream.models.network import Network

MOST_VALUES = 2**24
MOST_ROWS = 2048
WAIT_SECONDS = 0.002


@dataclass
class _Batch:
    inputs: list[np.ndarray] = field(default_factory=list)
    rows: int = 0
    full: threading.Event = field(default_factory=threading.Event)
    outputs: Future = field(default_factory=Future)


class Batcher:
    """A `Network` for many threads. The first caller waits a moment for others, and longer while the device is busy."""

    def __init__(self, network: Network, turn: threading.Lock, observe: Callable[[int], None]) -> None:
        self._network, self._turn, self._observe = network, turn, observe
        self._filling: dict[tuple, _Batch] = {}
        self._lock = threading.Lock()

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        room = int(np.clip(MOST_VALUES // images[0].size, 1, MOST_ROWS))
        parts = [self._join(images[start : start + room], room) for start in range(0, len(images), room)]
        return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts, strict=True)))

    def _join(self, images: np.ndarray, room: int) -> list[np.ndarray]:
        kind = images.shape[1:], images.dtype
        with self._lock:
            batch = self._filling.get(kind)
            if batch is None or batch.rows + len(images) > room:
                if batch:
                    batch.full.set()
                batch = self._filling[kind] = _Batch()
            start = batch.rows
            batch.inputs.append(images)
            batch.rows += len(images)
            if batch.rows == room:
                batch.full.set()
        if not start:
            self._lead(kind, batch)
        return [output[start : start + len(images)] for output in batch.outputs.result()]

    def _lead(self, kind: tuple, batch: _Batch) -> None:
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
