"""`evaluate` for a classifier."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from phenostream.data.errors import InputError
from phenostream.files.annotations.folders import read_picture, read_specimens
from phenostream.files.sheets.records import spelling
from phenostream.models.bundle import Model
from phenostream.models.cores import usable_cores
from phenostream.stages.classification.classifier import Classifier, load_classifier
from phenostream.stages.classification.figures import judge
from phenostream.stages.classification.verdict import Evidence
from phenostream.stages.tiling.patches import cut_patches
from phenostream.training.evaluation.fit import check_pictures_fit
from phenostream.training.evaluation.pages import classifier_page
from phenostream.training.evaluation.saving import Facts, facts_about, save_evaluation
from phenostream.training.single_cells import measure_crop

_UNKNOWN_CLASS = -1


def evaluate(model: Model, data: Path, out: Path | None, axes: str | None) -> Facts:
    """Judge a classifier on specimens in a folder for each class.

    Returns the contents of `evaluation.json`, and writes it and a report to `out` if that is given.
    """
    classifier = load_classifier(model)
    classes = classifier.spec.classes
    specimens = read_specimens(data)
    check_pictures_fit([specimen.files[0] for specimen in specimens], classifier.spec.channels, axes)

    files = [path for specimen in specimens for path in specimen.files]
    by_picture, problems = _classify_pictures(classifier, files, data, axes)
    if len(problems) == len(files):
        raise InputError(f"no picture could be read: {problems[0]}")
    remaining = iter(by_picture)
    evidence = [Evidence.joined(list(islice(remaining, len(specimen.files)))) for specimen in specimens]

    class_numbers = {spelling(name): number for number, name in enumerate(classes)}
    labels = np.array([class_numbers.get(spelling(specimen.label), _UNKNOWN_CLASS) for specimen in specimens])
    groups = np.array([specimen.group for specimen in specimens])
    facts = facts_about(model) | judge(classifier.rules, classes, evidence, labels, groups) | {"problems": problems}
    if out:
        save_evaluation(facts, classifier_page(data.resolve().name, facts), out, files)
    return facts


def _classify_pictures(
    classifier: Classifier, files: Sequence[Path], data: Path, axes: str | None
) -> tuple[list[Evidence], list[str]]:
    """Return each picture's evidence, which is empty if it cannot be used, and the sorted reasons for those."""
    problems = []

    def classify_or_note(path: Path) -> Evidence:
        try:
            return _classify_picture(classifier, path, axes)
        except InputError as error:
            problems.append(f"{path.relative_to(data)} is not used: {error}")
            return Evidence.none(len(classifier.spec.classes))

    with ThreadPoolExecutor(usable_cores()) as pool:
        evidence = list(pool.map(classify_or_note, files))
    return evidence, sorted(problems)


def _classify_picture(classifier: Classifier, path: Path, axes: str | None) -> Evidence:
    spec = classifier.spec
    field = read_picture(path, axes, (1, 1) if spec.features else (spec.patch, spec.size))
    pixels = field.taking(spec.channels)
    if pixels is None:
        raise InputError(field.mismatch(spec.channels))
    if spec.features:
        return classifier.weigh_measured(field.names_of(spec.channels), *measure_crop(field, spec.nuclei))
    return classifier.read(cut_patches(replace(field, pixels=pixels), spec.patch, spec.size))
