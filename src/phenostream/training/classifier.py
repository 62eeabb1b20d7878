"""`train classifier`."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import torch

from phenostream.data.channels import nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.annotations.folders import Specimen, read_picture, read_specimens
from phenostream.files.sheets.records import spelling
from phenostream.models.backends import open_network
from phenostream.models.batching import Batcher
from phenostream.models.bundle import Model
from phenostream.models.network import NETWORK, WEIGHTS
from phenostream.models.networks import patches as networks
from phenostream.models.networks.backend import TorchNetwork
from phenostream.stages.classification import fitting
from phenostream.stages.classification.calibration import fit_rules
from phenostream.stages.classification.classifier import HEAD
from phenostream.stages.classification.figures import judge
from phenostream.stages.classification.head import Head
from phenostream.stages.classification.measured import measure_crop, renamed_features, select_features
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import INCONCLUSIVE, Evidence
from phenostream.stages.tiling.patches import PATCH, cut_patches
from phenostream.stats.distances import evenly
from phenostream.training import export, paper
from phenostream.training.channels import model_channels
from phenostream.training.evaluation.fit import check_pictures_fit
from phenostream.training.job import Job

RECIPES = ("dino", "paper", "svm")
SIZE = 128
BLOCKS = [8, 10, 12]
MOST_PATCHES_A_PICTURE = 32
MOST_PATCHES = {"dino": 30_000, "paper": 20_000, "svm": 20_000}


@dataclass(frozen=True)
class Training(Job):
    recipe: str
    error_rate: float
    groups: Path | None
    patch: int | None
    nuclei: str | None


@dataclass(frozen=True)
class Gathered:
    """A row for each usable patch."""

    values: np.ndarray
    focus: np.ndarray
    specimen: np.ndarray


def train(job: Training) -> Model:
    if job.recipe not in RECIPES:
        raise InputError(f"--recipe {job.recipe} is not one of: {', '.join(RECIPES)}")
    if not 0 < job.error_rate < 0.5 or not 32 <= (job.patch or PATCH) <= 16_384:
        raise InputError("--error-rate is a fraction between 0 and 0.5 (5% is 0.05), and --patch at least 32 pixels")
    rng = np.random.default_rng(job.seed)
    specimens = read_specimens(job.data, job.groups)
    spec, taught = _plan(job, specimens), len(specimens)
    specimens += _validation_specimens(job, spec, specimens)
    label = np.array([list(map(spelling, spec.classes)).index(spelling(each.label)) for each in specimens])
    group = np.unique([each.group for each in specimens], return_inverse=True)[1]
    problems: list[str] = []

    _check_classes(spec, label[:taught], group[:taught], "")
    spec, files, describe = _describer(job, spec, specimens)
    found = _gather(job, spec, specimens, describe, problems)
    kept, index = np.unique(found.specimen, return_inverse=True)
    lessons = fitting.Lessons(found.values, index, label[kept], group[kept], kept < taught)
    _check_classes(
        spec, lessons.label[lessons.fitted], lessons.group[lessons.fitted], f" ({problems[0]})" if problems else ""
    )

    if job.recipe == "paper":
        lessons, files, weights = paper.teach(job, spec, lessons, rng)
        head, unseen = fitting.blank_head(lessons), ~lessons.fitted
        head = _with_plain_weights(head, *weights)
        scores = head.scores(lessons.embeddings)
    else:
        head, unseen = fitting.blank_head(lessons), np.ones(len(kept), bool)
        fits = (fitting.svm_fits if job.recipe == "svm" else fitting.linear_fits)(head, lessons)
        head, scores = fitting.cross_fit(head, lessons, fits, rng)

    everything = Evidence(scores, fitting.unseen_strangeness(head, lessons), found.focus)
    rows = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    evidence = [everything[rows[each]] for each in np.flatnonzero(unseen)]
    rules = fit_rules(evidence, lessons.label[unseen], job.error_rate, hard_votes=job.recipe == "paper")
    validation = judge(rules, spec.classes, evidence, lessons.label[unseen], lessons.group[unseen])
    facts = {
        "specimens": int(lessons.fitted.sum()),
        "patches": len(index),
        "seed": job.seed,
        "problems": problems[:200],
    }
    spec = replace(spec, rules=asdict(rules), validation=validation | {"error_rate": job.error_rate}, training=facts)
    return spec.to_model(files | {HEAD: head.to_bytes()})


def _check_classes(spec: ClassifierSpec, label: np.ndarray, group: np.ndarray, cause: str) -> None:
    for kind, name in enumerate(spec.classes):
        if len(set(group[label == kind])) < 2:
            raise InputError(f"the class {name} needs at least two usable specimens, of different groups{cause}")


def _with_plain_weights(head: Head, weights: np.ndarray, bias: np.ndarray) -> Head:
    """For weights that act on the embedding as it is, not standardised."""
    spread = np.where(np.isfinite(head.spread), head.spread, 0)
    return replace(head, weights=weights * spread[:, None], bias=bias + head.mean @ weights)


def _plan(job: Training, specimens: list[Specimen]) -> ClassifierSpec:
    classes = sorted({each.label for each in specimens})
    if len(classes) < 2 or INCONCLUSIVE in map(spelling, classes):
        raise InputError(f"{job.data} needs a folder for each of at least two classes, none called {INCONCLUSIVE}")
    fields, errors = [], []
    for row in evenly(np.arange(len(specimens)), 9):
        try:
            fields.append(read_picture(specimens[row].files[0], job.axes))
        except InputError as error:
            errors.append(error)
    if not fields:
        raise errors[0]
    side, patch = int(np.median([max(field.shape) for field in fields])), job.patch or PATCH
    channels, sizes = model_channels(fields), [field.pixel_size_um for field in fields if field.pixel_size_um]
    if job.recipe == "svm":
        nuclei_channel(next(f for f in fields if len(f.channels) == len(channels)).channels, job.nuclei)
        if side > patch:
            raise InputError("--recipe svm takes crops of single cells")
    return ClassifierSpec(
        job.recipe,
        classes,
        channels,
        patch,
        size=224 if job.recipe == "paper" else min(SIZE, max(70, min(side, patch) // 14 * 14 + 28)),
        crop=side if side <= patch else None,
        pixel_size_um=float(np.median(sizes)) if sizes else None,
        nuclei=job.nuclei,
        credit=job.credit,
    )


def _validation_specimens(job: Training, spec: ClassifierSpec, taught: list[Specimen]) -> list[Specimen]:
    if not job.val:
        return []
    specimens = read_specimens(job.val, job.groups)
    if unknown := [each.label for each in specimens if spelling(each.label) not in map(spelling, spec.classes)]:
        raise InputError(f"{job.val} has the class {unknown[0]!r}, which {job.data} lacks")
    if job.groups and (both := {each.group for each in specimens} & {each.group for each in taught}):
        raise InputError(f"{min(both)} has specimens in both {job.data} and {job.val}")
    check_pictures_fit([each.files[0] for each in specimens], spec.channels, job.axes)
    return [replace(each, group=f"val/{each.group}") for each in specimens]


Describe = Callable[[Path], tuple[np.ndarray, np.ndarray]]
"""From a picture to a row and a focus for each of its usable patches."""


def _describer(
    job: Training, spec: ClassifierSpec, specimens: list[Specimen]
) -> tuple[ClassifierSpec, dict[str, bytes], Describe]:
    files: dict[str, bytes] = {}
    embed: Any = None
    if job.recipe == "dino":
        network = networks.Dino(spec.size, spec.is_colour, BLOCKS, pretrained=True)
        spec = replace(spec, network={"blocks": BLOCKS})
        graph = export.with_int8_products(
            export.to_onnx(network, (len(spec.channels), spec.size, spec.size), ["embedding"])
        )
        files = {NETWORK: graph, WEIGHTS: export.weights_file(network, torch.float16)}
        embed = open_network(graph)
        if job.where == "cuda":
            embed = Batcher(TorchNetwork(network, "cuda"), threading.Lock(), lambda rows: None)
    elif job.recipe == "svm":
        for specimen in specimens:
            with suppress(InputError):
                spec = replace(spec, features=_feature_names(read_picture(specimen.files[0], job.axes), spec))
                break

    def describe(path: Path) -> tuple[np.ndarray, np.ndarray]:
        field = read_picture(path, job.axes, (1, 1) if spec.features else (spec.patch, spec.size))
        if (pixels := field.taking(spec.channels)) is None:
            raise InputError(field.mismatch(spec.channels))
        if job.recipe == "svm":
            row = select_features(spec, field.names_of(spec.channels), *measure_crop(field, job.nuclei))
            return row, np.ones(1, np.float32)
        patches = cut_patches(replace(field, pixels=pixels), spec.patch, spec.size)
        rows = np.flatnonzero(~patches.blank)[:MOST_PATCHES_A_PICTURE]
        chosen = patches.pixels[rows]
        return embed(chosen)[0] if embed and len(rows) else chosen, patches.focus[rows]

    return spec, files, describe


def _feature_names(field: Field, spec: ClassifierSpec) -> list[str]:
    """Of a crop that has the model's channels and no others, under the model's names for them."""
    if len(field.channels) != len(spec.channels):
        raise InputError(field.mismatch(spec.channels))
    renamed = dict(zip(field.names_of(spec.channels), spec.channels, strict=True))
    return renamed_features(measure_crop(field, spec.nuclei)[0], renamed)


def _gather(
    job: Training, spec: ClassifierSpec, specimens: list[Specimen], describe: Describe, problems: list[str]
) -> Gathered:
    """Classes and specimens take turns, so that each has its share if the time runs out."""
    by_class = [
        [(i, each) for i, each in enumerate(specimens) if spelling(each.label) == spelling(c)] for c in spec.classes
    ]
    turns = [each for row in zip_longest(*by_class) for each in row if each]
    most = max(len(each.files) for each in specimens)
    queue = [(index, each.files[rank]) for rank in range(most) for index, each in turns if rank < len(each.files)]
    end = time.monotonic() + (0.25 if job.recipe == "paper" else 0.75) * (job.deadline - time.monotonic())
    parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    patches, room = 0, MOST_PATCHES[job.recipe]
    if job.recipe == "paper":
        room = min(room, paper.patches_in(job.deadline - time.monotonic(), spec, job.where))

    def attempt(item: tuple[int, Path]) -> Any:
        try:
            return describe(item[1])
        except InputError as error:
            return f"{item[1].parent.name}/{item[1].name} is not used: {error}"

    def results() -> Iterator[Any]:
        with ThreadPoolExecutor(job.threads) as pool:
            for start in range(0, len(queue), step := 8 * job.threads):
                yield from pool.map(attempt, queue[start : start + step])
                if time.monotonic() > end or patches > room:
                    return

    for done, ((index, _), result) in enumerate(zip(queue, results(), strict=False), 1):
        if isinstance(result, str):
            problems.append(result)
            job.progress(result, 0, 0)
        elif count := len(result[0]):
            parts.append((result[0], result[1], np.full(count, index)))
            patches += count
        job.progress("Reading patches", done, len(queue))
    if done < len(queue):
        job.progress(
            f"Used {done:,} of {len(queue):,} pictures, spread over the specimens; --minutes allows more", 0, 0
        )
    if not parts:
        raise InputError(f"{job.data}: no picture can be used ({problems[0] if problems else 'all are blank'})")
    return Gathered(*map(np.concatenate, zip(*parts, strict=True)))
