"""Reading the specimens' patches for a classifier: as embeddings, as measured features, or as pixels."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import torch

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.annotations.folders import Specimen, read_picture
from phenostream.files.sheets.records import spelling
from phenostream.models.backends import open_network
from phenostream.models.batching import Batcher
from phenostream.models.network import NETWORK, WEIGHTS, Network
from phenostream.models.networks.backend import TorchNetwork
from phenostream.models.networks.patches import Dino
from phenostream.stages.classification.measured import renamed_features, select_features
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.tiling.patches import cut_patches
from phenostream.training import export, paper
from phenostream.training.job import Job
from phenostream.training.single_cells import measure_crop

MOST_PATCHES_A_PICTURE = 32
MOST_PATCHES = {"dino": 30_000, "paper": 20_000, "svm": 20_000}
_READING_SHARE = {"dino": 0.75, "paper": 0.25, "svm": 0.75}
"""The share of the remaining time that each recipe may spend on reading."""


@dataclass(frozen=True)
class PatchTable:
    """A row for each usable patch."""

    values: np.ndarray
    """Embeddings or features (patch, n); for the recipe `paper`, pixels (patch, channel, y, x)."""
    focus: np.ndarray
    specimen: np.ndarray
    """The index of the patch's specimen."""


def export_dino(spec: ClassifierSpec, device: str) -> tuple[dict[str, bytes], Network]:
    """The model files of a pretrained DINOv2, and a function for many threads that embeds patches with it."""
    network = Dino(spec.size, spec.is_colour, spec.network["blocks"], pretrained=True)
    graph = export.to_onnx(network, (len(spec.channels), spec.size, spec.size), ["embedding"])
    graph = export.with_int8_products(graph)
    files = {NETWORK: graph, WEIGHTS: export.weights_file(network, torch.float16)}
    embed = open_network(graph)
    if device == "cuda":
        embed = Batcher(TorchNetwork(network, "cuda"), threading.Lock(), lambda rows: None)
    return files, embed


def with_feature_names(spec: ClassifierSpec, specimens: list[Specimen], axes: str | None) -> ClassifierSpec:
    """For the recipe `svm`: the spec with the features of the first crop that can be measured."""
    for specimen in specimens:
        with suppress(InputError):
            field = read_picture(specimen.files[0], axes)
            return replace(spec, features=_feature_names(field, spec))
    return spec


def _feature_names(field: Field, spec: ClassifierSpec) -> list[str]:
    """The features of a crop that has the model's channels and no others, under the model's names for them."""
    if len(field.channels) != len(spec.channels):
        raise InputError(field.mismatch(spec.channels))
    model_name_of = dict(zip(field.names_of(spec.channels), spec.channels, strict=True))
    names, _ = measure_crop(field, spec.nuclei)
    return renamed_features(names, model_name_of)


def read_patches(
    job: Job, spec: ClassifierSpec, specimens: list[Specimen], embed: Network | None, problems: list[str]
) -> PatchTable:
    """As many patches as time and memory allow. A picture that cannot be used adds a line to `problems`."""
    queue = _reading_order(spec.classes, specimens)
    end = time.monotonic() + _READING_SHARE[spec.recipe] * job.seconds_left()
    most_patches = MOST_PATCHES[spec.recipe]
    if spec.recipe == "paper":
        most_patches = min(most_patches, paper.affordable_patches(job.seconds_left(), spec, job.device))

    def read(item: tuple[int, Path]) -> PatchTable | str:
        specimen, path = item
        try:
            values, focus = _read_picture_patches(path, spec, embed, job.axes)
        except InputError as error:
            return f"{path.parent.name}/{path.name} is not used: {error}"
        return PatchTable(values, focus, np.full(len(values), specimen))

    tables = []
    patch_count = 0
    done = 0
    chunk = 8 * job.threads
    with ThreadPoolExecutor(job.threads) as pool:
        for start in range(0, len(queue), chunk):
            for result in pool.map(read, queue[start : start + chunk]):
                if isinstance(result, str):
                    problems.append(result)
                    job.tell(result)
                elif len(result.values):
                    tables.append(result)
                    patch_count += len(result.values)
                done += 1
                job.progress("Reading patches", done, len(queue))
            if time.monotonic() > end or patch_count > most_patches:
                break
    if done < len(queue):
        job.tell(f"Used {done:,} of {len(queue):,} pictures, spread over the specimens; --minutes allows more")
    if not tables:
        raise InputError(f"{job.data}: no picture can be used ({problems[0] if problems else 'all are blank'})")
    return PatchTable(
        np.concatenate([table.values for table in tables]),
        np.concatenate([table.focus for table in tables]),
        np.concatenate([table.specimen for table in tables]),
    )


def _reading_order(classes: list[str], specimens: list[Specimen]) -> list[tuple[int, Path]]:
    """Pairs of specimen index and picture. Classes and specimens take turns, so each has a share if time runs out."""
    by_class = []
    for name in classes:
        by_class.append([index for index, each in enumerate(specimens) if spelling(each.label) == spelling(name)])
    turns = [index for index in chain.from_iterable(zip_longest(*by_class)) if index is not None]
    queue = []
    for rank in range(max(len(specimen.files) for specimen in specimens)):
        queue += [(index, specimens[index].files[rank]) for index in turns if rank < len(specimens[index].files)]
    return queue


def _read_picture_patches(
    path: Path, spec: ClassifierSpec, embed: Network | None, axes: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """The values and the focus of each of a picture's usable patches."""
    field = read_picture(path, axes, (1, 1) if spec.features else (spec.patch, spec.size))
    pixels = field.taking(spec.channels)
    if pixels is None:
        raise InputError(field.mismatch(spec.channels))
    if spec.recipe == "svm":
        names, measured = measure_crop(field, spec.nuclei)
        features = select_features(spec, field.names_of(spec.channels), names, measured)
        return features, np.ones(1, np.float32)
    patches = cut_patches(replace(field, pixels=pixels), spec.patch, spec.size)
    usable = np.flatnonzero(~patches["blank"])[:MOST_PATCHES_A_PICTURE]
    values = patches["pixels"][usable]
    if embed and len(usable):
        values = embed(values)[0]
    return values, patches["focus"][usable]
