"""`train classifier`."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from phenostream.data.channels import nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.annotations.folders import Specimen, read_picture, read_specimens
from phenostream.files.sheets.records import spelling
from phenostream.models.bundle import Model
from phenostream.models.networks.patches import DINO_TOKEN_SIDE, VGG_INPUT_SIDE
from phenostream.stages.classification import fitting
from phenostream.stages.classification.calibration import fit_rules
from phenostream.stages.classification.classifier import HEAD
from phenostream.stages.classification.figures import judge
from phenostream.stages.classification.head import Head
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import INCONCLUSIVE, Evidence
from phenostream.stages.tiling.patches import PATCH
from phenostream.stats.distances import evenly
from phenostream.training import paper, patches
from phenostream.training.channels import median_pixel_size, model_channels
from phenostream.training.evaluation.fit import check_pictures_fit
from phenostream.training.job import MOST_PROBLEMS_KEPT, Job
from phenostream.training.options import ClassifierOptions

RECIPES = ("dino", "paper", "svm")
SIZE = 128
"""The largest side at which DINOv2 sees a patch, in pixels."""
BLOCKS = [8, 10, 12]
"""DINOv2's tokens are read after these blocks, counted from 1."""
_SAMPLED_PICTURES = 9


def train(job: Job, options: ClassifierOptions) -> Model:
    """Fit a head on the specimens' patches, and the rules for a call on scores of specimens that it had not seen."""
    _check_options(options)
    rng = np.random.default_rng(job.seed)
    specimens = read_specimens(job.data, options.groups)
    training_count = len(specimens)
    spec = _plan(job, options, specimens)
    if job.val:
        specimens += _read_validation_specimens(job, job.val, options.groups, spec, specimens)
    class_names = [spelling(name) for name in spec.classes]
    labels = np.array([class_names.index(spelling(specimen.label)) for specimen in specimens])
    _, groups = np.unique([specimen.group for specimen in specimens], return_inverse=True)
    _check_classes(spec, labels[:training_count], groups[:training_count], problems=[])

    files: dict[str, bytes] = {}
    embed = None
    if spec.recipe == "dino":
        spec = replace(spec, network={"blocks": BLOCKS})
        files, embed = patches.export_dino(spec, job.device)
    elif spec.recipe == "svm":
        spec = patches.with_feature_names(spec, specimens, job.axes)
    problems: list[str] = []
    table = patches.read_patches(job, spec, specimens, embed, problems)
    usable, specimen_of_patch = np.unique(table.specimen, return_inverse=True)
    data = fitting.Lessons(table.values, specimen_of_patch, labels[usable], groups[usable], usable < training_count)
    _check_classes(spec, data.label[data.fitted], data.group[data.fitted], problems)

    if spec.recipe == "paper":
        data, files, weights, bias = paper.fine_tune(job, spec, data, rng)
        head = _with_plain_weights(fitting.blank_head(data), weights, bias)
        scores = head.scores(data.embeddings)
        unseen = ~data.fitted
    else:
        head = fitting.blank_head(data)
        make_fits = fitting.svm_fits if spec.recipe == "svm" else fitting.linear_fits
        head, scores = fitting.cross_fit(head, data, make_fits(head, data), rng)
        unseen = np.ones(len(usable), bool)

    evidence = Evidence(scores, fitting.unseen_strangeness(head, data), table.focus)
    spec = _with_rules(spec, data, evidence, unseen, options.error_rate)
    training = {
        "specimens": int(data.fitted.sum()),
        "patches": len(specimen_of_patch),
        "seed": job.seed,
        "problems": problems[:MOST_PROBLEMS_KEPT],
    }
    return replace(spec, training=training).to_model(files | {HEAD: head.to_bytes()})


def _check_options(options: ClassifierOptions) -> None:
    if options.recipe not in RECIPES:
        raise InputError(f"--recipe {options.recipe} is not one of: {', '.join(RECIPES)}")
    if not 0 < options.error_rate < 0.5 or not 32 <= (options.patch or PATCH) <= 16_384:
        raise InputError("--error-rate is a fraction between 0 and 0.5 (5% is 0.05), and --patch at least 32 pixels")


