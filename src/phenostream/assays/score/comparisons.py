"""Samples' scores against normal cells' scores."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from phenostream.assays.score.tables import COMPARISONS
from phenostream.files.sheets.samples import Sample
from phenostream.stages.anomaly.model import HeldOut
from phenostream.stats.effects import common_language
from phenostream.stats.proportions import wilson
from phenostream.stats.replicates import Null, benjamini_hochberg

FEWEST_IMAGES = 3

Scores = list[np.ndarray]
"""An array for each replicate: an image, or a well."""


def compare_samples(samples: Mapping[Sample, Scores], learnt: Collection[Sample], held_out: HeldOut) -> pd.DataFrame:
    """Each sample, then each condition as a whole, against the sheet's other controls or the model's held-out cells.

    `learnt` is the samples that the model was trained on. Against those, any other cells would look strange.
    """
    normal = [held_out.scores[held_out.images == image] for image in np.unique(held_out.images)]
    fresh_controls = [sample for sample in samples if sample.control and sample not in learnt]

    def row(name: str, condition: str, members: list[Sample]) -> dict[str, Any]:
        controls = [each for sample in fresh_controls if sample not in members for each in samples[sample]]
        images = [each for sample in members for each in samples[sample]]
        has_controls = len(controls) >= FEWEST_IMAGES
        found = compare(images, controls if has_controls else normal, held_out.cutoff)
        if any(sample in learnt for sample in members):
            found["note"] = "the model learnt from these images, so their scores are too low"
        return {"sample": name, "condition": condition, "against": "controls" if has_controls else "model", **found}

    conditions = dict.fromkeys(sample.condition for sample in samples if sample.condition and not sample.control)
    rows = [row(sample.name, sample.condition, [sample]) for sample in samples]
    rows += [row("", name, [sample for sample in samples if sample.condition == name]) for name in conditions]
    numbers = {name: float for name, kind in COMPARISONS.columns.items() if kind == "float64"}
    table = pd.DataFrame(rows, columns=list(COMPARISONS.columns)).astype(numbers)
    families = table["p_value"].dropna().groupby(table["sample"] == "")
    return table.assign(q_value=families.transform(lambda p_values: benjamini_hochberg(p_values.to_numpy())))


def compare(images: Scores, reference: Scores, cutoff: float) -> dict[str, Any]:
    """The columns of `comparisons.csv` that follow from the scores."""
    if not images:
        return {"images": 0, "cells": 0, "note": "no cell was scored"}
    scores = np.concatenate(images)
    normal = np.concatenate(reference)
    outliers = int((scores > cutoff).sum())
    low, high = wilson(outliers, len(scores))
    test = ks_2samp(scores, normal)
    row = {
        "images": len(images),
        "cells": len(scores),
        "median_score": float(np.median(scores)),
        "outlier_fraction": outliers / len(scores),
        "outlier_low": low,
        "outlier_high": high,
        "effect": common_language(scores, normal),
        "ks": test.statistic,
        "ks_p_value": test.pvalue,
    }
    if len(reference) < FEWEST_IMAGES:
        return row | {"note": f"no test of images: the reference has fewer than {FEWEST_IMAGES}"}
    return row | {"p_value": _p_value_of_images(images, reference)}


def _p_value_of_images(images: Scores, reference: Scores) -> float:
    """With each image's mean log2 score as one observation."""
    logs = [np.log2(each.astype(float)) for each in images]
    reference_logs = [np.log2(each.astype(float)) for each in reference]
    reference_cells = np.array(list(map(len, reference_logs)))
    within = sum(each.var() * len(each) for each in reference_logs) / max(int((reference_cells - 1).sum()), 1)
    null = Null.fit(np.array([each.mean() for each in reference_logs]), reference_cells, within)
    return null.p_value(np.array([each.mean() for each in logs]), np.array(list(map(len, logs))))
