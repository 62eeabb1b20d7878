import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco

from phenostream import InputError
from phenostream.data.masks import Mask
from phenostream.files.annotations import read_dataset
from phenostream.files.annotations.shapes import Shape, resolve

VOC = "<annotation><filename>wrong.jpg</filename>{}</annotation>"
OBJECT = "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
SQUARE = [(50, 10), (70, 10), (70, 30), (50, 30)]
FILES = {
    "coco": {
        "a.json": {
            "images": [{"id": 7, "file_name": "C:\\data\\a.png"}],
            "categories": [{"id": 1, "name": "bud"}, {"id": 5, "name": "hypha"}],
            "annotations": [
                {"image_id": 7, "category_id": 1, "bbox": [10, 20, 20, 20], "segmentation": []},
                {"image_id": 7, "category_id": 5, "segmentation": [np.ravel(SQUARE).tolist()]},
            ],
        }
    },
    "voc": {"xml/a.xml": VOC.format(OBJECT.format("bud", 10, 20, 30.0, 40) + OBJECT.format(" hypha", 70, 30, 50, 10))},
    "yolo": {
        "labels/a.txt": "\ufeff0 0.2 0.6 0.2 0.4\r\n\r\n1 0.5 0.2 0.7 0.2 0.7 0.6 0.5 0.6\r\n",
        "data.yaml": "names:\n  0: bud\n  1: hypha\n",
    },
    "via": {
        "via.json": {
            "_via_img_metadata": {
                "a.png123": {
                    "filename": "a.png",
                    "regions": [
                        {
                            "shape_attributes": {"name": "rect", "x": 10, "y": 20, "width": 20, "height": 20},
                            "region_attributes": {"note": "x", "type": "bud"},
                        },
                        {
                            "shape_attributes": {
                                "name": "polygon",
                                "all_points_x": [50, 70, 70, 50],
                                "all_points_y": [10, 10, 30, 30],
                            },
                            "region_attributes": {"type": {"hypha": True}},
                        },
                    ],
                }
            }
        }
    },
    "labelbox": {
        "export.json": [
            {"External ID": "skipped.png", "Label": {}},
            {
                "External ID": "a.png",
                "Label": {
                    "objects": [
                        {"title": "bud", "bbox": {"top": 20, "left": 10, "height": 20, "width": 20}},
                        {"title": "hypha", "polygon": [{"x": x, "y": y} for x, y in SQUARE]},
                    ]
                },
            },
        ]
    },
    "labelbox 2": {
        "export.ndjson": {
            "data_row": {"external_id": "a.png"},
            "projects": {
                "p": {
                    "labels": [
                        {
                            "annotations": {
                                "objects": [
                                    {"name": "bud", "bounding_box": {"top": 20, "left": 10, "height": 20, "width": 20}},
                                    {"name": "hypha", "polygon": [{"x": x, "y": y} for x, y in SQUARE]},
                                ]
                            }
                        }
                    ]
                }
            },
        }
    },
}


def folder_of(tmp_path, files, images=("images/a.png",)):
    for name, content in {**dict.fromkeys(images, np.zeros((50, 100), np.uint8)), **files}.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            Image.fromarray(content).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8", newline="")
    return tmp_path


@pytest.mark.parametrize("form", FILES)
def test_every_format_gives_the_same_objects(tmp_path, form):
    data = read_dataset(folder_of(tmp_path, FILES[form]))
    (example,) = data.examples
    assert (data.classes, data.problems, example.objects.classes.tolist()) == (["bud", "hypha"], [], [0, 1])
    np.testing.assert_allclose(example.objects.boxes, [(10, 20, 30, 40), (50, 10, 70, 30)], atol=1e-4)
    assert [mask and mask.pixels.sum() for mask in example.objects.masks] == [None, None if form == "voc" else 400]


@pytest.mark.parametrize("name", ["masks/a.png", "images/a_masks.tif"])
@pytest.mark.parametrize("values", [(3, 60000), (255, 255)])
def test_a_label_image_gives_an_object_for_each_value_or_patch(tmp_path, name, values):
    labels = np.zeros((50, 100), np.uint16)
    labels[5:15, 5:15], labels[30:40, 60:90] = values
    (example,) = read_dataset(folder_of(tmp_path, {name: labels})).examples
    assert example.objects.boxes.tolist() == [[5, 5, 15, 15], [60, 30, 90, 40]]


