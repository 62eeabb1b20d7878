"""Networks on crops (cell, channel, size, size) of single cells."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.data.masks import disc
from phenostream.models.networks import gan
from phenostream.models.networks.backbones import RESNET, backbone
from phenostream.models.networks.patches import in_threes

_PERCEIVER_SIDE = 64
_MAP_SIDE = 16
"""The perceiver resizes a crop to the first side, in pixels, and gives feature maps of the second."""
_REGIONS = 16
"""The perceptual distance compares 4×4 regions of those maps."""
_RINGS = 5
_RING_WIDTH = 0.13
"""As a share of the crop's radius."""


class Perceiver(nn.Module):
    """The stem and first stage of ResNet-18, frozen, with the channels three at a time for its colours."""

    def __init__(self, channels: int, blocks: int, pretrained: bool = False) -> None:
        super().__init__()
        source = backbone(RESNET, pretrained)
        self.colours = 1 if channels == 1 else 3
        stem = nn.Conv2d(self.colours, 64, 7, stride=2, padding=3, bias=False)
        weight = source.conv1.weight.data
        stem.weight.data = weight.sum(1, keepdim=True) if channels == 1 else weight
        self.layers = nn.Sequential(stem, source.bn1, nn.ReLU(), source.maxpool, *source.layer1[:blocks])
        self.width = 64 * math.ceil(channels / 3)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "Perceiver":
        """Stay in eval mode, so that the batch normalisations keep their pretrained statistics."""
        return super().train(False)

    def forward(self, crops: Tensor) -> Tensor:
        """Feature maps (cell, width, 16, 16)."""
        if int(crops.shape[2]) != _PERCEIVER_SIDE:
            crops = functional.interpolate(crops, (_PERCEIVER_SIDE, _PERCEIVER_SIDE), mode="bilinear")
        views = crops if self.colours == 1 else in_threes(crops)
        return self.layers(views).reshape(-1, self.width, _MAP_SIDE, _MAP_SIDE)


class Pretrained(nn.Module):
    """Features averaged over the middle of the crop and over all of it, as it is and on its side."""

    def __init__(self, channels: int, pretrained: bool = False) -> None:
        super().__init__()
        self.perceiver = Perceiver(channels, 2, pretrained)
        # Each stride shifts the map's centre a little towards its first corner.
        positions = (torch.arange(_MAP_SIDE) + 0.125) / (_MAP_SIDE // 2) - 1
        y, x = torch.meshgrid(positions, positions, indexing="ij")
        radius = torch.hypot(y, x).flatten()
        windows = torch.stack([torch.exp(-0.5 * (radius / width) ** 2) for width in (0.35, 0.8)], 1)
        self.register_buffer("windows", windows / windows.sum(0))

    def forward(self, crops: Tensor) -> Tensor:
        """Features (cell, 2 × the perceiver's width)."""
        maps = self.perceiver(crops) + self.perceiver(crops.transpose(2, 3))
        return (maps.flatten(2) @ self.windows).flatten(1)


def encoder(channels: int, size: int, width: int, code: int) -> nn.Sequential:
    """From crops to (cell, code). Each layer halves the side, down to 4, and doubles `width`, up to 128."""
    layers: list[nn.Module] = []
    while size > 4:
        halving = nn.Conv2d(channels, width, 4, stride=2, padding=1, bias=False)
        layers += [halving, nn.BatchNorm2d(width), nn.LeakyReLU(0.1)]
        channels = width
        width = min(2 * width, 128)
        size //= 2
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(4 * 4 * channels, code))


