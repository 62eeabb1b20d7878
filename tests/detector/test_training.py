import json
import shutil

import numpy as np
import pytest
from drawings import write_coco

import phenostream
from phenostream import InputError
from phenostream.models.networks.detector import Network
from phenostream.training import schedules


def test_a_short_training_on_masks_and_boxes_mixed_gives_a_detector_of_both(shapes, tmp_path):
    facts = phenostream.evaluate(shapes, write_coco(tmp_path, range(100, 110)))
    assert min(facts["box"]["ap50"], facts["mask"]["ap50"], facts["f1"]) > 0.9
    manifest = json.loads((shapes / "manifest.json").read_text())
    assert manifest["training"]["images"] + manifest["validation"]["images"] <= 40
    assert manifest["validation"]["int8"] == (manifest["validation"]["int8_cost"] < 0.005)
    assert {path.name for path in shapes.iterdir()} == {"manifest.json", "model.onnx", "weights.safetensors"}


def test_training_continues_from_a_model_with_a_new_class_and_resumes_after_an_interruption(shapes, tmp_path):
    path = write_coco(tmp_path / "data", range(8), boxes_only=lambda seed: True) / "annotations.json"
    document = json.loads(path.read_text())
    document["categories"].append({"id": 3, "name": "Artifact"})
    document["annotations"].append({"image_id": 0, "category_id": 3, "bbox": [2, 2, 16, 16]})
    path.write_text(json.dumps(document))
    (grades := tmp_path / "grades.csv").write_text("Image;Grade\n0.tif;1\n1.tif;1\n2.tif;2\n")
    options = {
        "init": shapes,
        "steps": 20,
        "threads": 1,
        "curriculum": str(grades),
        "staged": True,
        "classes": "candescence",
    }
    steps = []

    def interrupt(step, done, total):
        if done >= 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        phenostream.train_detector(path.parent, tmp_path / "model", **options, progress=interrupt)
    manifest = phenostream.train_detector(
        path.parent, tmp_path / "model", **options, progress=lambda *step: steps.append(step)
    )
    assert min(done for step, done, _ in steps if step == "Training") >= 50
    assert (manifest["classes"], manifest["not_cells"], manifest["masks"]) == (
        ["disc", "rod", "Artifact"],
        ["Artifact"],
        False,
    )


def test_an_image_stays_in_the_curriculum_once_it_has_entered():
    grades = np.array([0, 1, 2, 0, 2])
    assert [schedules.in_curriculum(grades, at).tolist() for at in (0, 0.35, 0.6)] == [
        [0, 3],
        [0, 1, 3],
        [0, 1, 2, 3, 4],
    ]


def test_unfreezing_goes_from_the_new_layers_down():
    network, stages = Network(1, 1), []
    for progress in (0, 0.2, 0.5):
        schedules.unfreeze(network, progress)
        stages.append(
            [next(part.parameters()).requires_grad for part in (network.head, network.stages[2], network.stem)]
        )
    assert stages == [[True, False, False], [True, True, False], [True, True, True]]


def test_a_model_is_never_saved_over_other_files_and_a_damaged_one_is_refused(shapes, tmp_path):
    data = write_coco(tmp_path / "data", range(2))
    with pytest.raises(InputError, match="other than a model"):
        phenostream.train_detector(data, data)
    (shutil.copytree(shapes, tmp_path / "model") / "model.onnx").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        phenostream.detect(data, tmp_path / "model", out=tmp_path / "out")
