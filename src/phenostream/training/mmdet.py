"""`import mmdet`: an MMDetection FCOS checkpoint as a model, with no code run from the file and no mmdet."""

import pickle
import re
import zipfile
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.models.network import NETWORK
from phenostream.stages.detection.presets import CANDESCENCE, read_scheme, with_roles
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.training.export import to_onnx

STRIDES = (8, 16, 32, 64, 128)
THRESHOLD = 0.25
"""The one that Candescence settled on."""
_CAFFE_MEANS = [102.9801, 115.9465, 122.7717]


class _Inert:
    """Stands in for every class that a checkpoint names beside its tensors, such as a training log."""

    def __init__(self, *arguments: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


class Fcos(nn.Module):
    """ResNet, pyramid and FCOS head, read off the checkpoint's names. Gives boxes, class scores and centredness."""

    def __init__(self, weights: dict[str, Tensor], options: dict[str, bool]) -> None:
        super().__init__()
        self._weights, self._options = weights, options

    def _numbered(self, pattern: str) -> list[str]:
        """The names `pattern` gives for 0, 1… as long as the checkpoint has them."""
        names = (pattern.format(number) for number in count())
        return list(takewhile(lambda name: any(key.startswith(f"{name}.") for key in self._weights), names))

    def _convolve(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        weight = self._weights[f"{name}.weight"]
        return functional.conv2d(x, weight, self._weights.get(f"{name}.bias"), stride, int(weight.shape[-1]) // 2)

    def _normalised(self, x: Tensor, name: str, norm: str, stride: int = 1) -> Tensor:
        values = (self._weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(self._convolve(x, name, stride), *values)  # type: ignore[arg-type]

    def _backbone(self, x: Tensor) -> list[Tensor]:
        x = functional.max_pool2d(torch.relu(self._normalised(x, "backbone.conv1", "backbone.bn1", 2)), 3, 2, 1)
        stages = []
        for stage in range(1, 5):
            for index, block in enumerate(self._numbered(f"backbone.layer{stage}.{{}}")):
                stride, y = 2 if stage > 1 and not index else 1, x
                depth = 3 if f"{block}.conv3.weight" in self._weights else 2
                strided = 1 if self._options["caffe"] or depth == 2 else 2
                for layer in range(1, depth + 1):
                    y = self._normalised(
                        y, f"{block}.conv{layer}", f"{block}.bn{layer}", stride if layer == strided else 1
                    )
                    y = torch.relu(y) if layer < depth else y
                if f"{block}.downsample.0.weight" in self._weights:
                    x = self._normalised(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
                x = torch.relu(x + y)
            stages.append(x)
        return stages[1:]

    def _pyramid(self, stages: list[Tensor]) -> list[Tensor]:
        sides = [self._convolve(x, f"neck.lateral_convs.{level}.conv") for level, x in enumerate(stages)]
        for level in (1, 0):
            sides[level] = sides[level] + functional.interpolate(sides[level + 1], scale_factor=2.0)
        levels = [self._convolve(x, f"neck.fpn_convs.{level}.conv") for level, x in enumerate(sides)]
        on_input = (
            self._weights["neck.fpn_convs.3.conv.weight"].shape[1]
            != self._weights["neck.fpn_convs.2.conv.weight"].shape[0]
        )
        levels.append(self._convolve(stages[-1] if on_input else levels[-1], "neck.fpn_convs.3.conv", 2))
        last = torch.relu(levels[-1]) if self._options["relu_before_extra_convs"] else levels[-1]
        return [*levels, self._convolve(last, "neck.fpn_convs.4.conv", 2)]

    def _tower(self, x: Tensor, kind: str) -> Tensor:
        for layer in self._numbered(f"bbox_head.{kind}_convs.{{}}"):
            norm = (self._weights[f"{layer}.gn.{part}"] for part in ("weight", "bias"))
            x = torch.relu(functional.group_norm(self._convolve(x, f"{layer}.conv"), 32, *norm))  # type: ignore[arg-type]
        return x

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = []
        for level, (x, stride) in enumerate(zip(self._pyramid(self._backbone(images)), STRIDES, strict=True)):
            classes, sides = self._tower(x, "cls"), self._tower(x, "reg")
            centred = self._convolve(
                sides if self._options["centerness_on_reg"] else classes, "bbox_head.conv_centerness"
            )
            reach = self._convolve(sides, "bbox_head.conv_reg") * self._weights[f"bbox_head.scales.{level}.scale"]
            reach = torch.relu(reach) * stride if self._options["norm_on_bbox"] else torch.exp(reach)
            ones = torch.ones_like(centred)
            centres = (torch.cat([ones.cumsum(3), ones.cumsum(2)], 1) - 0.5) * stride
            boxes = torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], 1)
            maps = (boxes, torch.sigmoid(self._convolve(classes, "bbox_head.conv_cls")), torch.sigmoid(centred))
            outputs.append([each.flatten(2).transpose(1, 2) for each in maps])
        return tuple(torch.cat(each, 1) for each in zip(*outputs, strict=True))


def _load(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        # torch keeps its list by class, so each name needs a class of its own.
        with torch.serialization.safe_globals([(type("Inert", (_Inert,), {}), name) for name in foreign]):
            checkpoint = torch.load(path, "cpu", weights_only=True)
        state = checkpoint.get("state_dict", checkpoint)
        # Versions before 2.3 called the head's layers fcos_cls and so on.
        weights = {k.removeprefix("module.").replace(".fcos_", ".conv_"): v.detach().float() for k, v in state.items()}
        return weights, dict(checkpoint.get("meta", {}))
    except pickle.UnpicklingError as error:
        raise InputError(f"{path.name}: it is damaged, or asks for code to be run, which is never done") from error
    except Exception as error:  # torch raises many kinds for a file that is not its own.
        raise InputError(f"{path.name}: cannot be read as a checkpoint ({str(error)[:150]})") from error


def import_checkpoint(path: Path, classes: str | None) -> Model:
    """Settings come from the configuration that the checkpoint records; without one, they are Candescence's."""
    weights, meta = _load(path)
    recorded = meta.get("cfg") or meta.get("config")
    config = recorded if isinstance(recorded, str) else ""

    def setting(name: str, default: str) -> str:
        found = re.search(rf"\b{name}\s*=\s*([(\[][^)\]]*|[^,)\s]+)", config)
        return found[1] if found else default

    def numbers(name: str, default: list[float]) -> list[float]:
        return [float(each) for each in re.findall(r"\d+\.?\d*", setting(name, ""))][: len(default)] or default

    options = {name: setting(name, "False") == "True" for name in ("norm_on_bbox", "centerness_on_reg")}
    options["caffe"] = "caffe" in setting("style", "caffe")
    options["relu_before_extra_convs"] = setting("relu_before_extra_convs", str(not config)) == "True"
    if any("conv_offset" in name for name in weights):
        raise InputError(f"{path.name}: deformable convolutions are not imported")
    try:
        total = len(weights["bbox_head.conv_cls.weight"])
        graph = to_onnx(Fcos(weights, options), 3, ["boxes", "class_scores", "centredness"])
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path.name}: not an FCOS with a ResNet, five pyramid levels and group norm ({str(error)[:150]})"
        ) from error

    scheme = read_scheme(classes)
    names = meta.get("CLASSES") or dict(meta.get("dataset_meta") or {}).get("classes")
    names = scheme["classes"] if scheme is not CANDESCENCE and scheme.get("classes") else names
    if not names and scheme is CANDESCENCE:
        raise InputError(f"{path.name} does not record the order of its classes; give it in a JSON file with --classes")
    names = [str(name).strip() for name in names or (f"class {number}" for number in range(total))]
    if len(set(names)) != total:
        raise InputError(f"{path.name} has {total} classes, but {len(set(names))} names were given")
    network = {
        "size": numbers("(?:img_)?scale", [800, 800]),
        "mean": numbers("mean", _CAFFE_MEANS),
        "std": numbers("std", [1, 1, 1]),
        "rgb": setting("(?:bgr_)?to_rgb", "False") == "True",
    }
    spec = DetectorSpec(
        names,
        ["Red", "Green", "Blue"],
        family="mmdet-fcos",
        network=network,
        thresholds=dict.fromkeys(names, THRESHOLD),
    )
    return with_roles(spec, scheme).to_model({NETWORK: graph})
