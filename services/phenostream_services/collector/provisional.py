"""Giving each plate of a screen a provisional reference, as soon as it can have one."""

import logging
import threading

from sqlalchemy import Row, select

from phenostream.assays.screen import reference as normal
from phenostream.assays.screen.basis import choose_basis
from phenostream.assays.screen.plate import Plate, group_plates
from phenostream.assays.screen.route import Measured, detector_name
from phenostream.stages.novelty import Novelty
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform import keys
from phenostream_services.platform.bus import addressed
from phenostream_services.platform.faults import Unavailable
from phenostream_services.platform.runs import ACTIVE, RUN, record_of, sheet_of, task_of
from phenostream_services.platform.schema import fields, plates
from phenostream_services.platform.service import Service
from phenostream_services.platform.stages import recipe_of
from phenostream_services.platform.store import get, put

log = logging.getLogger(__name__)
_PAUSE_SECONDS = 0.5


class Provisional:
    def __init__(self, service: Service, novelty: Novelty) -> None:
        self._service, self._ledger, self._novelty = service, service.ledger, novelty
        self._changed: set[tuple[str, str]] = set()
        self.wake = threading.Event()

    def note(self, task: FieldTask) -> None:
        if task.assay == "screen" and task.outcome.status == "ok":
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
        platemap = [well for well in sheet_of(ledger, run.id, run.assay) if well.plate in ("", name)]
        controls = fields.c.well.in_([well.well for well in platemap if well.control == "negative"])
        ended = select(fields).where(
            fields.c.run_id == run.id, fields.c.plate == name, fields.c.status == "ok", controls
        )
        plate = next(iter(group_plates(list(map(record_of, ledger.rows(ended))), platemap)), Plate(name, {}, {}))
        usable = plate.usable_controls
        settled = len(usable) >= normal.FEWEST_WELLS and sum(map(plate.cells, usable)) >= normal.FEWEST_CELLS
        key, note = keys.model(run.project, run.models["reference"]) if "reference" in run.models else "", ""
        if settled:
            recipe = recipe_of(self._service.config, run.project, run.assay, run.settings, run.models.items())
            saved = normal.saved_reference(recipe, self._novelty)
            basis = choose_basis(
                plate, lambda key: Measured.from_bytes(get(store, key)), recipe.settings, saved, self._novelty.fit
            )
            note = basis.note
            # If the first few controls disagree, the next ones may settle it.
            settled = basis.reference is not None
            if basis.reference and basis.source == "controls":
                model = normal.reference_model(basis.reference, detector_name(recipe))
                put(store, key := f"{keys.work(run.project, run.id)}/reference-{model.digest}", model.to_bytes())
                # The run may have ended during the fit, and its files have been cleaned up already.
                now = ledger.row(RUN, run=run.id)
                if not now or now.state not in ACTIVE:
                    store.delete([key])
                    return ""
        if key and (settled or not known):
            values = {"reference": key, "note": note, "settled": settled}
            row = ledger.insert(plates).values(run_id=run.id, plate=name, **values)
            ledger.change(row.on_conflict_do_update(index_elements=["run_id", "plate"], set_=values))
        return key
