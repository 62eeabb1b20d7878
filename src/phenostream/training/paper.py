"""The yeast paper's recipe: VGG16 under a dense head, trained first alone and then with one more layer at a time."""

import time
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from phenostream.data.errors import InputError
from phenostream.models.network import NETWORK, WEIGHTS
from phenostream.models.networks.patches import Vgg
from phenostream.stages.classification.fitting import Lessons, assign_folds
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.training import export
from phenostream.training.job import Job

BATCH = 16
MOST_EPOCHS = 10


def teach(
    job: Job, spec: ClassifierSpec, lessons: Lessons, rng: np.random.Generator
) -> tuple[Lessons, dict[str, bytes], tuple[np.ndarray, np.ndarray]]:
    """`lessons` holds pixels, and comes back with embeddings. Also gives the model's files, and its output layer."""
    if lessons.fitted.all():
        lessons = replace(lessons, fitted=assign_folds(lessons.label, lessons.group, 4, rng) > 0)
    device, pixels = job.where, lessons.embeddings
    network = Vgg(len(spec.channels), spec.is_colour, pretrained=True).to(device).requires_grad_(False)
    output = nn.Linear(128, len(spec.classes)).to(device)
    labels = torch.from_numpy(lessons.label[lessons.specimen]).to(device)
    taught = np.flatnonzero(lessons.fitted[lessons.specimen])
    half = torch.autocast(device, torch.bfloat16, enabled=device == "cuda")

    def convolved(rows: np.ndarray) -> Tensor:
        with half:
            return network.convolved(torch.from_numpy(pixels[rows].astype(np.float32)).to(device)).float()

    def everything() -> Tensor:
        with torch.no_grad():
            return torch.cat([convolved(rows) for rows in np.array_split(range(len(pixels)), -(-len(pixels) // BATCH))])

    def round_of(features: object, parameters: list, rate: float, end: float) -> None:
        optimiser = torch.optim.Adam(parameters, rate)
        epochs = (np.array_split(rng.permutation(taught), -(-len(taught) // BATCH)) for _ in range(MOST_EPOCHS))
        for rows in islice(chain.from_iterable(epochs), job.steps):
            if time.monotonic() > end:
                return
            given = features[rows] if isinstance(features, Tensor) else convolved(rows)
            functional.cross_entropy(output(network.dense(given)), labels[rows]).backward()
            optimiser.step()
            optimiser.zero_grad()

    began = time.monotonic()
    frozen = everything()
    end = job.deadline - 1.2 * (time.monotonic() - began) - 15
    if end < time.monotonic():
        raise InputError("--recipe paper needs more --minutes for these pictures, or a GPU")
    head = [*network.dense.requires_grad_().parameters(), *output.parameters()]
    round_of(frozen, head, 3e-4, (time.monotonic() + end) / 2)
    layers = [layer for layer in network.base if isinstance(layer, nn.Conv2d)]
    for count, layer in enumerate(layers[::-1][: job.steps]):
        job.progress("Unfreezing layers", count, len(layers))
        head += layer.requires_grad_().parameters()
        round_of(None, head, 1e-5, time.monotonic() + (end - time.monotonic()) / (len(layers) - count))

    with torch.no_grad():
        embeddings = network.eval().dense(everything()).cpu().numpy()
    graph = export.to_onnx(network, (len(spec.channels), spec.size, spec.size), ["embedding"])
    files = {NETWORK: graph, WEIGHTS: export.weights_file(network, torch.float16)}
    weights = output.weight.detach().cpu().numpy().T, output.bias.detach().cpu().numpy()
    return replace(lessons, embeddings=embeddings), files, weights


def patches_in(seconds: float, spec: ClassifierSpec, device: str) -> int:
    """How many patches leave time for the two passes over them all, and for as long again to learn."""
    network = Vgg(len(spec.channels), spec.is_colour).to(device)
    trial = torch.rand(BATCH if device == "cuda" else 2, len(spec.channels), spec.size, spec.size, device=device)
    with torch.no_grad():
        network.convolved(trial).cpu()
        began = time.monotonic()
        network.convolved(trial).cpu()
    return int((seconds - 15) / 4.5 / ((time.monotonic() - began) / len(trial)))
