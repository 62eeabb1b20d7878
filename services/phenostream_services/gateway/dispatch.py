"""The outbox: publishing accepted fields, a bounded number of each run at a time, until each has ended."""

import threading
import time

from sqlalchemy import Row, bindparam, select

from phenostream.assays import assay_names, find_assay
from phenostream_services.platform import observability, tracing
from phenostream_services.platform.bus import addressed
from phenostream_services.platform.runs import ACTIVE, task_of
from phenostream_services.platform.schema import fields, plates, runs
from phenostream_services.platform.service import Service

_CLAIM_SECONDS = 5
# A run of an assay that this release lacks is left to the gateways that have it.
_BUSY_RUNS = select(runs).where(
    runs.c.state.in_(ACTIVE), runs.c.ended < runs.c.accepted, runs.c.assay.in_(bindparam("assays", expanding=True))
)
_PENDING = (fields.c.run_id == bindparam("run")) & (fields.c.status == "pending")
_IN_FLIGHT = select(fields.c.name, fields.c.due).where(_PENDING, fields.c.sends > 0)
_NEXT = select(fields.c.name).where(_PENDING, fields.c.sends == 0).order_by(fields.c.accepted).limit(bindparam("room"))
_THESE = fields.update().where(_PENDING, fields.c.name.in_(bindparam("names", expanding=True)))
_CLAIM = _THESE.where(fields.c.due <= bindparam("now")).values(sends=fields.c.sends + 1).returning(fields)
_REFERENCES = select(plates.c.plate, plates.c.reference).where(plates.c.run_id == bindparam("run"))


class Dispatcher:
    def __init__(self, service: Service) -> None:
        self._service, self._ledger = service, service.ledger
        self.wake = threading.Event()

    def recover(self) -> None:
        """What was in flight is due again: it may have died with this process's queues, or be another release's."""
        self._ledger.change(fields.update().where(fields.c.status == "pending", fields.c.sends > 0).values(due=0))

    def dispatch(self) -> None:
        backlog, busy = False, self._ledger.rows(_BUSY_RUNS, assays=assay_names())
        for assay in assay_names():
            observability.BACKLOG.labels(assay).set(sum(run.accepted - run.ended for run in busy if run.assay == assay))
        for run in busy:
            self._dispatch_run(run)
            backlog |= run.accepted - run.ended > self._service.config.fields_in_flight
        # Under a backlog, look again soon for the room that ended fields leave, but not for every field added.
        if backlog and not self._service.stop.wait(0.1):
            self.wake.set()

    def _dispatch_run(self, run: Row) -> None:
        ledger, config, now = self._ledger, self._service.config, time.time()
        in_flight = ledger.rows(_IN_FLIGHT, run=run.id)
        names = [field.name for field in in_flight if field.due <= now]
        room = min(config.fields_in_flight, run.accepted - run.ended) - len(in_flight)
        # Topping up in batches costs less than for each field that ends.
        if room > 0 and (4 * room >= config.fields_in_flight or run.accepted - run.ended <= config.fields_in_flight):
            names += [field.name for field in ledger.rows(_NEXT, run=run.id, room=room)]
        if not names:
            return
        # The claim is short: if this process dies before publishing, the fields soon fall due again.
        with ledger.transaction() as connection:
            values = {"run": run.id, "names": names, "now": now, "due": now + _CLAIM_SECONDS}
            claimed = sorted(connection.execute(_CLAIM, values), key=lambda field: field.accepted)
            references = {row.plate: row.reference for row in connection.execute(_REFERENCES, {"run": run.id})}
        if not claimed:
            return
        route: list[str] = [step.stage for step in find_assay(run.assay).steps(run.models)]
        # A run with nothing in flight has one field take the urgent lane, past other runs' backlogs.
        messages = []
        for index, field in enumerate(claimed):
            task = task_of(run, field, route, references.get(field.plate, ""), urgent=not (index or in_flight))
            with tracing.span("dispatch", task):
                messages.append(addressed(task))
        self._service.bus.publish(messages)
        patience = config.resend_seconds * 2 ** min(max(field.sends for field in claimed) - 1, 6)
        ledger.change(_THESE, run=run.id, names=[field.name for field in claimed], due=time.time() + patience)
