"""Muon (Jordan et al. 2024) for the convolutions and AdamW for the rest. Muon is made for getting far in few steps."""

import torch
from torch import Tensor, nn

RATE = 7e-3
MOMENTUM = 0.9
DECAY = 0.03


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        named = dict(network.named_parameters())
        inner = {name: p for name, p in named.items() if p.ndim == 4 and not name.startswith(("stem", "head"))}
        self._momenta = [(parameter, torch.zeros_like(parameter)) for parameter in inner.values()]
        self._rest = torch.optim.AdamW(
            [p for name, p in named.items() if name not in inner], betas=(0.9, 0.99), weight_decay=0
        )
        self._network = network

    @torch.no_grad()
    def step(self, share_of_rate: float) -> None:
        rate = RATE * share_of_rate
        nn.utils.clip_grad_norm_(self._network.parameters(), 5.0)
        for parameter, momentum in self._momenta:
            if parameter.grad is not None:
                momentum.lerp_(parameter.grad, 1 - MOMENTUM)
                update = _orthogonal(parameter.grad.lerp(momentum, MOMENTUM).flatten(1))
                parameter.mul_(1 - rate * DECAY)
                parameter.add_(update.view(parameter.shape), alpha=-rate * 0.2 * max(update.shape) ** 0.5)
        self._rest.param_groups[0]["lr"] = rate
        self._rest.step()
        self._network.zero_grad()


def _orthogonal(matrix: Tensor) -> Tensor:
    """About the nearest matrix whose singular values are all 1, by Newton-Schulz steps on its small Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    total = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(4):
        step = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        total, gram = step @ total, step @ gram @ step
    return total @ matrix
