"""`import mmdet`: an MMDetection FCOS checkpoint as a model, with no code run from the file and no mmdet."""

import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.models.network import NETWORK
from phenostream.stages.detection.presets import CANDESCENCE, read_scheme, with_roles
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.training.export import to_onnx
from phenostream.training.fcos import Fcos, FcosOptions

THRESHOLD = 0.25
"""The confidence threshold that Candescence settled on."""
_CAFFE_MEANS = [102.9801, 115.9465, 122.7717]


class _Inert:
    """Stands in for every class that a checkpoint names beside its tensors, such as a training log."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def _load(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The checkpoint's weights and its `meta`."""
    try:
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        # torch keeps its list by class, so each name needs a class of its own.
        with torch.serialization.safe_globals([(type("Inert", (_Inert,), {}), name) for name in foreign]):
            checkpoint = torch.load(path, "cpu", weights_only=True)
        state = checkpoint.get("state_dict", checkpoint)
        weights = {_current_name(name): tensor.detach().float() for name, tensor in state.items()}
        return weights, dict(checkpoint.get("meta", {}))
    except pickle.UnpicklingError as error:
        raise InputError(f"{path.name}: it is damaged, or asks for code to be run, which is never done") from error
    except Exception as error:  # torch raises many kinds for a file that is not its own.
        raise InputError(f"{path.name}: cannot be read as a checkpoint ({str(error)[:150]})") from error


def _current_name(name: str) -> str:
    """Versions before 2.3 called the head's layers `fcos_cls` and so on."""
    return name.removeprefix("module.").replace(".fcos_", ".conv_")


def import_checkpoint(path: Path, classes: str | None) -> Model:
    """A detector with the settings that the checkpoint records, or without any, Candescence's.

    `classes` is `candescence`, or a JSON file of the classes' order and roles.
    """
    weights, meta = _load(path)
    recorded = meta.get("cfg") or meta.get("config")
    config = recorded if isinstance(recorded, str) else ""
    if any("conv_offset" in name for name in weights):
        raise InputError(f"{path.name}: deformable convolutions are not imported")
    try:
        class_count = len(weights["bbox_head.conv_cls.weight"])
        graph = to_onnx(Fcos(weights, _fcos_options(config)), 3, ["boxes", "class_scores", "centredness"])
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{path.name}: not an FCOS with a ResNet, five pyramid levels and group norm ({str(error)[:150]})"
        ) from error

    scheme = read_scheme(classes)
    names = _class_names(path, meta, scheme, class_count)
    preprocessing = {
        "size": _numbers(config, "(?:img_)?scale", [800, 800]),
        "mean": _numbers(config, "mean", _CAFFE_MEANS),
        "std": _numbers(config, "std", [1, 1, 1]),
        "rgb": _flag(config, "(?:bgr_)?to_rgb"),
    }
    spec = DetectorSpec(
        names,
        ["Red", "Green", "Blue"],
        family="mmdet-fcos",
        network=preprocessing,
        thresholds=dict.fromkeys(names, THRESHOLD),
    )
    return with_roles(spec, scheme).to_model({NETWORK: graph})


def _class_names(path: Path, meta: dict[str, Any], scheme: dict[str, Any], count: int) -> list[str]:
    """From the user's file if it lists them, else from the checkpoint, else numbered."""
    names = meta.get("CLASSES") or dict(meta.get("dataset_meta") or {}).get("classes")
    if scheme is not CANDESCENCE and scheme.get("classes"):
        names = scheme["classes"]
    if not names and scheme is CANDESCENCE:
        raise InputError(f"{path.name} does not record the order of its classes; give it in a JSON file with --classes")
    if not names:
        names = [f"class {number}" for number in range(count)]
    names = [str(name).strip() for name in names]
    if len(set(names)) != count:
        raise InputError(f"{path.name} has {count} classes, but {len(set(names))} names were given")
    return names


def _fcos_options(config: str) -> FcosOptions:
    return FcosOptions(
        caffe="caffe" in _setting(config, "style", "caffe"),
        norm_on_bbox=_flag(config, "norm_on_bbox"),
        centerness_on_reg=_flag(config, "centerness_on_reg"),
        relu_before_extra_convs=_flag(config, "relu_before_extra_convs", default=not config),
    )


def _setting(config: str, pattern: str, default: str) -> str:
    """The text after the first `name=` whose name matches `pattern`. The configuration is Python, and is never run."""
    found = re.search(rf"\b{pattern}\s*=\s*([(\[][^)\]]*|[^,)\s]+)", config)
    return found[1] if found else default


def _flag(config: str, pattern: str, default: bool = False) -> bool:
    return _setting(config, pattern, str(default)) == "True"


def _numbers(config: str, pattern: str, default: list[float]) -> list[float]:
    found = re.findall(r"\d+\.?\d*", _setting(config, pattern, ""))
    return [float(number) for number in found[: len(default)]] or default
