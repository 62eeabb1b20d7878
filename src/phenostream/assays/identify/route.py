"""One picture's way through tiling and classification."""

from dataclasses import dataclass, replace

import numpy as np

from phenostream.assays import Recipe
from phenostream.data import archive
from phenostream.data.channels import COLOURS
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.records import Outcome, Stored
from phenostream.files.fields import check_axes
from phenostream.report import overlays
from phenostream.stages.classification.classifier import load_classifier
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import Evidence
from phenostream.stages.tiling.levels import measure_levels
from phenostream.stages.tiling.patches import Patches, cut_patches

_SIDE = 960
_SAME_MAGNIFICATION = 1.3


@dataclass(frozen=True)
class Settings:
    specimen: str = "image"
    all_patches: bool = False
    axes: str | None = None

    @property
    def for_fields(self) -> tuple:
        return "identify", self.all_patches

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", check_axes(self.axes))
        if self.specimen not in ("image", "folder"):
            raise InputError(f"--specimen {self.specimen} is not image or folder")


@dataclass(frozen=True)
class Cut(Patches, Stored):
    mismatch: str
    """Why the model cannot take this picture."""
    picture: np.ndarray
    """A small JPEG's bytes."""


@dataclass(frozen=True)
class Votes(Evidence, Stored):
    """The evidence is of the first patches that are not blank. The others were not read."""

    mismatch: str
    boxes: np.ndarray
    blank: np.ndarray
    picture: np.ndarray


def patch_sizes(recipe: Recipe) -> tuple[int, int]:
    spec = ClassifierSpec.of(recipe.models["model"])
    return spec.patch, spec.size


def cut(field: Field, recipe: Recipe) -> Cut:
    spec, (height, width) = ClassifierSpec.of(recipe.models["model"]), field.shape
    outcome = Outcome("ok", width=width, height=height, z_planes=field.planes, pixel_size_um=field.pixel_size_um)
    pixels, mismatch = field.taking(spec.channels), ""
    sizes = field.pixel_size_um or 0, spec.pixel_size_um or 0
    if pixels is None:
        pixels, mismatch = field.pixels[:1], field.mismatch(spec.channels)
    elif all(sizes) and max(sizes) > _SAME_MAGNIFICATION * min(sizes):
        mismatch = f"its pixels are {sizes[0]:.3g} µm, and the model's {sizes[1]:.3g}"
    patches = cut_patches(replace(field, pixels=pixels), spec.patch, spec.size)
    is_colour = [channel.name for channel in field.channels] == COLOURS
    shown = field.pixels[:, :: (step := 1 + max(field.pixels.shape) // _SIDE), ::step]
    picture = overlays.jpeg(overlays.picture(shown, measure_levels(shown[:, ::2, ::2], is_colour), is_colour, 1))
    return Cut(**vars(patches), outcome=outcome, mismatch=mismatch, picture=archive.as_array(picture))


def vote(given: Cut, recipe: Recipe) -> Votes:
    usable = replace(given, blank=given.blank | bool(given.mismatch))
    evidence = load_classifier(recipe.models["model"]).read(usable, recipe.settings.all_patches)
    outcome = replace(given.outcome, objects=len(given.boxes))
    if len(evidence.focus):
        outcome = replace(outcome, focus=float(np.median(evidence.focus)))
    kept = {name: getattr(given, name) for name in ("mismatch", "boxes", "blank", "picture")}
    return Votes(**vars(evidence), outcome=outcome, **kept)
