"""FastGAN (Liu et al. 2021) at the sizes of single cells."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

_RECONSTRUCTION_SIDE = 16
_HOLE_RADIUS = 0.15
"""Half the side of the square that augmentation cuts out, as a share of the crop's side."""


def _doubling(inputs: int, outputs: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, 2 * outputs, 3, padding=1, bias=False)
    return nn.Sequential(nn.Upsample(scale_factor=2), convolution, nn.BatchNorm2d(2 * outputs), nn.GLU(1))


def _doublings_from_4(size: int) -> int:
    return (size // 4).bit_length() - 1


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
    """Starts from a 4×4 map with `width` channels. Each level doubles the side and halves the channels."""

    def __init__(self, channels: int, size: int, code: int, width: int) -> None:
        super().__init__()
        widths = [max(width >> level, 8) for level in range(_doublings_from_4(size) + 1)]
        self.start = nn.Sequential(
            nn.Linear(code, 2 * width * 4 * 4, bias=False),
            nn.Unflatten(1, (2 * width, 4, 4)),
            nn.BatchNorm2d(2 * width),
            nn.GLU(1),
        )
        self.levels = nn.ModuleList(_doubling(inputs, outputs) for inputs, outputs in pairwise(widths))
        self.skips = nn.ModuleList(
            _Excitation(coarse=widths[level], side=4 << level, fine=widths[level + 2])
            for level in range(len(widths) - 2)
        )
        self.paint = nn.Conv2d(widths[-1], channels, 3, padding=1)

    def forward(self, codes: Tensor) -> Tensor:
        """From codes (cell, code) to crops (cell, channel, size, size)."""
        maps = [self.start(codes)]
        for index, level in enumerate(self.levels):
            finer = level(maps[-1])
            if index > 0:
                finer = self.skips[index - 1](maps[-2], finer)
            maps.append(finer)
        return 2 * self.paint(maps[-1])


class Discriminator(nn.Module):
    """It must also redraw real cells, whole and in part, so that it cannot just learn them by heart."""

    def __init__(self, channels: int, size: int, width: int) -> None:
        super().__init__()
        level_widths = [max(width >> level, 16) for level in reversed(range(_doublings_from_4(size)))]
        widths = [channels, *level_widths]
        self.levels = nn.ModuleList(
            nn.Sequential(spectral_norm(nn.Conv2d(inputs, outputs, 4, stride=2, padding=1)), nn.LeakyReLU(0.2))
            for inputs, outputs in pairwise(widths)
        )
        self.verdict = spectral_norm(nn.Conv2d(widths[-1], 1, 3))
        self.redraw = nn.ModuleList(
            nn.Sequential(_doubling(inputs, 8), _doubling(8, 8), nn.Conv2d(8, channels, 3, padding=1))
            for inputs in widths[-2:]
        )

    def forward(self, crops: Tensor, real: int = 0) -> tuple[Tensor, Tensor]:
        """Logits (cell, 1, 2, 2) of being real, and the loss in redrawing the first `real` crops."""
        maps = [crops]
        for level in self.levels:
            maps.append(level(maps[-1]))
        loss = crops.new_zeros(())
        if real:
            redraw_part, redraw_whole = self.redraw
            row, column = torch.randint(2, (2,)).tolist()
            map_quarter = _quarter(maps[-2][:real], row, column)
            crop_quarter = _quarter(crops[:real], row, column)
            part_loss = _reconstruction_loss(redraw_part(map_quarter), crop_quarter)
            whole_loss = _reconstruction_loss(redraw_whole(maps[-1][:real]), crops[:real])
            loss = part_loss + whole_loss
        return self.verdict(maps[-1]), loss


def _quarter(images: Tensor, row: int, column: int) -> Tensor:
    return images.chunk(2, dim=2)[row].chunk(2, dim=3)[column]


def _reconstruction_loss(redrawn: Tensor, crops: Tensor) -> Tensor:
    return functional.mse_loss(redrawn, functional.adaptive_avg_pool2d(crops, _RECONSTRUCTION_SIDE))


def augment(crops: Tensor) -> Tensor:
    """Differentiable augmentation (Zhao et al. 2020) of each crop: contrast, brightness, a shift and a hole."""
    count, _, size, _ = crops.shape
    draws = torch.rand(6, count, 1, 1, 1, device=crops.device) - 0.5
    contrast, brightness, shift_y, shift_x, hole_y, hole_x = draws
    crops = crops * (1 + 0.6 * contrast) + 0.6 * brightness

    x = torch.arange(size, device=crops.device)
    y = x[:, None]
    rows = (y + (shift_y * size / 4).round().long()).clamp(0, size - 1)
    columns = (x + (shift_x * size / 4).round().long()).clamp(0, size - 1)
    shifted = crops.gather(2, rows.expand_as(crops)).gather(3, columns.expand_as(crops))

    in_hole_rows = (y / size - 0.5 - hole_y).abs() < _HOLE_RADIUS
    in_hole_columns = (x / size - 0.5 - hole_x).abs() < _HOLE_RADIUS
    return shifted * ~(in_hole_rows & in_hole_columns)
