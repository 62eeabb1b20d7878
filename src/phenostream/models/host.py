"""One process holds the GPU, or the connection to TorchServe, for all its worker processes, and batches their calls."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Client, Connection, Listener
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from phenostream.models.backends import choose_backend, open_model
from phenostream.models.batching import Batcher
from phenostream.models.bundle import Model
from phenostream.models.network import DEVICE, HOST, BackendDown, Network

MOST_BYTES = 2**30
"""The limit on the open models' files. Past it, the one unused for longest is closed."""


class _OpenModel(NamedTuple):
    network: Network
    size: int
    """Of its files, in bytes."""


class _Host:
    """A worker sends a model's digest, a batch, and the model's files or None. It gets outputs, None or an error."""

    def __init__(self, backend: str, device: str, observe: Callable[[int], None], most_bytes: int) -> None:
        self._backend = backend
        self._device = device
        self._observe = observe
        # A model that is larger than the limit is still kept, alone.
        self._models: LRUCache[str, _OpenModel] = LRUCache(most_bytes, lambda model: min(model.size, most_bytes))
        self._models_lock = threading.Lock()
        self._device_lock = threading.Lock()

    def serve(self, listener: Listener) -> None:
        """Give each worker that connects a thread, until the listener is closed."""
        with suppress(OSError):
            while True:
                worker = listener.accept()
                threading.Thread(target=self._serve_worker, args=(worker,), daemon=True).start()

    def _serve_worker(self, worker: Connection) -> None:
        reply: list[np.ndarray] | Exception | None
        with worker, suppress(EOFError, OSError):
            while True:
                request = worker.recv()
                try:
                    reply = self._answer(*request)
                except Exception as error:
                    reply = error
                worker.send(reply)

    def _answer(self, digest: str, images: np.ndarray, files: dict[str, bytes] | None) -> list[np.ndarray] | None:
        """The network's outputs, or None to ask for the files of a model that is not open."""
        with self._models_lock:
            if digest not in self._models:
                if files is None:
                    return None
                self._models[digest] = self._open(Model(files))
            network = self._models[digest].network
        return network(images)

    def _open(self, model: Model) -> _OpenModel:
        with self._device_lock:
            network = open_model(model, self._backend, self._device)
        return _OpenModel(Batcher(network, self._device_lock, self._observe), model.size)


@contextmanager
def hosting(
    device: str, observe: Callable[[int], None] = lambda rows: None, most_bytes: int = MOST_BYTES
) -> Iterator[dict[str, str]]:
    """Run networks for worker processes, and yield the environment variables that lead them here.

    With ONNX Runtime on the CPU, each worker runs its own networks. `observe` is told the size of each batch.
    """
    backend = choose_backend(device)
    if backend == "onnx" and device == "cpu":
        yield {DEVICE: device}
        return
    # Only this user can enter the folder, and so reach the socket.
    with tempfile.TemporaryDirectory() as folder:
        address = os.path.join(folder, "networks")
        with Listener(address, backlog=256) as listener:
            host = _Host(backend, device, observe, most_bytes)
            threading.Thread(target=host.serve, args=(listener,), daemon=True).start()
            yield {DEVICE: device, HOST: address}


def hosted_network(address: str, model: Model) -> Network:
    """The model's network as a worker calls it. The model's files are sent only when the host lacks them."""

    def ask(images: np.ndarray, files: dict[str, bytes] | None) -> list[np.ndarray]:
        """No outputs means that the host needs the files."""
        try:
            host = _connection(address)
            host.send((model.digest, images, files))
            reply = host.recv()
        except (EOFError, OSError) as error:
            raise BackendDown("the process that runs the networks has ended") from error
        if isinstance(reply, Exception):
            raise reply
        return reply or []

    return lambda images: ask(images, None) or ask(images, model.files)


@cache
def _connection(address: str) -> Connection:
    return Client(address)
