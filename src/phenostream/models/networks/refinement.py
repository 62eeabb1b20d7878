"""Inversion as the paper does it: each cell's code is optimised, here starting from the encoder's."""

import os
from typing import Any

import numpy as np
import torch

from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.network import DEVICE, Network
from phenostream.models.networks.backend import build, check_device


@kept_with_model
def _inverter(model: Model) -> Any:
    check_device(device := os.environ.get(DEVICE, "cpu"))
    torch.set_num_threads(1)
    return build(model).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def refiner(model: Model, steps: int) -> Network:
    inverter = _inverter(model)

    def run(images: np.ndarray) -> list[np.ndarray]:
        crops = torch.tensor(images, device=inverter.scales.device)
        codes, seen = inverter.encoder(crops).requires_grad_(), inverter.perceive(crops)
        optimiser = torch.optim.Adam([codes], 0.05)
        for _ in range(steps):
            optimiser.zero_grad()
            inverter.misfit(crops, seen, codes).sum().backward()
            optimiser.step()
        return [each.cpu().numpy() for each in inverter.judge(crops, codes.detach())]

    return run
