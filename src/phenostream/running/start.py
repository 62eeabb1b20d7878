"""What every assay's Python function does."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phenostream.assays import Job, Progress, Recipe, find_assay, prepare_worker
from phenostream.errors import InputError
from phenostream.models.bundle import is_built_in, read_model
from phenostream.models.host import hosting
from phenostream.models.runtime import choose_backend
from phenostream.output import open_output
from phenostream.running.batches import Folder
from phenostream.running.local import LocalRun
from phenostream.workers import Workers, usable_cores

if TYPE_CHECKING:
    from phenostream.results import Results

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
    assay, images, sheet = find_assay(name), Path(images), Path(sheet) if sheet else None
    rows = assay.read_sheet(sheet)
    recipe = _recipe(name, settings, {role: given for role, given in models.items() if given}, bool(options.server))
    assay.check(recipe, rows)
    origin = {"images": images.resolve().name, "sheet": sheet.name if sheet else "", "pattern": options.pattern or ""}
    job = Job(recipe, rows, origin, {})

    folder, count = Folder(images, options.pattern, recipe, rows), options.threads or usable_cores()
    if options.watch:
        batches: Any = folder.watch(options.idle, options.stop or threading.Event(), options.progress)
    else:
        batches = [folder.whole()]
        count = min(count, len(batches[0].fields))
        sources = [source for source, _ in batches[0].fields.values()]
        job = replace(job, recipe=replace(recipe, settings=assay.settle(batches[0].root, sources, recipe)))

    with ExitStack() as held:
        output = held.enter_context(open_output(Path(options.out)))
        if options.server:
            from phenostream.client.remote import RemoteRun

            run: Any = held.enter_context(RemoteRun(options.server, job, sheet, output, options.progress))
        else:
            environment = held.enter_context(hosting(options.device))
            workers = held.enter_context(Workers(count, partial(prepare_worker, name), environment=environment))
            run = LocalRun(job, output, workers, options.progress)
        for batch in batches:
            run.update(batch)
        from phenostream.results import read_results

        return read_results(output.folder)


def _recipe(assay: str, settings: Any, models: dict[str, Place], has_server: bool) -> Recipe:
    here, there = {}, {}
    for role, given in models.items():
        if has_server and (is_built_in(Path(given)) or not Path(given).exists()):
            there[role] = str(given)
            continue
        try:
            here[role] = read_model(Path(given))
        except InputError as error:
            raise InputError(f"--{role.replace('_', '-')} {given}: {error}") from error
    return Recipe(assay, settings, here, there)
