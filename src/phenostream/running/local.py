"""A run on this computer. Finished fields are kept on disk, so that it can resume."""

import hashlib
import inspect
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

import phenostream
from phenostream.assays import Job, Progress, Recipe, Settings, find_assay
from phenostream.data.records import Outcome, Record
from phenostream.files.output.folder import NotReplaced, Output
from phenostream.models.backends import choose_backend
from phenostream.models.bundle import BUILT_IN, MANIFEST
from phenostream.running.batches import Batch
from phenostream.running.cache import FieldCache
from phenostream.running.measuring import Route
from phenostream.running.threads import Threads
from phenostream.running.workers import Crash, Workers

_SECONDS_BETWEEN_RESULTS = 10


@cache
def _code_digest(assay: str) -> bytes:
    """Measurements are never reused across a change of the code, released or not, Phenostream's or the assay's."""
    home = Path(inspect.getfile(sys.modules[type(find_assay(assay)).__module__.partition(".")[0]]))
    own = home.parent.rglob("*.py") if home.stem == "__init__" else [home]
    sources = sorted({*Path(phenostream.__file__).parent.rglob("*.py"), *BUILT_IN.rglob(MANIFEST), *own})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _method_digest(recipe: Recipe[Settings], device: str) -> str:
    """Of all that a field's result depends on, besides the field. Assays that share a route share their fields."""
    assay = find_assay(recipe.assay)
    route = [(step.run.__module__, getattr(step.run, "__qualname__", assay.name)) for step in assay.steps(recipe.roles)]
    models = {role: recipe.models[role].digest for role in assay.field_roles(recipe.models)}
    # Devices and back ends round differently, so one's measurements are not taken for another's.
    method = route, recipe.settings.for_fields, models, device, choose_backend(device)
    return hashlib.sha256(_code_digest(recipe.assay) + repr(method).encode()).hexdigest()


class LocalRun:
    def __init__(
        self,
        job: Job[Settings, object],
        output: Output,
        workers: Workers | Threads,
        device: str,
        progress: Progress,
        draws: bool,
    ) -> None:
        """`draws` says whether the results get a report."""
        self._job = job
        self._output = output
        self._workers = workers
        self._progress = progress
        self._draws = draws
        self._method = _method_digest(job.recipe, device)
        self._cache = FieldCache(output.work)
        self._stored = job.recipe.models if isinstance(workers, Workers) else {}
        for model in self._stored.values():
            (self._cache.folder / model.digest).write_bytes(model.to_bytes())
        self._done: dict[str, tuple[object, Record]] = {}
        self._results_due = time.monotonic() + _SECONDS_BETWEEN_RESULTS

    def update(self, batch: Batch) -> None:
        """Measure the fields that are new or changed, and write the results if they are due."""
        recipe = replace(self._job.recipe, models={}) if self._stored else self._job.recipe
        digests = {role: model.digest for role, model in self._stored.items()}
        route = Route(batch.root, self._cache.folder, recipe, digests, self._method)
        folder = batch.root if isinstance(batch.root, Path) else None
        origin = hashlib.sha256(repr((folder, self._method)).encode()).hexdigest()
        self._measure(batch, route, origin)
        any_measured = any(record.key for _, record in self._done.values())
        if batch.last:
            self._write_results(batch, route)
            if any_measured:
                self._cache.prune(batch.fields, origin)
        elif any_measured and time.monotonic() >= self._results_due:
            self._write_results_so_far(batch, route)

    def _measure(self, batch: Batch, route: Route, origin: str) -> None:
        self._done = {name: done for name, done in self._done.items() if done[0] == batch.fields.get(name)}
        new = [(source, batch.size(name)) for name, (source, _) in batch.fields.items() if name not in self._done]
        try:
            for (source, _), result in self._workers.run(route, new):
                record = Record(source, Outcome("failed", str(result))) if isinstance(result, Crash) else result
                self._done[source.field] = batch.fields[source.field], record
                self._cache.note(record, origin)
                self._progress("Measuring fields", len(self._done), len(batch.fields))
        finally:
            self._cache.save()

    def _write_results_so_far(self, batch: Batch, route: Route) -> None:
        """A table that is open in a spreadsheet does not end a watch."""
        start = time.monotonic()
        try:
            self._write_results(batch, route)
        except NotReplaced as error:
            self._progress(f"Still watching, but: {error}", 0, 0)
        self._results_due = time.monotonic() + max(_SECONDS_BETWEEN_RESULTS, 5 * (time.monotonic() - start))

    def _write_results(self, batch: Batch, route: Route) -> None:
        from phenostream.running.reports import conclude  # Workers have no use for pandas.

        records = [record for _, record in self._done.values()]
        origin = dict(self._job.origin) | ({} if batch.last else {"state": "still watching"})
        run = replace(self._job, origin=origin, unused=batch.unused).with_fields(records, route.load, self._progress)
        # One thread, so that the scores do not depend on the number of cores.
        with self._output.replacing_results() as folder, threadpool_limits(1):
            conclude(run, folder, self._draws)
