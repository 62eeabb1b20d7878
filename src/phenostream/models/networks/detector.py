"""The detector's network: a pretrained ResNet up to stride 16, and a thin top-down path back to stride 4."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.models.maps import LAYERS, OBJECT, REACH, SIDES
from phenostream.models.networks.backbones import RESNET, backbone

WIDTHS = {False: 32, True: 64}
"""By whether a wide network was asked for. ResNet-18's own is 64."""


def _unit(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first, self.second = _unit(inputs, outputs, 3, stride, dilation), _unit(outputs, outputs, 3, 1, dilation)
        self.shortcut = _unit(inputs, outputs, 1, stride) if stride == 2 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.second(torch.relu(self.first(x))) + self.shortcut(x))


class Network(nn.Module):
    """(batch, plane, y, x) to the maps that `detection.grouping` describes, with the layers' channels end to end.

    It has the first block of each of ResNet-18's first three stages, by default at half their width. In minutes of
    training, the steps that this saves are worth more than the size.
    """

    def __init__(self, planes: int, classes: int, width: int = WIDTHS[False]) -> None:
        super().__init__()
        self.stem = _unit(planes, width, 7, 2)
        self.stages = nn.ModuleList([_Block(width, width), _Block(width, 2 * width), _Block(2 * width, 4 * width)])
        self.context = nn.Sequential(
            _unit(4 * width, 2 * width, 1), nn.ReLU(), *(_Block(2 * width, 2 * width, d) for d in (2, 1))
        )
        self.lateral = nn.ModuleList([_unit(2 * width, 2 * width, 1), _unit(width, width, 1)])
        self.merge = nn.ModuleList([_unit(2 * width, width), _unit(width, width)])
        per_layer = 6 + classes
        self.head = nn.Conv2d(width, LAYERS * per_layer * 4, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        with torch.no_grad():
            bias = self.biases()
            bias.zero_()
            bias[:, OBJECT] = torch.tensor([-2.0, -5.0])[:, None]

    def biases(self) -> Tensor:
        assert self.head.bias is not None
        return self.head.bias.view(LAYERS, -1, 4)

    def expect_size(self, size: float) -> None:
        with torch.no_grad():
            self.biases()[:, SIDES] = math.log(size / 2 / REACH)

    def forward(self, images: Tensor) -> Tensor:
        features = [functional.max_pool2d(torch.relu(self.stem(images)), 3, 2, 1)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        x = self.context(features[3])
        for lateral, merge, skip in zip(self.lateral, self.merge, (features[2], features[1]), strict=True):
            x = torch.relu(merge(torch.relu(functional.interpolate(x, scale_factor=2.0) + lateral(skip))))
        return functional.pixel_shuffle(self.head(x), 2)


def load_pretrained(network: Network, colour: bool) -> None:
    """A narrower network takes each layer's most used channels."""
    source = backbone(RESNET, pretrained=True)

    def copy(unit: Any, convolution: Any, norm: Any, inputs: Any, outputs: Any = None) -> Tensor:
        if outputs is None:
            outputs = norm.weight.abs().topk(unit[0].out_channels).indices.sort().values
        weight = convolution.weight[outputs]
        if inputs is not None:
            weight = weight[:, inputs]
        elif not colour:  # Each plane starts out as a grey picture.
            weight = weight.sum(1, keepdim=True).expand_as(unit[0].weight) / unit[0].in_channels ** 0.5
        unit[0].weight.copy_(weight)
        for name in ("weight", "bias", "running_mean", "running_var"):
            getattr(unit[1], name).copy_(getattr(norm, name)[outputs])
        return outputs

    with torch.no_grad():
        kept = copy(network.stem, source.conv1, source.bn1, None)
        for stage, (block, *_) in zip(network.stages, (source.layer1, source.layer2, source.layer3), strict=True):
            middle = copy(stage.first, block.conv1, block.bn1, kept)
            outputs = copy(stage.second, block.conv2, block.bn2, middle, None if block.downsample else kept)
            if block.downsample:
                copy(stage.shortcut, block.downsample[0], block.downsample[1], kept, outputs)
            kept = outputs
