"""Simulated labelled images of rods and discs."""

import json

import cv2
import numpy as np
import tifffile

from phenostream.data.masks import Mask
from phenostream.data.objects import Objects

CLASSES = ["disc", "rod"]


def drawing(seed, size=192, counts=(4, 4), zoom=1.0, margin=24):
    """16-bit pixels, and their objects. Objects may touch."""
    rng = np.random.default_rng(seed)
    across = (size - 2 * margin) // 44
    cells = rng.permutation(across**2)[: sum(counts)]
    side = round(size * zoom)
    image, masks = np.zeros((side, side), np.float32), []
    classes = np.repeat([0, 1], counts)
    for cell, kind in zip(cells, classes, strict=True):
        centre = (
            margin + (np.array(divmod(cell, across)) + 0.5) * (size - 2 * margin) / across + rng.uniform(-5, 5, 2)
        ) * zoom
        axes = np.array((42, 9) if kind else (20, 20)) * rng.uniform(0.9, 1.1) * zoom
        mask = cv2.ellipse(np.zeros((side, side), np.uint8), (tuple(centre), tuple(axes), rng.uniform(0, 180)), 1, -1)
        image += mask * rng.uniform(800, 1200)
        masks.append(Mask.trimmed(0, 0, mask))
    pixels = 500 + cv2.GaussianBlur(image, (0, 0), 0.8 * zoom) + rng.normal(0, 25, image.shape)
    return pixels.astype(np.uint16), Objects.labelled([mask.box for mask in masks], classes, masks)


def write_coco(folder, seeds, boxes_only=lambda seed: False, **options):
    (folder / "images").mkdir(parents=True)
    document = {"images": [], "annotations": [], "categories": [{"id": i, "name": n} for i, n in enumerate(CLASSES, 1)]}
    for seed in seeds:
        pixels, objects = drawing(seed, **options)
        tifffile.imwrite(folder / "images" / f"{seed}.tif", pixels)
        document["images"].append({"id": seed, "file_name": f"{seed}.tif", "height": len(pixels), "width": len(pixels)})
        for (x0, y0, x1, y1), kind, mask in zip(
            objects.boxes.tolist(), objects.classes.tolist(), objects.masks, strict=True
        ):
            entry = {"id": len(document["annotations"]) + 1, "image_id": seed, "category_id": kind + 1, "iscrowd": 0}
            entry |= {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
            if not boxes_only(seed):
                entry["segmentation"] = {"size": list(pixels.shape), "counts": mask.rle(*pixels.shape)}
            document["annotations"].append(entry)
    (folder / "annotations.json").write_text(json.dumps(document))
    return folder
