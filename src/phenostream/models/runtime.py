"""A model's network, run where this process has been told to run networks."""

import os

from phenostream.models.backends import choose_backend, open_model
from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.network import DEVICE, HOST, Network


@kept_with_model
def network_of(model: Model) -> Network:
    if address := os.environ.get(HOST):
        from phenostream.models.host import hosted_network

        return hosted_network(address, model)
    device = os.environ.get(DEVICE, "cpu")
    return open_model(model, choose_backend(device), device)
