"""Fitting a head, with scores for every specimen from a fit that never saw it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from phenostream.stages.classification.head import Head, kernel
from phenostream.stats.distances import evenly

FOLDS = 10
MOST_EXEMPLARS = 3000
_AXES = 192
"""The principal axes along which a patch's strangeness is measured."""
_WITHIN = 0.3
"""How much a specimen's patches are asked to agree, beside its mean being right."""
_MOST_AXES = 600
"""With more specimens than this, the linear fits are made along this many principal axes."""
_BATCH = 2048
_SVM_COSTS = (1, 10)

Fit = Callable[[np.ndarray], dict[str, np.ndarray]]
"""From a mask of the specimens to learn from, to the fields of a `Head` that were learned."""


@dataclass(frozen=True)
class Lessons:
    """A training set: the embeddings of patches, and what is known of the specimens that they come from."""

    embeddings: np.ndarray
    """(patch, feature)."""
    specimen: np.ndarray
    """The index of each patch's specimen."""
    label: np.ndarray
    """The index of each specimen's class."""
    group: np.ndarray
    """Specimens of one group are not independent, and always fall in the same fold."""
    fitted: np.ndarray
    """False for specimens that only calibrate."""

    def means(self, values: np.ndarray) -> np.ndarray:
        """From (patch, column) values to their (specimen, column) means."""
        sums = np.zeros((len(self.label), values.shape[1]), values.dtype)
        np.add.at(sums, self.specimen, values)
        return sums / np.bincount(self.specimen)[:, None].astype(values.dtype)


