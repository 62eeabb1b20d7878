"""Measuring a detector while it is trained: which classes are hard, whether int8 is good enough, and its thresholds."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch

from phenostream.data.errors import InputError
from phenostream.files.annotations import Example
from phenostream.models.backends import open_network
from phenostream.models.networks.detector import Network
from phenostream.stages.detection.detector import Detector
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.training import export
from phenostream.training.evaluation import scores
from phenostream.training.evaluation.matching import Scene
from phenostream.training.evaluation.scenes import look_at
from phenostream.training.plan import plane_count

INT8_MAY_COST = 0.005
"""The int8 network is kept if it loses less than this, both in AP50 and in AP over all IoUs."""
_VALIDATION_SHARE = 0.08
"""The most of the time that validation may take. More validation images than fit in it are thinned."""
_TIMED_IMAGES = 3
_FEWEST_IMAGES = 3
_IMAGES_FOR_DIFFICULTY = 16


@dataclass(frozen=True)
class _Trial:
    """An ONNX graph, and how it did on the validation images."""

    graph: bytes
    scenes: list[Scene]
    ap50: float
    ap: float


def class_difficulty(spec: DetectorSpec, network: Network, device: str, examples: list[Example]) -> np.ndarray:
    """1 − AP50 for each class, on some of the training images. A class that is absent from those gets 1."""

    @torch.no_grad()
    def run(images: np.ndarray) -> list[np.ndarray]:
        network.eval()
        maps = network(torch.from_numpy(images).to(device))
        return [maps.cpu().numpy()]

    sample = examples[:: 1 + len(examples) // _IMAGES_FOR_DIFFICULTY]
    scenes = _detect_in(Detector(spec, run), sample)
    rankings = scores.rankings(scenes, [scene.match(0.5) for scene in scenes])
    classes = range(len(spec.classes))
    return np.array([1 - rankings[number].average_precision if number in rankings else 1 for number in classes])


def plan_validation(
    spec: DetectorSpec, network: Network, examples: list[Example], deadline: float, threads: int
) -> tuple[list[Example], float]:
    """The images to validate on, and the seconds that `export_and_validate` will take, from a timed trial."""
    began = time.monotonic()
    detector = Detector(spec, open_network(_to_onnx(spec, network), threads))
    exported = time.monotonic()
    timed = _detect_in(detector, examples[:: math.ceil(len(examples) / _TIMED_IMAGES)])
    if not timed:
        look_at(detector, examples[0])  # This raises the reason, before any time is spent on training.
    # Each image is validated twice, in float and in int8.
    seconds_an_image = 2.6 * (time.monotonic() - exported) / max(len(timed), 1)
    affordable = _VALIDATION_SHARE * (deadline - began) / seconds_an_image
    count = int(np.clip(affordable, min(len(examples), _FEWEST_IMAGES), len(examples)))
    chosen = [examples[index] for index in np.linspace(0, len(examples) - 1, count).astype(int)]
    export_seconds = 5 + 4 * (exported - began)
    return chosen, export_seconds + count * seconds_an_image


def export_and_validate(
    spec: DetectorSpec, network: Network, calibration: Iterable[np.ndarray], examples: list[Example], threads: int
) -> tuple[bytes, DetectorSpec]:
    """The ONNX graph, in int8 if that costs little, and the spec with its thresholds and validation figures.

    `calibration` gives batches (batch, plane, y, x) of typical inputs.
    """
    float_graph = _to_onnx(spec, network)
    int8_graph = export.to_int8(float_graph, calibration)
    in_float = _try_graph(spec, float_graph, examples, threads)
    in_int8 = _try_graph(spec, int8_graph, examples, threads)
    int8_cost = float(np.max([in_float.ap50 - in_int8.ap50, in_float.ap - in_int8.ap]))
    use_int8 = int8_cost < INT8_MAY_COST
    chosen = in_int8 if use_int8 else in_float

    scenes = chosen.scenes
    thresholds = scores.fit_thresholds(scenes, len(spec.classes))
    confusion = scores.confusion([scene.above(thresholds) for scene in scenes], len(spec.classes))
    validation = {
        "images": len(scenes),
        "objects": sum(len(scene.true) for scene in scenes),
        "box_ap50": chosen.ap50,
        "box_ap": chosen.ap,
        "mask_ap50": scores.mean_ap(scenes, masks=True) if spec.masks else None,
        "int8": use_int8,
        "int8_cost": int8_cost,
        "confusion": confusion.tolist(),
        "most_objects": max(len(scene.true) for scene in scenes),
    }
    threshold_of = dict(zip(spec.classes, thresholds.round(2).tolist(), strict=True))
    return chosen.graph, replace(spec, thresholds=threshold_of, validation=validation)


def _to_onnx(spec: DetectorSpec, network: Network) -> bytes:
    return export.to_onnx(network, plane_count(spec), ["maps"])


def _try_graph(spec: DetectorSpec, graph: bytes, examples: list[Example], threads: int) -> _Trial:
    scenes = _detect_in(Detector(spec, open_network(graph, threads)), examples)
    return _Trial(graph, scenes, ap50=scores.mean_ap(scenes), ap=scores.mean_ap(scenes, scores.IOUS))


def _detect_in(detector: Detector, examples: list[Example]) -> list[Scene]:
    """Images that cannot be read, or lack the detector's channels, are skipped."""
    scenes = []
    for example in examples:
        with suppress(InputError):
            scenes.append(look_at(detector, example))
    return scenes
