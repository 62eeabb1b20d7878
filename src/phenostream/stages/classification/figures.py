"""How well a classifier did on labelled specimens."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.special import betaincinv

from phenostream.stages.classification.verdict import CALLED, FINDINGS, Evidence, Rules
from phenostream.stats.proportions import wilson

_CALIBRATION_BINS = 5
_DRAWS = 1000


def _share(successes: float, trials: int) -> dict[str, float | None]:
    """A proportion with its 95% confidence interval."""
    if not trials:
        return {"value": None, "low": None, "high": None, "of": 0}
    low, high = wilson(successes, trials)
    return {"value": float(successes / trials), "low": low, "high": high, "of": int(trials)}


def _errors(wrong: np.ndarray, group: np.ndarray) -> dict[str, float]:
    """With Clopper and Pearson's one-sided 95% bound. Calls on one group count as one between them."""
    units = len(set(group))
    errors = units * float(wrong.mean()) if units else 0
    bound = float(betaincinv(errors + 1, units - errors, 0.95)) if errors < units else 1.0
    return {"calls": len(wrong), "wrong": int(wrong.sum()), "error_rate_at_most": bound}


def judge(
    rules: Rules, classes: list[str], specimens: list[Evidence], label: np.ndarray, group: np.ndarray
) -> dict[str, Any]:
    """Accuracy, error bounds, confusion and calibration of the calls that `rules` make, as values for JSON.

    `label` has the index of each specimen's true class. It is -1 for a class that the model does not know, where the
    right answer is to make no call. Specimens with the same `group` are not independent.
    """
    verdicts = [rules.decide(evidence) for evidence in specimens]
    best = np.array([verdict.best for verdict in verdicts])
    confidence = np.array([verdict.confidence for verdict in verdicts])
    finding = np.array([verdict.finding for verdict in verdicts])
    patches = np.array([len(evidence.scores) for evidence in specimens])
    correct_patches = np.array(
        [(evidence.scores.argmax(1) == true).sum() for evidence, true in zip(specimens, label, strict=True)]
    )
    known = label >= 0
    called = finding == CALLED
    issued = called & known
    correct = (best == label) & (patches > 0)

    confusion = np.zeros((len(classes), len(classes)), int)
    classified = known & (patches > 0)
    np.add.at(confusion, (label[classified], best[classified]), 1)

    errors_by_call = {}
    for kind, name in enumerate(classes):
        calls = issued & (best == kind)
        errors_by_call[name] = _errors(~correct[calls], group[calls])

    surest_first = np.flatnonzero(known)[np.argsort(-confidence[known], kind="stable")]
    calibration = _calibration(confidence, correct, surest_first[::-1])
    return {
        "specimens": int(known.sum()),
        "specimen_accuracy": _share(correct[known].sum(), known.sum()),
        "patch_accuracy": _patch_accuracy(correct_patches[known], patches[known]),
        "issued": _share(issued.sum(), known.sum()),
        "issued_accuracy": _share(correct[issued].sum(), issued.sum()),
        "errors": _errors(~correct[issued], group[issued]),
        "errors_by_call": errors_by_call,
        "inconclusive": dict(Counter(FINDINGS[each] for each in finding[known & ~called])),
        "other_classes_inconclusive": _share((~called[~known]).sum(), (~known).sum()),
        "classes": classes,
        "confusion": confusion.tolist(),
        "calibration": calibration,
        "calibration_error": _expected_calibration_error(calibration),
        "accuracy_by_share": _accuracy_by_share(confidence[surest_first], correct[surest_first]),
    }


def _calibration(confidence: np.ndarray, correct: np.ndarray, order: np.ndarray) -> list[dict[str, float]]:
    """Mean confidence beside accuracy, in bins of equal size along `order`."""
    return [
        {"confidence": float(confidence[rows].mean()), "accuracy": float(correct[rows].mean()), "specimens": len(rows)}
        for rows in np.array_split(order, _CALIBRATION_BINS)
        if len(rows)
    ]


def _expected_calibration_error(bins: list[dict[str, float]]) -> float | None:
    if not bins:
        return None
    weighted_gaps = sum(each["specimens"] * abs(each["confidence"] - each["accuracy"]) for each in bins)
    return weighted_gaps / sum(each["specimens"] for each in bins)


def _accuracy_by_share(confidence: np.ndarray, correct: np.ndarray) -> list[dict[str, float]]:
    """The accuracy if only the surest tenth were called, then two tenths, and so on. The surest specimen is first."""
    total = len(confidence)
    counts = np.unique(np.ceil(np.arange(1, 11) * total / 10).astype(int))
    return [
        {"share": count / total, "threshold": float(confidence[count - 1]), "accuracy": float(correct[:count].mean())}
        for count in counts.tolist()
        if count
    ]


def _patch_accuracy(correct: np.ndarray, patches: np.ndarray) -> dict[str, float | None]:
    """From each specimen's counts. The bootstrap resamples whole specimens, since their patches are near copies."""
    if not patches.sum():
        return _share(0, 0)
    has_patches = patches > 0
    correct, patches = correct[has_patches], patches[has_patches]
    rng = np.random.default_rng(0)
    accuracies = []
    for _ in range(_DRAWS):
        rows = rng.integers(len(patches), size=len(patches))
        accuracies.append(correct[rows].sum() / patches[rows].sum())
    low, high = np.quantile(accuracies, [0.025, 0.975]).tolist()
    return {"value": float(correct.sum() / patches.sum()), "low": low, "high": high, "of": int(patches.sum())}
