"""The normal cells that a model learns from: a folder of crops, images and a detector, or a plate's controls."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path, PurePosixPath

import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.sources import FieldSource, Part
from phenostream.files.annotations.folders import list_pictures
from phenostream.files.discovery import discover
from phenostream.files.fields import Root, read_field
from phenostream.files.sheets.platemap import read_platemap
from phenostream.files.sheets.plates import lay_out, match_plates
from phenostream.models.bundle import Model, built_in, read_model
from phenostream.stages.anomaly.model import LARGEST_CELL, CellModelSpec, fingerprint
from phenostream.stages.detection.segmenting import find_cells
from phenostream.stages.tiling.crops import cut_crops, upright, whole_crop
from phenostream.stats.distances import evenly
from phenostream.training.channels import median_pixel_size, model_channels
from phenostream.training.job import Job
from phenostream.training.options import CellOptions

FEWEST_CELLS = 20
MOST_CELLS = 20_000
MOST_VALUES = 2**27
"""The limit on the pixel values of all the crops together."""
_CROP_SIDE = 1.8
"""In typical cells' lengths. A nucleus then has its cytoplasm around it."""
_SAMPLED_FIELDS = 8
_SAMPLED_CROPS = 200
"""The channels and the cells' size are taken from this many whole images, or this many crops."""
_READING_SHARE = 0.3
"""The share of the remaining time that may be spent on reading."""
_FAILURES_TO_GIVE_UP = 16


@dataclass(frozen=True)
class Cells:
    crops: np.ndarray
    """(cell, channel, size, size), each turned upright."""
    image: np.ndarray
    """A number for each cell's image, or on a plate its well."""
    fingerprints: np.ndarray
    """One for each image."""


@dataclass(frozen=True)
class _FieldCells:
    source: FieldSource
    field: Field
    boxes: np.ndarray
    """(cell, 4), as x0, y0, x1, y1 in pixels."""


def read_normal_cells(
    job: Job, options: CellOptions, size: int, like: CellModelSpec | None, rng: np.random.Generator
) -> tuple[CellModelSpec, Cells]:
    """Shuffled crops of `size` pixels, and a spec of how they were cut. `like` is a model that they must suit."""
    detector = None
    if options.detector:
        detector = read_model(options.detector)
    elif options.platemap:
        detector = built_in("nuclei")
    root, sources = _list_fields(job, options)
    sources = [sources[index] for index in rng.permutation(len(sources))[:MOST_CELLS]]
    fields = _read_fields(job, root, sources, detector, options.nuclei)
    sample = list(islice(fields, _SAMPLED_FIELDS if detector else _SAMPLED_CROPS))
    if not any(len(each.boxes) for each in sample):
        raise InputError(f"{job.data}: no cells were found")

    are_crops = detector is None
    sampled_fields = [each.field for each in sample]
    spec = CellModelSpec(
        options.task,
        channels=like.channels if like else model_channels(sampled_fields),
        side=like.side if like else options.side or _crop_side(sample, are_crops),
        size=size,
        pixel_size_um=like.pixel_size_um if like else median_pixel_size(sampled_fields),
        nuclei=options.nuclei,
        normal_classes=_class_folders(job.data, sources) if are_crops else [],
        credit=job.credit,
    )
    cells = _cut_cells(job, spec, chain(sample, fields), len(sources), are_crops)
    order = rng.permutation(len(cells.crops))
    return spec, Cells(cells.crops[order], cells.image[order], cells.fingerprints)


def _list_fields(job: Job, options: CellOptions) -> tuple[Root, list[FieldSource]]:
    """The folder that the files are relative to, and the fields to learn from: on a plate, its negative controls."""
    if not (options.detector or options.platemap):
        return job.data, [FieldSource(file, (Part(file),)) for file in list_pictures(job.data)]
    found = discover(job.data, options.pattern, job.axes)
    if not options.platemap:
        return found.root, found.fields
    platemap = read_platemap(options.platemap)
    in_wells = [field for field in found.fields if field.well]
    aliases = {field.plate: found.aliases[field.plate] for field in in_wells}
    plate_names = match_plates(aliases, platemap) if in_wells else {}
    layout = lay_out(platemap, {(plate_names[field.plate], field.well) for field in in_wells})
    controls = [field for field in in_wells if layout[plate_names[field.plate]][field.well].control == "negative"]
    if not controls:
        raise InputError(f"no image is of a negative control in {options.platemap.name}; see --pattern")
    return found.root, controls


