"""Muon (Jordan et al. 2024) for the convolutions and AdamW for the rest. Muon is made for getting far in few steps."""

import torch
from torch import Tensor, nn

LEARNING_RATE = 7e-3
MOMENTUM = 0.9
WEIGHT_DECAY = 0.03
_LARGEST_GRADIENT_NORM = 5.0
_NEWTON_SCHULZ_STEPS = 4


class Optimiser:
    """For the detector. Its first and last convolutions, `stem` and `head`, are left to AdamW."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._momenta: list[tuple[Tensor, Tensor]] = []
        others = []
        for name, parameter in network.named_parameters():
            if parameter.ndim == 4 and not name.startswith(("stem", "head")):
                self._momenta.append((parameter, torch.zeros_like(parameter)))
            else:
                others.append(parameter)
        self._adamw = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0)

    @torch.no_grad()
    def step(self, share_of_rate: float) -> None:
        """Update the weights at this share of `LEARNING_RATE`, and clear the gradients."""
        rate = LEARNING_RATE * share_of_rate
        nn.utils.clip_grad_norm_(self._network.parameters(), _LARGEST_GRADIENT_NORM)
        for parameter, momentum in self._momenta:
            if parameter.grad is None:  # It is frozen.
                continue
            momentum.lerp_(parameter.grad, 1 - MOMENTUM)
            nesterov = parameter.grad.lerp(momentum, MOMENTUM)
            update = _orthogonalise(nesterov.flatten(1))
            step_size = rate * 0.2 * max(update.shape) ** 0.5
            parameter.mul_(1 - rate * WEIGHT_DECAY)
            parameter.add_(update.view(parameter.shape), alpha=-step_size)
        self._adamw.param_groups[0]["lr"] = rate
        self._adamw.step()
        self._network.zero_grad()


def _orthogonalise(matrix: Tensor) -> Tensor:
    """About the nearest matrix whose singular values are all 1, by Newton-Schulz steps on its small Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    identity = torch.eye(len(gram), device=gram.device)
    product = identity
    for _ in range(_NEWTON_SCHULZ_STEPS):
        step = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        product = step @ product
        gram = step @ gram @ step
    return product @ matrix
