"""One process holds the GPU, or the connection to TorchServe, for all its worker processes, and batches their calls."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

import numpy as np
from cachetools import LRUCache

from phenostream.models.backends import choose_backend, open_model
from phenostream.models.batching import Batcher
from phenostream.models.bundle import Model
from phenostream.models.network import DEVICE, HOST, BackendDown, Network

MOST_BYTES = 2**30
"""Of the models' files. Past it, the one unused for longest goes."""


class _Host:
    def __init__(self, backend: str, device: str, observe: Callable[[int], None], most_bytes: int) -> None:
        self._backend, self._device, self._observe = backend, device, observe
        self._networks: LRUCache[str, tuple[Network, int]] = LRUCache(most_bytes, lambda each: min(each[1], most_bytes))
        self._lock, self._turn = threading.Lock(), threading.Lock()

    def serve(self, listener: Listener) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._converse, args=(listener.accept(),), daemon=True).start()

    def _converse(self, worker: Connection) -> None:
        with worker, suppress(EOFError, OSError):
            while True:
                request = worker.recv()
                try:
                    reply: Any = self._answer(*request)
                except Exception as error:
                    reply = error
                worker.send(reply)

    def _answer(self, digest: str, images: np.ndarray, files: dict[str, bytes] | None) -> list[np.ndarray] | None:
        """None asks for the model's files."""
        with self._lock:
            if digest not in self._networks:
                if files is None:
                    return None
                with self._turn:
                    network = open_model(model := Model(files), self._backend, self._device)
                self._networks[digest] = Batcher(network, self._turn, self._observe), model.size
            network = self._networks[digest][0]
        return network(images)


@contextmanager
def hosting(
    device: str, observe: Callable[[int], None] = lambda rows: None, most_bytes: int = MOST_BYTES
) -> Iterator[dict[str, str]]:
    """The environment for worker processes. With ONNX Runtime on the CPU, each runs its own networks."""
    backend = choose_backend(device)
    if (backend, device) == ("onnx", "cpu"):
        yield {DEVICE: device}
        return
    # Only this user can enter the folder, and so reach the socket.
    with (
        tempfile.TemporaryDirectory() as folder,
        Listener(address := os.path.join(folder, "networks"), backlog=256) as listener,
    ):
        threading.Thread(
            target=_Host(backend, device, observe, most_bytes).serve, args=(listener,), daemon=True
        ).start()
        yield {DEVICE: device, HOST: address}


def hosted_network(address: str, model: Model) -> Network:
    def ask(images: np.ndarray, files: dict[str, bytes] | None) -> Any:
        try:
            (host := _connection(address)).send((model.digest, images, files))
            reply = host.recv()
        except (EOFError, OSError) as error:
            raise BackendDown("the process that runs the networks has ended") from error
        if isinstance(reply, Exception):
            raise reply
        return reply

    return lambda images: ask(images, None) or ask(images, model.files)


@cache
def _connection(address: str) -> Connection:
    return Client(address)