def _read_fields(
    job: Job, root: Root, sources: list[FieldSource], detector: Model | None, nuclei: str | None
) -> Iterator[_FieldCells]:
    """Each field with its cells, until the time for reading is up. Raises if the first fields all fail."""

    def read(source: FieldSource) -> _FieldCells | InputError:
        try:
            field = read_field(source, root, job.axes)
            return _FieldCells(source, field, _cell_boxes(source, field, detector, nuclei))
        except InputError as error:
            return error

    errors = []
    end = time.monotonic() + _READING_SHARE * job.seconds_left()
    chunk = 4 * job.threads
    with ThreadPoolExecutor(job.threads) as pool:
        for start in range(0, len(sources), chunk):
            for result in pool.map(read, sources[start : start + chunk]):
                if isinstance(result, InputError):
                    errors.append(result)
                else:
                    yield result
            done = min(start + chunk, len(sources))
            job.progress("Reading cells", done, len(sources))
            if len(errors) == done and done >= min(len(sources), _FAILURES_TO_GIVE_UP):
                raise errors[0]
            if time.monotonic() > end:
                job.tell(f"Used {start + chunk:,} of {len(sources):,} images; --minutes allows more")
                break
    for error in errors:
        job.tell(f"Not used: {error}")


def _cell_boxes(source: FieldSource, field: Field, detector: Model | None, nuclei: str | None) -> np.ndarray:
    """The cells that the border does not cut. Without a detector, the whole image is one cell."""
    height, width = field.shape
    if detector:
        found = find_cells(field, detector, nuclei)
        return found.boxes[~found["on_border"]]
    if max(height, width) > LARGEST_CELL:
        raise InputError(f"{source.file} is too large for one cell; give --detector, or --platemap")
    return np.array([[0, 0, width, height]])


def _crop_side(sample: list[_FieldCells], are_crops: bool) -> int:
    boxes = np.concatenate([each.boxes for each in sample])
    lengths = (boxes[:, 2:] - boxes[:, :2]).max(1).astype(float)
    return round(float(np.median(lengths)) * (1 if are_crops else _CROP_SIDE))


def _class_folders(data: Path, sources: list[FieldSource]) -> list[str]:
    folders = {PurePosixPath(source.file).parts[0] for source in sources if "/" in source.file}
    return sorted(folders) or [data.resolve().name]


def _cut_cells(
    job: Job, spec: CellModelSpec, fields: Iterable[_FieldCells], field_count: int, are_crops: bool
) -> Cells:
    most_cells = min(MOST_CELLS, MOST_VALUES // (len(spec.channels) * spec.size**2))
    most_a_field = max(most_cells // field_count, 50)
    crops = []
    image_names = []
    fingerprints = []
    problem = "there are too few"
    for each in fields:
        source = each.source
        pixels = each.field.taking(spec.channels)
        if pixels is None:
            problem = f"{source.file} is not used: {each.field.mismatch(spec.channels)}"
            job.tell(problem)
            continue
        boxes = evenly(each.boxes, most_a_field)
        cut = whole_crop(pixels) if are_crops else cut_crops(pixels, boxes, spec.side_in(each.field.pixel_size_um))
        crops.append(upright(cut, spec.size))
        image_name = f"{source.plate}/{source.well}" if source.well else source.field
        image_names += [image_name] * len(boxes)
        fingerprints.append(fingerprint(pixels))
        if len(image_names) >= most_cells:
            break
    count = len(image_names)
    if count < FEWEST_CELLS:
        raise InputError(f"{job.data}: {count} normal cells can be used, and {FEWEST_CELLS} are needed; {problem}")
    _, image_numbers = np.unique(image_names, return_inverse=True)
    return Cells(np.concatenate(crops), image_numbers, np.array(fingerprints))
