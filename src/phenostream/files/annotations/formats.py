"""Each annotation format as `Labels`. A file that is not in a reader's format gives nothing."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import numpy as np

from phenostream.files.annotations.shapes import Labels, Shape

UNNAMED = "object"
"""The class of an object whose annotation gives none."""
_JSON_LINES_SUFFIXES = (".ndjson", ".jsonl")
JSON_SUFFIXES = (".json", *_JSON_LINES_SUFFIXES)
_VIA_CLASS_ATTRIBUTES = ("class", "label", "type", "name", "category")
_ELLIPSE_POINTS = 48

_JsonObject = dict[str, Any]


def read_json(path: Path) -> Iterator[Labels]:
    """The labels of each image in a COCO, VIA or Labelbox file. The format is told from the file's structure."""
    text = path.read_text("utf-8-sig")
    if path.suffix.lower() in _JSON_LINES_SUFFIXES:
        document = [json.loads(line) for line in text.splitlines() if line.strip()]
    else:
        document = json.loads(text)
    if isinstance(document, list):
        yield from _read_labelbox(document)
    elif isinstance(document, dict) and "images" in document and "annotations" in document:
        yield from _read_coco(document)
    elif isinstance(document, dict):
        yield from _read_via(document)


def _read_coco(document: _JsonObject) -> Iterator[Labels]:
    class_names = {str(category["id"]): category["name"] for category in document.get("categories", ())}
    shapes_of = defaultdict(list)
    for annotation in document["annotations"]:
        shape = _coco_shape(annotation, class_names)
        shapes_of[str(annotation.get("image_id"))].append(shape)
    for image in document["images"]:
        file_name = str(image["file_name"])
        shapes = shapes_of.pop(str(image["id"]), [])
        yield Labels(file_name, shapes, _stated_size(image.get("height"), image.get("width")))
    for image_id, orphans in shapes_of.items():
        yield Labels(f"the image with id {image_id}", orphans)


def _coco_shape(annotation: _JsonObject, class_names: dict[str, str]) -> Shape:
    segmentation = annotation.get("segmentation")
    attributes = annotation.get("attributes")
    category = str(annotation.get("category_id"))
    is_unknown = class_names and category not in class_names
    return Shape(
        class_names.get(category, UNNAMED),
        annotation.get("bbox") or None,
        sized=True,
        polygons=segmentation if isinstance(segmentation, list) else None,
        runs=segmentation if isinstance(segmentation, dict) else None,
        crowd=annotation.get("iscrowd") in (1, "1"),
        from_cvat=isinstance(attributes, dict) and "occluded" in attributes,
        problem=f"there is no category {category}" if is_unknown else "",
    )


def _stated_size(height: str | float | None, width: str | float | None) -> tuple[int, int] | None:
    size = (int(float(height or 0)), int(float(width or 0)))
    return size if all(size) else None


def _read_via(document: _JsonObject) -> Iterator[Labels]:
    """VIA saves a project, which holds the entries, or the entries alone."""
    for entry in document.get("_via_img_metadata", document).values():
        if not (isinstance(entry, dict) and "regions" in entry):
            continue
        regions = entry["regions"]
        if isinstance(regions, dict):
            regions = regions.values()
        yield Labels(str(entry["filename"]), [_via_shape(region) for region in regions])


def _via_shape(region: _JsonObject) -> Shape:
    shape = region.get("shape_attributes", {})
    name = _via_class(region.get("region_attributes") or {})
    kind = shape.get("name")
    try:
        if kind == "rect":
            return Shape(name, [shape[key] for key in ("x", "y", "width", "height")], sized=True)
        if kind in ("polygon", "polyline"):
            points = list(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
            return Shape(name, polygons=[points])
        if kind in ("circle", "ellipse"):
            return Shape(name, polygons=[_via_ellipse(shape)])
    except (KeyError, TypeError, ValueError):
        return Shape(name, problem=f"its {kind} is incomplete")
    return Shape(name, problem=f"a {kind} is neither a box nor an outline")


def _via_class(attributes: _JsonObject) -> object:
    """The value of an attribute that is named like a class, or else of the first. Of checkboxes, the first ticked."""
    likeliest_first = sorted(attributes, key=lambda key: key.lower() not in _VIA_CLASS_ATTRIBUTES)
    if not likeliest_first:
        return UNNAMED
    value = attributes[likeliest_first[0]]
    if isinstance(value, dict):
        return next((option for option, is_ticked in value.items() if is_ticked), "")
    return value


def _via_ellipse(shape: _JsonObject) -> list[list[float]]:
    """Points (x, y) around a circle or an ellipse."""
    radius_x = shape["rx"] if "rx" in shape else shape["r"]
    radius_y = shape["ry"] if "ry" in shape else shape["r"]
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS)
    upright = radius_x * np.cos(angles) + 1j * radius_y * np.sin(angles)
    points = upright * np.exp(1j * shape.get("theta", 0)) + complex(shape["cx"], shape["cy"])
    return np.stack([points.real, points.imag], 1).tolist()


