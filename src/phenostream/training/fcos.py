"""MMDetection's FCOS as plain torch functions on a checkpoint's weights, so that it can be exported without mmdet."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDES = (8, 16, 32, 64, 128)
"""Of the pyramid's levels, in pixels."""
_NORM_GROUPS = 32


@dataclass(frozen=True)
class FcosOptions:
    """The settings that the weights do not show. The last three have MMDetection's names."""

    caffe: bool
    """A bottleneck block's stride is in its first convolution, not its second."""
    norm_on_bbox: bool
    centerness_on_reg: bool
    relu_before_extra_convs: bool


class Fcos(nn.Module):
    """A ResNet, a feature pyramid and the FCOS head, whose depths are read off the checkpoint's names."""

    def __init__(self, weights: dict[str, Tensor], options: FcosOptions) -> None:
        super().__init__()
        self._weights = weights
        self._options = options

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """Boxes (batch, location, 4) in pixels, class scores (batch, location, class) and centredness (…, 1)."""
        levels = self._pyramid(self._backbone(images))
        outputs = [self._head(features, level) for level, features in enumerate(levels)]
        return tuple(torch.cat(of_each_level, 1) for of_each_level in zip(*outputs, strict=True))

    def _backbone(self, x: Tensor) -> list[Tensor]:
        """The features at strides 8, 16 and 32."""
        x = torch.relu(self._conv_norm(x, "backbone.conv1", "backbone.bn1", stride=2))
        x = functional.max_pool2d(x, 3, stride=2, padding=1)
        stages = []
        for stage in range(1, 5):
            for index, block in enumerate(self._children(f"backbone.layer{stage}")):
                x = self._residual_block(x, block, stride=2 if stage > 1 and index == 0 else 1)
            stages.append(x)
        return stages[1:]

    def _residual_block(self, x: Tensor, block: str, stride: int) -> Tensor:
        is_bottleneck = f"{block}.conv3.weight" in self._weights
        depth = 3 if is_bottleneck else 2
        strided_layer = 2 if is_bottleneck and not self._options.caffe else 1
        residual = x
        for layer in range(1, depth + 1):
            layer_stride = stride if layer == strided_layer else 1
            residual = self._conv_norm(residual, f"{block}.conv{layer}", f"{block}.bn{layer}", layer_stride)
            if layer < depth:
                residual = torch.relu(residual)
        if f"{block}.downsample.0.weight" in self._weights:
            x = self._conv_norm(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        return torch.relu(x + residual)

    def _pyramid(self, stages: list[Tensor]) -> list[Tensor]:
        """The features at each of `STRIDES`."""
        laterals = [self._conv(x, f"neck.lateral_convs.{level}.conv") for level, x in enumerate(stages)]
        for level in (1, 0):
            laterals[level] = laterals[level] + functional.interpolate(laterals[level + 1], scale_factor=2.0)
        levels = [self._conv(x, f"neck.fpn_convs.{level}.conv") for level, x in enumerate(laterals)]

        # The fourth level is made from the third or from the backbone, as the width of its input shows.
        input_width = self._weights["neck.fpn_convs.3.conv.weight"].shape[1]
        pyramid_width = self._weights["neck.fpn_convs.2.conv.weight"].shape[0]
        source = stages[-1] if input_width != pyramid_width else levels[-1]
        fourth = self._conv(source, "neck.fpn_convs.3.conv", stride=2)
        source = torch.relu(fourth) if self._options.relu_before_extra_convs else fourth
        fifth = self._conv(source, "neck.fpn_convs.4.conv", stride=2)
        return [*levels, fourth, fifth]

    def _head(self, features: Tensor, level: int) -> list[Tensor]:
        stride = STRIDES[level]
        class_features = self._tower(features, "bbox_head.cls_convs")
        box_features = self._tower(features, "bbox_head.reg_convs")
        centre_features = box_features if self._options.centerness_on_reg else class_features
        centredness = self._conv(centre_features, "bbox_head.conv_centerness")

        regression = self._conv(box_features, "bbox_head.conv_reg") * self._weights[f"bbox_head.scales.{level}.scale"]
        to_sides = torch.relu(regression) * stride if self._options.norm_on_bbox else torch.exp(regression)
        # Sums of ones give a grid whose size is not fixed in the exported graph.
        ones = torch.ones_like(centredness)
        centres = (torch.cat([ones.cumsum(3), ones.cumsum(2)], 1) - 0.5) * stride
        boxes = torch.cat([centres - to_sides[:, :2], centres + to_sides[:, 2:]], 1)

        class_scores = torch.sigmoid(self._conv(class_features, "bbox_head.conv_cls"))
        return [maps.flatten(2).transpose(1, 2) for maps in (boxes, class_scores, torch.sigmoid(centredness))]

    def _tower(self, x: Tensor, name: str) -> Tensor:
        for layer in self._children(name):
            x = self._conv(x, f"{layer}.conv")
            weight = self._weights[f"{layer}.gn.weight"]
            bias = self._weights[f"{layer}.gn.bias"]
            x = torch.relu(functional.group_norm(x, _NORM_GROUPS, weight, bias))
        return x

    def _children(self, name: str) -> list[str]:
        """`name.0`, `name.1` and so on, for as long as the checkpoint has them."""
        children: list[str] = []
        while True:
            child = f"{name}.{len(children)}"
            if not any(key.startswith(f"{child}.") for key in self._weights):
                return children
            children.append(child)

    def _conv(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        weight = self._weights[f"{name}.weight"]
        padding = int(weight.shape[-1]) // 2
        return functional.conv2d(x, weight, self._weights.get(f"{name}.bias"), stride, padding)

    def _conv_norm(self, x: Tensor, convolution: str, norm: str, stride: int = 1) -> Tensor:
        return functional.batch_norm(
            self._conv(x, convolution, stride),
            self._weights[f"{norm}.running_mean"],
            self._weights[f"{norm}.running_var"],
            self._weights[f"{norm}.weight"],
            self._weights[f"{norm}.bias"],
        )
