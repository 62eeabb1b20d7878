"""What is normal: a scorer fitted on negative controls, calibrated on control wells that it did not see."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from phenostream.assays import Recipe
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.data.errors import InputError
from phenostream.models.bundle import Model
from phenostream.stages.novelty import Scorer, fit_scorer
from phenostream.stats.effects import harrell_davis_weights
from phenostream.stats.replicates import Null

FORMAT_VERSION = 1
FEWEST_WELLS = 3
FEWEST_CELLS = 100
FEWEST_CELLS_IN_A_WELL = 10
MOST_CELLS = 50_000
FOLDS = 8
TASK = "screen-reference"
_ARRAYS = "scorer.safetensors"


@dataclass(frozen=True)
class Reference:
    scorer: Scorer
    control_outliers: float
    cutoff: float
    null: Null
    """Of a well's mean log2 score."""
    cells_per_field: float
    population: dict[str, Null] = field(default_factory=dict)
    """Of a well's level in each of the `measures`. References saved by 0.2.0 and earlier have none."""
    held_out: dict[str, Scorer] = field(default_factory=dict)
    """For each control well, a fit without it. Not saved."""

    def effect(self, scores: np.ndarray) -> float:
        """The cells' mean log2 score above the controls'."""
        return float(np.log2(scores.astype(np.float64)).mean()) - self.null.mean


def enough(controls: dict[str, np.ndarray]) -> bool:
    """Whether these wells' cells will do for a fit."""
    return len(controls) >= FEWEST_WELLS and sum(map(len, controls.values())) >= FEWEST_CELLS


def thin(cells: np.ndarray, wells: int) -> np.ndarray:
    """One well's fair share of `MOST_CELLS`, spread evenly over its fields."""
    most = max(-(-MOST_CELLS // wells), FEWEST_CELLS_IN_A_WELL)
    return cells[np.linspace(0, len(cells) - 1, min(len(cells), most)).astype(int)]


def fit_null(scores: list[np.ndarray]) -> Null:
    """Of a well's mean log2 score, from an array of scores for each control well."""
    logs = [np.log2(each.astype(np.float64)) for each in scores]
    cells = np.array([len(each) for each in logs])
    within = float(np.average([each.var(ddof=1) for each in logs], weights=cells))
    return Null.fit(np.array([each.mean() for each in logs]), cells, within)


def cross_fit(
    names: Sequence[str],
    controls: dict[str, np.ndarray],
    fit: Callable[[Sequence[str], np.ndarray], Scorer],
    folds: int,
) -> tuple[dict[str, Scorer], dict[str, np.ndarray]]:
    """For each of two or more wells: a scorer that did not see it, and its cells' scores by that scorer."""
    scorers: dict[str, Scorer] = {}
    for first in range(min(folds, len(controls))):
        fold = list(controls)[first::folds]
        rest = np.concatenate([cells for well, cells in controls.items() if well not in fold])
        scorers |= dict.fromkeys(fold, fit(names, rest))
    return scorers, {well: scorers[well].score(cells) for well, cells in controls.items()}


def calibrate(scores: list[np.ndarray], outliers: float) -> tuple[float, Null]:
    """The cutoff and the null, from each control well's held-out scores."""
    ordered = np.sort(np.log(np.concatenate(scores)))
    weights = harrell_davis_weights(len(ordered), np.array([1 - outliers]))
    return float(np.exp(ordered @ weights[:, 0])), fit_null(scores)


def fit_reference(
    names: Sequence[str],
    controls: dict[str, np.ndarray],
    settings: ScreenSettings,
    cells_per_field: float,
    population: dict[str, Null],
) -> Reference:
    """`controls` maps each well to its (cell, feature) array, and must be `enough`."""

    def fit_cells(names: Sequence[str], cells: np.ndarray) -> Scorer:
        return fit_scorer(settings.scorer, names, cells, settings.control_outliers)

    held_out, scores = cross_fit(names, controls, fit_cells, FOLDS)
    cutoff, null = calibrate(list(scores.values()), settings.control_outliers)
    scorer = fit_cells(names, np.concatenate(list(controls.values())))
    return Reference(scorer, settings.control_outliers, cutoff, null, cells_per_field, population, held_out)


def detector_name(recipe: Recipe[ScreenSettings]) -> str:
    """As a saved reference records it."""
    own = recipe.models.get("detector")
    return f"the model {own.digest[:12]}" if own else recipe.settings.detector


def reference_model(reference: Reference, detector: str) -> Model:
    """As it is saved. `detector` names what found the nuclei."""
    manifest = {
        "format_version": FORMAT_VERSION,
        "task": TASK,
        "detector": detector,
        "scorer": reference.scorer.method,
        "control_outliers": reference.control_outliers,
        "cutoff": reference.cutoff,
        "null": asdict(reference.null),
        "cells_per_field": reference.cells_per_field,
        "population": {measure: asdict(null) for measure, null in reference.population.items()},
    }
    return Model.of(manifest, {_ARRAYS: reference.scorer.to_bytes()})


def parse_reference(model: Model) -> Reference:
    """What `reference_model` saved."""
    model.expect(TASK, FORMAT_VERSION)
    manifest = model.manifest
    try:
        return Reference(
            scorer=Scorer.from_bytes(model.files[_ARRAYS]),
            control_outliers=float(manifest["control_outliers"]),
            cutoff=float(manifest["cutoff"]),
            null=Null(**manifest["null"]),
            cells_per_field=float(manifest["cells_per_field"]),
            population={measure: Null(**null) for measure, null in manifest.get("population", {}).items()},
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"the reference is damaged ({error})") from error


def saved_reference(recipe: Recipe[ScreenSettings]) -> Reference | None:
    """The run's `--reference`, if it has one. Raises `InputError` if that was made with another detector."""
    if "reference" not in recipe.models:
        return None
    reference = parse_reference(recipe.models["reference"])
    made_with = recipe.models["reference"].manifest.get("detector")
    if made_with != detector_name(recipe) and "detector" not in recipe.on_server:
        raise InputError(f"the reference's nuclei were found by {made_with}; give the same --detector")
    return reference
