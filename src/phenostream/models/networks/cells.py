"""Networks on crops of single cells."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.data.masks import disc
from phenostream.models.networks import gan
from phenostream.models.networks.backbones import RESNET, backbone
from phenostream.models.networks.patches import in_threes

_SEEN_AT = 64
_RINGS = 5


class Perceiver(nn.Module):
    """The stem and first stage of ResNet-18, frozen, with the channels three at a time for its colours."""

    def __init__(self, channels: int, blocks: int, pretrained: bool = False) -> None:
        super().__init__()
        source = backbone(RESNET, pretrained)
        self.colours = 1 if channels == 1 else 3
        stem = nn.Conv2d(self.colours, 64, 7, 2, 3, bias=False)
        stem.weight.data = source.conv1.weight.data.sum(1, keepdim=True) if channels == 1 else source.conv1.weight.data
        self.layers = nn.Sequential(stem, source.bn1, nn.ReLU(), source.maxpool, *source.layer1[:blocks])
        self.width = 64 * -(-channels // 3)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "Perceiver":
        return super().train(False)

    def forward(self, crops: Tensor) -> Tensor:
        """(cell, width, 16, 16)."""
        if int(crops.shape[2]) != _SEEN_AT:
            crops = functional.interpolate(crops, (_SEEN_AT, _SEEN_AT), mode="bilinear")
        views = crops if self.colours == 1 else in_threes(crops)
        return self.layers(views).reshape(-1, self.width, 16, 16)


class Pretrained(nn.Module):
    """Features averaged over the middle of the crop and over all of it, as it is and on its side."""

    def __init__(self, channels: int, pretrained: bool = False) -> None:
        super().__init__()
        self.perceiver = Perceiver(channels, 2, pretrained)
        # Each stride shifts the map's centre a little towards its first corner.
        radius = torch.hypot(*torch.meshgrid(*[(torch.arange(16) + 0.125) / 8 - 1] * 2, indexing="ij")).flatten()
        windows = torch.stack([torch.exp(-0.5 * (radius / width) ** 2) for width in (0.35, 0.8)], 1)
        self.register_buffer("windows", windows / windows.sum(0))

    def forward(self, crops: Tensor) -> Tensor:
        maps = self.perceiver(crops) + self.perceiver(crops.transpose(2, 3))
        return (maps.flatten(2) @ self.windows).flatten(1)


def encoder(channels: int, size: int, width: int, code: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    while size > 4:
        layers += [nn.Conv2d(channels, width, 4, 2, 1, bias=False), nn.BatchNorm2d(width), nn.LeakyReLU(0.1)]
        channels, width, size = width, min(2 * width, 128), size // 2
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * channels, code))


class Autoencoder(nn.Module):
    """Gives a cell's form and its whole code. With `variational`, the encoder also gives each number's log variance.

    The form is the code's first numbers, which must alone give the cell's radial profiles. The rest mostly say where
    the cytoplasm and the neighbours happen to lie, and would drown a phenotype.
    """

    def __init__(self, channels: int, size: int, code: int, variational: bool) -> None:
        super().__init__()
        self.code, self.encoder = code, encoder(channels, size, 16, code * (1 + variational))
        self.form = min(code, 4 + 3 * channels)
        self.profiler = nn.Linear(self.form, 3 * channels * _RINGS)
        layers: list[nn.Module] = [nn.Linear(code, 16 * 64), nn.Unflatten(1, (64, 4, 4)), nn.ReLU()]
        width = 64
        for _ in range(size.bit_length() - 4):
            narrower = max(width // 2, 16)
            layers += [nn.ConvTranspose2d(width, narrower, 4, 2, 1, bias=False), nn.BatchNorm2d(narrower), nn.ReLU()]
            width = narrower
        self.decoder = nn.Sequential(*layers, nn.ConvTranspose2d(width, channels, 4, 2, 1), Disc(size))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        codes = self.encoder(crops)
        return codes[:, : self.form], codes[:, : self.code]


def radial_profiles(crops: Tensor) -> Tensor:
    """For each channel and ring: the mean, the spread around the ring, and the fine texture."""
    steps = torch.linspace(-1, 1, crops.shape[2], device=crops.device)
    radius = torch.hypot(steps[:, None], steps).flatten()
    rings = torch.exp(
        -(((radius[:, None] - (torch.arange(_RINGS, device=crops.device) + 0.5) / (_RINGS + 0.5)) / 0.13) ** 2)
    )
    texture = 4 * (crops - functional.avg_pool2d(crops, 3, 1, 1)).abs()
    mean, square, fine = (each.flatten(2) @ (rings / rings.sum(0)) for each in (crops, crops.square(), texture))
    return torch.cat([mean, (square - mean.square()).clamp(1e-6).sqrt(), fine], 1).flatten(1)


class Disc(nn.Module):
    inside: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("inside", torch.tensor(disc(size)), persistent=False)

    def forward(self, crops: Tensor) -> Tensor:
        return crops * self.inside


class Inverter(nn.Module):
    """A cell's perceptual features, its code, and those of what the generator draws from that code."""

    def __init__(self, channels: int, size: int, code: int, width: int, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = encoder(channels, size, 32, code)
        self.decoder = nn.Sequential(gan.Generator(channels, size, code, width), Disc(size))
        self.perceiver = Perceiver(channels, 1, pretrained)
        self.register_buffer("scales", torch.ones(17 * self.perceiver.width))

    def perceive(self, crops: Tensor) -> Tensor:
        """Features whose squared distance is the perceptual one: of 4×4 regions, and of the whole crop."""
        regions = functional.avg_pool2d(self.perceiver(crops), 4)
        return torch.cat([regions.mean((2, 3)), regions.flatten(1)], 1).float() * self.scales

    def fit_scales(self, crops: Tensor) -> None:
        """Both halves get the same weight, and two normal cells are about 1 apart."""
        spread = self.perceive(crops).std(0)
        parts = spread.split([self.perceiver.width, 16 * self.perceiver.width])
        self.scales = torch.cat([1 / (2 * len(part) ** 0.5 * (part + 0.2 * part.mean() + 1e-6)) for part in parts])

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.judge(crops, self.encoder(crops))

    def judge(self, crops: Tensor, codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.perceive(crops), codes, self.perceive(self.decoder(codes))

    def misfit(self, crops: Tensor, seen: Tensor, codes: Tensor) -> Tensor:
        """What inversion lowers, for each cell. Its last term keeps codes where the generator was trained."""
        drawn = self.decoder(codes)
        perceptual = (self.perceive(drawn) - seen).square().sum(1)
        return perceptual + (drawn - crops).square().mean((1, 2, 3)) + 0.05 * codes.square().mean(1)


def build(network: dict[str, Any], channels: int, size: int, pretrained: bool = False) -> Any:
    if network["kind"] == "gan":
        return Inverter(channels, size, network["code"], network["width"], pretrained)
    if network["kind"] == "autoencoder":
        return Autoencoder(channels, size, network["code"], network["variational"])
    return Pretrained(channels, pretrained)
