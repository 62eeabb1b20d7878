import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenostream.stages.classification import verdict
from phenostream.stages.classification.calibration import fit_rules
from phenostream.stages.classification.figures import judge
from phenostream.stages.classification.fitting import assign_folds
from phenostream.stages.classification.verdict import Evidence
from phenostream.stages.tiling.patches import plan_patches


def specimen(rng, kinds, patches=30, own=0.35):
    """Scores with an error of the specimen's own, which more patches do not average away."""
    scores = np.eye(3)[np.resize(kinds, patches)] + rng.normal(0, own, 3) + rng.normal(0, 0.3, (patches, 3))
    return Evidence(scores, rng.uniform(0.8, 1.2, patches), rng.uniform(0.4, 0.6, patches))


def cohort(seed, count, own=0.35):
    rng, label = np.random.default_rng(seed), np.arange(count) % 3
    return [specimen(rng, kind, own=own) for kind in label], label


def test_new_specimens_keep_to_the_error_rate_and_confidence_means_what_it_says():
    rules = fit_rules(*cohort(0, 600, own=0.5), 0.05, hard_votes=False)
    facts = judge(rules, list("abc"), *cohort(1, 1500, own=0.5), np.arange(1500))
    assert facts["specimen_accuracy"]["value"] < 0.9
    assert facts["issued_accuracy"]["value"] > 0.935
    assert facts["issued"]["value"] > 0.4
    assert facts["calibration_error"] < 0.03


def test_a_few_right_calls_do_not_show_a_low_error_rate():
    specimens, label = cohort(0, 12, own=0)
    facts = judge(fit_rules(specimens, label, 0.05, False), list("abc"), specimens, label, np.arange(12))
    assert facts["errors"]["wrong"] == 0
    assert facts["errors"]["error_rate_at_most"] == pytest.approx(1 - 0.05 ** (1 / facts["errors"]["calls"]))


@pytest.fixture(scope="module")
def rules():
    return fit_rules(*cohort(0, 300, own=0.1), 0.05, hard_votes=False)


def test_a_mixture_never_gets_its_majority(rules):
    rng = np.random.default_rng(0)
    assert {rules.decide(specimen(rng, [0, 0, 1], 66, 0.1)).finding for _ in range(50)} == {verdict.MIXED}


def test_stopping_early_seldom_changes_the_call_and_reads_fewer_patches(rules):
    rng, read, changed = np.random.default_rng(0), [], 0
    for kinds in [[0], [0, 0, 0, 0, 1], [0, 1]] * 20:
        whole = specimen(rng, kinds, 66, 0.1)[rng.permutation(66)]
        read.append(next((count for count in range(8, 66, 2) if rules.is_settled(whole[:count], 66 - count)), 66))
        changed += (rules.decide(whole[: read[-1]]).finding == verdict.CALLED) != (
            rules.decide(whole).finding == verdict.CALLED
        )
    assert changed <= 4
    assert np.mean(read) < 30


@given(st.integers(1, 9000), st.integers(1, 9000))
def test_patches_lie_inside_the_picture_and_never_overlap(height, width):
    boxes = plan_patches(height, width, 512)
    assert (boxes[:, :2] >= 0).all() and (boxes[:, 2:] <= (width, height)).all()
    assert len(np.unique(boxes, axis=0)) == len(boxes) > 0


def test_the_papers_picture_has_66_patches_and_the_first_eight_cover_every_quarter():
    boxes = plan_patches(3368, 6000, 512)
    assert len(boxes) == 66
    assert len(np.unique((boxes[:8, :2] + 256) // (3000, 1684), axis=0)) == 4


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=1))
def test_a_patient_is_never_on_both_sides_of_a_split(specimens):
    label, group = np.array(specimens).T
    fold = assign_folds(label, group, 5, np.random.default_rng(0))
    assert len(set(zip(group, fold, strict=True))) == len(set(group))
