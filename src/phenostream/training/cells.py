"""`train novelty`, `train autoencoder` and `train gan`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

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
from phenostream.stages.anomaly.model import (
    DECODER,
    NORMALS,
    SCORER,
    CellModelSpec,
    Normals,
    cutoff_of,
    gan_scores,
    in_batches,
    to_grey_levels,
)
from phenostream.stages.novelty import fit_scorer
from phenostream.stages.novelty.methods import METHODS
from phenostream.stats.distances import squared_distances
from phenostream.training import export, generative
from phenostream.training.evaluation.cells import judge_cells
from phenostream.training.evaluation.fit import check_pictures_fit
from phenostream.training.job import Job
from phenostream.training.normals import Cells, read_normal_cells
from phenostream.training.options import CellOptions

HELD_OUT = 0.2
"""The share of the cells that a network is not trained on, so that their scores can set the cutoff."""
MOST_HELD_OUT = 2000
FOLDS = 8
MOST_NORMALS = 1024
MOST_HELD_CROPS = 64
"""A model keeps this many normal cells, and this many held-out ones."""
_FEW_CELLS = 1000
"""Fewer than these are also learnt mirrored."""
_DEFAULT_CODE = 32
_OUTPUTS = {"gan": ["seen", "code", "redrawn"], "autoencoder": ["form", "code"], "novelty": ["features"]}
_SHEET_COLUMNS = 8


def train(job: Job, options: CellOptions) -> Model:
    """Make a network that describes normal cells, and set the cutoff from the scores of cells that it has not seen."""
    _check_options(options)
    rng = np.random.default_rng(job.seed)
    autoencoder = read_model(options.features) if options.features else None
    autoencoder_spec = CellModelSpec.of(autoencoder) if autoencoder else None
    if autoencoder_spec and autoencoder_spec.task == "gan":
        raise InputError("--features takes a model from `train autoencoder`")
    size = autoencoder_spec.size if autoencoder_spec else _input_size(options, job.device)
    spec, cells = read_normal_cells(job, options, size, autoencoder_spec, rng)
    if job.val:
        check_pictures_fit([job.val / file for file in list_pictures(job.val)], spec.channels, job.axes)

    count = len(cells.crops)
    # A network that is not trained on these cells has seen none of them, so all can calibrate.
    held_count = count if options.task == "novelty" else min(round(HELD_OUT * count), MOST_HELD_OUT)
    held_out = np.arange(count) < held_count
    training = {"cells": count, "images": len(set(cells.image)), "seed": job.seed}
    if autoencoder and autoencoder_spec:
        spec = replace(spec, network=autoencoder_spec.network)
        files = {name: data for name, data in autoencoder.files.items() if name in (NETWORK, WEIGHTS, DECODER)}
    else:
        spec = replace(spec, network=_architecture(options, job.device))
        files, training["steps"] = _train_network(job, spec, cells.crops[~held_out])

    normals, scorer = _calibrate(options, files[NETWORK], cells, held_out, job.threads)
    files[NORMALS] = archive.pack({}, vars(normals))
    if scorer:
        files[SCORER] = scorer
    spec = replace(
        spec,
        scorer=options.scorer if scorer else None,
        control_outliers=options.control_outliers,
        cutoff=cutoff_of(normals.held_scores, options.control_outliers),
        training=training,
        validation={"held_out_cells": held_count},
    )
    if job.val:
        figures = judge_cells(spec.to_model(files), job.val, job.axes)
        spec = replace(spec, validation=spec.validation | figures)
    return spec.to_model(files)


def _check_options(options: CellOptions) -> None:
    if options.scorer not in METHODS:
        raise InputError(f"--scorer {options.scorer} is not one of: {', '.join(METHODS)}")
    if not 0 < options.control_outliers <= 0.3:
        raise InputError(f"--control-outliers {options.control_outliers} is not a fraction above 0 and up to 0.3")
    size_fits = options.size in (None, 32, 64, 128)
    code_fits = not options.code or 2 <= options.code <= 512
    side_fits = not options.side or 8 <= options.side <= 4096
    if not (size_fits and code_fits and side_fits):
        raise InputError("--size is 32, 64 or 128, --code from 2 to 512, and --side from 8 to 4096")


def _input_size(options: CellOptions, device: str) -> int:
    if options.size:
        return options.size
    return 64 if options.task == "novelty" or (options.task == "gan" and device == "cuda") else 32


def _architecture(options: CellOptions, device: str) -> dict[str, Any]:
    """The manifest's `network`."""
    code = options.code or _DEFAULT_CODE
    if options.task == "autoencoder":
        return {"kind": "autoencoder", "code": code, "variational": options.variational}
    if options.task == "gan":
        return {"kind": "gan", "code": code, "width": 128 if device == "cuda" else 64}
    return {"kind": "pretrained"}


