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


def fit_rules(specimens: list[Evidence], label: np.ndarray, error_rate: float, hard_votes: bool) -> Rules:
    rules = _screens(specimens, _temperature(specimens, label, Rules(hard_votes)))
    rules = _mixtures(specimens, label, rules)
    verdicts = list(map(rules.decide, specimens))
    passed = [(v.confidence, v.best != true) for v, true in zip(verdicts, label, strict=True) if v.finding == CALLED]
    confidence, wrong = np.array(passed).reshape(-1, 2).T
    return replace(rules, threshold=_threshold(confidence, wrong, error_rate))


def _temperature(specimens: list[Evidence], label: np.ndarray, rules: Rules) -> Rules:
    """On whole specimens and on a few of their patches, so that confidence holds when reading stops early."""
    rng, cases = np.random.default_rng(0), []
    for evidence, true in zip(specimens, label, strict=True):
        ballots = rng.permutation(rules.ballots(evidence.scores))
        for count in {len(ballots), *(count for count in (1, 2, 4, 8) if count < len(ballots))}:
            cases.append((ballots[:count].sum(0), count, true, 1 if count == len(ballots) else 0.25))
    totals, counts, truth, weights = map(np.array, zip(*cases, strict=True))
    # As in Platt's scaling, the labels are softened, so that a few specimens that are all right do not mean certainty.
    doubt = 1 / (len(specimens) + 2)
    wanted = np.eye(totals.shape[1])[truth] * (1 - doubt) + doubt / totals.shape[1]

    def loss(candidate: Rules) -> float:
        return -float(weights @ (wanted * np.log(candidate.probabilities(totals, counts) + 1e-30)).sum(1))

    grid = product(np.geomspace(0.05, 50, 80).tolist(), (0, 0.25, 0.5, 1, 2, 4))
    return min((replace(rules, sharpness=sharpness, halving=halving) for sharpness, halving in grid), key=loss)


def _screens(specimens: list[Evidence], rules: Rules) -> Rules:
    """With few specimens the limits lie a little beyond the most extreme one."""
    slack = 1 + 2 / len(specimens)
    return replace(
        rules,
        fewest_patches=min(ENOUGH_PATCHES, max(1, int(0.75 * np.quantile([len(e.focus) for e in specimens], 0.05)))),
        least_focus=0.9 * float(np.quantile([np.median(each.focus) for each in specimens], 0.01)) / slack,
        strange_patch=slack * float(np.quantile(np.concatenate([each.strangeness for each in specimens]), 0.995)),
        strange_specimen=slack * float(np.quantile([each.strangeness.mean() for each in specimens], 0.98)),
    )


def _mixtures(specimens: list[Evidence], label: np.ndarray, rules: Rules) -> Rules:
    classes = specimens[0].scores.shape[1]
    votes = np.array([np.bincount(each.scores.argmax(1), minlength=classes) for each in specimens])
    right = np.array([rules.ballots(each.scores).sum(0).argmax() for each in specimens]) == label
    confusion, dispersion, typical = np.zeros((3, classes, classes))
    for kind in range(classes):
        pure = votes[right & (label == kind)]
        counts = pure.sum(1, keepdims=True)
        confusion[kind] = share = ((pure / counts).sum(0) + 0.1) / (len(pure) + 0.1 * classes)
        a, b = (np.multiply.outer(1 / _DISPERSIONS - 1, each)[:, None] for each in (share, 1 - share))
        dispersion[kind] = _DISPERSIONS[(betaln(pure + a, counts - pure + b) - betaln(a, b)).sum(1).argmax(0)]
        voters = np.concatenate([each.scores[each.scores.argmax(1) == kind] for each in specimens])
        typical[kind] = voters.mean(0) if len(voters) else np.eye(classes)[kind]
    rules = replace(
        rules, confusion=confusion.tolist(), dispersion=dispersion.tolist(), typical_scores=typical.tolist()
    )
    chances = rules.surprise(votes[right], label[right]).min(1) if right.any() else [1.0]
    return replace(rules, mixture_level=float(np.clip(np.quantile(chances, FALSE_MIXTURES), 0.005, 0.05)))


def _threshold(confidence: np.ndarray, wrong: np.ndarray, error_rate: float) -> float:
    """The lowest at which the calls would stay within the rate if the next one were wrong too."""
    order = np.argsort(-confidence, kind="stable")
    errors, calls = np.cumsum(wrong[order]), np.arange(1, len(order) + 1)
    allowed = np.flatnonzero(((errors + 1) / (calls + 1) <= error_rate) | (errors == 0))
    if not len(allowed):
        return 1.0
    surest_refused = confidence[order][allowed[-1] + 1] if allowed[-1] + 1 < len(order) else 0
    lowest = min(confidence[order][allowed[-1]], max(1 - error_rate, np.nextafter(surest_refused, 1)))
    return float(max(lowest, 0.5))
