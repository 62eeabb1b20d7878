"""What every assay's Python function does."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phenostream.assays import Job, Progress, Recipe, find_assay, prepare_worker
from phenostream.data.errors import InputError
from phenostream.files.output.folder import check_output, open_output, restore_results
from phenostream.models.backends import choose_backend
from phenostream.models.bundle import is_built_in, model_folder, read_model
from phenostream.models.cores import usable_cores
from phenostream.models.host import hosting
from phenostream.running.batches import Folder
from phenostream.running.client.names import is_server_name
from phenostream.running.local import LocalRun
from phenostream.running.products import expected_results
from phenostream.running.reading import base_seconds
from phenostream.running.workers import Workers

if TYPE_CHECKING:
    from phenostream.files.results import Results

Place = str | PathLike[str]


@dataclass(frozen=True)
class Options:
    """The options that every assay takes."""

    out: Place = "results"
    pattern: str | None = None
    threads: int | None = None
    device: str = "cpu"
    watch: bool = False
    idle: float = 600
    """With `watch`, the seconds without a new file after which the run ends."""
    stop: threading.Event | None = None
    """With `watch`, set it to end the run with the files that are there."""
    server: str | None = None
    progress: Progress = lambda step, done, total: None


def run_assay(
    name: str, images: Place, sheet: Place | None, settings: Any, models: dict[str, Place | None], options: Options
) -> "Results":
    if not options.server:
        choose_backend(options.device)
    if options.threads is not None and options.threads < 1:
        raise InputError(f"--threads {options.threads} is not 1 or more")
    base_seconds()
    images, sheet, out = Path(images), Path(sheet) if sheet else None, Path(options.out)
    given = {role: place for role, place in models.items() if place}
    restore_results(out)  # They may hold a model that this run is given.

    with ExitStack() as held:
        most_workers = 1 if options.server else options.threads or usable_cores()
        count = most_workers if options.watch else _files_up_to(most_workers, images)
        workers = held.enter_context(_start_workers(name, count, options, held))
        job = _job(name, images, sheet, settings, given, options)
        import_module("phenostream.files.results")  # pandas loads while the workers start.

        folder = Folder(images, options.pattern, job.recipe, job.sheet, workers)
        inputs = {images} if images.is_file() else set()
        inputs |= {model_folder(Path(given[role])) for role in job.recipe.models} | ({sheet} if sheet else set())
        if options.watch:
            check_output(out, expected_results(job, None), inputs)
            batches: Any = folder.watch(options.idle, options.stop or threading.Event(), options.progress)
        else:
            whole, settled = folder.whole(settle=True)
            job = replace(job, recipe=replace(job.recipe, settings=settled))
            check_output(out, expected_results(job, whole.fields), inputs | whole.paths)
            workers.grow(min(most_workers, len(whole.fields)))
            batches = [whole]

        output = held.enter_context(open_output(out, inputs))
        if options.server:
            from phenostream.running.client.remote import RemoteRun

            run: Any = held.enter_context(RemoteRun(options.server, job, sheet, output, workers, options.progress))
        else:
            run = LocalRun(job, output, workers, options.device, options.progress)
        for batch in batches:
            output.inputs.update(batch.paths)
            run.update(batch)
        from phenostream.files.results import read_results

        return read_results(output.folder)


def _files_up_to(most: int, images: Path) -> int:
    """A first guess at the number of fields, so that workers can start before the images are looked at."""
    return max(1, len(list(islice(images.rglob("*"), most))))


def _start_workers(assay: str, count: int, options: Options, held: ExitStack) -> Workers:
    """With a server, they only open images."""
    if options.server:
        return Workers(count)
    return Workers(count, partial(prepare_worker, assay), environment=held.enter_context(hosting(options.device)))


def _job(name: str, images: Path, sheet: Path | None, settings: Any, models: dict[str, Place], options: Options) -> Job:
    assay = find_assay(name)
    rows = assay.read_sheet(sheet)
    recipe = _recipe(name, settings, models, bool(options.server))
    assay.check(recipe, rows)
    origin = {"images": images.resolve().name, "sheet": sheet.name if sheet else "", "pattern": options.pattern or ""}
    return Job(recipe, rows, origin, {})


def _recipe(assay: str, settings: Any, models: dict[str, Place], has_server: bool) -> Recipe:
    here, there = {}, {}
    for role, given in models.items():
        try:
            if has_server and is_server_name(given):
                there[role] = Path(given).name if is_built_in(Path(given)) else str(given)
            else:
                here[role] = read_model(Path(given))
        except InputError as error:
            raise InputError(f"--{role.replace('_', '-')} {given}: {error}") from error
    return Recipe(assay, settings, here, there)
