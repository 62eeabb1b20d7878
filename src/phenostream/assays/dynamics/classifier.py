"""A run's fitted classifier, as a model that later runs can apply."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.models.manifest import Manifest
from phenostream.stats.votes import NaiveBayes

SCORER = "scorer.safetensors"


@dataclass(frozen=True)
class DynamicsClassifier(Manifest):
    TASKS: ClassVar = ("dynamics-classifier",)
    FORMAT_VERSION: ClassVar = 1

    detector: str
    """Its digest."""
    cell_size: float | None
    """In µm."""
    interval: float
    """Seconds between frames."""
    control: str
    """The control condition's name."""
    voters: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Naive Bayes classifiers, by what they judge."""
    validation: dict[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        for voter in self.voters.values():
            NaiveBayes(**voter)

    def check_model(self, detector: Model | None) -> None:
        """Raises `InputError` unless it was fitted on that detector's outlines."""
        if detector and detector.digest != self.detector:
            raise InputError(
                "--classifier was fitted on another model's outlines; give the same --model, or fit it again"
            )
