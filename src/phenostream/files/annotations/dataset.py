"""A folder of images with their annotations, whatever the formats."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects, class_key
from phenostream.files.annotations import formats
from phenostream.files.annotations.crowds import Annotation, find_crowds
from phenostream.files.annotations.shapes import Labels, masks_in, resolve
from phenostream.files.discovery import list_files
from phenostream.files.fields import read_field, source_of_file
from phenostream.files.readers import open_image

MOST_BYTES = 2**30
"""Of one annotation file."""
_MASK_FOLDERS = {"masks", "mask", "labels", "label", "instances", "segmentations"}
_MASK_ENDINGS = ("_masks", "_mask", "_labels", "_label", "_seg")


@dataclass(frozen=True)
class Example:
    path: Path
    name: str
    objects: Objects
    ignored: np.ndarray
    """Boxes of crowds and difficult objects."""
    axes: str | None = None

    def read(self) -> Field:
        return _read(self.path, self.axes)


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    examples: list[Example]
    problems: list[str] = field(default_factory=list)

    def with_classes(self, classes: list[str]) -> "Dataset":
        """Numbered by `classes`, whose spelling may differ. Any that it lacks come after."""
        if len(classes) == len(self.classes) == 1 and formats.UNNAMED in (*classes, *self.classes):
            return replace(self, classes=classes)
        known = {class_key(name): name for name in classes}
        names = [known.setdefault(class_key(name), name) for name in self.classes]
        numbers = np.array([list(known.values()).index(name) for name in names], int)
        examples = [replace(e, objects=replace(e.objects, classes=numbers[e.objects.classes])) for e in self.examples]
        return Dataset(list(known.values()), examples, self.problems)


def _read(path: Path, axes: str | None) -> Field:
    return read_field(source_of_file(path), path.parent, axes)


def read_dataset(folder: Path, axes: str | None = None) -> Dataset:
    """Images that no annotation mentions are left out, since nothing says that they are empty."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder of images and annotations")
    others: dict[str, str] = {}
    files = list_files(folder, others)
    masks = [file for file in files if _is_mask(PurePosixPath(file))]
    images = _Images(sorted(set(files) - set(masks)))
    problems: list[str] = []
    found: dict[str, list[tuple[str, Labels | None]]] = defaultdict(list)
    for file, labels in _annotation_files(
        folder, [f for f, why in sorted(others.items()) if why == "not an image"], images, problems
    ):
        if image := images.find(file, labels.image):
            found[image].append((file, labels))
        else:
            problems.append(f"{file}: no one image matches {labels.image or 'its name'}")
    for file in masks:
        if image := images.find(file, ""):
            found[image].append((file, None))
        else:
            problems.append(f"{file}: no one image matches its name")

    drawn: dict[str, tuple[list[Annotation], list[Mask]]] = {}
    for image in images.files:
        try:
            if image not in found:
                raise InputError(f"{image}: no annotation mentions it, so it is not used")
            drawn[image] = _draw(folder, image, found[image], problems, axes)
        except InputError as error:
            problems.append(str(error))
    crowds, notes = find_crowds(each for annotations, _ in drawn.values() for each in annotations)
    problems[:0] = notes
    classes: dict[str, str] = {}
    examples = []
    for image, (annotations, outlines) in drawn.items():
        objects = _objects([each for each in annotations if each not in crowds], outlines, classes, problems)
        ignored = np.array([each.box for each in annotations if each in crowds], np.float32).reshape(-1, 4)
        examples.append(Example(folder / image, image, objects, ignored, axes))
    if not any(len(example.objects) for example in examples):
        cause = f" ({problems[0]})" if problems else ""
        raise InputError(
            f"{folder}: found no usable COCO, VOC, YOLO, VIA or Labelbox annotation and no label image{cause}"
        )
    return Dataset(list(classes.values()), examples, problems).with_classes(sorted(classes.values()))


def _is_mask(path: PurePosixPath) -> bool:
    return path.stem.lower().endswith(_MASK_ENDINGS) or bool(
        _MASK_FOLDERS & {part.lower() for part in path.parent.parts}
    )


def _stem(file: str) -> str:
    return PurePosixPath(file.replace("\\", "/")).stem.casefold().removesuffix(".ome")


