"""`detections.json`: the objects in COCO's form, as text that is made one field at a time."""

import json
from collections.abc import Sequence

import numpy as np

from phenostream.data.objects import Objects
from phenostream.data.records import Record
from phenostream.data.results import File

_NAME = "detections.json"


class CocoFile:
    def __init__(self, classes: Sequence[str], records: Sequence[Record]) -> None:
        self._classes = classes
        self._images = {record.source.field: (number, record) for number, record in enumerate(records, 1) if record.key}
        self._count = 0

    def start(self) -> File:
        head = {
            "info": {"description": "Model-labelled by Phenostream"},
            "categories": [{"id": number, "name": name} for number, name in enumerate(self._classes, 1)],
            "images": [
                {
                    "id": number,
                    "file_name": each.source.file,
                    "height": each.outcome.height,
                    "width": each.outcome.width,
                }
                for number, each in self._images.values()
            ],
        }
        return File(_NAME, (json.dumps(head).removesuffix("}") + ', "annotations": [').encode())

    def add(self, record: Record, objects: Objects) -> File:
        corners = objects.boxes[:, :2]
        boxes = np.column_stack([corners, objects.boxes[:, 2:] - corners]).astype(float).round(2)
        lines = []
        for row, rle in enumerate(objects["mask_rle"]):
            self._count += 1
            annotation = {
                "id": self._count,
                "image_id": self._images[record.source.field][0],
                "category_id": int(objects.classes[row]) + 1,
                "iscrowd": 0,
                "bbox": boxes[row].tolist(),
                "area": round(float(objects["area"][row]), 1),
                "score": round(float(objects.confidence[row]), 4),
            }
            if rle:
                annotation["segmentation"] = {"size": list(objects.shape), "counts": rle}
            lines.append(("," if self._count > 1 else "") + "\n" + json.dumps(annotation))
        return File(_NAME, "".join(lines).encode())

    def end(self) -> File:
        return File(_NAME, b"]}\n")
