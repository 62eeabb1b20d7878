"""The detector's network: a pretrained ResNet up to stride 16, and a thin top-down path back to stride 4."""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.models.maps import CLASSES, LAYERS, OBJECT, REACH, SIDES
from phenostream.models.networks.backbones import RESNET, backbone

WIDTHS = {False: 32, True: 64}
"""By whether a wide network was asked for. ResNet-18's own is 64."""
_SUBCELLS = 4
"""The head works at stride 4, and gives each channel for the 2×2 cells of the maps that lie in one of its own."""


def _conv_norm(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = size // 2 * dilation
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _ResidualBlock(nn.Module):
    """ResNet's basic block. One that changes the width also halves the side."""

    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = _conv_norm(inputs, outputs, stride=stride, dilation=dilation)
        self.second = _conv_norm(outputs, outputs, dilation=dilation)
        self.shortcut = _conv_norm(inputs, outputs, size=1, stride=stride) if stride == 2 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        residual = self.second(torch.relu(self.first(x)))
        return torch.relu(residual + self.shortcut(x))


class Network(nn.Module):
    """(batch, plane, y, x) to the maps that `models.maps` describes, with the layers' channels end to end.

    It has the first block of each of ResNet-18's first three stages, by default at half their width. In minutes of
    training, the steps that this saves are worth more than the size.
    """

    def __init__(self, planes: int, classes: int, width: int = WIDTHS[False]) -> None:
        super().__init__()
        self.stem = _conv_norm(planes, width, size=7, stride=2)
        self.stages = nn.ModuleList(
            [_ResidualBlock(width, width), _ResidualBlock(width, 2 * width), _ResidualBlock(2 * width, 4 * width)]
        )
        self.context = nn.Sequential(
            _conv_norm(4 * width, 2 * width, size=1),
            nn.ReLU(),
            _ResidualBlock(2 * width, 2 * width, dilation=2),
            _ResidualBlock(2 * width, 2 * width),
        )
        self.lateral = nn.ModuleList([_conv_norm(2 * width, 2 * width, size=1), _conv_norm(width, width, size=1)])
        self.merge = nn.ModuleList([_conv_norm(2 * width, width), _conv_norm(width, width)])
        channels_a_layer = CLASSES.start + classes
        self.head = nn.Conv2d(width, LAYERS * channels_a_layer * _SUBCELLS, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        with torch.no_grad():
            biases = self._head_biases()
            biases.zero_()
            # Few cells are in an object, and fewer in two.
            biases[:, OBJECT] = torch.tensor([-2.0, -5.0])[:, None]

    def _head_biases(self) -> Tensor:
        """A view (layer, channel, subcell)."""
        assert self.head.bias is not None
        return self.head.bias.view(LAYERS, -1, _SUBCELLS)

    def expect_size(self, size: float) -> None:
        """Make the untrained network predict boxes with this side, in its own pixels."""
        with torch.no_grad():
            self._head_biases()[:, SIDES] = math.log(size / 2 / REACH)

    def forward(self, images: Tensor) -> Tensor:
        """The maps (batch, layer × channel, y / 2, x / 2)."""
        x = functional.max_pool2d(torch.relu(self.stem(images)), 3, stride=2, padding=1)
        at_stride_4 = self.stages[0](x)
        at_stride_8 = self.stages[1](at_stride_4)
        at_stride_16 = self.stages[2](at_stride_8)
        x = self.context(at_stride_16)
        for lateral, merge, skip in zip(self.lateral, self.merge, (at_stride_8, at_stride_4), strict=True):
            enlarged = functional.interpolate(x, scale_factor=2.0)
            joined = torch.relu(enlarged + lateral(skip))
            x = torch.relu(merge(joined))
        return functional.pixel_shuffle(self.head(x), 2)


@torch.no_grad()
def load_pretrained(network: Network, colour: bool) -> None:
    """Start the stem and the stages from ResNet-18. A narrower network takes each layer's most used channels."""
    resnet = backbone(RESNET, pretrained=True)
    kept = _most_used(resnet.bn1, network.stem)
    weight = resnet.conv1.weight[kept]
    if not colour:  # Each plane starts out as a grey picture.
        planes = cast(nn.Conv2d, network.stem[0]).in_channels
        weight = weight.sum(1, keepdim=True) / planes**0.5
    _copy_layer(network.stem, weight, resnet.bn1, kept)

    for stage, source in zip(network.stages, (resnet.layer1[0], resnet.layer2[0], resnet.layer3[0]), strict=True):
        block = cast(_ResidualBlock, stage)
        inputs = kept
        middle = _most_used(source.bn1, block.first)
        _copy_layer(block.first, source.conv1.weight[middle][:, inputs], source.bn1, middle)
        if source.downsample:  # Otherwise the input is added to the output, which must keep the same channels.
            kept = _most_used(source.bn2, block.second)
            convolution, norm = source.downsample
            _copy_layer(cast(nn.Sequential, block.shortcut), convolution.weight[kept][:, inputs], norm, kept)
        _copy_layer(block.second, source.conv2.weight[kept][:, middle], source.bn2, kept)


def _most_used(norm: nn.BatchNorm2d, layer: nn.Sequential) -> Tensor:
    """The channels of `norm` with the largest gains, in order, and as many as `layer` has room for."""
    room = cast(nn.Conv2d, layer[0]).out_channels
    return norm.weight.abs().topk(room).indices.sort().values


def _copy_layer(layer: nn.Sequential, weight: Tensor, norm: nn.BatchNorm2d, channels: Tensor) -> None:
    """Give the layer's convolution `weight`, and its batch normalisation these channels of `norm`."""
    cast(nn.Conv2d, layer[0]).weight.copy_(weight)
    for name in ("weight", "bias", "running_mean", "running_var"):
        getattr(layer[1], name).copy_(getattr(norm, name)[channels])
