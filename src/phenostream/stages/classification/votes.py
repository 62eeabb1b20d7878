"""Each patch's vote for a class."""

from dataclasses import replace

import numpy as np

from phenostream.data.objects import Objects
from phenostream.models.bundle import Model, ModelName, load_model
from phenostream.stages.classification.classifier import load_classifier
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import Evidence, Rules


def vote(patches: Objects, model: Model | ModelName, all_patches: bool = False) -> Objects:
    """Patches from `cut_patches`, with their votes in place of their pixels: see `with_votes`.

    Reading stops once the rest could hardly change the specimen's verdict, unless `all_patches`.
    """
    classifier = load_classifier(load_model(model))
    return with_votes(patches.without_columns("pixels"), classifier.read(patches, all_patches), classifier.spec)


def with_votes(patches: Objects, evidence: Evidence, spec: ClassifierSpec) -> Objects:
    """`evidence` is of the first patches that are not blank.

    The column `state` is `voted`, `unfamiliar`, `unread` or `blank`, and only a patch that voted has a class and a
    confidence. `scores`, as (patch, class), and `strangeness` are NaN for a patch that was not read.
    """
    rules = Rules(**spec.rules)
    read = np.flatnonzero(~patches["blank"])[: len(evidence.scores)]

    def for_all_patches(values: np.ndarray) -> np.ndarray:
        column = np.full((len(patches), *values.shape[1:]), np.nan, values.dtype)
        column[read] = values
        return column

    states = np.where(patches["blank"], "blank", "unread").astype(object)
    states[read] = np.where(evidence.strangeness > rules.strange_patch, "unfamiliar", "voted")
    voted = states == "voted"
    scores = for_all_patches(evidence.scores)
    probabilities = rules.probabilities(rules.ballots(evidence.scores), np.ones(len(read)))
    confidence = np.where(voted, for_all_patches(probabilities.max(1)), np.nan)
    classes = np.where(voted, scores.argmax(1), -1)
    patches = replace(patches, classes=classes, class_confidence=confidence, class_names=tuple(spec.classes))
    return patches.with_columns(state=states, scores=scores, strangeness=for_all_patches(evidence.strangeness))


def evidence_of(patches: Objects) -> Evidence:
    """Of the patches from `vote` that were read."""
    read = np.isin(patches["state"], ("voted", "unfamiliar"))
    return Evidence(patches["scores"][read], patches["strangeness"][read], patches["focus"][read])
