"""A run on this computer. Finished fields are kept on disk, so that it can resume."""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import phenostream
from phenostream.assays import Job, Progress, Recipe, find_assay
from phenostream.errors import InputError
from phenostream.images.sources import FieldSource
from phenostream.models.bundle import BUILT_IN, MANIFEST, Model
from phenostream.models.runtime import BackendDown
from phenostream.novelty import IN_PROCESS
from phenostream.output import Output
from phenostream.records import Outcome, Record
from phenostream.running.batches import Batch
from phenostream.workers import Crash, Workers

_SECONDS_BETWEEN_RESULTS = 10


@cache
def _code_digest() -> bytes:
    """Measurements are never reused across a change of the code, released or not."""
    sources = sorted([*Path(phenostream.__file__).parent.rglob("*.py"), *BUILT_IN.rglob(MANIFEST)])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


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

    def __call__(self, source: FieldSource) -> Record:
        """Stored results are found by the decoded pixels, so no name or date can make stale ones look fresh."""
        recipe = replace(self.recipe, models={role: _model(self.store / name) for role, name in self.digests.items()})
        assay = find_assay(recipe.assay)
        try:
            result = field = assay.read(source, self.root, recipe)
            facts = (field.pixels.shape, field.pixels.dtype, replace(field, pixels=np.empty(0)))
            measuring = {role: digest for role, digest in self.digests.items() if role not in assay.summary_roles}
            digest = hashlib.sha256(_code_digest() + repr((facts, recipe.settings.for_fields, measuring)).encode())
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
    def __init__(self, job: Job, output: Output, workers: Workers, progress: Progress) -> None:
        self._job, self._output, self._workers, self._progress = job, output, workers, progress
        self._store = output.work.resolve() / "fields"
        self._store.mkdir(exist_ok=True)
        for model in job.recipe.models.values():
            (self._store / model.digest).write_bytes(model.to_bytes())
        self._done: dict[str, tuple[object, Record]] = {}
        self._results_due = time.monotonic() + _SECONDS_BETWEEN_RESULTS
        import_module("phenostream.results")  # pandas loads while the workers start.

    def update(self, batch: Batch) -> None:
        recipe = self._job.recipe
        digests = {role: model.digest for role, model in recipe.models.items()}
        route = _Route(batch.root, self._store, replace(recipe, models={}), digests)
        self._done = {name: done for name, done in self._done.items() if done[0] == batch.fields.get(name)}
        new = [source for name, (source, _) in batch.fields.items() if name not in self._done]
        for source, result in self._workers.run(route, new):
            record = Record(source, Outcome("failed", str(result))) if isinstance(result, Crash) else result
            self._done[source.field] = batch.fields[source.field], record
            self._progress("Measuring fields", len(self._done), len(batch.fields))
        if batch.last or (self._done and time.monotonic() >= self._results_due):
            self._write_results(batch, route)

    def _write_results(self, batch: Batch, route: _Route) -> None:
        start = time.monotonic()
        records = [record for _, record in self._done.values()]
        origin = dict(self._job.origin) | ({} if batch.last else {"state": "still watching"})
        job = replace(self._job, origin=origin, unused=batch.unused)
        # One thread, so that the scores do not depend on the number of cores.
        with self._output.replacing_results() as folder, threadpool_limits(1):
            find_assay(job.recipe.assay).summarise(job, records, route.load, folder, IN_PROCESS, self._progress)
        self._results_due = time.monotonic() + max(_SECONDS_BETWEEN_RESULTS, 5 * (time.monotonic() - start))
        if batch.last:
            for name in set(os.listdir(self._store)) - {record.key for record in records}:
                (self._store / name).unlink()
