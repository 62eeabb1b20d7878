"""A sample's scores against normal cells' scores."""

from typing import Any

import numpy as np
from scipy.stats import ks_2samp

from phenostream.stats.effects import common_language
from phenostream.stats.proportions import wilson
from phenostream.stats.replicates import Null

FEWEST_IMAGES = 3
COLUMNS = [
    *("sample", "condition", "against", "images", "cells", "median_score", "outlier_fraction", "outlier_low"),
    *("outlier_high", "effect", "ks", "ks_p_value", "p_value", "q_value", "note"),
]


def compare(images: list[np.ndarray], reference: list[np.ndarray], cutoff: float) -> dict[str, Any]:
    """Each array holds the scores of one image, or of one well."""
    if not images:
        return {"images": 0, "cells": 0, "note": "no cell was scored"}
    scores, normal = np.concatenate(images), np.concatenate(reference)
    outliers, test = int((scores > cutoff).sum()), ks_2samp(scores, normal)
    row: dict[str, Any] = {"images": len(images), "cells": len(scores), "median_score": float(np.median(scores))}
    row["outlier_fraction"] = outliers / len(scores)
    row["outlier_low"], row["outlier_high"] = wilson(outliers, len(scores))
    row |= {"effect": common_language(scores, normal), "ks": test.statistic, "ks_p_value": test.pvalue}
    if len(reference) < FEWEST_IMAGES:
        return row | {"note": f"no test of images: the reference has fewer than {FEWEST_IMAGES}"}
    logs, theirs = ([np.log2(each.astype(float)) for each in side] for side in (images, reference))
    cells = np.array(list(map(len, theirs)))
    within = sum(each.var() * len(each) for each in theirs) / max(int((cells - 1).sum()), 1)
    null = Null.fit(np.array([each.mean() for each in theirs]), cells, within)
    return row | {"p_value": null.p_value(np.array([each.mean() for each in logs]), np.array(list(map(len, logs))))}
