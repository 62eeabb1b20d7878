"""Inputs for each assay, made anew from the real data so that no two fields are the same."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import specimens
import tifffile
from measure import DATA, PATTERN, PLATEMAP, trained
from PIL import Image

import phenostream
from phenostream.files.annotations import read_dataset
from phenostream.training.simulation.movies import CONDITIONS, simulate_movie


@dataclass(frozen=True)
class Workload:
    assay: str
    write: Callable
    """Takes a folder, a number of fields and a random generator."""
    usual: int
    """Fields in the small input. The large one has ten times as many."""
    models: Callable = dict
    settings: dict = field(default_factory=dict)
    sheet: dict = field(default_factory=dict)
    pattern: str | None = None


def plates(folder, count, rng):
    """Copies of the real plate's first two columns and its last, each turned or mirrored."""
    paths = [path for path in sorted((DATA / "plate" / "images").iterdir()) if path.stem[-2:] in ("01", "02", "12")]
    for copy in range(count // 12):
        (folder / f"plate{copy}").mkdir(parents=True)
        turns, flip, cut = rng.integers((4, 2, 8))
        for path in paths:
            Image.fromarray(np.rot90(np.asarray(Image.open(path)), turns)[:: 1 - 2 * flip][cut:]).save(
                folder / f"plate{copy}" / path.name
            )


@cache
def _real_images(name):
    return [example.read().pixels for example in read_dataset(DATA / name / "val").examples[:10]]


def mosaic(name, height, width, rng):
    """A real image, turned and tiled, as (channel, y, x)."""
    pixels = np.rot90(_real_images(name)[rng.integers(10)], rng.integers(4), (1, 2))
    tiled = np.tile(pixels, (1, 2 + height // pixels.shape[1], 2 + width // pixels.shape[2]))
    return tiled[:, rng.integers(50) :, rng.integers(50) :][:, :height, :width]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"photometric": "rgb"} if len(pixels) == 3 else {"ome": True, "metadata": {"axes": "CYX"}}
    tifffile.imwrite(path, np.moveaxis(pixels, 0, -1) if len(pixels) == 3 else pixels, **options)


def mosaics(name, height, width):
    return lambda folder, count, rng: [
        save(folder / f"{n}.tif", mosaic(name, height, width, rng)) for n in range(count)
    ]


def micrographs(folder, count, rng):
    every = list(specimens.specimens().values())
    for number, index in enumerate(np.resize(rng.permutation(len(every)), count)):
        specimens.micrograph(folder / f"{number}.jpg", every[index], rng)


def movie(folder, count, rng):
    folder.mkdir(parents=True)
    for number, frame in enumerate(simulate_movie(rng, CONDITIONS["brief"], count, side=1024, cells=40, micron=0.208)):
        tifffile.imwrite(folder / f"t{number}.tif", frame.pixels)


def detector(name):
    return trained(name, lambda out: phenostream.train_detector(DATA / name / "train", out, val=DATA / name / "val"))


def autoencoder():
    return trained("mitosis-autoencoder", lambda out: phenostream.train_autoencoder(DATA / "mitosis" / "train", out))


WORKLOADS = {
    each.assay: each
    for each in (
        Workload("screen", plates, 12, settings={"nuclei": "2"}, sheet={"platemap": PLATEMAP}, pattern=PATTERN),
        Workload("detect", mosaics("blood", 800, 800), 12, lambda: {"model": detector("blood")}),
        Workload(
            "fitness",
            mosaics("worms", 819, 1024),
            8,
            lambda: {"model": detector("worms")},
            {"focal": "fluorescent", "masks": True},
        ),
        Workload("identify", micrographs, 4, lambda: {"model": specimens.model()}),
        Workload("score", mosaics("nuclei", 640, 640), 6, lambda: {"model": autoencoder(), "detector": "nuclei"}),
        Workload("dynamics", movie, 10, settings={"interval": 7, "pixel_size": 0.208, "cell_size": 11}),
    )
}
