"""Simulated plates, for the demo and the tests. They show how the software works, not how well."""

import csv
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
import tifffile

from phenostream.data.errors import InputError
from phenostream.data.wells import well_name

EC50 = 10.0
DOSES = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)


@dataclass(frozen=True)
class Phenotype:
    cells: int = 70
    translocation: float = 0.0
    """From 0, with the reporter in the cytoplasm, to 1, with it in the nucleus."""
    enlarged: float = 0.0
    """The share of cells with a nucleus of twice the area."""


def simulate_field(
    rng: np.random.Generator, phenotype: Phenotype, size: int = 320, diameter: float = 16
) -> tuple[np.ndarray, np.ndarray]:
    """(DNA and reporter, y, x) in 12-bit counts, with vignetting and noise, and the nuclei's true labels."""
    labels = np.zeros((size, size), np.int32)
    dna, reporter = np.zeros((2, size, size), np.float32)
    pitch = 2.0 * diameter
    across = int(size / pitch)
    places = rng.permutation(across**2)[: rng.poisson(phenotype.cells)]
    staining, expression, growth = rng.lognormal(0, (0.04, 0.04, 0.01))
    nuclei = []
    for place in places:
        centre = (np.array(divmod(place, across)) + 0.5) * size / across + rng.uniform(-0.3, 0.3, 2) * diameter
        width = diameter * growth * rng.lognormal(0, 0.07) * (2**0.5 if rng.random() < phenotype.enlarged else 1)
        stretch, angle = rng.uniform(1, 1.2), rng.uniform(0, 180)
        level, moved = 600 * expression * rng.lognormal(0, 0.3), phenotype.translocation + rng.normal(0, 0.04)
        body = (tuple(centre), (2.2 * width * stretch, 1.8 * width / stretch), angle)
        cv2.ellipse(reporter, body, level * (1 - 0.75 * moved), -1)
        nuclei.append(((tuple(centre), (width * stretch, width / stretch), angle), level * (0.4 + 1.8 * moved)))
    for label, (shape, level) in enumerate(nuclei, 1):
        cv2.ellipse(labels, shape, label, -1)
        cv2.ellipse(reporter, shape, level, -1)
        cv2.ellipse(dna, shape, 1100 * staining * rng.lognormal(0, 0.15), -1)

    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    light = 1 - 0.12 * (x**2 + y**2)
    planes = []
    for plane in (dna, reporter):
        grain = cv2.GaussianBlur(rng.standard_normal((size, size), np.float32), (0, 0), diameter / 12)
        photons = (cv2.GaussianBlur(plane * (1 + 0.12 * grain / grain.std()), (0, 0), diameter / 18) + 40) * light
        planes.append(100 + photons + np.sqrt(np.abs(photons) + 9) * rng.standard_normal((size, size), np.float32))
    return np.clip(planes, 0, 4095).round().astype(np.uint16), labels


def simulate(folder: str | PathLike[str], seed: int = 0) -> None:
    """Write a simulated plate of 48 wells to `folder/images`, and its map to `folder/platemap.csv`."""
    folder = Path(folder)
    if (folder / "images").exists() or (folder / "platemap.csv").exists():
        raise InputError(f"{folder} already holds images or a plate map; choose another folder")
    (folder / "images").mkdir(parents=True)
    rng = np.random.default_rng(seed)
    columns = [
        *[("negative", "DMSO", "", Phenotype())] * 2,
        *(("", "translocator", f"{dose:g}", Phenotype(translocation=dose / (dose + EC50))) for dose in DOSES),
        ("", "inactive", "100", Phenotype()),
        ("", "growth arrest", "100", Phenotype(cells=35, enlarged=0.6)),
        ("positive", "positive control", "", Phenotype(translocation=1)),
    ]
    rows = [("well", "control", "treatment", "dose (nM)")]
    for row in range(4):
        for column, (control, treatment, dose, phenotype) in enumerate(columns):
            rows.append((well := well_name(row, column), control, treatment, dose))
            metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}, "PhysicalSizeX": 0.8, "PhysicalSizeY": 0.8}
            pixels = simulate_field(rng, phenotype)[0]
            tifffile.imwrite(folder / "images" / f"Simulated_{well}_s1.ome.tif", pixels, metadata=metadata)
    with (folder / "platemap.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
