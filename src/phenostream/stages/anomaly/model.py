"""A model of normal cells: a GAN, an autoencoder, or a scorer on a pretrained network's features."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from phenostream.data import archive
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.models.backends import open_network
from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.manifest import Manifest, check_names
from phenostream.models.network import Network, require_torch
from phenostream.models.runtime import network_of
from phenostream.stages.novelty import Scorer
from phenostream.stats.distances import squared_distances

DECODER, SCORER, NORMALS = "decoder.onnx", "scorer.safetensors", "normals.safetensors"
LARGEST_CELL = 400
"""Pixels. A larger image is taken for a field, and not for one cell."""
_BATCH = 128
_GREY_LEVELS = 24
"""To a standard deviation, in the crops that a model keeps."""


@dataclass(frozen=True)
class CellModelSpec(Manifest):
    TASKS: ClassVar = ("novelty", "autoencoder", "gan")
    FORMAT_VERSION: ClassVar = 1

    task: str
    channels: list[str]
    side: int
    size: int
    """A crop's side in the image, and at the network's input."""
    network: dict[str, Any] = field(default_factory=dict)
    pixel_size_um: float | None = None
    nuclei: str | None = None
    normal_classes: list[str] = field(default_factory=list)
    scorer: str | None = None
    control_outliers: float = 0.05
    cutoff: float = 0.0
    validation: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    credit: str = ""

    def check(self) -> None:
        check_names(self.channels)
        if not (8 <= self.size <= 256 and 4 <= self.side <= 4096 and np.isfinite(self.cutoff)):
            raise ValueError("a size or the cutoff is out of range")

    def pixels_of(self, given: Field) -> np.ndarray:
        if (pixels := given.taking(self.channels)) is None:
            raise InputError(given.mismatch(self.channels))
        return pixels

    def side_in(self, pixel_size_um: float | None) -> int:
        """A crop's side in an image of that spacing, in its pixels."""
        ratio = self.pixel_size_um / pixel_size_um if self.pixel_size_um and pixel_size_um else 1
        return int(np.clip(round(self.side * ratio), 4, 4096))


@dataclass(frozen=True)
class Normals:
    """What a model keeps of the cells that it learnt from, and of those that were held out from it."""

    crops: np.ndarray
    features: np.ndarray
    codes: np.ndarray
    held_crops: np.ndarray
    """The first few held-out cells."""
    held_scores: np.ndarray
    held_images: np.ndarray
    fingerprints: np.ndarray
    """Of the images that it learnt from. Their cells score low for that reason alone."""


def fingerprint(pixels: np.ndarray) -> int:
    """A number by which an image is known again."""
    return int.from_bytes(hashlib.sha256(np.ascontiguousarray(pixels).data).digest()[:7])


def to_grey_levels(crops: np.ndarray) -> np.ndarray:
    """Upright crops in 8 bits, as a model stores them."""
    return np.rint(crops * _GREY_LEVELS + 80).clip(0, 255).astype(np.uint8)


def from_grey_levels(crops: np.ndarray) -> np.ndarray:
    """Stored crops in standard deviations again."""
    return (crops.astype(np.float32) - 80) / _GREY_LEVELS


def cutoff_of(scores: np.ndarray, outliers: float) -> float:
    """A new normal cell lies above it with at most that chance, if there are enough scores to tell."""
    return float(np.sort(scores)[min(len(scores), int(np.ceil((len(scores) + 1) * (1 - outliers)))) - 1])


def in_batches(network: Network, crops: np.ndarray) -> list[np.ndarray]:
    """The network's outputs, each with a row for every crop."""
    batches = (network(crops[start : start + _BATCH]) for start in range(0, len(crops), _BATCH))
    return list(map(np.concatenate, zip(*batches, strict=True)))


def gan_scores(seen: np.ndarray, redrawn: np.ndarray, to_normals: np.ndarray) -> np.ndarray:
    """The paper's score: from the cell to its reconstruction, and from that to its nearest training cell."""
    return np.maximum(((seen - redrawn) ** 2).sum(1) + to_normals.min(1), 1e-6)


@dataclass(frozen=True)
class Scored:
    scores: np.ndarray
    codes: np.ndarray
    features: np.ndarray
    """What is compared with the normal cells' features."""


@dataclass(frozen=True)
class HeldOut:
    """The normal cells that a model did not learn from."""

    scores: np.ndarray
    images: np.ndarray
    """The number of each one's image."""
    cutoff: float


@dataclass(frozen=True)
class CellModel:
    """Its methods take crops from `tiling.crops.upright`."""

    model: Model
    spec: CellModelSpec
    _refined: dict[int, "HeldOut"] = field(default_factory=dict)

    @cached_property
    def normals(self) -> Normals:
        return Normals(**archive.unpack(self.model.files.get(NORMALS, b""))[1])

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer.from_bytes(self.model.files.get(SCORER, b""))

    @cached_property
    def _decoder(self) -> Network:
        return open_network(self.model.files[DECODER])

    @property
    def draws(self) -> bool:
        """Whether it can reconstruct a cell."""
        return DECODER in self.model.files

    def describe(self, crops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features by which cells are compared, and the codes from which they are drawn."""
        features, *more = in_batches(network_of(self.model), crops)
        return features, more[0] if more else features

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """(cell, channel, y, x), drawn from (cell, code)."""
        return in_batches(self._decoder, codes)[0]

    def score(self, crops: np.ndarray, refine: int = 0) -> Scored:
        """`refine` is the number of steps by which a GAN optimises each cell's code."""
        if self.spec.task != "gan":
            features, codes = self.describe(crops)
            return Scored(self._scorer.score(features), codes, features)
        network = _refiner(self.model, refine) if refine else network_of(self.model)
        seen, codes, redrawn = in_batches(network, crops)
        return Scored(gan_scores(seen, redrawn, squared_distances(redrawn, self.normals.features)), codes, redrawn)

    def nearest(self, features: np.ndarray) -> np.ndarray:
        """(cell, channel, y, x): the normal cell that is most like each of (cell, feature). It runs no network."""
        known = self.normals.features
        if self.spec.task != "gan":
            features, known = self._scorer.space.whiten(features), self._whitened
        return from_grey_levels(self.normals.crops[squared_distances(features, known).argmin(1)])

    @cached_property
    def _whitened(self) -> np.ndarray:
        return self._scorer.space.whiten(self.normals.features)

    def held_out(self, refine: int = 0) -> HeldOut:
        """Refining lowers scores, so with it the first few are scored again, once, for a cutoff of their own."""
        normals = self.normals
        if not refine:
            return HeldOut(normals.held_scores, normals.held_images, self.spec.cutoff)
        if refine not in self._refined:
            self._refined[refine] = self.refined_to(self.score(from_grey_levels(normals.held_crops), refine).scores)
        return self._refined[refine]

    def refined_to(self, scores: np.ndarray) -> HeldOut:
        """`held_out`, from the refined scores that it gave elsewhere. It runs no network."""
        return HeldOut(scores, self.normals.held_images[: len(scores)], cutoff_of(scores, self.spec.control_outliers))


def _refiner(model: Model, steps: int) -> Network:
    require_torch()
    from phenostream.models.networks.refinement import refiner

    return refiner(model, steps)


@kept_with_model
def load_cell_model(model: Model) -> CellModel:
    """Raises `InputError` if the model is not one of normal cells."""
    return CellModel(model, CellModelSpec.of(model))
