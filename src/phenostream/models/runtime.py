"""A model's network, run where this process has been told to run networks."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from phenostream.models.backends import choose_backend, open_model
from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.network import BACKEND, DEVICE, HOST, Network

_chosen_device: ContextVar[str | None] = ContextVar("device", default=None)


@contextmanager
def on_device(device: str) -> Iterator[None]:
    """Within the block, this thread runs networks on `cpu` or `cuda`."""
    choose_backend(device)
    token = _chosen_device.set(device)
    try:
        yield
    finally:
        _chosen_device.reset(token)


def current_device() -> str:
    """That of `on_device`, or else of this process's environment."""
    return _chosen_device.get() or os.environ.get(DEVICE, "cpu")


@kept_with_model
def network_of(model: Model) -> Network:
    """It is opened once for each device and back end that it is used on."""
    address = os.environ.get(HOST)
    if address:
        from phenostream.models.host import hosted_network

        return hosted_network(address, model)
    opened: dict[tuple[str, str | None], Network] = {}
    lock = threading.Lock()

    def current_network() -> Network:
        device = current_device()
        place = device, os.environ.get(BACKEND)
        with lock:
            if place not in opened:
                opened[place] = open_model(model, choose_backend(device), device)
            return opened[place]

    def run(images: np.ndarray) -> list[np.ndarray]:
        return current_network()(images)

    current_network()  # So that a damaged model is known at once.
    return run
