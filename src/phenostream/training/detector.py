"""`train detector`."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch

from phenostream.data.errors import InputError
from phenostream.data.objects import class_key
from phenostream.files.annotations import Dataset, read_dataset
from phenostream.files.annotations.formats import UNNAMED
from phenostream.models.bundle import Model, read_model
from phenostream.models.maps import LAYERS
from phenostream.models.network import NETWORK, WEIGHTS
from phenostream.models.networks.backbones import RESNET
from phenostream.models.networks.detector import WIDTHS, Network, load_pretrained
from phenostream.stages.detection.presets import read_scheme, with_roles
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.training import export, schedules
from phenostream.training.channels import further_channels
from phenostream.training.crops import Cropper, Picture
from phenostream.training.job import CHECKPOINT_FILE, MOST_PROBLEMS_KEPT, Job
from phenostream.training.loop import Checkpoint, TrainingLoop
from phenostream.training.options import DetectorOptions
from phenostream.training.plan import load_pictures, plan_detector, plane_count
from phenostream.training.validation import class_difficulty, export_and_validate, plan_validation

HELD_OUT = 0.15
"""The share of the labelled images that is kept for validation, when no --val is given."""
_CALIBRATION_BATCHES = 8
_CALIBRATION_BATCH_SIZE = 4


def train(job: Job, options: DetectorOptions) -> Model:
    """Train until the deadline, resuming from a checkpoint in `job.out`, and fit thresholds on held-out images."""
    rng = np.random.default_rng(job.seed)
    scheme = read_scheme(options.classes)
    listed_classes = scheme.get("classes", [])
    earlier = read_model(options.init) if options.init else None
    data = _read_training_data(job, listed_classes, earlier)
    if job.val:
        held_out = _read_validation_data(job, job.val, data.classes)
    else:
        data, held_out = _hold_out(job, data, rng)

    spec = plan_detector(data, options.detail)
    if earlier:
        spec, network = _continued_network(spec, earlier, options.init)
    else:
        spec, network = _new_network(spec, options.wide)
    if options.classes or not options.init:
        spec = with_roles(spec, scheme)

    problems = [*data.problems, *held_out.problems, *_unlisted_classes(spec.classes, listed_classes)]
    pictures = load_pictures(spec, data.examples, problems)
    for problem in problems:
        job.tell(problem)

    cropper = Cropper(spec, pictures, rng)
    loop = TrainingLoop(network, pictures, cropper, rng, job.device, staged=options.staged, steps=job.steps)
    if options.curriculum == "difficulty":
        loop.measure_difficulty = lambda: class_difficulty(spec, network, job.device, data.examples)
    elif options.curriculum:
        loop.grades = schedules.read_grades(Path(options.curriculum), pictures)

    checkpoint = Checkpoint(job.out / CHECKPOINT_FILE, _checkpoint_key(job, options, spec, pictures))
    already_done = checkpoint.restore(network)
    if already_done:
        job.tell(f"Resuming at {already_done:.0%}")
    examples, validation_seconds = plan_validation(spec, network, held_out.examples, job.deadline, job.threads)
    end = time.monotonic() + (1 - already_done) * (job.seconds_left() - validation_seconds)
    steps = loop.run(already_done, end, checkpoint, lambda share: job.progress("Training", int(100 * share), 100))

    batches = _calibration_batches(cropper, pictures, rng)
    graph, spec = export_and_validate(spec, network, batches, examples, job.threads)
    training = {
        "images": len(pictures),
        "objects": sum(len(picture.objects) for picture in pictures),
        "steps": steps,
        "seed": job.seed,
        "device": job.device,
        "curriculum": bool(options.curriculum),
        "staged": options.staged,
        "problems": problems[:MOST_PROBLEMS_KEPT],
    }
    spec = replace(spec, training=training, credit=job.credit or spec.credit)
    return spec.to_model({NETWORK: graph, WEIGHTS: export.weights_file(network)})


def _read_training_data(job: Job, listed_classes: list[str], earlier: Model | None) -> Dataset:
    data = read_dataset(job.data, job.axes)
    if len(listed_classes) == 1 and data.classes == [UNNAMED]:
        data = data.with_classes(list(listed_classes))
    if earlier:
        data = data.with_classes(DetectorSpec.of(earlier).classes)
    return data


def _read_validation_data(job: Job, folder: Path, classes: list[str]) -> Dataset:
    data = read_dataset(folder, job.axes).with_classes(classes)
    if len(data.classes) > len(classes):
        raise InputError(f"{folder} has the class {data.classes[-1]!r}, which {job.data} lacks")
    return data


def _hold_out(job: Job, data: Dataset, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
    """Training and validation data. Whole images are held out, spread from the emptiest to the fullest."""
    labelled = [example for example in data.examples if len(example.objects)]
    labelled.sort(key=lambda example: (len(example.objects), rng.random()))
    if len(labelled) < 2:
        raise InputError(f"{job.data} has one labelled image; give another, so that one can be held out")
    strata = np.array_split([example.name for example in labelled], 1 + int(HELD_OUT * len(labelled)))
    held_names = {stratum[len(stratum) // 2] for stratum in strata}
    kept = [example for example in data.examples if example.name not in held_names]
    held = [example for example in data.examples if example.name in held_names]
    return replace(data, examples=kept), Dataset(data.classes, held)


def _unlisted_classes(classes: list[str], listed_classes: list[str]) -> list[str]:
    """A warning for each class that --classes leaves out, if it lists any."""
    listed = {class_key(name) for name in listed_classes}
    if not listed:
        return []
    return [f"the class {name!r} is not in --classes" for name in classes if class_key(name) not in listed]


def _new_network(spec: DetectorSpec, wide: bool) -> tuple[DetectorSpec, Network]:
    width = WIDTHS[wide]
    network = Network(plane_count(spec), len(spec.classes), width)
    load_pretrained(network, spec.is_colour)
    network.expect_size(spec.object_size)
    return replace(spec, network={"backbone": RESNET, "width": width}), network


def _continued_network(planned: DetectorSpec, earlier: Model, init: Path | None) -> tuple[DetectorSpec, Network]:
    """The earlier model's network and spec, adapted to the classes and images that were `planned` for."""
    before = DetectorSpec.of(earlier)
    if before.family != planned.family:
        raise InputError(f"--init {init}: an imported model cannot be trained further")
    # The new images are brought to the size of object that the weights know.
    zoom = before.object_size / planned.object_size
    spec = replace(
        before,
        channels=further_channels(before.channels, planned.channels),
        classes=planned.classes,
        masks=planned.masks,
        same_object=planned.same_object,
        contrast=planned.contrast,
        scale=planned.scale * zoom,
        longest=planned.longest * zoom,
        pixel_size_um=planned.pixel_size_um,
    )
    network = Network(plane_count(spec), len(spec.classes), spec.network["width"])
    weights = safetensors.torch.load(earlier.files[WEIGHTS])
    for name in ("head.weight", "head.bias"):  # New classes come after the old ones.
        learnt = weights[name].view(LAYERS, -1)
        widened = network.state_dict()[name].clone()
        widened.view(LAYERS, -1)[:, : learnt.shape[1]] = learnt
        weights[name] = widened
    network.load_state_dict(weights)
    return spec, network


def _checkpoint_key(job: Job, options: DetectorOptions, spec: DetectorSpec, pictures: list[Picture]) -> str:
    settings = (spec, job.seed, options.init, options.curriculum, options.staged)
    digest = hashlib.sha256(repr(settings).encode())
    for picture in pictures:
        for array in (picture.planes, picture.objects.boxes, picture.objects.classes):
            digest.update(array.tobytes())
    return digest.hexdigest()


def _calibration_batches(cropper: Cropper, pictures: list[Picture], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Crops (batch, plane, y, x) from which the int8 network takes its ranges."""
    for _ in range(_CALIBRATION_BATCHES):
        chosen = rng.choice(len(pictures), _CALIBRATION_BATCH_SIZE)
        yield np.stack([cropper.draw(pictures[index])[0] for index in chosen])
