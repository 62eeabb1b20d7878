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
"""Between frames, in seconds."""
_PIXEL_SIZE_UM = 0.6
_RADIUS_UM = 5.0
"""Of a round cell."""
_ROUND_SPEED = 12
_SPREAD_SPEED = 5
"""Both in µm a minute."""
_SHEAR_ANGLE = 0.8
"""The direction along which DIC shows slopes, in radians."""
_HARMONICS = np.arange(2, 5)
"""An outline is a circle with waves of two, three and four lobes."""
_WHITE = 4095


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
    """(y, x) in 12-bit counts."""
    labels: np.ndarray
    """(y, x). Cell i has the label i + 1, in every frame."""
    centres: np.ndarray
    """(cell, 2), as x and y in pixels."""
    spreading: np.ndarray
    """Whether each cell is spread."""


def relief(thickness: np.ndarray, angle: float) -> np.ndarray:
    """What DIC shows: the slope of the optical thickness (y, x) towards `angle`, in radians from the x axis."""
    slope_x = cv2.Sobel(thickness, -1, dx=1, dy=0, scale=1 / 8)
    slope_y = cv2.Sobel(thickness, -1, dx=0, dy=1, scale=1 / 8)
    return slope_x * np.float32(np.cos(angle)) + slope_y * np.float32(np.sin(angle))


def simulate_movie(
    rng: np.random.Generator,
    behaviour: Behaviour,
    frames: int,
    side: int = 320,
    cells: int = 24,
    micron: float = _PIXEL_SIZE_UM,
) -> Iterator[Frame]:
    """Square frames of `side` pixels, `INTERVAL` apart, with their ground truth. `micron` is the pixel size in µm."""
    radius = _RADIUS_UM / micron
    grid_side = int(np.ceil(cells**0.5))
    grid_places = rng.permutation(grid_side**2)[:cells]
    centres = (np.column_stack(np.divmod(grid_places, grid_side)) + 0.5) * side / grid_side
    headings = rng.uniform(0, 2 * np.pi, cells)
    radii = radius * np.exp(rng.normal(0, 0.05, cells))
    spreading = rng.random(cells) < behaviour.spreading
    lobes = rng.normal(size=(cells, len(_HARMONICS), 2))
    chance_to_round = INTERVAL / behaviour.episode
    chance_to_spread = chance_to_round * behaviour.spreading / (1 - behaviour.spreading)
    for _ in range(frames):
        thickness = np.zeros((side, side), np.float32)
        labels = np.zeros((side, side), np.uint16)
        for cell in range(cells):
            _draw_cell(rng, thickness, labels, cell + 1, centres[cell], radii[cell], lobes[cell], spreading[cell])
        noise = 15 * rng.standard_normal((side, side), np.float32)
        pixels = 2000 + 700 * relief(thickness, _SHEAR_ANGLE) + noise
        yield Frame(pixels.clip(0, _WHITE).astype(np.uint16), labels, centres, spreading)

        switches = rng.random(cells) < np.where(spreading, chance_to_round, chance_to_spread)
        spreading = spreading ^ switches
        lobes = 0.9 * lobes + 0.44 * rng.normal(size=lobes.shape)
        headings = headings + rng.normal(0, 0.5, cells)
        step_lengths = np.where(spreading, _SPREAD_SPEED, _ROUND_SPEED) * INTERVAL / 60 / micron
        directions = np.column_stack([np.cos(headings), np.sin(headings)])
        centres = centres + step_lengths[:, None] * directions + _repulsion(centres, radius)
        margin = 2.2 * radius
        centres = centres.clip(margin, side - margin)


def _repulsion(centres: np.ndarray, radius: float) -> np.ndarray:
    """How far each cell is pushed in x and y by neighbours that are too close, in pixels."""
    offsets = centres[:, None] - centres
    distances = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9
    too_close_by = np.maximum(3.6 * radius - distances, 0)
    return (offsets / distances * too_close_by).sum(1) / 4


def _draw_cell(
    rng: np.random.Generator,
    thickness: np.ndarray,
    labels: np.ndarray,
    label: int,
    centre: np.ndarray,
    radius: float,
    lobes: np.ndarray,
    is_spread: bool,
) -> None:
    """Add a grainy dome to `thickness`, and its footprint to `labels`. A spread cell is wider, flatter and smoother."""
    waviness = 0.07 if is_spread else 0.03
    widening = 1.45 if is_spread else 1
    height = 0.2 if is_spread else 0.5
    graininess = 0.025 if is_spread else 0.09

    left, top = np.maximum(centre - 2.1 * radius, 0).astype(int)
    window_side = int(4.2 * radius) + 1
    window = np.s_[top : top + window_side, left : left + window_side]
    rows, columns = np.indices(thickness[window].shape)
    x = columns + (left - centre[0]) + 0.5
    y = rows + (top - centre[1]) + 0.5

    phases = np.arctan2(y, x)[..., None] * _HARMONICS
    waves = np.cos(phases) @ lobes[:, 0] + np.sin(phases) @ lobes[:, 1]
    outline = radius * widening * (1 + waviness * waves)
    depth = 1 - (np.hypot(x, y) / outline) ** 2
    grain = cv2.GaussianBlur(rng.standard_normal(depth.shape, np.float32), (0, 0), radius / 9)
    dome = radius * np.sqrt(depth.clip(0))
    thickness[window] += dome * (height + graininess * grain / grain.std())
    labels[window][depth > 0] = label


def simulate_movies(
    folder: str | PathLike[str],
    seed: int = 0,
    donors: int = 4,
    frames: int = 80,
    conditions: dict[str, Behaviour] = CONDITIONS,
) -> None:
    """Write `movies`, one for each donor and condition, and `samples.csv`. The first condition is the control."""
    movies = Path(folder, "movies")
    sample_sheet = Path(folder, "samples.csv")
    if movies.exists() or sample_sheet.exists():
        raise InputError(f"{folder} already holds movies or a sample sheet; choose another folder")
    movies.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    lines = ["movie,donor,condition,control"]
    for donor in range(1, donors + 1):
        for index, (condition, behaviour) in enumerate(conditions.items()):
            name = f"simulated-{donor}-{condition}.ome.tif"
            _write_movie(movies / name, simulate_movie(rng, behaviour, frames))
            control = "yes" if index == 0 else ""
            lines.append(f"{name},{donor},{condition},{control}")
    sample_sheet.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _write_movie(path: Path, frames: Iterator[Frame]) -> None:
    metadata = {
        "axes": "TYX",
        "PhysicalSizeX": _PIXEL_SIZE_UM,
        "PhysicalSizeY": _PIXEL_SIZE_UM,
        "TimeIncrement": INTERVAL,
        "TimeIncrementUnit": "s",
    }
    tifffile.imwrite(path, np.stack([frame.pixels for frame in frames]), metadata=metadata)
