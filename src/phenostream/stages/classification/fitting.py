"""Fitting a head, with scores for every specimen from a fit that never saw it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from phenostream.stages.classification.head import Head, kernel
from phenostream.stats.distances import evenly

FOLDS = 10
MOST_EXEMPLARS = 3000
_AXES = 192
_WITHIN = 0.3
"""How much a specimen's patches are asked to agree, beside its mean being right."""
_MOST_AXES = 600

Fit = Callable[[np.ndarray], dict[str, np.ndarray]]
"""From which specimens to learn, to the head's weights."""


@dataclass(frozen=True)
class Lessons:
    embeddings: np.ndarray
    specimen: np.ndarray
    """These two have a row for each patch, and the rest one for each specimen."""
    label: np.ndarray
    group: np.ndarray
    fitted: np.ndarray
    """False for specimens that only calibrate."""

    def means(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(self.label), values.shape[1]), values.dtype)
        np.add.at(sums, self.specimen, values)
        return sums / np.bincount(self.specimen)[:, None].astype(values.dtype)


def assign_folds(label: np.ndarray, group: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each specimen's fold. Groups stay whole, and each class is dealt out in turn."""
    _, first, member = np.unique(group, return_index=True, return_inverse=True)
    turn = np.argsort(np.lexsort((rng.random(len(first)), label[first])))
    return turn[member] % folds


def blank_head(lessons: Lessons) -> Head:
    """With its scales and exemplars, and no weights yet."""
    known = lessons.embeddings[lessons.fitted[lessons.specimen]]
    spread = np.nan_to_num(np.nanstd(known, axis=0))
    mean, nothing = np.nan_to_num(np.nanmean(known, axis=0)), np.empty(0, np.float32)
    head = Head(mean, np.where(spread > 1e-6 * np.abs(mean), spread, np.inf), *[nothing] * 5)
    sample = head.standardise(lessons.embeddings[_exemplars(lessons)])
    head = replace(head, axes=_main_axes(sample, min(_AXES, 1 + len(sample) // 8)))
    return replace(head, exemplars=head.place(lessons.embeddings[_exemplars(lessons)]))


def _exemplars(lessons: Lessons) -> np.ndarray:
    """Rows of patches: the first of every specimen, then the second, and so on."""
    rows = np.flatnonzero(lessons.fitted[lessons.specimen])
    ordered = rows[np.argsort(lessons.specimen[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(lessons.specimen[ordered], lessons.specimen[ordered])
    return evenly(ordered[rank <= np.sort(rank)[:MOST_EXEMPLARS][-1]], MOST_EXEMPLARS)


def unseen_strangeness(head: Head, lessons: Lessons) -> np.ndarray:
    """Of each patch, against the exemplars of other groups."""
    group = lessons.group[lessons.specimen]
    theirs = group[_exemplars(lessons)]
    parts = np.array_split(np.arange(len(group)), 1 + len(group) // 2048)
    return np.concatenate([head.strangeness(lessons.embeddings[p], group[p, None] == theirs) for p in parts])


def cross_fit(head: Head, lessons: Lessons, fits: list[Fit], rng: np.random.Generator) -> tuple[Head, np.ndarray]:
    """The best of the `fits` on all specimens, and each patch's scores from that fit without its group."""
    fold = np.where(lessons.fitted, assign_folds(lessons.label, lessons.group, FOLDS, rng), -1)
    scores = np.zeros((len(fits), len(lessons.specimen), lessons.label.max() + 1), np.float32)
    for each in np.unique(fold):
        rows = fold[lessons.specimen] == each
        for fit, found in zip(fits, scores, strict=True):
            found[rows] = replace(head, **fit(lessons.fitted & (fold != each))).scores(lessons.embeddings[rows])
    best = int(np.argmax([_margin(lessons.means(each), lessons.label) for each in scores]))
    return replace(head, **fits[best](lessons.fitted)), scores[best]


def _margin(scores: np.ndarray, label: np.ndarray) -> float:
    """A smooth stand-in for accuracy, which is too noisy to choose by."""
    own = np.eye(scores.shape[1], dtype=bool)[label]
    margins = scores[own] - np.where(own, -np.inf, scores).max(1)
    return float(np.tanh(2 * margins / (margins.std() + 1e-9)).mean())


def linear_fits(head: Head, lessons: Lessons) -> list[Fit]:
    """The mean of a ridge and a logistic regression, on each specimen's mean embedding so that each counts once."""
    from sklearn.linear_model import LogisticRegression

    standard = head.standardise(lessons.embeddings)
    means = lessons.means(standard)
    # Weights outside the span of the specimens and of the main axes would be next to nothing.
    axes = _main_axes(evenly(means[lessons.fitted], MOST_EXEMPLARS), _MOST_AXES) if len(means) > _MOST_AXES else None
    axes = np.linalg.qr(np.hstack([means[lessons.fitted].T, head.axes]))[0] if axes is None else axes
    means, standard = means @ axes, standard @ axes
    standard -= means[lessons.specimen]
    standard *= np.sqrt(_WITHIN / np.bincount(lessons.specimen), dtype=np.float32)[lessons.specimen, None]
    targets, strength = np.eye(lessons.label.max() + 1, dtype=np.float32)[lessons.label], len(head.mean)

    def fit(chosen: np.ndarray) -> dict[str, np.ndarray]:
        centre, within = means[chosen].mean(0), standard[chosen[lessons.specimen]]
        centred = means[chosen] - centre
        system = within.T @ within + centred.T @ centred + 0.1 * strength * np.eye(len(centre))
        weights, bias = 2.5 * np.linalg.solve(system, centred.T @ targets[chosen]), 2.5 * targets[chosen].mean(0)
        if np.ptp(lessons.label[chosen]):
            logistic = LogisticRegression(C=100 / strength, max_iter=2000).fit(centred, lessons.label[chosen])
            classes = logistic.classes_[-len(logistic.coef_) :]
            weights[:, classes] += logistic.coef_.T / 2
            bias[classes] += logistic.intercept_ / 2
        return {"weights": (axes @ weights).astype(np.float32), "bias": (bias - centre @ weights).astype(np.float32)}

    return [fit]


def _main_axes(rows: np.ndarray, count: int) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    return np.ascontiguousarray(randomized_svd(rows, min(count, *rows.shape), n_iter=2, random_state=0)[2].T)


def svm_fits(head: Head, lessons: Lessons) -> list[Fit]:
    """Support vector machines with a Gaussian kernel, each class against the rest."""
    from sklearn.svm import SVC

    rows = _exemplars(lessons)
    cells, label = head.standardise(lessons.embeddings[rows]), lessons.label[lessons.specimen[rows]]
    similar, classes = kernel(cells, cells), lessons.label.max() + 1

    def with_cost(cost: float) -> Fit:
        def fit(chosen: np.ndarray) -> dict[str, np.ndarray]:
            these = np.flatnonzero(chosen[lessons.specimen[rows]])
            weights, bias = np.zeros((len(rows), classes), np.float32), np.full(classes, -1, np.float32)
            for kind in np.unique(label[these]) if np.ptp(label[these]) else ():
                machine = SVC(C=cost, kernel="precomputed").fit(similar[np.ix_(these, these)], label[these] == kind)
                weights[these[machine.support_], kind], bias[kind] = machine.dual_coef_[0], machine.intercept_[0]
            used = weights.any(1) | (np.arange(len(rows)) == 0)
            return {"support": cells[used], "weights": weights[used], "bias": bias}

        return fit

    return list(map(with_cost, (1, 10)))