def _decoder(channels: int, size: int, code: int) -> nn.Sequential:
    width = 64
    layers: list[nn.Module] = [nn.Linear(code, 4 * 4 * width), nn.Unflatten(1, (width, 4, 4)), nn.ReLU()]
    side = 4
    while 2 * side < size:
        narrower = max(width // 2, 16)
        doubling = nn.ConvTranspose2d(width, narrower, 4, stride=2, padding=1, bias=False)
        layers += [doubling, nn.BatchNorm2d(narrower), nn.ReLU()]
        width = narrower
        side *= 2
    return nn.Sequential(*layers, nn.ConvTranspose2d(width, channels, 4, stride=2, padding=1), Disc(size))


class Autoencoder(nn.Module):
    """Gives a cell's form and its whole code. With `variational`, the encoder also gives each number's log variance.

    The form is the code's first numbers, which must alone give the cell's radial profiles. The rest mostly say where
    the cytoplasm and the neighbours happen to lie, and would drown a phenotype.
    """

    def __init__(self, channels: int, size: int, code: int, variational: bool) -> None:
        super().__init__()
        self.code = code
        self.form = min(code, 4 + 3 * channels)
        self.encoder = encoder(channels, size, 16, 2 * code if variational else code)
        self.profiler = nn.Linear(self.form, 3 * channels * _RINGS)
        self.decoder = _decoder(channels, size, code)

    @property
    def disc(self) -> nn.Module:
        """The decoder's last layer, which blanks a crop's corners."""
        return self.decoder[-1]

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """(cell, form) and (cell, code)."""
        codes = self.encoder(crops)
        return codes[:, : self.form], codes[:, : self.code]


def radial_profiles(crops: Tensor) -> Tensor:
    """(cell, 3 × channel × ring): each ring's mean, standard deviation and fine texture, in each channel."""
    positions = torch.linspace(-1, 1, crops.shape[2], device=crops.device)
    radius = torch.hypot(positions[:, None], positions).flatten()
    ring_radii = (torch.arange(_RINGS, device=crops.device) + 0.5) / (_RINGS + 0.5)
    from_ring = (radius[:, None] - ring_radii) / _RING_WIDTH
    rings = torch.exp(-(from_ring**2))
    rings = rings / rings.sum(0)
    texture = 4 * (crops - functional.avg_pool2d(crops, 3, stride=1, padding=1)).abs()

    mean = crops.flatten(2) @ rings
    mean_square = crops.square().flatten(2) @ rings
    deviation = (mean_square - mean.square()).clamp(1e-6).sqrt()
    return torch.cat([mean, deviation, texture.flatten(2) @ rings], 1).flatten(1)


class Disc(nn.Module):
    """Sets a crop to zero outside its inscribed circle."""

    inside: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("inside", torch.tensor(disc(size)), persistent=False)

    def forward(self, crops: Tensor) -> Tensor:
        return crops * self.inside


class Inverter(nn.Module):
    """A GAN's generator, as `decoder`, with the encoder that inverts it and the features that compare their crops."""

    scales: Tensor

    def __init__(self, channels: int, size: int, code: int, width: int, pretrained: bool = False) -> None:
        super().__init__()
        self.code = code
        self.encoder = encoder(channels, size, 32, code)
        self.decoder = nn.Sequential(gan.Generator(channels, size, code, width), Disc(size))
        self.perceiver = Perceiver(channels, 1, pretrained)
        self.register_buffer("scales", torch.ones((1 + _REGIONS) * self.perceiver.width))

    @property
    def disc(self) -> nn.Module:
        """The decoder's last layer, which blanks a crop's corners."""
        return self.decoder[-1]

    def perceive(self, crops: Tensor) -> Tensor:
        """Features (cell, n) whose squared distance is the perceptual one: of the whole crop, then of its regions."""
        regions = functional.avg_pool2d(self.perceiver(crops), 4)
        return torch.cat([regions.mean((2, 3)), regions.flatten(1)], 1).float() * self.scales

    def fit_scales(self, crops: Tensor) -> None:
        """Scale the features so that a whole crop weighs as much as its regions, and these crops are about 1 apart."""
        deviations = self.perceive(crops).std(0)
        scales = []
        for part in deviations.split([self.perceiver.width, _REGIONS * self.perceiver.width]):
            regularised = part + 0.2 * part.mean() + 1e-6
            scales.append(1 / (2 * len(part) ** 0.5 * regularised))
        self.scales = torch.cat(scales)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The outputs of `compare`, for the encoder's codes."""
        return self.compare(crops, self.encoder(crops))

    def compare(self, crops: Tensor, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The crops' features, their codes, and the features of what the generator draws from those codes."""
        return self.perceive(crops), codes, self.perceive(self.decoder(codes))

    def inversion_loss(self, crops: Tensor, features: Tensor, codes: Tensor) -> Tensor:
        """(cell,): how badly `codes` redraw `crops`, whose perceptual `features` are given."""
        drawn = self.decoder(codes)
        perceptual = (self.perceive(drawn) - features).square().sum(1)
        pixelwise = (drawn - crops).square().mean((1, 2, 3))
        prior = 0.05 * codes.square().mean(1)  # It keeps codes where the generator was trained.
        return perceptual + pixelwise + prior


def build(
    network: dict[str, Any], channels: int, size: int, pretrained: bool = False
) -> Inverter | Autoencoder | Pretrained:
    """An untrained network from a manifest's `network`, for crops of `size` pixels."""
    if network["kind"] == "gan":
        return Inverter(channels, size, network["code"], network["width"], pretrained)
    if network["kind"] == "autoencoder":
        return Autoencoder(channels, size, network["code"], network["variational"])
    return Pretrained(channels, pretrained)
