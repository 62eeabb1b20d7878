"""What a classifier's manifest says."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from phenostream.data.channels import COLOURS
from phenostream.models.manifest import Manifest, check_names
from phenostream.stages.classification.verdict import Rules


@dataclass(frozen=True)
class ClassifierSpec(Manifest):
    TASKS: ClassVar = ("classifier",)
    FORMAT_VERSION: ClassVar = 1

    recipe: str
    """`dino`, `paper`, or `svm`, which takes measured features and not pixels."""
    classes: list[str]
    channels: list[str]
    patch: int
    size: int
    """A patch's side in the picture, and at the network's input."""
    crop: int | None = None
    """The side of the training pictures, if each was one patch."""
    pixel_size_um: float | None = None
    nuclei: str | None = None
    features: list[str] = field(default_factory=list)
    """These two are for `svm`."""
    network: dict[str, Any] = field(default_factory=dict)
    rules: dict[str, Any] = field(default_factory=dict)
    validation: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    credit: str = ""

    @property
    def is_colour(self) -> bool:
        return self.channels == COLOURS

    def check(self) -> None:
        check_names(self.classes, self.channels)
        if not (8 <= self.size <= 1024 and 8 <= self.patch <= 16_384 and 0 < (self.crop or 1) <= self.patch):
            raise ValueError("a size is out of range")
        Rules(**self.rules).check(len(self.classes))
