"""`train detector`."""

import hashlib
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from phenostream.data.errors import InputError
from phenostream.data.objects import class_key
from phenostream.files.annotations import Dataset, Example, read_dataset
from phenostream.files.annotations.formats import UNNAMED
from phenostream.models.backends import open_network
from phenostream.models.bundle import Model, read_model
from phenostream.models.maps import LAYERS
from phenostream.models.network import NETWORK, WEIGHTS
from phenostream.models.networks.backbones import RESNET
from phenostream.models.networks.detector import WIDTHS, Network, load_pretrained
from phenostream.stages.detection.detector import Detector
from phenostream.stages.detection.presets import read_scheme, with_roles
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.training import export, schedules
from phenostream.training.channels import further_channels
from phenostream.training.crops import Cropper
from phenostream.training.evaluation import scores
from phenostream.training.evaluation.matching import Scene
from phenostream.training.evaluation.scenes import look_at
from phenostream.training.job import Job
from phenostream.training.loop import Checkpoint, Lesson
from phenostream.training.plan import load_pictures, plan_detector

HELD_OUT = 0.15
INT8_MAY_COST = 0.005
"""In AP50, and in AP over all IoUs."""
_VALIDATION_SHARE = 0.08
"""Of the time, at most. More validation images than fit in it are thinned."""


@dataclass(frozen=True)
class Training(Job):
    init: Path | None
    classes: str | None
    curriculum: str | None
    staged: bool
    wide: bool
    detail: float


def train(job: Training) -> Model:
    threads, device = job.threads, job.where
    rng, scheme = np.random.default_rng(job.seed), read_scheme(job.classes)
    earlier = read_model(job.init) if job.init else None
    data, held_out = _split(job, scheme, earlier, rng)
    spec, network = _start(job, earlier, data)
    if job.classes or not job.init:
        spec = with_roles(spec, scheme)
    problems = [*data.problems, *held_out.problems]
    if listed := set(map(class_key, scheme.get("classes", ()))):
        problems += [
            f"the class {name!r} is not in --classes" for name in spec.classes if class_key(name) not in listed
        ]
    pictures = load_pictures(spec, data.examples, problems)
    for problem in problems:
        job.progress(problem, 0, 0)

    lesson = Lesson(network, pictures, Cropper(spec, pictures, rng), rng, device, staged=job.staged, steps=job.steps)
    if job.curriculum == "difficulty":
        lesson.measure_difficulty = lambda: _difficulty(Detector(spec, _as_function(network, device)), data.examples)
    elif job.curriculum:
        lesson.grades = schedules.read_grades(Path(job.curriculum), pictures)

    digest = hashlib.sha256(repr((spec, job.seed, job.init, job.curriculum, job.staged)).encode())
    for picture in pictures:
        digest.update(picture.planes.tobytes() + picture.objects.boxes.tobytes() + picture.objects.classes.tobytes())
    checkpoint = Checkpoint(job.out / ".checkpoint", digest.hexdigest())
    if start := checkpoint.restore(network):
        job.progress(f"Resuming at {start:.0%}", 0, 0)

    examples, reserve = _time_for_validation(spec, network, held_out.examples, job.deadline, threads)
    end = time.monotonic() + (1 - start) * (job.deadline - reserve - time.monotonic())
    steps = lesson.teach(start, end, checkpoint, lambda share: job.progress("Training", int(100 * share), 100))

    facts: dict[str, object] = {
        "images": len(pictures),
        "objects": sum(len(p.objects) for p in pictures),
        "steps": steps,
        "seed": job.seed,
    }
    facts |= {"device": device, "curriculum": bool(job.curriculum), "staged": job.staged, "problems": problems[:200]}
    samples = (np.stack([lesson.cropper.draw(pictures[i])[0] for i in rng.choice(len(pictures), 4)]) for _ in range(8))
    graph, spec = _validate(spec, network, samples, examples, threads)
    spec = replace(spec, training=facts, credit=job.credit or spec.credit)
    return spec.to_model({NETWORK: graph, WEIGHTS: export.weights_file(network)})


