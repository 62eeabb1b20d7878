"""Inversion as the paper does it: each cell's code is optimised, here starting from the encoder's."""

import os

import numpy as np
import torch

from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.network import DEVICE, Network
from phenostream.models.networks.backend import build, check_device
from phenostream.models.networks.cells import Inverter

_LEARNING_RATE = 0.05


@kept_with_model
def _inverter(model: Model) -> Inverter:
    device = os.environ.get(DEVICE, "cpu")
    check_device(device)
    torch.set_num_threads(1)
    return build(model).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def refiner(model: Model, steps: int) -> Network:
    """A function with the outputs of the GAN model's network, for codes that Adam has improved for `steps` steps."""
    inverter = _inverter(model)

    def run(images: np.ndarray) -> list[np.ndarray]:
        crops = torch.tensor(images, device=inverter.scales.device)
        codes = inverter.encoder(crops).requires_grad_()
        features = inverter.perceive(crops)
        optimiser = torch.optim.Adam([codes], _LEARNING_RATE)
        for _ in range(steps):
            optimiser.zero_grad()
            inverter.inversion_loss(crops, features, codes).sum().backward()
            optimiser.step()
        return [output.cpu().numpy() for output in inverter.compare(crops, codes.detach())]

    return run