def test_bad_annotations_are_reported_and_cost_no_others(tmp_path):
    boxes = [
        ("Cell", 1, 1, 9, 9),
        ("cell ", 20, 1, 29, 9),
        ("cell", 5, 5, 5, 5),
        ("cell", 200, 1, 300, 9),
        ("cell", "x", 1, 2, 3),
    ]
    files = {
        "a.xml": VOC.format("".join(OBJECT.format(*box) for box in [*boxes, boxes[0]])),
        "b.xml": "<annotation><obj",
        "c.xml": VOC.format("<size><width>640</width><height>480</height></size>" + OBJECT.format(*boxes[0])),
        "gone.xml": VOC.format(""),
    }
    data = read_dataset(folder_of(tmp_path, files, ["a.png", "b.png", "c.png"]))
    assert (data.classes, [len(example.objects) for example in data.examples]) == (["Cell"], [2])
    causes = (
        "no size",
        "outside the image",
        "'x'",
        "repeats",
        "b.xml: cannot",
        "no annotation",
        "made for",
        "gone.xml",
    )
    assert [cause for cause in causes if cause not in "\n".join(data.problems)] == []


def test_images_of_one_name_take_the_annotation_beside_them(tmp_path):
    files = {f"{day}/a.xml": VOC.format(OBJECT.format(day, 1, 1, 9, 9)) for day in ("mon", "tue")}
    data = read_dataset(folder_of(tmp_path, files, ["mon/a.png", "tue/a.png"]))
    assert [(e.name, data.classes[e.objects.classes[0]]) for e in data.examples] == [
        ("mon/a.png", "mon"),
        ("tue/a.png", "tue"),
    ]


def test_a_folder_without_annotations_is_refused(tmp_path):
    with pytest.raises(InputError, match="no usable"):
        read_dataset(folder_of(tmp_path, {"settings.json": {"a": 1}}))


@given(arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9))).filter(np.any))
def test_run_lengths_are_cocos_own_both_ways(pixels):
    mask, expected = Mask.trimmed(0, 0, pixels), coco.encode(np.asfortranarray(pixels))
    assert mask.rle(*pixels.shape) == expected["counts"].decode()
    read = resolve(Shape("x", runs=expected), *pixels.shape)[1]
    assert (read.box, read.pixels.tolist()) == (mask.box, mask.pixels.tolist())


CVAT = {"attributes": {"occluded": False}}
CELL, OTHER, LARGE, CLUMP = (5, 5, 15, 15), (20, 5, 31, 15), (20, 20, 45, 45), (50, 5, 95, 45)


def run_lengths(*boxes, compressed=False, **members):
    pixels = np.zeros((50, 100), bool, order="F")
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = True
    changes = np.flatnonzero(np.diff(pixels.ravel("F"), prepend=False))
    counts = coco.encode(pixels)["counts"].decode() if compressed else np.diff([0, *changes, pixels.size]).tolist()
    return {"segmentation": {"counts": counts, "size": [50, 100]}, "iscrowd": 1, **members}


def read_coco(tmp_path, *annotations):
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "cell"}],
        "annotations": [{"image_id": 1, "category_id": 1, **each} for each in annotations],
    }
    data = read_dataset(folder_of(tmp_path, {"instances.json": document}))
    (example,) = data.examples
    return [mask.pixels.sum() for mask in example.objects.masks], len(example.ignored), "\n".join(data.problems)


POLYGON = {"segmentation": [[5, 35, 15, 35, 15, 45, 5, 45]], "iscrowd": 0}


@pytest.mark.parametrize("compressed", [False, True])
def test_masks_that_cvat_flags_as_crowds_are_objects(tmp_path, compressed):
    crossed, specked = [(60, 5, 65, 15), (68, 5, 73, 15)], [CELL, (90, 45, 91, 46)]
    masks = [run_lengths(*boxes, compressed=compressed, **CVAT) for boxes in ([OTHER], [LARGE], crossed, specked)]
    assert read_coco(tmp_path, POLYGON | CVAT, *masks) == ([100, 110, 625, 100, 101], 0, "")


@pytest.mark.parametrize("first", [POLYGON, run_lengths(CELL)])
def test_a_flagged_mask_of_one_object_from_another_tool_is_read_and_reported(tmp_path, first):
    areas, ignored, said = read_coco(tmp_path, first, run_lengths(OTHER))
    assert (areas, ignored) == ([100, 110], 0)
    assert "read as one" in said


@pytest.mark.parametrize(
    ("cell", "crowd"),
    [
        (POLYGON, run_lengths(CLUMP)),
        (POLYGON, run_lengths(CELL, OTHER)),
        (POLYGON, {"bbox": [50, 5, 45, 40], "iscrowd": 1}),
        (run_lengths(CELL, iscrowd=0), run_lengths(OTHER)),
        (run_lengths(CELL, **CVAT), run_lengths(OTHER, (40, 5, 50, 15), (60, 5, 70, 15), **CVAT)),
        (run_lengths(CELL, **CVAT), run_lengths(CLUMP)),
    ],
)
def test_a_true_crowd_counts_neither_way_and_is_reported(tmp_path, cell, crowd):
    areas, ignored, said = read_coco(tmp_path, cell, crowd)
    assert (areas, ignored) == ([100], 1)
    assert "neither learnt nor scored: annotation 2 of images/a.png" in said
