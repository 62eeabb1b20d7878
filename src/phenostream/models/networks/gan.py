"""FastGAN (Liu et al. 2021) at the sizes of single cells."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, 2 * outputs, 3, 1, 1, bias=False)
    return nn.Sequential(nn.Upsample(scale_factor=2), convolution, nn.BatchNorm2d(2 * outputs), nn.GLU(1))


class _Excitation(nn.Module):
    """Skip-layer excitation: a coarse map sets the strength of each channel of a fine one."""

    def __init__(self, coarse: int, side: int, fine: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.AvgPool2d(side // 4), nn.Conv2d(coarse, fine, 4), nn.SiLU(), nn.Conv2d(fine, fine, 1), nn.Sigmoid()
        )

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return fine * self.gate(coarse)


class Generator(nn.Module):
    def __init__(self, channels: int, size: int, code: int, width: int) -> None:
        super().__init__()
        widths = [max(width >> level, 8) for level in range(size.bit_length() - 2)]
        self.start = nn.Sequential(
            nn.Linear(code, 32 * width, bias=False),
            nn.Unflatten(1, (2 * width, 4, 4)),
            nn.BatchNorm2d(2 * width),
            nn.GLU(1),
        )
        self.levels = nn.ModuleList(map(_doubling, widths, widths[1:]))
        self.skips = nn.ModuleList(_Excitation(widths[i], 4 << i, fine) for i, fine in enumerate(widths[2:]))
        self.paint = nn.Conv2d(widths[-1], channels, 3, 1, 1)

    def forward(self, codes: Tensor) -> Tensor:
        maps = [self.start(codes)]
        for index, level in enumerate(self.levels):
            maps.append(self.skips[index - 1](maps[-2], level(maps[-1])) if index else level(maps[-1]))
        return 2 * self.paint(maps[-1])


class Discriminator(nn.Module):
    """It must also redraw real cells, whole and in part, so that it cannot just learn them by heart."""

    def __init__(self, channels: int, size: int, width: int) -> None:
        super().__init__()
        widths = [channels, *(max(width >> level, 16) for level in reversed(range(size.bit_length() - 3)))]
        self.levels = nn.ModuleList(
            nn.Sequential(spectral_norm(nn.Conv2d(inputs, outputs, 4, 2, 1)), nn.LeakyReLU(0.2))
            for inputs, outputs in pairwise(widths)
        )
        self.verdict = spectral_norm(nn.Conv2d(widths[-1], 1, 3))
        self.redraw = nn.ModuleList(
            nn.Sequential(_doubling(inputs, 8), _doubling(8, 8), nn.Conv2d(8, channels, 3, 1, 1))
            for inputs in widths[-2:]
        )

    def forward(self, crops: Tensor, real: int = 0) -> tuple[Tensor, Tensor]:
        """Verdicts, and the error in redrawing the first `real` crops."""
        maps = [crops]
        for level in self.levels:
            maps.append(level(maps[-1]))
        error = crops.new_zeros(())
        if real:
            row, column = torch.randint(2, (2,)).tolist()
            quarter = [each[:real].chunk(2, 2)[row].chunk(2, 3)[column] for each in (maps[-2], crops)]
            for redraw, (given, wanted) in zip(self.redraw, (quarter, (maps[-1][:real], crops[:real])), strict=True):
                error = error + functional.mse_loss(redraw(given), functional.adaptive_avg_pool2d(wanted, 16))
        return self.verdict(maps[-1]), error


def augment(crops: Tensor) -> Tensor:
    """Differentiable augmentation (Zhao et al. 2020): brightness, contrast, a shift, and a hole."""
    count, size = len(crops), crops.shape[2]
    chance = torch.rand(6, count, 1, 1, 1, device=crops.device) - 0.5
    crops = crops * (1 + 0.6 * chance[0]) + 0.6 * chance[1]
    steps = torch.arange(size, device=crops.device)
    rows, columns = (
        (along + (chance[index] * size / 4).round().long()).clamp(0, size - 1).expand_as(crops)
        for index, along in ((2, steps[:, None]), (3, steps))
    )
    hole = ((steps[:, None] / size - 0.5 - chance[4]).abs() < 0.15) & ((steps / size - 0.5 - chance[5]).abs() < 0.15)
    return crops.gather(2, rows).gather(3, columns) * ~hole
