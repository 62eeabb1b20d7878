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


def read_json(path: Path) -> Iterator[Labels]:
    text = path.read_text("utf-8-sig")
    lines = path.suffix.lower() in (".ndjson", ".jsonl")
    document = [json.loads(line) for line in text.splitlines() if line.strip()] if lines else json.loads(text)
    if isinstance(document, list):
        yield from (_labelbox(row) for row in document if isinstance(row, dict) and _is_labelled(row))
    elif isinstance(document, dict) and "images" in document and "annotations" in document:
        yield from _coco(document)
    elif isinstance(document, dict):
        entries = document.get("_via_img_metadata", document).values()
        yield from (_via(entry) for entry in entries if isinstance(entry, dict) and "regions" in entry)


def _coco(document: dict[str, Any]) -> Iterator[Labels]:
    names = {str(category["id"]): category["name"] for category in document.get("categories", ())}
    shapes = defaultdict(list)
    for each in document["annotations"]:
        outline, category = each.get("segmentation"), str(each.get("category_id"))
        shapes[str(each.get("image_id"))].append(
            Shape(
                names.get(category, UNNAMED),
                each.get("bbox") or None,
                sized=True,
                polygons=outline if isinstance(outline, list) else None,
                runs=outline if isinstance(outline, dict) else None,
                crowd=each.get("iscrowd") in (1, "1"),
                from_cvat=isinstance(each.get("attributes"), dict) and "occluded" in each["attributes"],
                problem=f"there is no category {category}" if names and category not in names else "",
            )
        )
    for image in document["images"]:
        yield Labels(
            str(image["file_name"]), shapes.pop(str(image["id"]), []), _size(image.get("height"), image.get("width"))
        )
    yield from (Labels(f"the image with id {number}", orphans) for number, orphans in shapes.items())


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    size = int(float(height or 0)), int(float(width or 0))
    return size if all(size) else None


def _via(entry: dict[str, Any]) -> Labels:
    regions = entry["regions"]
    return Labels(
        str(entry["filename"]), list(map(_via_shape, regions.values() if isinstance(regions, dict) else regions))
    )


def _via_shape(region: dict[str, Any]) -> Shape:
    shape, attributes = region.get("shape_attributes", {}), region.get("region_attributes") or {}
    likely = sorted(attributes, key=lambda key: key.lower() not in ("class", "label", "type", "name", "category"))
    name = attributes[likely[0]] if likely else UNNAMED
    name = next((key for key, ticked in name.items() if ticked), "") if isinstance(name, dict) else name
    kind = shape.get("name")
    try:
        if kind == "rect":
            return Shape(name, [shape[key] for key in ("x", "y", "width", "height")], sized=True)
        if kind in ("polygon", "polyline"):
            return Shape(name, polygons=[list(zip(shape["all_points_x"], shape["all_points_y"], strict=True))])
        if kind in ("circle", "ellipse"):
            turn = np.linspace(0, 2 * np.pi, 48)
            rim = shape.get("rx", shape.get("r")) * np.cos(turn) + 1j * shape.get("ry", shape.get("r")) * np.sin(turn)
            rim = rim * np.exp(1j * shape.get("theta", 0)) + complex(shape["cx"], shape["cy"])
            return Shape(name, polygons=[np.stack([rim.real, rim.imag], 1).tolist()])
    except (KeyError, TypeError, ValueError):
        return Shape(name, problem=f"its {kind} is incomplete")
    return Shape(name, problem=f"a {kind} is neither a box nor an outline")


def _labelbox_labels(row: dict[str, Any]) -> list[dict[str, Any]]:
    """Labelbox's export has two versions. A row that was skipped has no label in either."""
    if "data_row" in row:
        return [label["annotations"] for project in row.get("projects", {}).values() for label in project["labels"]]
    return [row["Label"]] if isinstance(row.get("Label"), dict) and "objects" in row["Label"] else []


def _is_labelled(row: dict[str, Any]) -> bool:
    return not row.get("Skipped") and bool(_labelbox_labels(row))


def _labelbox(row: dict[str, Any]) -> Labels:
    data = row.get("data_row", {})
    address = unquote(urlparse(data.get("row_data") or row.get("Labeled Data") or "").path)
    shapes = []
    for each in _labelbox_labels(row)[-1].get("objects", ()):
        name, box = (
            each.get("name") or each.get("title") or each.get("value"),
            each.get("bounding_box") or each.get("bbox"),
        )
        if "polygon" in each:
            shapes.append(Shape(name, polygons=[[(point.get("x"), point.get("y")) for point in each["polygon"]]]))
        elif box:
            shapes.append(Shape(name, [box.get(key) for key in ("left", "top", "width", "height")], sized=True))
        else:
            shapes.append(Shape(name, problem="it is neither a box nor a polygon; masks behind a link are not fetched"))
    return Labels(data.get("external_id") or row.get("External ID") or data.get("global_key") or address, shapes)


def read_voc(path: Path) -> Iterator[Labels]:
    root = ElementTree.parse(path).getroot()
    if root.tag == "annotation":
        shapes = [
            Shape(
                each.findtext("name"),
                [each.findtext(f"bndbox/{side}", "nan") for side in ("xmin", "ymin", "xmax", "ymax")],
                crowd=each.findtext("difficult", "").strip() == "1",
            )
            for each in root.iterfind("object")
        ]
        yield Labels(
            root.findtext("filename", ""), shapes, _size(root.findtext("size/height"), root.findtext("size/width"))
        )


def read_yolo(path: Path, names: list[str]) -> Iterator[Labels]:
    shapes = []
    for line in path.read_text("utf-8-sig").splitlines():
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            index, *numbers = map(float, words)
            if index != int(index) or index < 0 or len(numbers) < 4 or max(map(abs, numbers[:4])) > 2:
                raise ValueError
            name = names[int(index)] if names else str(int(index))
        except (ValueError, IndexError, OverflowError):
            shapes.append(Shape("", problem=f"{line[:40]!r} is not a known class and coordinates from 0 to 1"))
            continue
        if len(numbers) > 5:
            shapes.append(Shape(name, polygons=[numbers], relative=True))
        else:
            x, y, width, height = numbers[:4]
            shapes.append(Shape(name, (x - width / 2, y - height / 2, width, height), sized=True, relative=True))
    yield Labels("", shapes)


def yolo_names(folder: Path, top: Path) -> list[str]:
    """From the nearest `classes.txt`, `.names` or `.yaml` file, looking up as far as two folders above `top`."""
    for place in [folder, *folder.parents][: len(folder.parts) - len(top.parts) + 3]:
        for path in sorted(place.glob("*")):
            if path.name in ("classes.txt", "labels.txt") or path.suffix == ".names":
                return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
            if path.suffix in (".yaml", ".yml") and re.search(
                "^names:", text := path.read_text("utf-8-sig"), re.MULTILINE
            ):
                import yaml

                names = yaml.safe_load(text)["names"]
                return (
                    [str(names.get(i, i)) for i in range(max(names) + 1)]
                    if isinstance(names, dict)
                    else list(map(str, names))
                )
    return []