class _Images:
    def __init__(self, files: list[str]) -> None:
        self.files = files
        self._by_stem = defaultdict(list)
        for file in files:
            self._by_stem[_stem(file)].append(file)

    def find(self, annotation: str, named: str) -> str | None:
        """The image with the annotation file's own name, or else the one that it names; of several, the nearest."""
        own = _stem(annotation)
        stems = [own, *(own.removesuffix(ending) for ending in _MASK_ENDINGS)]
        if annotation.lower().endswith((".json", ".ndjson", ".jsonl")):
            stems = []
        elif (
            not named and _is_mask(path := PurePosixPath(annotation)) and len(path.parts) > 2 and path.suffix != ".txt"
        ):
            stems.append(path.parts[-3].casefold())  # ID/masks/ holds a file for each object of ID/images/ID.
        candidates = next(filter(None, map(self._by_stem.get, [*stems, _stem(named)])), [])

        def closeness(file: str) -> tuple[int, int]:
            backwards = zip(file.split("/")[::-1], named.replace("\\", "/").split("/")[::-1], strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], backwards))), len(
                set(file.split("/")[:-1]) & set(annotation.split("/")[:-1])
            )

        ranked = sorted(candidates, key=closeness, reverse=True)
        return ranked[0] if len(ranked) == 1 or (ranked and closeness(ranked[0]) > closeness(ranked[1])) else None


def _annotation_files(
    folder: Path, files: list[str], images: _Images, problems: list[str]
) -> Iterator[tuple[str, Labels]]:
    names = cache(lambda parent: formats.yolo_names(parent, folder.resolve()))
    for file in files:
        path = folder / file
        kind = path.suffix.lower()
        try:
            if kind in (".json", ".ndjson", ".jsonl", ".xml", ".txt") and path.stat().st_size > MOST_BYTES:
                raise ValueError(f"it is larger than the limit of {MOST_BYTES >> 30} GB")
            if kind in (".json", ".ndjson", ".jsonl"):
                yield from [(file, labels) for labels in formats.read_json(path)]
            elif kind == ".xml":
                yield from [(file, labels) for labels in formats.read_voc(path)]
            elif kind == ".txt" and images.find(file, ""):
                yield from [(file, labels) for labels in formats.read_yolo(path, names(path.parent.resolve()))]
        except (
            OSError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
            ElementTree.ParseError,
        ) as error:
            problems.append(f"{file}: cannot be read ({type(error).__name__}: {error})")


def _draw(
    folder: Path, image: str, files: list[tuple[str, Labels | None]], problems: list[str], axes: str | None
) -> tuple[list[Annotation], list[Mask]]:
    """An image's annotations, and the outlines in its label images."""
    with open_image(folder / image, axes) as (series, *_):
        size = series.sizes["Y"], series.sizes["X"]
    annotations, outlines = [], []
    for file, labels in files:
        if labels is None:
            outlines += _label_image(folder / file, size)
            continue
        if labels.size and labels.size != size:
            raise InputError(f"{file}: it was made for an image of {labels.size} pixels, but {image} has {size}")
        for number, shape in enumerate(labels.shapes, 1):
            try:
                box, mask = resolve(shape, *size)
                if not (name := str(shape.name or "").strip()):
                    raise ValueError("it has no class")
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                problems.append(f"{file}: annotation {number} of {image} is left out: {error}")
                continue
            annotations.append(Annotation(file, image, number, name, box, mask, shape))
    return annotations, outlines


def _objects(
    annotations: list[Annotation], outlines: list[Mask], classes: dict[str, str], problems: list[str]
) -> Objects:
    """One image's objects, each once. New classes are added to `classes`."""
    objects: dict[tuple, tuple[str, Mask | None]] = {}
    for each in annotations:
        key = tuple(np.rint(each.box))
        if key not in objects:
            objects[key] = each.name, each.mask
            continue
        name, other = objects[key]
        if each.mask is None or other is None or np.array_equal(other.pixels, each.mask.pixels):
            problems.append(f"{each.file}: annotation {each.number} of {each.image} repeats another")
            objects[key] = name, other or each.mask
        else:
            objects[(*each.box, each.number)] = each.name, each.mask
    for mask in outlines:  # A label image gives the outline of an object that a box has named.
        objects[mask.box] = objects.get(mask.box, (formats.UNNAMED,))[0], mask
    for name, _ in objects.values():
        classes.setdefault(class_key(name), name)
    numbers = [list(classes).index(class_key(name)) for name, _ in objects.values()]
    return Objects.labelled([key[:4] for key in objects], numbers, [mask for _, mask in objects.values()])


def _label_image(path: Path, size: tuple[int, int]) -> list[Mask]:
    labels = _read(path, None).pixels
    try:
        if labels.shape[1:] != size:
            raise ValueError(f"it has {labels.shape[1:]} pixels, but its image has {size}")
        if path.suffix.lower() in (".jpg", ".jpeg"):
            raise ValueError("JPEG does not keep labels")
        return masks_in(labels)
    except ValueError as error:
        raise InputError(f"{path.name}: {error}") from error
