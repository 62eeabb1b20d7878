"""The yeast paper's recipe: VGG16 under a dense head, trained first alone and then with one more layer at a time."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.data.errors import InputError
from phenostream.models.network import NETWORK, WEIGHTS
from phenostream.models.networks.patches import VGG_EMBEDDING, Vgg
from phenostream.stages.classification.fitting import Lessons, assign_folds
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.training import export
from phenostream.training.job import Job

BATCH = 16
MOST_EPOCHS = 10
_HEAD_LEARNING_RATE = 3e-4
_FINE_TUNING_LEARNING_RATE = 1e-5
_SECONDS_TO_EXPORT = 15


def fine_tune(
    job: Job, spec: ClassifierSpec, data: Lessons, rng: np.random.Generator
) -> tuple[Lessons, dict[str, bytes], np.ndarray, np.ndarray]:
    """Train on `data`, whose `embeddings` are still pixels (patch, channel, y, x).

    Returns `data` with real embeddings, the model's files, and the output layer's weights (embedding, class) and bias.
    Without validation specimens, a quarter of the groups is held out.
    """
    if data.fitted.all():
        data = replace(data, fitted=assign_folds(data.label, data.group, 4, rng) > 0)
    device = job.device
    pixels = data.embeddings
    network = Vgg(len(spec.channels), spec.is_colour, pretrained=True).to(device).requires_grad_(False)
    output = nn.Linear(VGG_EMBEDDING, len(spec.classes)).to(device)
    labels = torch.from_numpy(data.label[data.specimen]).to(device)
    training_rows = np.flatnonzero(data.fitted[data.specimen])

    def convolve(rows: np.ndarray) -> Tensor:
        patches = torch.from_numpy(pixels[rows].astype(np.float32)).to(device)
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            return network.convolved(patches).float()

    @torch.no_grad()
    def convolve_all() -> Tensor:
        return torch.cat([convolve(rows) for rows in _in_batches(np.arange(len(pixels)))])

    def fit(
        features_of: Callable[[np.ndarray], Tensor], parameters: list[nn.Parameter], rate: float, end: float
    ) -> None:
        optimiser = torch.optim.Adam(parameters, rate)
        for rows in islice(_shuffled_batches(training_rows, rng), job.steps):
            if time.monotonic() > end:
                return
            logits = output(network.dense(features_of(rows)))
            functional.cross_entropy(logits, labels[rows]).backward()
            optimiser.step()
            optimiser.zero_grad()

    began = time.monotonic()
    frozen_features = convolve_all()
    seconds_a_pass = time.monotonic() - began
    end = job.deadline - 1.2 * seconds_a_pass - _SECONDS_TO_EXPORT
    if end < time.monotonic():
        raise InputError("--recipe paper needs more --minutes for these pictures, or a GPU")

    network.dense.requires_grad_()
    unfrozen = [*network.dense.parameters(), *output.parameters()]
    halfway = (time.monotonic() + end) / 2
    fit(lambda rows: frozen_features[rows], unfrozen, _HEAD_LEARNING_RATE, halfway)

    last_to_first = [layer for layer in reversed(network.base) if isinstance(layer, nn.Conv2d)]
    for done, layer in enumerate(last_to_first[: job.steps]):
        job.progress("Unfreezing layers", done, len(last_to_first))
        layer.requires_grad_()
        unfrozen += layer.parameters()
        seconds = (end - time.monotonic()) / (len(last_to_first) - done)
        fit(convolve, unfrozen, _FINE_TUNING_LEARNING_RATE, time.monotonic() + seconds)

    network.eval()
    with torch.no_grad():
        embeddings = network.dense(convolve_all()).cpu().numpy()
    graph = export.to_onnx(network, (len(spec.channels), spec.size, spec.size), ["embedding"])
    files = {NETWORK: graph, WEIGHTS: export.weights_file(network, torch.float16)}
    weights = output.weight.detach().cpu().numpy().T
    bias = output.bias.detach().cpu().numpy()
    return replace(data, embeddings=embeddings), files, weights, bias


def _in_batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, math.ceil(len(rows) / BATCH))


def _shuffled_batches(rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for _ in range(MOST_EPOCHS):
        yield from _in_batches(rng.permutation(rows))


def affordable_patches(seconds: float, spec: ClassifierSpec, device: str) -> int:
    """How many patches leave time for the two passes over them all, and for as long again to learn."""
    network = Vgg(len(spec.channels), spec.is_colour).to(device)
    batch_size = BATCH if device == "cuda" else 2
    trial = torch.rand(batch_size, len(spec.channels), spec.size, spec.size, device=device)
    with torch.no_grad():
        network.convolved(trial).cpu()  # The first call is slower than the rest.
        began = time.monotonic()
        network.convolved(trial).cpu()
    seconds_a_patch = (time.monotonic() - began) / batch_size
    return int((seconds - _SECONDS_TO_EXPORT) / 4.5 / seconds_a_patch)
