"""A folder of images with their annotations, whatever the formats."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects, class_key
from phenostream.files.annotations import formats
from phenostream.files.annotations.crowds import Annotation, find_crowds
from phenostream.files.annotations.pairing import ImageIndex, is_named_as_mask
from phenostream.files.annotations.shapes import Labels, masks_in, resolve
from phenostream.files.discovery import list_files
from phenostream.files.fields import read_field, source_of_file
from phenostream.files.readers import open_image

MOST_BYTES = 2**30
"""The limit on one annotation file."""
_ANNOTATION_SUFFIXES = (*formats.JSON_SUFFIXES, ".xml", ".txt")
_DAMAGED_FILE_ERRORS = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    RecursionError,
    ElementTree.ParseError,
)


@dataclass(frozen=True)
class Example:
    """An image and its ground truth."""

    path: Path
    name: str
    """Its path relative to the data."""
    objects: Objects
    ignored: np.ndarray
    """Boxes (n, 4) of crowds and difficult objects, which are neither learnt nor scored."""
    axes: str | None = None

    def read(self) -> Field:
        """The image, read from its file anew at each call."""
        return _read(self.path, self.axes)


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    examples: list[Example]
    problems: list[str] = field(default_factory=list)
    """A line for each file or annotation that was left out."""

    def with_classes(self, classes: list[str]) -> "Dataset":
        """The same data with its classes numbered as in `classes`, whose spelling wins. Any others come after."""
        if len(classes) == len(self.classes) == 1 and formats.UNNAMED in (*classes, *self.classes):
            return replace(self, classes=classes)
        name_of = {class_key(name): name for name in classes}
        for name in self.classes:
            name_of.setdefault(class_key(name), name)
        keys = list(name_of)
        new_numbers = np.array([keys.index(class_key(name)) for name in self.classes], int)
        examples = []
        for example in self.examples:
            objects = replace(example.objects, classes=new_numbers[example.objects.classes])
            examples.append(replace(example, objects=objects))
        return Dataset(list(name_of.values()), examples, self.problems)


@dataclass(frozen=True)
class _Sources:
    """The files that describe one image."""

    labels: list[tuple[str, Labels]] = field(default_factory=list)
    """Each annotation file, with what it says of the image."""
    label_images: list[str] = field(default_factory=list)


def _read(path: Path, axes: str | None) -> Field:
    return read_field(source_of_file(path), path.parent, axes)


def read_dataset(folder: Path, axes: str | None = None) -> Dataset:
    """The annotated images under `folder`, with the classes in alphabetical order. A bad file is listed in `problems`.

    Images that no annotation mentions are left out, since nothing says that they are empty.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder of images and annotations")
    problems: list[str] = []
    images, sources = _pair_files(folder, problems)

    annotations: dict[str, list[Annotation]] = {}
    outlines: dict[str, list[Mask]] = {}
    for image in images:
        if image not in sources:
            problems.append(f"{image}: no annotation mentions it, so it is not used")
            continue
        try:
            annotations[image], outlines[image] = _read_ground_truth(folder, image, sources[image], problems, axes)
        except InputError as error:
            problems.append(str(error))
    crowds, crowd_notes = find_crowds(chain.from_iterable(annotations.values()))
    problems = crowd_notes + problems

    name_of_class: dict[str, str] = {}
    examples = []
    for image, of_image in annotations.items():
        singles = [annotation for annotation in of_image if annotation not in crowds]
        crowd_boxes = [annotation.box for annotation in of_image if annotation in crowds]
        objects = _merge_into_objects(singles, outlines[image], name_of_class, problems)
        ignored = np.array(crowd_boxes, np.float32).reshape(-1, 4)
        examples.append(Example(folder / image, image, objects, ignored, axes))
    if not any(len(example.objects) for example in examples):
        cause = f" ({problems[0]})" if problems else ""
        raise InputError(
            f"{folder}: found no usable COCO, VOC, YOLO, VIA or Labelbox annotation and no label image{cause}"
        )
    classes = list(name_of_class.values())
    return Dataset(classes, examples, problems).with_classes(sorted(classes))


def _pair_files(folder: Path, problems: list[str]) -> tuple[list[str], dict[str, _Sources]]:
    """The images, and the sources of each one that has any."""
    why_skipped: dict[str, str] = {}
    image_files = list_files(folder, why_skipped)
    other_files = sorted(file for file, reason in why_skipped.items() if reason == "not an image")
    label_images = [file for file in image_files if is_named_as_mask(file)]
    images = ImageIndex(sorted(set(image_files) - set(label_images)))

    sources: dict[str, _Sources] = defaultdict(_Sources)
    for file, labels in _read_annotation_files(folder, other_files, images, problems):
        image = images.find(file, labels.image)
        if image:
            sources[image].labels.append((file, labels))
        else:
            problems.append(f"{file}: no one image matches {labels.image or 'its name'}")
    for file in label_images:
        image = images.find(file)
        if image:
            sources[image].label_images.append(file)
        else:
            problems.append(f"{file}: no one image matches its name")
    return images.files, sources


