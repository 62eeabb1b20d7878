"""Simulated plates, for the demo and the tests. They show how the software works, not how well."""

import csv
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile

from phenostream.data.errors import InputError
from phenostream.data.wells import well_name

EC50 = 10.0
DOSES = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
"""Both in nM, of the compound that moves the reporter into the nucleus."""
_ROWS = 4
_PIXEL_SIZE_UM = 0.8
_BACKGROUND = 40
_CAMERA_OFFSET = 100
_READ_NOISE = 3
_WHITE = 4095
"""These four are in counts."""


@dataclass(frozen=True)
class Phenotype:
    cells: int = 70
    """The mean number in a field."""
    translocation: float = 0.0
    """From 0, with the reporter in the cytoplasm, to 1, with it in the nucleus."""
    enlarged: float = 0.0
    """The share of cells with a nucleus of twice the area."""


class _Column(NamedTuple):
    control: str
    treatment: str
    dose: str
    phenotype: Phenotype


def simulate_field(
    rng: np.random.Generator, phenotype: Phenotype, size: int = 320, diameter: float = 16
) -> tuple[np.ndarray, np.ndarray]:
    """A field (2, size, size) of DNA and reporter in 12-bit counts, and its nuclei's true labels (size, size).

    `diameter` is that of a typical nucleus, in pixels. The field has vignetting and noise.
    """
    dna, reporter, labels = _draw_cells(rng, phenotype, size, diameter)
    planes = [_photograph(rng, dna, diameter), _photograph(rng, reporter, diameter)]
    return np.clip(planes, 0, _WHITE).round().astype(np.uint16), labels


def _draw_cells(
    rng: np.random.Generator, phenotype: Phenotype, size: int, diameter: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The DNA, the reporter and the labels of elliptical cells, each near its own place on a grid."""
    dna = np.zeros((size, size), np.float32)
    reporter = np.zeros((size, size), np.float32)
    labels = np.zeros((size, size), np.int32)
    grid_side = int(size / (2.0 * diameter))
    places = rng.permutation(grid_side**2)
    cell_count = rng.poisson(phenotype.cells)
    staining, expression, growth = rng.lognormal(0, (0.04, 0.04, 0.01))

    nuclei = []
    for place in places[:cell_count]:
        grid_point = (np.array(divmod(place, grid_side)) + 0.5) * size / grid_side
        centre = tuple(grid_point + rng.uniform(-0.3, 0.3, 2) * diameter)
        width = diameter * growth * rng.lognormal(0, 0.07)
        if rng.random() < phenotype.enlarged:
            width *= 2**0.5
        stretch = rng.uniform(1, 1.2)
        angle = rng.uniform(0, 180)
        level = 600 * expression * rng.lognormal(0, 0.3)
        translocation = phenotype.translocation + rng.normal(0, 0.04)
        body = (centre, (2.2 * width * stretch, 1.8 * width / stretch), angle)
        nucleus = (centre, (width * stretch, width / stretch), angle)
        cv2.ellipse(reporter, body, level * (1 - 0.75 * translocation), cv2.FILLED)
        nuclei.append((nucleus, level * (0.4 + 1.8 * translocation)))

    # The nuclei come last, so that no neighbour's body covers one.
    for label, (nucleus, level) in enumerate(nuclei, 1):
        cv2.ellipse(labels, nucleus, label, cv2.FILLED)
        cv2.ellipse(reporter, nucleus, level, cv2.FILLED)
        cv2.ellipse(dna, nucleus, 1100 * staining * rng.lognormal(0, 0.15), cv2.FILLED)
    return dna, reporter, labels


def _photograph(rng: np.random.Generator, plane: np.ndarray, diameter: float) -> np.ndarray:
    """Add texture, blur, background, vignetting, and the camera's offset and noise."""
    size = len(plane)
    grain = cv2.GaussianBlur(rng.standard_normal(plane.shape, np.float32), (0, 0), diameter / 12)
    textured = plane * (1 + 0.12 * grain / grain.std())
    blurred = cv2.GaussianBlur(textured, (0, 0), diameter / 18)
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    vignetting = 1 - 0.12 * (x**2 + y**2)
    photons = (blurred + _BACKGROUND) * vignetting
    noise = np.sqrt(np.abs(photons) + _READ_NOISE**2) * rng.standard_normal(plane.shape, np.float32)
    return _CAMERA_OFFSET + photons + noise


def simulate(folder: str | PathLike[str], seed: int = 0) -> None:
    """Write a simulated plate of 48 wells to `folder/images`, and its map to `folder/platemap.csv`."""
    folder = Path(folder)
    images = folder / "images"
    platemap = folder / "platemap.csv"
    if images.exists() or platemap.exists():
        raise InputError(f"{folder} already holds images or a plate map; choose another folder")
    images.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    records = [("well", "control", "treatment", "dose (nM)")]
    for row in range(_ROWS):
        for number, column in enumerate(_plate_columns()):
            well = well_name(row, number)
            records.append((well, column.control, column.treatment, column.dose))
            pixels, _ = simulate_field(rng, column.phenotype)
            _write_field(images / f"Simulated_{well}_s1.ome.tif", pixels)
    with platemap.open("w", newline="") as file:
        csv.writer(file).writerows(records)


def _plate_columns() -> list[_Column]:
    negative = _Column("negative", "DMSO", "", Phenotype())
    dose_series = [
        _Column("", "translocator", f"{dose:g}", Phenotype(translocation=dose / (dose + EC50))) for dose in DOSES
    ]
    return [
        negative,
        negative,
        *dose_series,
        _Column("", "inactive", "100", Phenotype()),
        _Column("", "growth arrest", "100", Phenotype(cells=35, enlarged=0.6)),
        _Column("positive", "positive control", "", Phenotype(translocation=1)),
    ]


def _write_field(path: Path, pixels: np.ndarray) -> None:
    metadata = {
        "axes": "CYX",
        "Channel": {"Name": ["DAPI", "GFP"]},
        "PhysicalSizeX": _PIXEL_SIZE_UM,
        "PhysicalSizeY": _PIXEL_SIZE_UM,
    }
    tifffile.imwrite(path, pixels, metadata=metadata)
