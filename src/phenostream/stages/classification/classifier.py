"""A trained classifier."""

from dataclasses import dataclass

import numpy as np

from phenostream.models.bundle import Model, kept_with_model
from phenostream.models.runtime import network_of
from phenostream.stages.classification.head import Head
from phenostream.stages.classification.measured import select_features
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import FEWEST_TO_STOP, Evidence, Rules
from phenostream.stages.tiling.patches import Patches

HEAD = "head.safetensors"
_BETWEEN_LOOKS = 2


@dataclass(frozen=True)
class Classifier:
    model: Model
    spec: ClassifierSpec
    rules: Rules
    head: Head

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        return network_of(self.model)(pixels)[0]

    def weigh(self, embeddings: np.ndarray, focus: np.ndarray) -> Evidence:
        return Evidence(self.head.scores(embeddings), self.head.strangeness(embeddings), focus)

    def weigh_measured(self, channels: list[str], names: list[str], features: np.ndarray) -> Evidence:
        """`features` is (cell, name), measured in images that call the model's channels `channels`."""
        chosen = select_features(self.spec, channels, names, features)
        return self.weigh(chosen, np.ones(len(chosen), np.float32))

    def read(self, patches: Patches, whole: bool = False) -> Evidence:
        """The patches that are not blank, in order, until the verdict is settled; or with `whole`, all of them."""
        rows = np.flatnonzero(~patches.blank)
        evidence = Evidence.none(len(self.spec.classes))
        while (read := len(evidence.focus)) < len(rows):
            if not whole and self.rules.is_settled(evidence, len(rows) - read):
                break
            some = rows[read : len(rows) if whole else max(FEWEST_TO_STOP, read + max(_BETWEEN_LOOKS, read // 16 * 2))]
            evidence = Evidence.joined([evidence, self.weigh(self.embed(patches.pixels[some]), patches.focus[some])])
        return evidence


@kept_with_model
def load_classifier(model: Model) -> Classifier:
    spec = ClassifierSpec.of(model)
    if not spec.features:  # So that the first specimen waits for nothing.
        network_of(model)(np.zeros((1, len(spec.channels), spec.size, spec.size), np.uint8))
    return Classifier(model, spec, Rules(**spec.rules), Head.from_bytes(model.files.get(HEAD, b"")))