def _read_labelbox(rows: list[object]) -> Iterator[Labels]:
    """Labelbox's export has two versions, with different keys. Of several labels of an image, the last is used."""
    for row in rows:
        if not isinstance(row, dict) or row.get("Skipped"):
            continue
        labels = _labelbox_labels(row)
        if not labels:
            continue
        image = _labelbox_image(row)
        yield Labels(image, [_labelbox_shape(annotation) for annotation in labels[-1].get("objects", ())])


def _labelbox_labels(row: _JsonObject) -> list[_JsonObject]:
    if "data_row" in row:
        projects = row.get("projects", {}).values()
        return [label["annotations"] for project in projects for label in project["labels"]]
    label = row.get("Label")
    return [label] if isinstance(label, dict) and "objects" in label else []


def _labelbox_image(row: _JsonObject) -> str:
    data = row.get("data_row", {})
    url = data.get("row_data") or row.get("Labeled Data") or ""
    path_in_url = unquote(urlparse(url).path)
    return data.get("external_id") or row.get("External ID") or data.get("global_key") or path_in_url


def _labelbox_shape(annotation: _JsonObject) -> Shape:
    name = annotation.get("name") or annotation.get("title") or annotation.get("value")
    if "polygon" in annotation:
        points = [(point.get("x"), point.get("y")) for point in annotation["polygon"]]
        return Shape(name, polygons=[points])
    box = annotation.get("bounding_box") or annotation.get("bbox")
    if box:
        return Shape(name, [box.get(key) for key in ("left", "top", "width", "height")], sized=True)
    return Shape(name, problem="it is neither a box nor a polygon; masks behind a link are not fetched")


def read_voc(path: Path) -> Iterator[Labels]:
    """The labels of the one image in a Pascal VOC file. A `difficult` object is treated as a crowd."""
    root = ElementTree.parse(path).getroot()
    if root.tag != "annotation":
        return
    shapes = []
    for element in root.iterfind("object"):
        box = [element.findtext(f"bndbox/{side}", "nan") for side in ("xmin", "ymin", "xmax", "ymax")]
        is_difficult = element.findtext("difficult", "").strip() == "1"
        shapes.append(Shape(element.findtext("name"), box, crowd=is_difficult))
    size = _stated_size(root.findtext("size/height"), root.findtext("size/width"))
    yield Labels(root.findtext("filename", ""), shapes, size)


def read_yolo(path: Path, names: list[str]) -> Iterator[Labels]:
    """The labels in a YOLO file of boxes or polygons. Without `names`, a class is called by its number."""
    shapes = []
    for line in path.read_text("utf-8-sig").splitlines():
        words = line.partition("#")[0].split()
        if not words:
            continue
        try:
            shapes.append(_yolo_shape(words, names))
        except (ValueError, IndexError, OverflowError):
            shapes.append(Shape("", problem=f"{line[:40]!r} is not a known class and coordinates from 0 to 1"))
    yield Labels("", shapes)


def _yolo_shape(words: list[str], names: list[str]) -> Shape:
    index, *numbers = map(float, words)
    if index != int(index) or index < 0:
        raise ValueError("the class is no index")
    if len(numbers) < 4 or max(map(abs, numbers[:4])) > 2:
        raise ValueError("the coordinates are not shares of the image")
    name = names[int(index)] if names else str(int(index))
    if len(numbers) > 5:  # A box may have a fifth number, its confidence.
        return Shape(name, polygons=[numbers], relative=True)
    centre_x, centre_y, width, height = numbers[:4]
    return Shape(name, (centre_x - width / 2, centre_y - height / 2, width, height), sized=True, relative=True)


def yolo_names(folder: Path, top: Path) -> list[str]:
    """The classes in the nearest `classes.txt`, `.names` or `.yaml` file, from `folder` up to two above `top`."""
    levels_up = len(folder.parts) - len(top.parts) + 2
    for place in [folder, *folder.parents][: levels_up + 1]:
        for path in sorted(place.glob("*")):
            if path.name in ("classes.txt", "labels.txt") or path.suffix == ".names":
                return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
            if path.suffix in (".yaml", ".yml"):
                text = path.read_text("utf-8-sig")
                if re.search("^names:", text, re.MULTILINE):
                    return _names_in_yaml(text)
    return []


def _names_in_yaml(text: str) -> list[str]:
    import yaml

    names = yaml.safe_load(text)["names"]
    if isinstance(names, dict):
        return [str(names.get(index, index)) for index in range(max(names) + 1)]
    return [str(name) for name in names]
