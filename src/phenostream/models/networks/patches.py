"""Networks from a patch, in its file's own counts, to an embedding that a linear head classifies."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.models.networks.backbones import DINO, VGG, backbone

DINO_TOKEN_SIDE = 14
VGG_INPUT_SIDE = 224
"""Both in pixels."""
VGG_EMBEDDING = 128
_VGG_FEATURES = 512 * 7 * 7


def as_colour_pictures(images: Tensor, colour: bool) -> Tensor:
    """Standardised views (patch × view, 3, y, x) of patches (patch, channel, y, x), whatever their gain and offset.

    The channels of a colour picture are standardised together. Others are standardised apart, and go three to a view.
    """
    axes = (1, 2, 3) if colour else (2, 3)
    centred = images.float() - images.float().mean(axes, keepdim=True)
    standardised = 0.7 * centred / (centred.square().mean(axes, keepdim=True) + 1e-20).sqrt()
    return in_threes(standardised)


def in_threes(images: Tensor) -> Tensor:
    """From (image, channel, y, x) to (image × view, 3, y, x). Channels are repeated to fill the last view."""
    channels = int(images.shape[1])
    if channels % 3:
        images = images.repeat(1, 3, 1, 1)[:, : 3 * math.ceil(channels / 3)]
    height, width = map(int, images.shape[2:])
    return images.reshape(-1, 3, height, width)


class Dino(nn.Module):
    """DINOv2, frozen. A specimen is a texture, so the tokens' mean and spread are read beside the class token."""

    def __init__(self, size: int, colour: bool, blocks: list[int], pretrained: bool = False) -> None:
        super().__init__()
        source = backbone(DINO, pretrained, img_size=size // DINO_TOKEN_SIDE * DINO_TOKEN_SIDE)
        self.colour = colour
        self.read_after = blocks
        # These names are the keys in a model's weights file.
        self.tokens = source.patch_embed.proj
        self.blocks = source.blocks[: max(blocks)]
        self.norm = source.norm
        self.first = source.cls_token
        self.places = source.pos_embed

    def forward(self, images: Tensor) -> Tensor:
        """From (patch, channel, size, size) to embeddings (patch, n)."""
        pictures = as_colour_pictures(images, self.colour)
        x = self.tokens(pictures).flatten(2).transpose(1, 2)
        class_tokens = self.first.expand(x.shape[0], -1, -1)
        x = torch.cat([class_tokens, x], 1) + self.places
        parts = []
        for number, block in enumerate(self.blocks, 1):
            x = block(x)
            if number in self.read_after:
                tokens = self.norm(x).float()
                mean = tokens[:, 1:].mean(1, keepdim=True)
                parts += [tokens[:, 0], mean[:, 0]]
                deviation = (tokens[:, 1:] - mean).square().mean(1).sqrt()
                parts.append(deviation)
        return torch.cat(parts, 1).reshape(images.shape[0], -1)


class ParametricHardSwish(nn.Module):
    """The paper's equation 2, with six parameters a unit.

    It starts close to the ordinary hard swish, but for the floor at zero, which the equation lacks.
    """

    def __init__(self, units: int) -> None:
        super().__init__()
        self.alphas = nn.Parameter(torch.tensor([1 / 6, 0, 0.01, 3, 3, 6])[:, None].repeat(1, units))

    def forward(self, x: Tensor) -> Tensor:
        a = self.alphas
        return a[0] * (x + a[1]) * torch.minimum(torch.maximum(a[2] * (x + a[3]), x + a[4]), a[5])


class Vgg(nn.Module):
    """The paper's network, up to its output layer."""

    def __init__(self, channels: int, colour: bool, pretrained: bool = False) -> None:
        super().__init__()
        self.colour = colour
        self.base = backbone(VGG, pretrained, num_classes=0).features
        views = math.ceil(channels / 3)
        self.dense = nn.Sequential(
            nn.Dropout(0.5),
            nn.Linear(_VGG_FEATURES * views, 256),
            ParametricHardSwish(256),
            nn.Linear(256, 256),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(256, VGG_EMBEDDING),
            ParametricHardSwish(VGG_EMBEDDING),
        )

    def convolved(self, images: Tensor) -> Tensor:
        """The input (patch, n) of the dense layers: VGG16's last maps, flattened and scaled to a length of 100."""
        maps = self.base(as_colour_pictures(images, self.colour))
        return functional.normalize(maps.reshape(images.shape[0], -1)) * 100

    def forward(self, images: Tensor) -> Tensor:
        """From (patch, channel, 224, 224) to embeddings (patch, 128)."""
        return self.dense(self.convolved(images))