def _check_classes(spec: ClassifierSpec, labels: np.ndarray, groups: np.ndarray, problems: list[str]) -> None:
    cause = f" ({problems[0]})" if problems else ""
    for label, name in enumerate(spec.classes):
        if len(set(groups[labels == label])) < 2:
            raise InputError(f"the class {name} needs at least two usable specimens, of different groups{cause}")


def _plan(job: Job, options: ClassifierOptions, specimens: list[Specimen]) -> ClassifierSpec:
    classes = sorted({specimen.label for specimen in specimens})
    if len(classes) < 2 or INCONCLUSIVE in map(spelling, classes):
        raise InputError(f"{job.data} needs a folder for each of at least two classes, none called {INCONCLUSIVE}")
    fields = _sample_fields(specimens, job.axes)
    channels = model_channels(fields)
    picture_side = int(np.median([max(field.shape) for field in fields]))
    patch_side = options.patch or PATCH
    are_crops = picture_side <= patch_side
    if options.recipe == "svm":
        typical = next(field for field in fields if len(field.channels) == len(channels))
        nuclei_channel(typical.channels, options.nuclei)  # This raises if there is no such channel.
        if not are_crops:
            raise InputError("--recipe svm takes crops of single cells")
    return ClassifierSpec(
        options.recipe,
        classes,
        channels,
        patch_side,
        size=VGG_INPUT_SIDE if options.recipe == "paper" else _dino_input_side(min(picture_side, patch_side)),
        crop=picture_side if are_crops else None,
        pixel_size_um=median_pixel_size(fields),
        nuclei=options.nuclei,
        credit=job.credit,
    )


def _dino_input_side(patch_side: int) -> int:
    """A small patch is enlarged a little, to at least five tokens across."""
    tokens = max(5, patch_side // DINO_TOKEN_SIDE + 2)
    return min(SIZE, tokens * DINO_TOKEN_SIDE)


def _sample_fields(specimens: list[Specimen], axes: str | None) -> list[Field]:
    fields = []
    errors = []
    for row in evenly(np.arange(len(specimens)), _SAMPLED_PICTURES):
        try:
            fields.append(read_picture(specimens[row].files[0], axes))
        except InputError as error:
            errors.append(error)
    if not fields:
        raise errors[0]
    return fields


def _read_validation_specimens(
    job: Job, folder: Path, groups: Path | None, spec: ClassifierSpec, training: list[Specimen]
) -> list[Specimen]:
    specimens = read_specimens(folder, groups)
    known_classes = {spelling(name) for name in spec.classes}
    for specimen in specimens:
        if spelling(specimen.label) not in known_classes:
            raise InputError(f"{folder} has the class {specimen.label!r}, which {job.data} lacks")
    shared_groups = {specimen.group for specimen in specimens} & {specimen.group for specimen in training}
    if groups and shared_groups:
        raise InputError(f"{min(shared_groups)} has specimens in both {job.data} and {folder}")
    check_pictures_fit([specimen.files[0] for specimen in specimens], spec.channels, job.axes)
    return [replace(specimen, group=f"val/{specimen.group}") for specimen in specimens]


def _with_plain_weights(head: Head, weights: np.ndarray, bias: np.ndarray) -> Head:
    """The head standardises an embedding first, so weights that act on the plain embedding are converted."""
    spread = np.where(np.isfinite(head.spread), head.spread, 0)
    return replace(head, weights=weights * spread[:, None], bias=bias + head.mean @ weights)


def _with_rules(
    spec: ClassifierSpec, data: fitting.Lessons, evidence: Evidence, unseen: np.ndarray, error_rate: float
) -> ClassifierSpec:
    """Fit and judge the rules for a call. `evidence` has a row for each patch, and `unseen` one for each specimen."""
    patch_order = np.argsort(data.specimen, kind="stable")
    ends = np.cumsum(np.bincount(data.specimen))
    patches_of = np.split(patch_order, ends[:-1])
    by_specimen = [evidence[patches_of[specimen]] for specimen in np.flatnonzero(unseen)]
    labels = data.label[unseen]
    rules = fit_rules(by_specimen, labels, error_rate, hard_votes=spec.recipe == "paper")
    validation = judge(rules, spec.classes, by_specimen, labels, data.group[unseen])
    return replace(spec, rules=asdict(rules), validation=validation | {"error_rate": error_rate})
