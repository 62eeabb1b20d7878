"""The normal cells that a model learns from: a folder of crops, images and a detector, or a plate's controls."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.sources import FieldSource, Part
from phenostream.files.annotations.folders import list_pictures
from phenostream.files.discovery import discover
from phenostream.files.fields import read_field
from phenostream.files.sheets.platemap import read_platemap
from phenostream.files.sheets.plates import lay_out, match_plates
from phenostream.models.bundle import Model, built_in, read_model
from phenostream.stages.anomaly.finding import LARGEST_CELL, find_cells
from phenostream.stages.anomaly.model import CellModelSpec, fingerprint
from phenostream.stages.tiling.crops import cut_crops, upright, whole_crop
from phenostream.stats.distances import evenly
from phenostream.training.channels import model_channels
from phenostream.training.job import Job

FEWEST_CELLS = 20
MOST_VALUES = 2**27
MOST_CELLS = 20_000
_CROP = 1.8
"""In typical cells' lengths. A nucleus then has its cytoplasm around it."""


@dataclass(frozen=True)
class Source(Job):
    detector: Path | None
    platemap: Path | None
    pattern: str | None
    nuclei: str | None
    side: int | None


@dataclass(frozen=True)
class Cells:
    crops: np.ndarray
    """Upright."""
    image: np.ndarray
    """A number for each cell's image, or on a plate its well."""
    fingerprints: np.ndarray


def _sources(job: Source) -> tuple[Path, list[FieldSource]]:
    if not (job.detector or job.platemap):
        return job.data, [FieldSource(file, (Part(file),)) for file in list_pictures(job.data)]
    found = discover(job.data, job.pattern, job.axes)
    if not job.platemap:
        return found.root, found.fields
    platemap, placed = read_platemap(job.platemap), [field for field in found.fields if field.well]
    names = match_plates({field.plate: found.aliases[field.plate] for field in placed}, platemap) if placed else {}
    layout = lay_out(platemap, {(names[field.plate], field.well) for field in placed})
    if not (controls := [each for each in placed if layout[names[each.plate]][each.well].control == "negative"]):
        raise InputError(f"no image is of a negative control in {job.platemap.name}; see --pattern")
    return found.root, controls


def _fields(job: Source, root: Path, sources: list[FieldSource], detector: Model | None) -> Iterator:
    def look(source: FieldSource) -> tuple[FieldSource, Field, np.ndarray] | InputError:
        try:
            field = read_field(source, root, job.axes)
            if detector:
                found = find_cells(field, detector, job.nuclei)[0]
                return source, field, found.boxes[~found.on_border(*field.shape)]
            if max(field.shape) > LARGEST_CELL:
                raise InputError(f"{source.file} is too large for one cell; give --detector, or --platemap")
            return source, field, np.array([[0, 0, *field.shape[::-1]]])
        except InputError as error:
            return error

    errors, end = [], time.monotonic() + 0.3 * (job.deadline - time.monotonic())
    with ThreadPoolExecutor(job.threads) as pool:
        for start in range(0, len(sources), step := 4 * job.threads):
            for result in pool.map(look, sources[start : start + step]):
                if isinstance(result, InputError):
                    errors.append(result)
                else:
                    yield result
            job.progress("Reading cells", min(start + step, len(sources)), len(sources))
            if len(errors) == min(start + step, len(sources)) >= min(len(sources), 16):
                raise errors[0]
            if time.monotonic() > end:
                job.progress(f"Used {start + step:,} of {len(sources):,} images; --minutes allows more", 0, 0)
                break
    for error in errors:
        job.progress(f"Not used: {error}", 0, 0)


def gather(
    job: Source, task: str, size: int, like: CellModelSpec | None, rng: np.random.Generator
) -> tuple[CellModelSpec, Cells]:
    """`like` is a model whose crops these must match."""
    detector = read_model(job.detector) if job.detector else built_in("nuclei") if job.platemap else None
    root, sources = _sources(job)
    sources = [sources[index] for index in rng.permutation(len(sources))[:MOST_CELLS]]
    fields = _fields(job, root, sources, detector)
    first = [each for _, each in zip(range(8 if detector else 200), fields, strict=False)]
    lengths = np.concatenate([[], *((boxes[:, 2:] - boxes[:, :2]).max(1) for *_, boxes in first)])
    if not len(lengths):
        raise InputError(f"{job.data}: no cells were found")
    sizes = [field.pixel_size_um for _, field, _ in first if field.pixel_size_um]
    folders = {PurePosixPath(each.file).parts[0] for each in sources if "/" in each.file}
    spec = CellModelSpec(
        task,
        like.channels if like else model_channels([field for _, field, _ in first]),
        like.side if like else job.side or round(float(np.median(lengths)) * (_CROP if detector else 1)),
        size,
        pixel_size_um=like.pixel_size_um if like else float(np.median(sizes)) if sizes else None,
        nuclei=job.nuclei,
        normal_classes=[] if detector else sorted(folders) or [job.data.resolve().name],
        credit=job.credit,
    )
    room = min(MOST_CELLS, MOST_VALUES // (len(spec.channels) * size**2))
    crops, images, fingerprints, problem = [], [], [], "there are too few"
    for source, field, boxes in (each for part in (first, fields) for each in part):
        if (pixels := field.taking(spec.channels)) is None:
            job.progress(problem := f"{source.file} is not used: {field.mismatch(spec.channels)}", 0, 0)
            continue
        boxes = evenly(boxes, max(room // len(sources), 50))
        crops.append(
            upright(
                cut_crops(pixels, boxes, spec.side_in(field.pixel_size_um)) if detector else whole_crop(pixels), size
            )
        )
        images += [f"{source.plate}/{source.well}" if source.well else source.field] * len(boxes)
        fingerprints.append(fingerprint(pixels))
        if len(images) >= room:
            break
    if len(images) < FEWEST_CELLS:
        raise InputError(
            f"{job.data}: {len(images)} normal cells can be used, and {FEWEST_CELLS} are needed; {problem}"
        )
    order = rng.permutation(len(images))
    return spec, Cells(
        np.concatenate(crops)[order], np.unique(images, return_inverse=True)[1][order], np.array(fingerprints)
    )
