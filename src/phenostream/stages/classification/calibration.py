"""Fitting the rules for a call, on specimens that the classifier did not see."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import betaln

from phenostream.stages.classification.verdict import CALLED, Evidence, Rules

ENOUGH_PATCHES = 10
"""The paper's errors rose below this many. A model that was validated on smaller specimens asks for fewer."""
FALSE_MIXTURES = 0.03
"""The share of pure specimens that may be taken for mixtures."""
_DISPERSIONS = np.geomspace(0.05, 0.6, 10)
_SHARPNESSES = np.geomspace(0.05, 50, 80).tolist()
_HALVINGS = (0, 0.25, 0.5, 1, 2, 4)
_EARLY_STOPS = (1, 2, 4, 8)
"""The numbers of patches at which confidence is calibrated, beside the whole specimen."""
_EARLY_STOP_WEIGHT = 0.25


def fit_rules(specimens: list[Evidence], label: np.ndarray, error_rate: float, hard_votes: bool) -> Rules:
    """Calibrates confidence, then sets the limits beyond which a specimen is inconclusive.

    `label` has the index of each specimen's true class, and `error_rate` is the share of calls that may be wrong.
    With `hard_votes` a patch votes for its best class alone, and otherwise with its scores.
    """
    rules = _fit_temperature(specimens, label, Rules(hard_votes))
    rules = _fit_quality_limits(specimens, rules)
    rules = _fit_mixture_test(specimens, label, rules)
    verdicts = [rules.decide(evidence) for evidence in specimens]
    called = np.array([verdict.finding == CALLED for verdict in verdicts])
    confidence = np.array([verdict.confidence for verdict in verdicts])
    wrong = np.array([verdict.best for verdict in verdicts]) != label
    return replace(rules, threshold=_threshold(confidence[called], wrong[called], error_rate))


def _fit_temperature(specimens: list[Evidence], label: np.ndarray, rules: Rules) -> Rules:
    """On whole specimens and on a few of their patches, so that confidence holds when reading stops early."""
    rng = np.random.default_rng(0)
    cases = []
    for evidence, true_class in zip(specimens, label, strict=True):
        ballots = rng.permutation(rules.ballots(evidence.scores))
        early_stops = [count for count in _EARLY_STOPS if count < len(ballots)]
        for count in {len(ballots), *early_stops}:
            weight = 1 if count == len(ballots) else _EARLY_STOP_WEIGHT
            cases.append((ballots[:count].sum(0), count, true_class, weight))
    totals, counts, true_classes, weights = map(np.array, zip(*cases, strict=True))

    # As in Platt's scaling, the labels are softened, so that a few specimens that are all right do not mean certainty.
    classes = totals.shape[1]
    smoothing = 1 / (len(specimens) + 2)
    targets = np.eye(classes)[true_classes] * (1 - smoothing) + smoothing / classes

    def cross_entropy(candidate: Rules) -> float:
        log_probabilities = np.log(candidate.probabilities(totals, counts) + 1e-30)
        return -float(weights @ (targets * log_probabilities).sum(1))

    grid = product(_SHARPNESSES, _HALVINGS)
    candidates = (replace(rules, sharpness=sharpness, halving=halving) for sharpness, halving in grid)
    return min(candidates, key=cross_entropy)


def _fit_quality_limits(specimens: list[Evidence], rules: Rules) -> Rules:
    """Limits on patches, focus and strangeness. With few specimens they lie a little beyond the most extreme one."""
    slack = 1 + 2 / len(specimens)
    patch_counts = [len(evidence.focus) for evidence in specimens]
    specimen_focus = [np.median(evidence.focus) for evidence in specimens]
    patch_strangeness = np.concatenate([evidence.strangeness for evidence in specimens])
    specimen_strangeness = [evidence.strangeness.mean() for evidence in specimens]
    few_patches = int(0.75 * np.quantile(patch_counts, 0.05))
    return replace(
        rules,
        fewest_patches=min(ENOUGH_PATCHES, max(1, few_patches)),
        least_focus=0.9 * float(np.quantile(specimen_focus, 0.01)) / slack,
        strange_patch=slack * float(np.quantile(patch_strangeness, 0.995)),
        strange_specimen=slack * float(np.quantile(specimen_strangeness, 0.98)),
    )


def _fit_mixture_test(specimens: list[Evidence], label: np.ndarray, rules: Rules) -> Rules:
    """Learns how many stray votes a pure specimen has, from the specimens that were classified correctly."""
    classes = specimens[0].scores.shape[1]
    votes = np.array([np.bincount(evidence.scores.argmax(1), minlength=classes) for evidence in specimens])
    predicted = np.array([rules.ballots(evidence.scores).sum(0).argmax() for evidence in specimens])
    correct = predicted == label
    scores = np.concatenate([evidence.scores for evidence in specimens])

    confusion, dispersion, typical_scores = np.zeros((3, classes, classes))
    for kind in range(classes):
        confusion[kind], dispersion[kind] = _fit_beta_binomial(votes[correct & (label == kind)])
        voters = scores[scores.argmax(1) == kind]
        typical_scores[kind] = voters.mean(0) if len(voters) else np.eye(classes)[kind]
    rules = replace(
        rules, confusion=confusion.tolist(), dispersion=dispersion.tolist(), typical_scores=typical_scores.tolist()
    )
    p_values = rules.surprise(votes[correct], label[correct]).min(1) if correct.any() else [1.0]
    level = np.quantile(p_values, FALSE_MIXTURES)
    return replace(rules, mixture_level=float(np.clip(level, 0.005, 0.05)))


def _fit_beta_binomial(votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's mean share of the (specimen, class) votes, and the likeliest dispersion of that share."""
    specimens, classes = votes.shape
    counts = votes.sum(1, keepdims=True)
    share = ((votes / counts).sum(0) + 0.1) / (specimens + 0.1 * classes)
    concentrations = (1 / _DISPERSIONS - 1)[:, None, None]
    a = concentrations * share
    b = concentrations * (1 - share)
    log_likelihood = (betaln(votes + a, counts - votes + b) - betaln(a, b)).sum(1)
    return share, _DISPERSIONS[log_likelihood.argmax(0)]


def _threshold(confidence: np.ndarray, wrong: np.ndarray, error_rate: float) -> float:
    """The lowest confidence at which the calls would stay within the error rate if the next one were wrong too."""
    order = np.argsort(-confidence, kind="stable")
    descending = confidence[order]
    errors = np.cumsum(wrong[order])
    calls = np.arange(1, len(order) + 1)
    allowed = np.flatnonzero(((errors + 1) / (calls + 1) <= error_rate) | (errors == 0))
    if not len(allowed):
        return 1.0
    last = allowed[-1]
    surest_refused = descending[last + 1] if last + 1 < len(order) else 0
    # The threshold may fall below the least sure of the allowed calls, but not as far as a refused one.
    floor = max(1 - error_rate, np.nextafter(surest_refused, 1))
    lowest = min(descending[last], floor)
    return float(max(lowest, 0.5))