def _split(
    job: Training, scheme: dict[str, Any], earlier: Model | None, rng: np.random.Generator
) -> tuple[Dataset, Dataset]:
    """Whole images are held out, spread from the emptiest to the fullest."""
    data = read_dataset(job.data, job.axes)
    if len(named := scheme.get("classes", ())) == 1 and data.classes == [UNNAMED]:
        data = data.with_classes(list(named))
    if earlier:
        data = data.with_classes(DetectorSpec.of(earlier).classes)
    if job.val:
        held_out = read_dataset(job.val, job.axes).with_classes(data.classes)
        if len(held_out.classes) > len(data.classes):
            raise InputError(f"{job.val} has the class {held_out.classes[-1]!r}, which {job.data} lacks")
        return data, held_out
    labelled = sorted((e for e in data.examples if len(e.objects)), key=lambda e: (len(e.objects), rng.random()))
    if len(labelled) < 2:
        raise InputError(f"{job.data} has one labelled image; give another, so that one can be held out")
    chosen = {
        part[len(part) // 2] for part in np.array_split([e.name for e in labelled], 1 + int(HELD_OUT * len(labelled)))
    }
    kept, held = ([e for e in data.examples if (e.name in chosen) == side] for side in (False, True))
    return replace(data, examples=kept), Dataset(data.classes, held)


def _planes(spec: DetectorSpec) -> int:
    return len(spec.channels) * (1 + spec.with_brightness)


def _start(job: Training, earlier: Model | None, data: Dataset) -> tuple[DetectorSpec, Network]:
    spec = plan_detector(data, job.detail)
    if not earlier:
        width = WIDTHS[job.wide]
        network = Network(_planes(spec), len(spec.classes), width)
        load_pretrained(network, spec.is_colour)
        network.expect_size(spec.object_size)
        return replace(spec, network={"backbone": RESNET, "width": width}), network

    before = DetectorSpec.of(earlier)
    if before.family != spec.family:
        raise InputError(f"--init {job.init}: an imported model cannot be trained further")
    # The new images are brought to the size of object that the weights know.
    change = before.object_size / spec.object_size
    sizes: dict[str, Any] = {
        "scale": spec.scale * change,
        "longest": spec.longest * change,
        "pixel_size_um": spec.pixel_size_um,
    }
    before = replace(before, channels=further_channels(before.channels, spec.channels))
    spec = replace(
        before, classes=spec.classes, masks=spec.masks, same_object=spec.same_object, contrast=spec.contrast, **sizes
    )
    network = Network(_planes(spec), len(spec.classes), spec.network["width"])
    weights = safetensors.torch.load(earlier.files[WEIGHTS])
    for name in ("head.weight", "head.bias"):  # New classes come after the old ones.
        old, weights[name] = weights[name], network.state_dict()[name].clone()
        known = old.view(LAYERS, -1)
        weights[name].view(LAYERS, -1)[:, : known.shape[1]] = known
    network.load_state_dict(weights)
    return spec, network


def _as_function(network: Network, device: str) -> Callable[[np.ndarray], list[np.ndarray]]:
    @torch.no_grad()
    def run(images: np.ndarray) -> list[np.ndarray]:
        return [network.eval()(torch.from_numpy(images).to(device)).cpu().numpy()]

    return run


def _scenes(detector: Detector, examples: list[Example]) -> list[Scene]:
    scenes = []
    for example in examples:
        with suppress(InputError):
            scenes.append(look_at(detector, example))
    return scenes


def _difficulty(detector: Detector, examples: list[Example]) -> np.ndarray:
    """1 − AP50 for each class, on some of the training images."""
    scenes = _scenes(detector, examples[:: 1 + len(examples) // 16])
    ranked = scores.rankings(scenes, [scene.match(0.5) for scene in scenes])
    return np.array(
        [1 - ranked[kind].average_precision if kind in ranked else 1 for kind in range(len(detector.spec.classes))]
    )


def _time_for_validation(
    spec: DetectorSpec, network: Network, examples: list[Example], deadline: float, threads: int
) -> tuple[list[Example], float]:
    """The images to validate on, and the seconds that exporting and validating twice will take."""
    began = time.monotonic()
    detector = Detector(spec, open_network(export.to_onnx(network, _planes(spec), ["maps"]), threads))
    exported = time.monotonic()
    tried = _scenes(detector, examples[:: -(-len(examples) // 3)])
    if not tried:
        look_at(detector, examples[0])
    each = 2.6 * (time.monotonic() - exported) / max(len(tried), 1)
    count = int(np.clip(_VALIDATION_SHARE * (deadline - began) / each, min(len(examples), 3), len(examples)))
    chosen = [examples[index] for index in np.linspace(0, len(examples) - 1, count).astype(int)]
    return chosen, 5 + 4 * (exported - began) + count * each


def _validate(
    spec: DetectorSpec, network: Network, samples: Iterable[np.ndarray], examples: list[Example], threads: int
) -> tuple[bytes, DetectorSpec]:
    def measure(graph: bytes) -> tuple[list[Scene], np.ndarray]:
        scenes = _scenes(Detector(spec, open_network(graph, threads)), examples)
        return scenes, np.array([scores.mean_ap(scenes), scores.mean_ap(scenes, scores.IOUS)])

    graph = export.to_onnx(network, _planes(spec), ["maps"])
    small = export.to_int8(graph, samples)
    (scenes, precision), (small_scenes, small_precision) = measure(graph), measure(small)
    cost = float((precision - small_precision).max())
    if cost < INT8_MAY_COST:
        graph, scenes, precision = small, small_scenes, small_precision
    thresholds = scores.fit_thresholds(scenes, len(spec.classes))
    validation = {
        "images": len(scenes),
        "objects": sum(len(scene.true) for scene in scenes),
        "box_ap50": precision[0],
        "box_ap": precision[1],
        "mask_ap50": scores.mean_ap(scenes, masks=True) if spec.masks else None,
        "int8": cost < INT8_MAY_COST,
        "int8_cost": cost,
        "confusion": scores.confusion([scene.above(thresholds) for scene in scenes], len(spec.classes)).tolist(),
        "most_objects": max(len(scene.true) for scene in scenes),
    }
    return graph, replace(
        spec, thresholds=dict(zip(spec.classes, thresholds.round(2).tolist(), strict=True)), validation=validation
    )
