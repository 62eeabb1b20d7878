"""One field's way through the stages, and what is kept of it."""

import io
import tempfile
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import tifffile

from phenostream import archive
from phenostream.assays import Recipe
from phenostream.detection import detect_cells
from phenostream.errors import InputError
from phenostream.images.field import Field
from phenostream.images.sources import read_flat_field
from phenostream.models.bundle import Model
from phenostream.records import Outcome
from phenostream.report.previews import make_previews
from phenostream.tiling import TiledField, tile_field


@dataclass(frozen=True)
class Measured:
    """Everything that the summary needs of a field, so that it never opens a user's file."""

    outcome: Outcome
    feature_names: tuple[str, ...]
    features: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    on_border: np.ndarray
    mask: np.ndarray
    """The bytes of the label image's TIFF file."""
    preview: np.ndarray
    """The bytes of a JPEG file; see `report.previews`."""
    preview_tops: np.ndarray

    def to_bytes(self) -> bytes:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return archive.pack({"outcome": asdict(self.outcome), "feature_names": self.feature_names}, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Measured":
        description, arrays = archive.unpack(data)
        return cls(Outcome.from_dict(description["outcome"]), tuple(description["feature_names"]), **arrays)


@lru_cache(maxsize=4)
def _gains(flat_field: Model, axes: str | None) -> np.ndarray:
    if flat_field.task != "flat-field":
        raise InputError(f"--flat-field is a {flat_field.task}, not an image")
    with tempfile.TemporaryDirectory() as folder:
        flat_field.save(Path(folder))
        return read_flat_field(Path(folder, *flat_field.files), axes)


def flat_field(recipe: Recipe) -> np.ndarray | None:
    return _gains(recipe.models["flat_field"], recipe.settings.axes) if "flat_field" in recipe.models else None


def tile(field: Field, recipe: Recipe) -> TiledField:
    return tile_field(field, recipe.settings.nuclei, flat_field(recipe))


def measure_tiled(tiled: TiledField) -> Measured:
    cells = detect_cells(tiled)
    count = len(cells.boxes)
    height, width = cells.labels.shape
    outcome = Outcome(
        status="ok" if count else "empty",
        reason="" if count else "no nuclei found",
        objects=count,
        whole_cells=int(np.count_nonzero(~cells.on_border)),
        channels=tiled.channels,
        nuclei=tiled.channels[tiled.nuclei],
        width=width,
        height=height,
        z_planes=tiled.planes,
        pixel_size_um=tiled.pixel_size_um,
        nucleus_diameter=tiled.diameter,
        coverage=np.count_nonzero(cells.labels) / cells.labels.size,
        focus=tiled.focus,
        saturation=max(tiled.saturation),
    )
    mask = io.BytesIO()
    labels = cells.labels.astype(np.uint16) if count < 2**16 else cells.labels.view(np.uint32)
    tifffile.imwrite(mask, labels, compression="zlib", compressionargs={"level": 1}, metadata=None, maxworkers=1)
    preview, tops = make_previews(tiled)
    return Measured(
        outcome,
        cells.feature_names,
        cells.features,
        cells.boxes,
        cells.confidence,
        cells.on_border,
        archive.as_array(mask.getvalue()),
        preview,
        tops,
    )
