"""Giving each plate a provisional reference, where the assay has a live view, as soon as it can have one."""

import logging
import threading

from sqlalchemy import Row, select

from phenostream.assays import Job, find_assay
from phenostream.data.field_result import FieldResult, OtherFormat
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform import keys
from phenostream_services.platform.bus import addressed
from phenostream_services.platform.faults import Unavailable
from phenostream_services.platform.runs import ACTIVE, RUN, analysis_recipe, record_of, sheet_of, task_of
from phenostream_services.platform.schema import fields, plates
from phenostream_services.platform.service import Service
from phenostream_services.platform.store import get, put
from phenostream_services.platform.versions import OtherRelease

log = logging.getLogger(__name__)
_PAUSE_SECONDS = 0.5


class Provisional:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._ledger = service.ledger
        self._changed: set[tuple[str, str]] = set()
        self.wake = threading.Event()

    def note(self, task: FieldTask) -> None:
        if task.outcome.status == "ok" and find_assay(task.assay).live_view():
            self._changed.add((task.run_id, task.source.plate))
            self.wake.set()

    def update(self) -> None:
        for place in list(self._changed):
            self._changed.discard(place)
            try:
                self._update_plate(*place)
            except Unavailable:
                self._changed.add(place)
                raise
            except (OtherRelease, OtherFormat) as error:
                log.warning("no provisional scores for now: %s", error, extra={"run": place[0]})
            except Exception:  # The final scores do not depend on these.
                log.exception("no provisional scores", extra={"run": place[0]})
        self._service.stop.wait(_PAUSE_SECONDS)

    def _update_plate(self, run_id: str, name: str) -> None:
        run = self._ledger.row(RUN, run=run_id)
        if not run or run.state not in ACTIVE or (run.state == "sealed" and run.ended == run.accepted):
            return
        known = self._ledger.row(select(plates).where(plates.c.run_id == run_id, plates.c.plate == name))
        reference = known.reference if known and known.settled else self._choose(run, name, known)
        if not reference:
            return
        here = (fields.c.run_id == run_id) & (fields.c.plate == name) & (fields.c.status == "ok")
        if behind := self._ledger.rows(select(fields).where(here, fields.c.reference != reference).limit(500)):
            these = fields.c.name.in_([field.name for field in behind])
            self._ledger.change(fields.update().where(here, these).values(reference=reference))
            self._changed.add((run_id, name))
            self._service.bus.publish([addressed(task_of(run, field, [], reference, False)) for field in behind])

    def _choose(self, run: Row, name: str, known: Row | None) -> str:
        """The key of the plate's reference: the run's own until enough controls are in to check it or replace it."""
        ledger, store = self._ledger, self._service.store
        view = find_assay(run.assay).live_view()
        assert view
        sheet = sheet_of(ledger, run.id, run.assay)
        is_control = fields.c.well.in_(view.control_wells(sheet, name))
        ended = select(fields).where(
            fields.c.run_id == run.id, fields.c.plate == name, fields.c.status == "ok", is_control
        )
        recipe = analysis_recipe(self._service.config, run)
        controls = Job(recipe, sheet, {}, {}).with_fields(
            list(map(record_of, ledger.rows(ended))), lambda key: FieldResult.from_bytes(get(store, key))
        )
        reference = view.fit(controls, name)
        key = keys.model(run.project, run.models[view.saved_role]) if view.saved_role in run.models else ""
        if reference.model:
            key = f"{keys.work(run.project, run.id)}/reference-{reference.model.digest}"
            put(store, key, reference.model.to_bytes())
            # The run may have ended during the fit, and its files have been cleaned up already.
            now = ledger.row(RUN, run=run.id)
            if not now or now.state not in ACTIVE:
                store.delete([key])
                return ""
        if key and (reference.is_settled or not known):
            values = {"reference": key, "note": reference.note, "settled": reference.is_settled}
            row = ledger.insert(plates).values(run_id=run.id, plate=name, **values)
            ledger.change(row.on_conflict_do_update(index_elements=["run_id", "plate"], set_=values))
        return key
