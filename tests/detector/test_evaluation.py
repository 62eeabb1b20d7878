import json
from dataclasses import replace

import numpy as np
import pytest
from drawings import CLASSES, drawing, write_coco
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import chi2_contingency

import phenostream
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects
from phenostream.training.evaluation import figures, scores
from phenostream.training.evaluation.matching import Scene


def scene(true, boxes, classes, confidence, masks=None):
    sure = np.array(confidence, np.float32)
    found = replace(
        Objects.labelled(boxes, classes, masks or [None] * len(sure)), confidence=sure, class_confidence=sure
    )
    return Scene("", (192, 192), true, np.empty((0, 4)), found[np.argsort(-sure, kind="stable")])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_average_precision_is_pycocotools(tmp_path, kind):
    rng, scenes, results = np.random.default_rng(0), [], []
    for seed in range(12):
        true = drawing(seed)[1]
        rows = rng.integers(8, size=12)
        masks = [Mask(m.x + rng.integers(-4, 5), m.y + rng.integers(-4, 5), m.pixels) for m in true[rows].masks]
        classes = true.classes[rows] ^ (rng.random(12) < 0.15)
        scenes.append(each := scene(true, [mask.box for mask in masks], classes, rng.random(12), masks))
        for mask, found, score in zip(each.found.masks, each.found.classes, each.found.confidence, strict=True):
            shape = {
                "bbox": [mask.x, mask.y, *mask.pixels.shape[::-1]],
                "segmentation": {"size": [192, 192], "counts": mask.rle(192, 192)},
            }
            results.append({"image_id": seed, "category_id": found + 1, "score": score, **shape})
    labels = COCO(write_coco(tmp_path, range(12)) / "annotations.json")
    reference = COCOeval(labels, labels.loadRes(results), kind)
    reference.evaluate(), reference.accumulate(), reference.summarize()
    ours = figures.average_precisions(scenes, CLASSES, masks=kind == "segm")
    sizes = [ours["by_size"][size]["ap"] for size in ("small", "medium")]
    assert [ours["ap"], ours["ap50"], ours["ap75"], *sizes, ours["recall"]] == pytest.approx(
        reference.stats[[0, 1, 2, 3, 4, 8]], abs=1e-6
    )


def test_each_kind_of_error_is_counted_once_and_an_unlabelled_object_on_the_border_not_at_all():
    true = Objects.labelled([(10, 10, 30, 30), (50, 10, 70, 30), (90, 10, 110, 30)], [0, 0, 1], [None] * 3)
    boxes = [(10, 10, 30, 30), (12, 12, 32, 32), (50, 10, 70, 30), (100, 100, 120, 120), (0, 150, 12, 170)]
    counted = figures.at_thresholds([scene(true, boxes, [0, 0, 1, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.5])], CLASSES, False)
    assert [counted[name] for name in figures.OUTCOMES] == [1, 1, 1, 1, 1]
    assert (counted["precision"], counted["recall"]) == (1 / 4, 1 / 3)


def test_each_class_gets_its_own_threshold():
    true = Objects.labelled([(10, 10, 30, 30), (50, 10, 70, 30)], [0, 1], [None] * 2)
    boxes = [*true.boxes, (10, 90, 30, 110), (50, 90, 70, 110)]
    first, second = scores.fit_thresholds([scene(true, boxes, [0, 1, 0, 1], [0.8, 0.3, 0.6, 0.1])] * 20, 2)
    assert 0.1 < second < 0.3 < 0.6 < first < 0.8


def test_the_chi_squared_test_is_scipys():
    one, other = (dict.fromkeys(figures.OUTCOMES, wrong) | {"correct": 200} for wrong in (5, 12))
    expected = chi2_contingency([[200, 20], [200, 48]], correction=False).pvalue
    assert figures.compare_accuracy(one, other)["p_value"] == pytest.approx(expected)


def test_a_label_that_was_left_out_or_is_wrong_is_listed_with_its_picture(shapes, tmp_path, page):
    path = write_coco(tmp_path / "data", range(100, 104)) / "annotations.json"
    document = json.loads(path.read_text())
    del document["annotations"][0]
    document["annotations"][9]["category_id"] = 2
    path.write_text(json.dumps(document))
    facts = phenostream.evaluate(shapes, path.parent, out=tmp_path / "out", against=write_coco(tmp_path / "other", [1]))
    found = {(each["image"], each["kind"]) for each in facts["label_errors"]}
    assert found == {("images/100.tif", "label missing"), ("images/101.tif", "wrong class")}
    assert 0 < facts["comparison"]["p_value"] <= 1
    page.goto((tmp_path / "out" / "report.html").as_uri())
    assert page.locator(".gallery img").count() == 2
