"""How well a classifier did on labelled specimens."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.special import betaincinv

from phenostream.stages.classification.verdict import CALLED, FINDINGS, Evidence, Rules
from phenostream.stats.proportions import wilson


def _share(successes: float, trials: int) -> dict[str, Any]:
    low, high = wilson(successes, trials) if trials else (None, None)
    return {"value": float(successes / trials) if trials else None, "low": low, "high": high, "of": int(trials)}


def _errors(wrong: np.ndarray, group: np.ndarray) -> dict[str, Any]:
    """With Clopper and Pearson's one-sided 95% bound. Calls on one group count as one between them."""
    units = len(set(group))
    errors = units * float(wrong.mean()) if units else 0
    bound = float(betaincinv(errors + 1, units - errors, 0.95)) if errors < units else 1.0
    return {"calls": len(wrong), "wrong": int(wrong.sum()), "error_rate_at_most": bound}


def judge(
    rules: Rules, classes: list[str], specimens: list[Evidence], label: np.ndarray, group: np.ndarray
) -> dict[str, Any]:
    """A `label` of -1 is a class that the model does not know, for which the right answer is none."""
    verdicts = list(map(rules.decide, specimens))
    best, confidence, finding = (
        np.array([getattr(v, name) for v in verdicts]) for name in ("best", "confidence", "finding")
    )
    called, known, read = finding == CALLED, label >= 0, np.array([len(each.scores) for each in specimens])
    right = (best == label) & (read > 0)
    hits = np.array([(each.scores.argmax(1) == true).sum() for each, true in zip(specimens, label, strict=True)])
    confusion = np.zeros((len(classes),) * 2, int)
    np.add.at(confusion, (label[known & (read > 0)], best[known & (read > 0)]), 1)
    order = np.flatnonzero(known)[np.argsort(-confidence[known], kind="stable")]
    bins = [rows for rows in np.array_split(order[::-1], 5) if len(rows)]
    calibration = [
        {"confidence": float(confidence[rows].mean()), "accuracy": float(right[rows].mean()), "specimens": len(rows)}
        for rows in bins
    ]
    gaps = [each["specimens"] * abs(each["confidence"] - each["accuracy"]) for each in calibration]
    return {
        "specimens": int(known.sum()),
        "specimen_accuracy": _share(right[known].sum(), known.sum()),
        "patch_accuracy": _patch_accuracy(hits[known], read[known]),
        "issued": _share(called[known].sum(), known.sum()),
        "issued_accuracy": _share(right[called & known].sum(), (called & known).sum()),
        "errors": _errors(~right[called & known], group[called & known]),
        "errors_by_call": {
            name: _errors(~right[these], group[these])
            for kind, name in enumerate(classes)
            for these in [called & known & (best == kind)]
        },
        "inconclusive": dict(Counter(FINDINGS[each] for each in finding[known & ~called])),
        "other_classes_inconclusive": _share((~called[~known]).sum(), (~known).sum()),
        "classes": classes,
        "confusion": confusion.tolist(),
        "calibration": calibration,
        "calibration_error": float(sum(gaps) / len(order)) if len(order) else None,
        "accuracy_by_share": [
            {"share": count / len(order), "threshold": float(confidence[order[count - 1]])}
            | {"accuracy": float(right[order[:count]].mean())}
            for count in np.unique(np.ceil(np.arange(1, 11) * len(order) / 10).astype(int)).tolist()
            if count
        ],
    }


def _patch_accuracy(hits: np.ndarray, read: np.ndarray) -> dict[str, Any]:
    """Its interval resamples specimens, since their patches are near copies."""
    if not read.sum():
        return _share(0, 0)
    hits, read, rng = hits[read > 0], read[read > 0], np.random.default_rng(0)
    draws = (rng.integers(len(read), size=len(read)) for _ in range(1000))
    low, high = np.quantile([hits[rows].sum() / read[rows].sum() for rows in draws], [0.025, 0.975]).tolist()
    return {"value": float(hits.sum() / read.sum()), "low": low, "high": high, "of": int(read.sum())}
