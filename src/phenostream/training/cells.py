"""`train novelty`, `train autoencoder` and `train gan`."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from phenostream.data import archive
from phenostream.data.errors import InputError
from phenostream.files.annotations.folders import list_pictures
from phenostream.models.backends import open_network
from phenostream.models.bundle import Model, read_model
from phenostream.models.network import NETWORK, WEIGHTS
from phenostream.models.networks import cells as networks
from phenostream.report import cell_pictures
from phenostream.stages.anomaly import model as kept
from phenostream.stages.anomaly.model import DECODER, NORMALS, SCORER, CellModelSpec, Normals, in_batches
from phenostream.stages.novelty import fit_scorer
from phenostream.stages.novelty.methods import METHODS
from phenostream.stats.distances import squared_distances
from phenostream.training import export, generative
from phenostream.training.evaluation.cells import judge_cells
from phenostream.training.evaluation.fit import check_pictures_fit
from phenostream.training.normals import Cells, Source, gather

HELD_OUT = 0.2
FOLDS = 8
MOST_NORMALS = 1024
MOST_HELD_CROPS = 64
_FEW_CELLS = 1000
"""Fewer than these are also learnt mirrored."""


@dataclass(frozen=True)
class Training(Source):
    task: str
    size: int | None
    scorer: str
    control_outliers: float
    features: Path | None = None
    code: int | None = None
    variational: bool = False


def train(job: Training) -> Model:
    _check(job)
    rng = np.random.default_rng(job.seed)
    lender = read_model(job.features) if job.features else None
    like = CellModelSpec.of(lender) if lender else None
    if like and like.task == "gan":
        raise InputError("--features takes a model from `train autoencoder`")
    usual = 64 if job.task == "novelty" or (job.task == "gan" and job.where == "cuda") else 32
    spec, cells = gather(job, job.task, like.size if like else job.size or usual, like, rng)
    if job.val:
        check_pictures_fit([job.val / file for file in list_pictures(job.val)], spec.channels, job.axes)
    # A network that is not trained on these cells has seen none of them, so all can calibrate.
    count = len(cells.crops)
    held = np.arange(count) < (count if job.task == "novelty" else min(round(HELD_OUT * count), 2000))
    facts = {"cells": count, "images": len(set(cells.image)), "seed": job.seed}
    if lender and like:
        spec = replace(spec, network=like.network)
        files = {name: data for name, data in lender.files.items() if name in (NETWORK, WEIGHTS, DECODER)}
    else:
        spec, files, facts["steps"] = _make_network(job, spec, cells.crops[~held])
    normals, scorer = _calibrate(job, files[NETWORK], cells, held)
    files |= {NORMALS: archive.pack({}, vars(normals))} | scorer
    cutoff = kept.cutoff_of(normals.held_scores, job.control_outliers)
    spec = replace(spec, scorer=job.scorer if scorer else None, control_outliers=job.control_outliers, cutoff=cutoff)
    spec = replace(spec, training=facts, validation={"held_out_cells": int(held.sum())})
    if job.val:
        spec = replace(spec, validation=spec.validation | judge_cells(spec.to_model(files), job.val, job.axes))
    return spec.to_model(files)


def _check(job: Training) -> None:
    if job.scorer not in METHODS:
        raise InputError(f"--scorer {job.scorer} is not one of: {', '.join(METHODS)}")
    if not 0 < job.control_outliers <= 0.3:
        raise InputError(f"--control-outliers {job.control_outliers} is not a fraction above 0 and up to 0.3")
    if job.size not in (None, 32, 64, 128) or not 2 <= (job.code or 2) <= 512 or not 8 <= (job.side or 8) <= 4096:
        raise InputError("--size is 32, 64 or 128, --code from 2 to 512, and --side from 8 to 4096")


def _make_network(job: Training, spec: CellModelSpec, crops: np.ndarray) -> tuple[CellModelSpec, dict[str, bytes], int]:
    width = 128 if job.where == "cuda" else 64
    kinds: dict[str, dict] = {
        "novelty": {"kind": "pretrained"},
        "autoencoder": {"kind": "autoencoder", "code": job.code or 32, "variational": job.variational},
        "gan": {"kind": "gan", "code": job.code or 32, "width": width},
    }
    described = kinds[job.task]
    network = networks.build(described, len(spec.channels), spec.size, pretrained=True)
    network.to(job.where, memory_format=torch.channels_last)
    # Calibration runs the network on every cell, and --val on more.
    reserve = min(
        6 + len(crops) / (500 if job.task == "gan" else 4000) + 5 * bool(job.val),
        0.4 * (job.deadline - time.monotonic()),
    )
    course, steps = generative.Course(job, torch.from_numpy(crops).to(job.where), job.deadline - reserve), 0

    def show(samples: torch.Tensor, done: float) -> None:
        (job.out / "samples").mkdir(exist_ok=True)
        sheet = cell_pictures.sheet(
            np.concatenate([samples.cpu().numpy(), np.resize(crops[:8], (8, *crops.shape[1:]))]), 8
        )
        (job.out / "samples" / f"{int(5 * done) * 20:03}.png").write_bytes(cv2.imencode(".png", sheet)[1].tobytes())

    if job.task == "gan":
        steps = generative.teach_gan(course, network, width, show)
    elif job.task == "autoencoder":
        steps = generative.teach_autoencoder(course, network, job.variational)
    network.to("cpu", memory_format=torch.contiguous_format)
    outputs = {"gan": ["seen", "code", "redrawn"], "autoencoder": ["form", "code"], "novelty": ["features"]}[job.task]
    files = {NETWORK: export.to_onnx(network, crops.shape[1:], outputs), WEIGHTS: export.weights_file(network)}
    if job.task != "novelty":
        files[DECODER] = export.to_onnx(network.decoder, (described["code"],), ["crop"])
    return replace(spec, network=described), files, steps


def _calibrate(job: Training, graph: bytes, cells: Cells, held: np.ndarray) -> tuple[Normals, dict[str, bytes]]:
    """A held-out cell is scored against the cells of other images, as a new one will be."""
    network, count = open_network(graph, job.threads), len(cells.crops)
    views = [cells.crops, cells.crops[..., ::-1], cells.crops[..., ::-1, :], cells.crops[..., ::-1, ::-1]]
    crops = np.concatenate(views[: 4 if count < _FEW_CELLS else 1])
    features, *more = in_batches(network, crops)
    codes = more[0] if more else features
    image = cells.image if cells.image.max() >= 2 else np.arange(count)
    rows, of_view = np.flatnonzero(held), np.resize(image, len(crops))
    files = {}
    if job.task == "gan":
        shown = np.flatnonzero(~np.resize(held, len(crops)))[:MOST_NORMALS]
        seen, redrawn = features, more[1]
        distances = np.where(image[rows, None] == of_view[shown], np.inf, squared_distances(redrawn[rows], seen[shown]))
        scores = kept.gan_scores(seen[rows], redrawn[rows], distances)
    else:
        names, scores = [f"Code_{index}" for index in range(features.shape[1])], np.zeros(len(rows))
        for fold in np.unique(image[rows] % FOLDS):
            scorer = fit_scorer(job.scorer, names, features[of_view % FOLDS != fold], job.control_outliers)
            scores[image[rows] % FOLDS == fold] = scorer.score(features[rows[image[rows] % FOLDS == fold]])
        shown = np.arange(len(crops))[:MOST_NORMALS]
        files[SCORER] = fit_scorer(job.scorer, names, features, job.control_outliers).to_bytes()
    pictures = (kept.to_grey_levels(crops[each]) for each in (shown, rows[:MOST_HELD_CROPS]))
    normals = Normals(
        next(pictures),
        features[shown],
        codes[shown],
        next(pictures),
        scores.astype("f4"),
        cells.image[rows],
        cells.fingerprints,
    )
    return normals, files
