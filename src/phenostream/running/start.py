"""Running an assay, from its caller's arguments to its results."""

import shutil
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from phenostream.assays.options import Settings, declared_options, flag
from phenostream.assays.registry import SomeAssay
from phenostream.assays.routes import Recipe
from phenostream.assays.runs import Job, Progress
from phenostream.data.errors import InputError
from phenostream.data.schemas import PREVIEWS
from phenostream.files.inputs import Images, Place, sheet_file
from phenostream.files.output.folder import check_output, open_output, restore_results
from phenostream.models.backends import choose_backend
from phenostream.models.bundle import is_built_in, load_model, model_folder
from phenostream.models.cores import usable_cores
from phenostream.models.host import hosting
from phenostream.report.rendering import load_templates_ahead
from phenostream.running.batches import Batch, Folder
from phenostream.running.client.names import is_server_name
from phenostream.running.local import LocalRun
from phenostream.running.measuring import prepare_worker
from phenostream.running.options import RunOptions
from phenostream.running.reading import base_seconds
from phenostream.running.temporary import remove_with
from phenostream.running.threads import Threads
from phenostream.running.workers import Workers

if TYPE_CHECKING:
    from phenostream.data.results import Results


def run_assay(
    assay: SomeAssay,
    images: object,
    arguments: Mapping[str, object],
    progress: Progress,
    stop: threading.Event | None = None,
) -> "Results":
    """`arguments` are some of `arguments_of(assay)`. Without `out`, the results live as long as what is returned."""
    options = RunOptions.parse({name: arguments[name] for name in declared_options(RunOptions) if name in arguments})
    if not options.server:
        choose_backend(options.device)
    base_seconds()
    with ExitStack() as on_failure:
        out = options.out
        if out is None:
            out = Path(tempfile.mkdtemp(prefix="phenostream-results-"))
            on_failure.callback(shutil.rmtree, out, ignore_errors=True)
        results = _run(assay, Images.of(images), arguments, options, out, progress, stop or threading.Event())
        if options.out is None:
            on_failure.pop_all()
            remove_with(results.folder, results.tables)
        return results


def _run(
    assay: SomeAssay,
    images: Images,
    arguments: Mapping[str, object],
    options: RunOptions,
    out: Path,
    progress: Progress,
    stop: threading.Event,
) -> "Results":
    restore_results(out)  # They may hold a model that this run is given.
    models, words = _given_models(assay, arguments)
    most_workers = 1 if options.server else options.threads or usable_cores()
    with ExitStack() as held:
        count = most_workers if options.watch else images.count_up_to(most_workers)
        workers = _start_workers(assay, models, count, images, options, held)
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))
        sheet = None
        if assay.sheet:
            sheet, images = sheet_file(arguments.get(assay.sheet.name), images, scratch, assay.sheet.by_well)
        offered = [name for name, each in declared_options(assay.settings).items() if each.option]
        own = {name: arguments[name] for name in offered if name in arguments}
        job = _job(assay, images, sheet, assay.settings.parse(own | words), models, options)
        import_module("phenostream.files.results")  # pandas loads while the workers start.
        draws = options.out is not None
        if draws and not options.server:
            load_templates_ahead()

        folder = Folder(images, options.pattern, job.recipe, job.sheet, workers)
        inputs = {model_folder(Path(models[role])) for role in job.recipe.models}
        inputs |= {path for path in (sheet, images.root) if isinstance(path, Path) and path.is_file()}
        batches: Iterable[Batch]
        if options.watch:
            check_output(out, _expected_results(assay, job, None), inputs)
            batches = folder.watch(options.idle, stop, progress)
        else:
            whole, settled = folder.whole(settle=True)
            job = replace(job, recipe=replace(job.recipe, settings=settled))
            check_output(out, _expected_results(assay, job, whole.fields), inputs | whole.paths)
            workers.grow(min(most_workers, len(whole.fields)))
            batches = [whole]

        output = held.enter_context(open_output(out, inputs))
        if options.server:
            from phenostream.running.client.remote import RemoteRun

            update = held.enter_context(RemoteRun(options.server, job, sheet, output, workers, progress)).update
        else:
            update = LocalRun(job, output, workers, options.device, progress, draws).update
        for batch in batches:
            output.inputs.update(batch.paths)
            update(batch)
        from phenostream.files.results import read_results

        return read_results(output.folder)


def _given_models(assay: SomeAssay, arguments: Mapping[str, object]) -> tuple[dict[str, Place], dict[str, object]]:
    """The models by role; and by setting, the words that were given in place of a model."""
    models: dict[str, Place] = {}
    words: dict[str, object] = {}
    for option in assay.models:
        given = arguments.get(option.name)
        given = option.default if given is None else given
        if not isinstance(given, str | PathLike | None):
            raise InputError(f"{flag(option.name)} is a path or a name, not {type(given).__name__}")
        if given in option.words:
            words[option.name] = given
        elif given:
            models[option.name] = given
    return models, words


def _start_workers(
    assay: SomeAssay, roles: Collection[str], count: int, images: Images, options: RunOptions, held: ExitStack
) -> Workers | Threads:
    """Files are opened in other processes, since a decoder may crash or hang. With a server, those do nothing else."""
    if images.in_memory:
        return held.enter_context(Threads(count, "cpu" if options.server else options.device))
    if options.server:
        return held.enter_context(Workers(count))
    environment = held.enter_context(hosting(options.device))
    return held.enter_context(Workers(count, partial(prepare_worker, assay.name, list(roles)), environment=environment))


def _job(
    assay: SomeAssay,
    images: Images,
    sheet: Path | None,
    settings: Settings,
    models: Mapping[str, Place],
    options: RunOptions,
) -> Job[Settings, object]:
    rows = assay.read_sheet(sheet)
    here = {}
    on_server = {}
    for role, given in models.items():
        try:
            if options.server and is_server_name(given):
                on_server[role] = Path(given).name if is_built_in(Path(given)) else str(given)
            else:
                here[role] = load_model(given)
        except InputError as error:
            raise InputError(f"{flag(role)} {given}: {error}") from error
    recipe = Recipe(assay.name, settings, here, on_server)
    assay.check_run(recipe, rows)
    origin = {"images": images.title, "sheet": sheet.name if sheet else "", "pattern": options.pattern or ""}
    return Job(recipe, rows, origin, {})


def _expected_results(assay: SomeAssay, job: Job[Settings, object], fields: Collection[str] | None) -> list[str]:
    """As `check_output` takes them. One that is not foreseen costs no file either: the clash is found at the end."""
    tables = [schema.file for schema in (*assay.tables(), PREVIEWS)]
    return ["run.json", "report.html", "figures/", *tables, *assay.other_files(job, fields)]
