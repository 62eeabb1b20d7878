"""Summarising runs. A lease gives each run to one collector, and passes on if that one dies."""

import logging
import shutil
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cachetools import LRUCache, cached
from sqlalchemy import Row, select

from phenostream.assays import Job, Settings, find_assay
from phenostream.data.errors import InputError
from phenostream.data.field_result import FieldResult, OtherFormat
from phenostream.running.reports import conclude
from phenostream_services.collector import science
from phenostream_services.collector.upgrades import check_none_is_newer, measure_again
from phenostream_services.platform import keys, observability
from phenostream_services.platform.consumer import patiently
from phenostream_services.platform.faults import Unavailable
from phenostream_services.platform.runs import analysis_recipe, record_of, sheet_of
from phenostream_services.platform.schema import fields, runs, sheets
from phenostream_services.platform.service import Service
from phenostream_services.platform.store import get
from phenostream_services.platform.versions import OtherRelease

log = logging.getLogger(__name__)
AT_ONCE = 4
LEASE_SECONDS = 10
MOST_ATTEMPTS = 5
_KEPT_BYTES = 2**27
_READY = (runs.c.state == "sealed") & (runs.c.ended == runs.c.accepted)


class Summaries:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._ledger = service.ledger
        self._pool = service.closing.enter_context(ThreadPoolExecutor(AT_ONCE, "summary"))
        self._leases: set[str] = set()
        self.wake = threading.Event()
        service.every(LEASE_SECONDS / 4, self._renew, threading.Event())

    def _renew(self) -> None:
        if leases := list(self._leases):
            held = runs.update().where(runs.c.state == "sealed", runs.c.lease.in_(leases))
            self._ledger.change(held.values(lease_until=time.time() + LEASE_SECONDS))

    def start_ready_runs(self) -> None:
        free = _READY & (runs.c.lease_until < time.time()) & runs.c.lease.not_in(list(self._leases))
        for run in self._ledger.rows(
            select(runs).where(free).order_by(runs.c.accepted).limit(AT_ONCE - len(self._leases))
        ):
            lease = uuid.uuid4().hex
            claim = {"lease": lease, "lease_until": time.time() + LEASE_SECONDS, "attempts": runs.c.attempts + 1}
            if self._ledger.change(runs.update().where(runs.c.id == run.id, free).values(claim)):
                self._leases.add(lease)
                self._pool.submit(self._conclude, run, lease)

    def _conclude(self, run: Row, lease: str) -> None:
        ending: dict[str, Any] = {"needs_cleaning": True}
        try:
            check_none_is_newer(self._ledger, run.id)
            if measure_again(self._ledger, run.id):
                raise Unavailable("its fields are being measured again")
            if run.attempts >= MOST_ATTEMPTS:
                raise InputError(f"the collector died {run.attempts} times while summarising it")
            with observability.SUMMARIES.labels(run.assay).time():
                ending |= {"state": "done", "revision": lease, "results": self._summarise(run, lease)}
            log.info("summarised", extra={"run": run.id})
        except (Unavailable, OtherRelease, OtherFormat) as error:
            log.warning("will summarise later: %s", error, extra={"run": run.id})
            pause = 1 if isinstance(error, Unavailable) else LEASE_SECONDS
            ending = {"lease": "", "lease_until": time.time() + pause, "attempts": run.attempts}
        except Exception as error:
            log.exception("the summary failed", extra={"run": run.id})
            reason = (
                str(error) if isinstance(error, InputError) else "internal error; the collector's log has the cause"
            )
            ending |= {"state": "failed", "reason": reason}

        def record() -> None:
            if not self._ledger.change(
                runs.update().where(runs.c.id == run.id, _READY, runs.c.lease == lease).values(ending)
            ):
                # It was cancelled, deleted, reopened or taken over meanwhile.
                store = self._service.store
                store.delete(list(store.keys(keys.results(run.project, run.id, lease))))

        try:
            patiently(self._service.stop, record)
        finally:
            self._leases.discard(lease)
            self.wake.set()

    def _summarise(self, run: Row, revision: str) -> list[str]:
        ledger, store = self._ledger, self._service.store
        (facts,) = ledger.rows(select(sheets.c.origin, sheets.c.unused).where(sheets.c.run_id == run.id))
        recipe = analysis_recipe(self._service.config, run)
        job = Job(recipe, sheet_of(ledger, run.id, run.assay), facts.origin, facts.unused)
        ended = select(fields.c.source, fields.c.outcome, fields.c.result).where(fields.c.run_id == run.id)

        # A summary comes back to a field for its controls and its pictures.
        @cached(LRUCache(_KEPT_BYTES, len), lock=threading.Lock())
        def fetch(key: str) -> bytes:
            return get(store, key)

        def load(key: str) -> FieldResult:
            if self._service.stop.is_set():
                raise Unavailable("this collector is stopping")
            return FieldResult.from_bytes(fetch(key))

        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            science.observe_run(conclude(job.with_fields(list(map(record_of, ledger.rows(ended))), load), folder))
            _zip_whole_folders(job, folder)
            names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
            for name in names:
                with (folder / name).open("rb") as file:
                    key = f"{keys.results(run.project, run.id, revision)}/{name}"
                    store.write(key, file, (folder / name).stat().st_size)
        return names


def _zip_whole_folders(job: Job[Settings, object], results: Path) -> None:
    """A folder that may have a file for every field is served as one."""
    for name in find_assay(job.recipe.assay).other_files(job, None):
        folder = results / name
        if name.endswith("/") and folder.exists():
            shutil.make_archive(str(folder), "zip", folder)
            shutil.rmtree(folder)
