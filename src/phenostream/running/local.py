"""A run on this computer. Finished fields are kept on disk, so that it can resume."""

import hashlib
import inspect
import os
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

import phenostream
from phenostream import stages
from phenostream.assays import Job, Progress, Recipe, Settings, find_assay
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.field_result import FieldResult
from phenostream.data.records import Outcome, Record
from phenostream.data.sources import FieldSource
from phenostream.files.fields import Root, read_field
from phenostream.files.output.folder import NotReplaced, Output
from phenostream.models.backends import choose_backend
from phenostream.models.bundle import BUILT_IN, MANIFEST, Model
from phenostream.models.network import BackendDown
from phenostream.running.batches import Batch
from phenostream.running.cache import FieldCache
from phenostream.running.reading import reading
from phenostream.running.threads import Threads
from phenostream.running.workers import Crash, Workers

_SECONDS_BETWEEN_RESULTS = 10


def prepare_worker(assay: str, roles: Collection[str]) -> None:
    """Load what the assay's stages need, before the first field comes."""
    for step in find_assay(assay).steps(roles):
        stages.preload(step.stage)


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


@cache
def _stored_model(path: Path) -> Model:
    return Model.from_bytes(path.read_bytes())


@dataclass(frozen=True)
class _Route:
    """What a worker is sent with each field."""

    root: Root
    store: Path
    recipe: Recipe[Settings]
    stored_models: dict[str, str]
    """By role, the digests of the models that wait in `store`, so that they are not sent with every field."""
    method: str

    def __call__(self, job: tuple[FieldSource, int]) -> Record:
        """For a field and its files' size in bytes."""
        source, size = job
        stored = {role: _stored_model(self.store / digest) for role, digest in self.stored_models.items()}
        recipe = replace(self.recipe, models={**self.recipe.models, **stored})
        assay = find_assay(recipe.assay)
        try:
            with reading(source.file, size):
                field = read_field(source, self.root, recipe.settings.axes, assay.patch_sizes(recipe))
            key = self._key(field)
            with suppress(OSError, InputError):  # Not there yet, or cut short by a power failure.
                return Record(source, self.load(key).outcome, key)
            result = FieldResult.of(field)
            for step in assay.steps(recipe.roles):
                result = assay.run_step(step, result, recipe)
            data = result.to_bytes()
        except (InputError, BackendDown) as error:
            return Record(source, Outcome("failed", str(error)))
        except Exception as error:  # Not even a fault of ours may cost the other fields.
            return Record(source, Outcome("failed", f"could not be analysed ({type(error).__name__}: {error})"))
        draft = self.store / f"{key}.{os.getpid()}.{threading.get_ident()}"
        draft.write_bytes(data)
        draft.replace(self.store / key)
        return Record(source, result.outcome, key)

    def _key(self, field: Field) -> str:
        """Stored results are found by the decoded pixels, so no name or date can make stale ones look fresh."""
        facts = {**vars(field), "pixels": (field.pixels.shape, field.pixels.dtype)}
        digest = hashlib.sha256(repr((self.method, facts)).encode())
        digest.update(field.pixels.data)
        return digest.hexdigest()

    def load(self, key: str) -> FieldResult:
        return FieldResult.from_bytes((self.store / key).read_bytes())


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
        route = _Route(batch.root, self._cache.folder, recipe, digests, self._method)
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
        from phenostream.running.reports import conclude  # Workers have no use for pandas.

        records = [record for _, record in self._done.values()]
        origin = dict(self._job.origin) | ({} if batch.last else {"state": "still watching"})
        run = replace(self._job, origin=origin, unused=batch.unused).with_fields(records, route.load, self._progress)
        # One thread, so that the scores do not depend on the number of cores.
        with self._output.replacing_results() as folder, threadpool_limits(1):
            conclude(run, folder, self._draws)