def assign_folds(label: np.ndarray, group: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each specimen's fold, from 0. Groups stay whole, and each class's groups are dealt to the folds in turn."""
    _, first_specimen, group_index = np.unique(group, return_index=True, return_inverse=True)
    shuffled_within_class = np.lexsort((rng.random(len(first_specimen)), label[first_specimen]))
    turn = np.argsort(shuffled_within_class)
    return turn[group_index] % folds


def blank_head(lessons: Lessons) -> Head:
    """A head that can standardise embeddings and measure their strangeness, but has no weights yet."""
    training = lessons.embeddings[lessons.fitted[lessons.specimen]]
    mean = np.nan_to_num(np.nanmean(training, axis=0))
    spread = np.nan_to_num(np.nanstd(training, axis=0))
    # An infinite spread leaves out a feature that does not vary.
    spread = np.where(spread > 1e-6 * np.abs(mean), spread, np.inf)
    empty = np.empty(0, np.float32)
    head = Head(mean, spread, weights=empty, bias=empty, support=empty, axes=empty, exemplars=empty)

    exemplars = lessons.embeddings[_exemplars(lessons)]
    axis_count = min(_AXES, 1 + len(exemplars) // 8)
    head = replace(head, axes=_main_axes(head.standardise(exemplars), axis_count))
    return replace(head, exemplars=head.place(exemplars))


def _exemplars(lessons: Lessons) -> np.ndarray:
    """The rows of up to `MOST_EXEMPLARS` patches: the first of every specimen, then the second, and so on."""
    rows = np.flatnonzero(lessons.fitted[lessons.specimen])
    rows = rows[np.argsort(lessons.specimen[rows], kind="stable")]
    specimens = lessons.specimen[rows]
    rank_in_specimen = np.arange(len(rows)) - np.searchsorted(specimens, specimens)
    last_rank = np.sort(rank_in_specimen)[:MOST_EXEMPLARS][-1]
    return evenly(rows[rank_in_specimen <= last_rank], MOST_EXEMPLARS)


def unseen_strangeness(head: Head, lessons: Lessons) -> np.ndarray:
    """Each patch's strangeness as if it were new: measured only against the exemplars of other groups."""
    patch_group = lessons.group[lessons.specimen]
    exemplar_group = patch_group[_exemplars(lessons)]
    strangeness = []
    for batch in np.array_split(np.arange(len(patch_group)), 1 + len(patch_group) // _BATCH):
        same_group = patch_group[batch, None] == exemplar_group
        strangeness.append(head.strangeness(lessons.embeddings[batch], hidden=same_group))
    return np.concatenate(strangeness)


def cross_fit(head: Head, lessons: Lessons, fits: list[Fit], rng: np.random.Generator) -> tuple[Head, np.ndarray]:
    """Chooses among the `fits` by cross-validation.

    Returns the head with the best of them fitted on all specimens, and that fit's out-of-fold (patch, class) scores.
    """
    # The specimens that only calibrate make a fold of their own.
    folds = np.where(lessons.fitted, assign_folds(lessons.label, lessons.group, FOLDS, rng), -1)
    classes = lessons.label.max() + 1
    scores = np.zeros((len(fits), len(lessons.specimen), classes), np.float32)
    for fold in np.unique(folds):
        training_specimens = lessons.fitted & (folds != fold)
        held_out_patches = folds[lessons.specimen] == fold
        for index, fit in enumerate(fits):
            fold_head = replace(head, **fit(training_specimens))
            scores[index, held_out_patches] = fold_head.scores(lessons.embeddings[held_out_patches])
    margins = [_margin(lessons.means(fit_scores), lessons.label) for fit_scores in scores]
    best = int(np.argmax(margins))
    return replace(head, **fits[best](lessons.fitted)), scores[best]


def _margin(scores: np.ndarray, label: np.ndarray) -> float:
    """A smooth stand-in for accuracy, which is too noisy to choose by."""
    own = np.eye(scores.shape[1], dtype=bool)[label]
    margins = scores[own] - np.where(own, -np.inf, scores).max(1)
    return float(np.tanh(2 * margins / (margins.std() + 1e-9)).mean())


def linear_fits(head: Head, lessons: Lessons) -> list[Fit]:
    """One fit: the mean of a ridge and a logistic regression, on each specimen's mean embedding so each counts once."""
    from sklearn.linear_model import LogisticRegression

    patches = head.standardise(lessons.embeddings)
    means = lessons.means(patches)
    # Weights outside the span of the specimens and of the main axes would be next to nothing.
    if len(means) > _MOST_AXES:
        axes = _main_axes(evenly(means[lessons.fitted], MOST_EXEMPLARS), _MOST_AXES)
    else:
        axes, _ = np.linalg.qr(np.hstack([means[lessons.fitted].T, head.axes]))
    means = means @ axes
    patches = patches @ axes

    # The ridge also penalises scores that vary between the patches of one specimen.
    patches -= means[lessons.specimen]
    specimen_weights = np.sqrt(_WITHIN / np.bincount(lessons.specimen), dtype=np.float32)
    patches *= specimen_weights[lessons.specimen, None]
    targets = np.eye(lessons.label.max() + 1, dtype=np.float32)[lessons.label]
    features = len(head.mean)

    def fit(chosen: np.ndarray) -> dict[str, np.ndarray]:
        centre = means[chosen].mean(0)
        centred = means[chosen] - centre
        within = patches[chosen[lessons.specimen]]
        normal_matrix = within.T @ within + centred.T @ centred + 0.1 * features * np.eye(len(centre))
        weights = 2.5 * np.linalg.solve(normal_matrix, centred.T @ targets[chosen])
        bias = 2.5 * targets[chosen].mean(0)
        has_several_classes = np.ptp(lessons.label[chosen]) > 0
        if has_several_classes:
            logistic = LogisticRegression(C=100 / features, max_iter=2000).fit(centred, lessons.label[chosen])
            # Of two classes, only the second has coefficients.
            classes = logistic.classes_[-len(logistic.coef_) :]
            weights[:, classes] += logistic.coef_.T / 2
            bias[classes] += logistic.intercept_ / 2
        return {"weights": (axes @ weights).astype(np.float32), "bias": (bias - centre @ weights).astype(np.float32)}

    return [fit]


def _main_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """(feature, axis): up to `count` leading right singular vectors."""
    from sklearn.utils.extmath import randomized_svd

    _, _, axes = randomized_svd(rows, min(count, *rows.shape), n_iter=2, random_state=0)
    return np.ascontiguousarray(axes.T)


def svm_fits(head: Head, lessons: Lessons) -> list[Fit]:
    """A fit for each of a few costs: support vector machines with a Gaussian kernel, each class against the rest."""
    from sklearn.svm import SVC

    rows = _exemplars(lessons)
    patches = head.standardise(lessons.embeddings[rows])
    specimen = lessons.specimen[rows]
    similarity = kernel(patches, patches)
    classes = lessons.label.max() + 1

    def fit(cost: float, chosen: np.ndarray) -> dict[str, np.ndarray]:
        training = np.flatnonzero(chosen[specimen])
        labels = lessons.label[specimen[training]]
        weights = np.zeros((len(rows), classes), np.float32)
        bias = np.full(classes, -1, np.float32)
        has_several_classes = np.ptp(labels) > 0
        if has_several_classes:
            for kind in np.unique(labels):
                svm = SVC(C=cost, kernel="precomputed").fit(similarity[np.ix_(training, training)], labels == kind)
                weights[training[svm.support_], kind] = svm.dual_coef_[0]
                bias[kind] = svm.intercept_[0]
        is_support = np.count_nonzero(weights, axis=1) > 0
        is_support[0] = True  # A head with no support vectors would be taken for a linear one.
        return {"support": patches[is_support], "weights": weights[is_support], "bias": bias}

    return [partial(fit, cost) for cost in _SVM_COSTS]