def _train_network(job: Job, spec: CellModelSpec, crops: np.ndarray) -> tuple[dict[str, bytes], int]:
    """The network's files, and the number of steps that it was trained for: 0 for the pretrained one."""
    network = networks.build(spec.network, len(spec.channels), spec.size, pretrained=True)
    network.to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    end = job.deadline - _seconds_after_training(job, spec.task, len(crops))
    run = generative.TrainingRun(job, torch.from_numpy(crops).to(job.device), end)
    steps = 0
    if isinstance(network, networks.Inverter):
        save_samples = partial(_save_sample_sheet, job.out / "samples", crops)
        steps = generative.train_gan(run, network, spec.network["width"], save_samples)
    elif isinstance(network, networks.Autoencoder):
        steps = generative.train_autoencoder(run, network, spec.network["variational"])

    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    files = {
        NETWORK: export.to_onnx(network, crops.shape[1:], _OUTPUTS[spec.task]),
        WEIGHTS: export.weights_file(network),
    }
    if not isinstance(network, networks.Pretrained):
        files[DECODER] = export.to_onnx(network.decoder, (spec.network["code"],), ["crop"])
    return files, steps


def _seconds_after_training(job: Job, task: str, cell_count: int) -> float:
    """The time to keep back: calibration runs the network on every cell, and --val on more."""
    cells_a_second = 500 if task == "gan" else 4000
    needed = 6 + cell_count / cells_a_second + (5 if job.val else 0)
    return min(needed, 0.4 * job.seconds_left())


def _save_sample_sheet(folder: Path, crops: np.ndarray, samples: torch.Tensor, progress: float) -> None:
    """Write generated cells above a row of real ones, in a file named for the percentage of training that is done."""
    real_row = np.resize(crops[:_SHEET_COLUMNS], (_SHEET_COLUMNS, *crops.shape[1:]))
    sheet = cell_pictures.sheet(np.concatenate([samples.cpu().numpy(), real_row]), _SHEET_COLUMNS)
    _, png = cv2.imencode(".png", sheet)
    percent = int(generative.SAMPLE_SHEETS * progress) * 100 // generative.SAMPLE_SHEETS
    folder.mkdir(exist_ok=True)
    (folder / f"{percent:03}.png").write_bytes(png.tobytes())


def _calibrate(
    options: CellOptions, graph: bytes, cells: Cells, held_out: np.ndarray, threads: int
) -> tuple[Normals, bytes | None]:
    """What the model keeps of the normal cells, and its scorer's file. A GAN has no scorer.

    A held-out cell is scored against the cells of other images, as a new one will be.
    """
    crops = _with_mirror_images(cells.crops)
    outputs = in_batches(open_network(graph, threads), crops)
    features = outputs[0]
    codes = outputs[1] if len(outputs) > 1 else features
    # With fewer than three images, each cell counts as an image of its own.
    image_of_cell = cells.image if cells.image.max() >= 2 else np.arange(len(cells.crops))
    image_of_crop = np.resize(image_of_cell, len(crops))
    held_rows = np.flatnonzero(held_out)

    if options.task == "gan":
        was_trained_on = ~np.resize(held_out, len(crops))
        kept_rows = np.flatnonzero(was_trained_on)[:MOST_NORMALS]
        redrawn = outputs[2][held_rows]
        same_image = image_of_crop[held_rows, None] == image_of_crop[kept_rows]
        distances = np.where(same_image, np.inf, squared_distances(redrawn, features[kept_rows]))
        scores = gan_scores(features[held_rows], redrawn, distances)
        scorer = None
    else:
        kept_rows = np.arange(len(crops))[:MOST_NORMALS]
        scores, scorer = _cross_validate_scorer(options, features, image_of_crop % FOLDS, held_rows)
    normals = Normals(
        crops=to_grey_levels(crops[kept_rows]),
        features=features[kept_rows],
        codes=codes[kept_rows],
        held_crops=to_grey_levels(crops[held_rows[:MOST_HELD_CROPS]]),
        held_scores=scores.astype(np.float32),
        held_images=cells.image[held_rows],
        fingerprints=cells.fingerprints,
    )
    return normals, scorer


def _with_mirror_images(crops: np.ndarray) -> np.ndarray:
    """The crops, followed by their three mirror images if there are few."""
    if len(crops) >= _FEW_CELLS:
        return crops
    return np.concatenate([crops, crops[..., ::-1], crops[..., ::-1, :], crops[..., ::-1, ::-1]])


def _cross_validate_scorer(
    options: CellOptions, features: np.ndarray, folds: np.ndarray, held_rows: np.ndarray
) -> tuple[np.ndarray, bytes]:
    """Each held-out row's score from a scorer fitted on the other folds, and the file of one fitted on all rows."""
    names = [f"Code_{index}" for index in range(features.shape[1])]
    scores = np.zeros(len(held_rows))
    held_folds = folds[held_rows]
    for fold in np.unique(held_folds):
        scorer = fit_scorer(options.scorer, names, features[folds != fold], options.control_outliers)
        in_fold = held_folds == fold
        scores[in_fold] = scorer.score(features[held_rows[in_fold]])
    final = fit_scorer(options.scorer, names, features, options.control_outliers)
    return scores, final.to_bytes()
