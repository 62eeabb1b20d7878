"""A run on this computer. Finished fields are kept on disk, so that it can resume."""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import phenostream
from phenostream.assays import Job, Progress, Recipe, find_assay
from phenostream.data.errors import InputError
from phenostream.data.records import Outcome, Record
from phenostream.data.sources import FieldSource
from phenostream.files.output.folder import NotReplaced, Output
from phenostream.models.backends import choose_backend
from phenostream.models.bundle import BUILT_IN, MANIFEST, Model
from phenostream.models.network import BackendDown
from phenostream.running.batches import Batch
from phenostream.running.cache import FieldCache
from phenostream.running.reading import reading
from phenostream.running.workers import Crash, Workers
from phenostream.stages.novelty import IN_PROCESS

_SECONDS_BETWEEN_RESULTS = 10


@cache
def _code_digest() -> bytes:
    """Measurements are never reused across a change of the code, released or not."""
    sources = sorted([*Path(phenostream.__file__).parent.rglob("*.py"), *BUILT_IN.rglob(MANIFEST)])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _method_digest(recipe: Recipe, device: str) -> str:
    """Devices and back ends round differently, so one's measurements are not taken for another's."""
    summary_roles = find_assay(recipe.assay).summary_roles
    models = {role: model.digest for role, model in recipe.models.items() if role not in summary_roles}
    method = recipe.settings.for_fields, models, device, choose_backend(device)
    return hashlib.sha256(_code_digest() + repr(method).encode()).hexdigest()


@cache
def _model(path: Path) -> Model:
    return Model.from_bytes(path.read_bytes())


@dataclass(frozen=True)
class _Route:
    """What a worker process is sent with each field. The models wait for it in `store`."""

    root: Path
    store: Path
    recipe: Recipe
    digests: dict[str, str]
    method: str
    """A digest of all that a field's result depends on, besides the field."""

    def __call__(self, job: tuple[FieldSource, int]) -> Record:
        """For a field and its files' size in bytes.

        Stored results are found by the decoded pixels, so no name or date can make stale ones look fresh.
        """
        source, size = job
        recipe = replace(self.recipe, models={role: _model(self.store / name) for role, name in self.digests.items()})
        assay = find_assay(recipe.assay)
        try:
            with reading(source.file, size):
                result = field = assay.read(source, self.root, recipe)
            facts = (field.pixels.shape, field.pixels.dtype, replace(field, pixels=np.empty(0)))
            digest = hashlib.sha256(repr((self.method, facts)).encode())
            digest.update(field.pixels.data)
            key = digest.hexdigest()
            with suppress(OSError, InputError):  # Not there yet, or cut short by a power failure.
                return Record(source, self.load(key).outcome, key)
            for step in assay.route:
                result = step.run(result, recipe)
        except (InputError, BackendDown) as error:
            return Record(source, Outcome("failed", str(error)))
        except Exception as error:  # Not even a fault of ours may cost the other fields.
            return Record(source, Outcome("failed", f"could not be analysed ({type(error).__name__}: {error})"))
        partial = self.store / f"{key}.{os.getpid()}"
        partial.write_bytes(result.to_bytes())
        partial.replace(self.store / key)
        return Record(source, result.outcome, key)  # type: ignore[attr-defined]

    def load(self, key: str) -> Any:
        return find_assay(self.recipe.assay).route[-1].read((self.store / key).read_bytes())


class LocalRun:
    def __init__(self, job: Job, output: Output, workers: Workers, device: str, progress: Progress) -> None:
        self._job, self._output, self._workers, self._progress = job, output, workers, progress
        self._method = _method_digest(job.recipe, device)
        self._cache = FieldCache(output.work)
        for model in job.recipe.models.values():
            (self._cache.folder / model.digest).write_bytes(model.to_bytes())
        self._done: dict[str, tuple[object, Record]] = {}
        self._results_due = time.monotonic() + _SECONDS_BETWEEN_RESULTS

    def update(self, batch: Batch) -> None:
        recipe = self._job.recipe
        digests = {role: model.digest for role, model in recipe.models.items()}
        route = _Route(batch.root, self._cache.folder, replace(recipe, models={}), digests, self._method)
        origin = hashlib.sha256(repr((batch.root, self._method)).encode()).hexdigest()
        self._measure(batch, route, origin)
        any_measured = any(record.key for _, record in self._done.values())
        if batch.last:
            self._write_results(batch, route)
            if any_measured:
                self._cache.prune(batch.fields, origin)
        elif any_measured and time.monotonic() >= self._results_due:
            self._write_results_so_far(batch, route)

    def _measure(self, batch: Batch, route: _Route, origin: str) -> None:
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

    def _write_results_so_far(self, batch: Batch, route: _Route) -> None:
        """A table that is open in a spreadsheet does not end a watch."""
        start = time.monotonic()
        try:
            self._write_results(batch, route)
        except NotReplaced as error:
            self._progress(f"Still watching, but: {error}", 0, 0)
        self._results_due = time.monotonic() + max(_SECONDS_BETWEEN_RESULTS, 5 * (time.monotonic() - start))

    def _write_results(self, batch: Batch, route: _Route) -> None:
        records = [record for _, record in self._done.values()]
        origin = dict(self._job.origin) | ({} if batch.last else {"state": "still watching"})
        job = replace(self._job, origin=origin, unused=batch.unused)
        # One thread, so that the scores do not depend on the number of cores.
        with self._output.replacing_results() as folder, threadpool_limits(1):
            find_assay(job.recipe.assay).summarise(job, records, route.load, folder, IN_PROCESS, self._progress)