def _read_annotation_files(
    folder: Path, files: list[str], images: ImageIndex, problems: list[str]
) -> Iterator[tuple[str, Labels]]:
    """Each file with what it says of each image. A file that is damaged anywhere gives nothing."""
    yolo_names = cache(lambda parent: formats.yolo_names(parent, folder.resolve()))
    for file in files:
        path = folder / file
        suffix = path.suffix.lower()
        try:
            if suffix in _ANNOTATION_SUFFIXES and path.stat().st_size > MOST_BYTES:
                raise ValueError(f"it is larger than the limit of {MOST_BYTES >> 30} GB")
            if suffix in formats.JSON_SUFFIXES:
                of_each_image = list(formats.read_json(path))
            elif suffix == ".xml":
                of_each_image = list(formats.read_voc(path))
            elif suffix == ".txt" and images.find(file):
                of_each_image = list(formats.read_yolo(path, yolo_names(path.parent.resolve())))
            else:
                continue
        except _DAMAGED_FILE_ERRORS as error:
            problems.append(f"{file}: cannot be read ({type(error).__name__}: {error})")
            continue
        for labels in of_each_image:
            yield file, labels


def _read_ground_truth(
    folder: Path, image: str, sources: _Sources, problems: list[str], axes: str | None
) -> tuple[list[Annotation], list[Mask]]:
    """An image's annotations, and the outlines in its label images."""
    with open_image(folder / image, axes) as (series, *_):
        size = (series.sizes["Y"], series.sizes["X"])
    annotations = []
    for file, labels in sources.labels:
        if labels.size and labels.size != size:
            raise InputError(f"{file}: it was made for an image of {labels.size} pixels, but {image} has {size}")
        for number, shape in enumerate(labels.shapes, 1):
            try:
                box, mask = resolve(shape, *size)
                name = str(shape.name or "").strip()
                if not name:
                    raise ValueError("it has no class")
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                problems.append(f"{file}: annotation {number} of {image} is left out: {error}")
                continue
            annotations.append(Annotation(file, image, number, name, box, mask, shape))
    outlines = []
    for file in sources.label_images:
        outlines += _read_label_image(folder / file, size)
    return annotations, outlines


def _merge_into_objects(
    annotations: list[Annotation], outlines: list[Mask], name_of_class: dict[str, str], problems: list[str]
) -> Objects:
    """One image's objects, each once. New classes are added to `name_of_class`, under their `class_key`."""
    # A key is the object's box, with a fifth number to tell apart different masks in the same box.
    objects: dict[tuple[float, ...], tuple[str, Mask | None]] = {}
    for annotation in annotations:
        key = tuple(np.rint(annotation.box))
        if key not in objects:
            objects[key] = (annotation.name, annotation.mask)
            continue
        first_name, first_mask = objects[key]
        if annotation.mask is None or first_mask is None or np.array_equal(first_mask.pixels, annotation.mask.pixels):
            problems.append(f"{annotation.file}: annotation {annotation.number} of {annotation.image} repeats another")
            objects[key] = (first_name, first_mask or annotation.mask)
        else:
            objects[(*annotation.box, annotation.number)] = (annotation.name, annotation.mask)
    for outline in outlines:  # A label image gives the outline of an object that a box has named.
        name = objects[outline.box][0] if outline.box in objects else formats.UNNAMED
        objects[outline.box] = (name, outline)

    for name, _ in objects.values():
        name_of_class.setdefault(class_key(name), name)
    class_keys = list(name_of_class)
    boxes = [key[:4] for key in objects]
    classes = [class_keys.index(class_key(name)) for name, _ in objects.values()]
    masks = [mask for _, mask in objects.values()]
    return Objects.labelled(boxes, classes, masks)


def _read_label_image(path: Path, size: tuple[int, int]) -> list[Mask]:
    labels = _read(path, None).pixels
    try:
        if labels.shape[1:] != size:
            raise ValueError(f"it has {labels.shape[1:]} pixels, but its image has {size}")
        if path.suffix.lower() in (".jpg", ".jpeg"):
            raise ValueError("JPEG does not keep labels")
        return masks_in(labels)
    except ValueError as error:
        raise InputError(f"{path.name}: {error}") from error
