"""A trained classifier."""

from dataclasses import dataclass

import numpy as np

from phenostream.data.objects import Objects
from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.runtime import network_of
from phenostream.stages.classification.head import Head
from phenostream.stages.classification.measured import select_features
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import FEWEST_TO_STOP, Evidence, Rules

HEAD = "head.safetensors"
_BETWEEN_LOOKS = 2


@dataclass(frozen=True)
class Classifier:
    model: Model
    spec: ClassifierSpec
    rules: Rules
    head: Head

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        """(patch, feature), from (patch, channel, y, x) in the file's counts."""
        return network_of(self.model)(pixels)[0]

    def weigh(self, embeddings: np.ndarray, focus: np.ndarray) -> Evidence:
        """From (patch, feature) embeddings, and each patch's focus."""
        return Evidence(self.head.scores(embeddings), self.head.strangeness(embeddings), focus)

    def weigh_measured(self, channels: list[str], names: list[str], features: np.ndarray) -> Evidence:
        """`features` is (cell, name), measured in images that call the model's channels `channels`."""
        chosen = select_features(self.spec, channels, names, features)
        return self.weigh(chosen, np.ones(len(chosen), np.float32))

    def read(self, patches: Objects, whole: bool = False) -> Evidence:
        """The patches that are not blank, in order, until the verdict is settled; or with `whole`, all of them."""
        rows = np.flatnonzero(~patches["blank"])
        evidence = Evidence.none(len(self.spec.classes))
        done = 0
        while done < len(rows) and (whole or not self.rules.is_settled(evidence, len(rows) - done)):
            step = max(_BETWEEN_LOOKS, done // 16 * 2)
            some = rows[done : len(rows) if whole else max(FEWEST_TO_STOP, done + step)]
            more = self.weigh(self.embed(patches["pixels"][some]), patches["focus"][some])
            evidence = Evidence.joined([evidence, more])
            done += len(some)
        return evidence


@kept_with_model
def load_classifier(model: Model) -> Classifier:
    """Raises `InputError` if the model is no classifier."""
    spec = ClassifierSpec.of(model)
    if not spec.features:  # So that the first specimen waits for nothing.
        network_of(model)(np.zeros((1, len(spec.channels), spec.size, spec.size), np.uint8))
    return Classifier(model, spec, Rules(**spec.rules), Head.from_bytes(model.files.get(HEAD, b"")))
