"""Simulated DIC movies of crawling cells that switch between a round and a spread form."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
import tifffile

from phenostream.data.errors import InputError

INTERVAL = 7.0
"""Seconds."""
_RADIUS = 5.0
"""Of a round cell, in µm."""


@dataclass(frozen=True)
class Behaviour:
    spreading: float
    """The share of the time that a cell is spread."""
    episode: float
    """The mean length of an episode, in seconds."""


CONDITIONS = {"mock": Behaviour(0.02, 40), "brief": Behaviour(0.35, 45), "lasting": Behaviour(0.45, 200)}


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray
    labels: np.ndarray
    """Cell i is i + 1, in every frame."""
    centres: np.ndarray
    spreading: np.ndarray


def relief(thickness: np.ndarray, angle: float) -> np.ndarray:
    """What DIC shows: the slope of the optical thickness along one direction."""
    across, down = (cv2.Sobel(thickness, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return across * np.float32(np.cos(angle)) + down * np.float32(np.sin(angle))


def simulate_movie(
    rng: np.random.Generator, behaviour: Behaviour, frames: int, side: int = 320, cells: int = 24, micron: float = 0.6
) -> Iterator[Frame]:
    radius, rows = _RADIUS / micron, int(np.ceil(cells**0.5))
    centres = (np.column_stack(np.divmod(rng.permutation(rows**2)[:cells], rows)) + 0.5) * side / rows
    heading, sizes = rng.uniform(0, 2 * np.pi, cells), radius * np.exp(rng.normal(0, 0.05, cells))
    spreading, lobes = rng.random(cells) < behaviour.spreading, rng.normal(size=(cells, 3, 2))
    leave = INTERVAL / behaviour.episode
    enter = leave * behaviour.spreading / (1 - behaviour.spreading)
    for _ in range(frames):
        thickness, labels = np.zeros((side, side), np.float32), np.zeros((side, side), np.uint16)
        for cell in range(cells):
            _draw(rng, thickness, labels, cell + 1, centres[cell], sizes[cell], lobes[cell], spreading[cell])
        pixels = 2000 + 700 * relief(thickness, 0.8) + 15 * rng.standard_normal((side, side), np.float32)
        yield Frame(pixels.clip(0, 4095).astype(np.uint16), labels, centres, spreading)

        spreading = spreading ^ (rng.random(cells) < np.where(spreading, leave, enter))
        lobes = 0.9 * lobes + 0.44 * rng.normal(size=lobes.shape)
        heading = heading + rng.normal(0, 0.5, cells)
        steps = np.where(spreading, 5, 12) * INTERVAL / 60 / micron
        apart = centres[:, None] - centres
        gaps = np.linalg.norm(apart, axis=2, keepdims=True) + 1e-9
        push = (apart / gaps * np.maximum(3.6 * radius - gaps, 0)).sum(1) / 4
        centres = centres + steps[:, None] * np.column_stack([np.cos(heading), np.sin(heading)]) + push
        centres = centres.clip(2.2 * radius, side - 2.2 * radius)


def _draw(
    rng: np.random.Generator,
    thickness: np.ndarray,
    labels: np.ndarray,
    label: int,
    centre: np.ndarray,
    radius: float,
    lobes: np.ndarray,
    spread: bool,
) -> None:
    left, top = np.maximum(centre - 2.1 * radius, 0).astype(int)
    window = np.s_[top : top + int(4.2 * radius) + 1, left : left + int(4.2 * radius) + 1]
    y, x = np.indices(thickness[window].shape) + np.array([top - centre[1], left - centre[0]])[:, None, None] + 0.5
    turns = np.arctan2(y, x)[..., None] * np.arange(2, 5)
    outline = 1 + (0.07 if spread else 0.03) * (np.cos(turns) @ lobes[:, 0] + np.sin(turns) @ lobes[:, 1])
    depth = 1 - (np.hypot(x, y) / (radius * (1.45 if spread else 1) * outline)) ** 2
    grains = cv2.GaussianBlur(rng.standard_normal(depth.shape, np.float32), (0, 0), radius / 9)
    height, grain = (0.2, 0.025) if spread else (0.5, 0.09)
    thickness[window] += radius * np.sqrt(depth.clip(0)) * (height + grain * grains / grains.std())
    labels[window][depth > 0] = label


def simulate_movies(
    folder: str | PathLike[str],
    seed: int = 0,
    donors: int = 4,
    frames: int = 80,
    conditions: dict[str, Behaviour] = CONDITIONS,
) -> None:
    """Write `movies`, one for each donor and condition, and `samples.csv`. The first condition is the control."""
    rng, lines = np.random.default_rng(seed), ["movie,donor,condition,control"]
    if Path(folder, "movies").exists() or Path(folder, "samples.csv").exists():
        raise InputError(f"{folder} already holds movies or a sample sheet; choose another folder")
    Path(folder, "movies").mkdir(parents=True)
    scales = {"PhysicalSizeX": 0.6, "PhysicalSizeY": 0.6, "TimeIncrement": INTERVAL, "TimeIncrementUnit": "s"}
    for donor in range(1, donors + 1):
        for index, (condition, behaviour) in enumerate(conditions.items()):
            name = f"simulated-{donor}-{condition}.ome.tif"
            movie = np.stack([frame.pixels for frame in simulate_movie(rng, behaviour, frames)])
            tifffile.imwrite(Path(folder, "movies", name), movie, metadata={"axes": "TYX", **scales})
            lines.append(f"{name},{donor},{condition},{'' if index else 'yes'}")
    Path(folder, "samples.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
