"""Networks from a patch, in its file's own counts, to an embedding that a linear head classifies."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.models.networks.backbones import DINO, VGG, backbone


def as_colour_pictures(images: Tensor, colour: bool) -> Tensor:
    """(patch × view, 3, y, x), whatever the gain and offset. Other channels than colours go three to a view."""
    axes = (1, 2, 3) if colour else (2, 3)
    images = images.float() - images.float().mean(axes, keepdim=True)
    return in_threes(0.7 * images / (images.square().mean(axes, keepdim=True) + 1e-20).sqrt())


def in_threes(images: Tensor) -> Tensor:
    """Channels are repeated to fill the last three."""
    channels = int(images.shape[1])
    if channels % 3:
        images = images.repeat(1, 3, 1, 1)[:, : channels + -channels % 3]
    return images.reshape(-1, 3, *map(int, images.shape[2:]))


class Dino(nn.Module):
    """DINOv2, frozen. A specimen is a texture, so the tokens' mean and spread are read beside the class token."""

    def __init__(self, size: int, colour: bool, blocks: list[int], pretrained: bool = False) -> None:
        super().__init__()
        source = backbone(DINO, pretrained, img_size=size // 14 * 14)
        self.colour, self.read_after = colour, blocks
        self.tokens, self.blocks, self.norm = source.patch_embed.proj, source.blocks[: max(blocks)], source.norm
        self.first, self.places = source.cls_token, source.pos_embed

    def forward(self, images: Tensor) -> Tensor:
        x = self.tokens(as_colour_pictures(images, self.colour)).flatten(2).transpose(1, 2)
        x = torch.cat([self.first.expand(x.shape[0], -1, -1), x], 1) + self.places
        parts = []
        for number, block in enumerate(self.blocks, 1):
            x = block(x)
            if number in self.read_after:
                tokens = self.norm(x).float()
                mean = tokens[:, 1:].mean(1, keepdim=True)
                parts += [tokens[:, 0], mean[:, 0], (tokens[:, 1:] - mean).square().mean(1).sqrt()]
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
        self.colour, self.base = colour, backbone(VGG, pretrained, num_classes=0).features
        self.dense = nn.Sequential(
            *(nn.Dropout(0.5), nn.Linear(25_088 * -(-channels // 3), 256), ParametricHardSwish(256)),
            *(nn.Linear(256, 256), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(256, 128), ParametricHardSwish(128)),
        )

    def convolved(self, images: Tensor) -> Tensor:
        return (
            functional.normalize(self.base(as_colour_pictures(images, self.colour)).reshape(images.shape[0], -1)) * 100
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.dense(self.convolved(images))
