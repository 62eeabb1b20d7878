"""Giving each cell a class."""

from dataclasses import replace

import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field import Field, cell_channels
from phenostream.data.objects import Objects
from phenostream.files.fields import as_field
from phenostream.models.bundle import Model, ModelName, load_model
from phenostream.stages.classification.classifier import Classifier, load_classifier
from phenostream.stages.classification.measured import profile
from phenostream.stages.classification.verdict import INCONCLUSIVE
from phenostream.stages.tiling.crops import cut_crops
from phenostream.stages.tiling.patches import resized

_AT_ONCE = 512


def classify(objects: Objects, field: Field | np.ndarray, model: Model | ModelName) -> Objects:
    """With each cell's best class and `class_confidence`. A cell unlike any in training is `inconclusive`.

    The model is a classifier trained on crops of single cells. One of the `svm` recipe needs `measure_features` first.
    """
    field = as_field(field)
    objects.check_in(field.shape)
    classifier = load_classifier(load_model(model))
    spec = classifier.spec
    if not spec.crop:
        raise InputError("the classifier must be trained on crops of single cells")
    objects = replace(objects, class_names=(*spec.classes, INCONCLUSIVE))
    if not len(objects):
        return objects
    channels = cell_channels(field, spec.channels)
    once_each = np.ones(len(objects))
    if not spec.features:
        embeddings = _embed(classifier, field.pixels[channels], objects.boxes, _side(classifier, field, spec.crop))
        evidence = classifier.weigh(embeddings, once_each)
    elif objects.feature_names:
        names = [field.channel_names[index] for index in channels]
        evidence = classifier.weigh_measured(names, *profile(objects.feature_names, objects.features))
    else:
        raise InputError("this classifier takes measured features; pass the objects through `measure_features` first")
    rules = classifier.rules
    chances = rules.probabilities(rules.ballots(evidence.scores), once_each)
    best = np.where(evidence.strangeness > rules.strange_patch, len(spec.classes), chances.argmax(1))
    return replace(objects, classes=best, class_confidence=chances.max(1).astype(np.float32))


def _side(classifier: Classifier, field: Field, trained_side: int) -> int:
    """Of a crop, in the field's pixels."""
    trained_um = classifier.spec.pixel_size_um
    ratio = trained_um / field.pixel_size_um if trained_um and field.pixel_size_um else 1
    return int(np.clip(round(trained_side * ratio), 4, 2048))


def _embed(classifier: Classifier, pixels: np.ndarray, boxes: np.ndarray, side: int) -> np.ndarray:
    embeddings = []
    for some in np.array_split(boxes, 1 + len(boxes) // _AT_ONCE):
        crops = cut_crops(pixels, some, side)
        shrunk = np.array([[resized(plane, classifier.spec.size) for plane in crop] for crop in crops])
        embeddings.append(classifier.embed(shrunk))
    return np.concatenate(embeddings)
