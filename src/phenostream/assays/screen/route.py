"""One field's way through the stages, and what is kept of it."""

import tempfile
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from phenostream.assays import Recipe
from phenostream.assays.screen import extras
from phenostream.assays.screen.measures import describe_population
from phenostream.data import archive
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.masks import mask_file
from phenostream.data.records import Outcome
from phenostream.files.fields import read_flat_field
from phenostream.models.bundle import Model, built_in
from phenostream.report.previews import make_previews
from phenostream.stages.artefacts import detect_around_artefacts
from phenostream.stages.detection import learned, watershed
from phenostream.stages.detection.detector import load_detector
from phenostream.stages.tiling import TiledField, tile_field


@dataclass(frozen=True)
class Measured:
    """Everything that the summary needs of a field, so that it never opens a user's file."""

    outcome: Outcome
    feature_names: tuple[str, ...]
    features: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    on_border: np.ndarray
    in_artefact: np.ndarray
    mask: np.ndarray
    """The bytes of the label image's TIFF file."""
    preview: np.ndarray
    """The bytes of a JPEG file; see `report.previews`."""
    preview_tops: np.ndarray
    classes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    class_confidence: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    """These two are from `--classifier`."""

    @property
    def usable(self) -> np.ndarray:
        """Which objects are whole cells, clear of artefacts."""
        return ~self.on_border & ~self.in_artefact

    @cached_property
    def profile_names(self) -> tuple[str, ...]:
        """The features that are scored: a model's codes if there are any, which come last."""
        return tuple(name for name in self.feature_names if name.startswith(extras.CODE)) or self.feature_names

    @property
    def profiles(self) -> np.ndarray:
        return self.features[:, len(self.feature_names) - len(self.profile_names) :]

    def to_bytes(self) -> bytes:
        return archive.pack_fields(self)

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


def tile(given: Field, recipe: Recipe) -> TiledField:
    extras.check_channels(given, recipe)
    return tile_field(given, recipe.settings.nuclei, flat_field(recipe))


def detector_of(recipe: Recipe) -> Model | None:
    """None for the threshold."""
    return recipe.models.get("detector") or (built_in("nuclei") if recipe.settings.detector == "nuclei" else None)


def detector_name(recipe: Recipe) -> str:
    own = recipe.models.get("detector")
    return f"the model {own.digest[:12]}" if own else str(recipe.settings.detector)


def measure(tiled: TiledField, recipe: Recipe) -> Measured:
    model = detector_of(recipe)
    segment = partial(learned.find_nuclei, load_detector(model)) if model else watershed.find_nuclei
    tiled, cells = detect_around_artefacts(tiled, segment)
    centres = (cells.boxes[:, :2] + cells.boxes[:, 2:]) / 2
    in_artefact = tiled.in_artefact(*centres.T)
    usable = ~cells.on_border & ~in_artefact
    exposures = [tiled.exposure(channel) for channel in range(len(tiled.channels))]
    background, light, noise = zip(*exposures, strict=True)
    count = len(cells.boxes)
    height, width = cells.labels.shape
    outcome = Outcome(
        status="ok" if count else "empty",
        reason="" if count else "no nuclei found",
        objects=count,
        whole_cells=int(np.count_nonzero(usable)),
        channels=tiled.channels,
        nuclei=tiled.channels[tiled.nuclei],
        width=width,
        height=height,
        z_planes=tiled.planes,
        pixel_size_um=tiled.pixel_size_um,
        nucleus_diameter=tiled.diameter,
        nucleus_brightness=tiled.brightness,
        coverage=np.count_nonzero(cells.labels) / cells.labels.size,
        focus=tiled.focus,
        saturation=max(tiled.saturation),
        artefact=float(tiled.artefacts.mean()),
        background=background,
        light=light,
        noise=noise,
        population=describe_population(tiled, cells, usable),
    )
    preview, tops = make_previews(tiled)
    names, features = cells.feature_names, cells.features
    if count and "features" in recipe.models:
        more, codes = extras.codes(tiled, cells, recipe.models["features"])
        names, features = names + more, np.hstack([features, codes])
    classes = (
        extras.classes(tiled, cells, recipe.models["classifier"]) if count and "classifier" in recipe.models else ()
    )
    return Measured(
        outcome,
        names,
        features,
        cells.boxes,
        cells.confidence,
        cells.on_border,
        in_artefact,
        archive.as_array(mask_file(cells.labels)),
        preview,
        tops,
        *classes,
    )
