"""Delivering results: at least once, in order for each case, and with the same bytes on every attempt."""

import hashlib
import json
import logging
import threading
import time
from functools import partial

from sqlalchemy import Row, exists, func, select

from phenostream.running.client.messages import as_json
from phenostream.v1.clinical_pb2 import Case
from phenostream_services.clinical import fhir, hl7, transports
from phenostream_services.clinical.records import read_case, record
from phenostream_services.platform import observability
from phenostream_services.platform.config import Destination
from phenostream_services.platform.faults import NotFound, WrongState
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.schema import deliveries, reports, unrouted
from phenostream_services.platform.service import Service

log = logging.getLogger(__name__)
LONGEST_WAIT = 300
_other = deliveries.alias()
_SAME_CASE = (_other.c.case_id == deliveries.c.case_id) & (_other.c.destination == deliveries.c.destination)
_HAS_EARLIER = exists().where(_SAME_CASE, _other.c.version < deliveries.c.version, _other.c.state == "pending")
_HAS_LATER = exists().where(_SAME_CASE, _other.c.version > deliveries.c.version)


def mount(service: Service) -> None:
    courier = _Courier(service)
    service.every(0.5, courier.route, threading.Event())
    service.every(5, courier.count, threading.Event())
    # A loop for each, so that a receiver that stalls holds up no other.
    for destination in service.config.destinations:
        observability.start_at_zero(observability.DELIVERIES, [destination.name], ("delivered", "retried", "rejected"))
        service.every(0.5, partial(courier.deliver, destination), threading.Event())


def retry(ledger: Ledger, delivery_id: str, actor: str, project: str | None = None) -> None:
    row = ledger.row(select(deliveries.c.project, deliveries.c.case_id).filter_by(id=delivery_id))
    if not row or project not in (None, row.project):
        raise NotFound("no such delivery")
    again = deliveries.update().filter_by(id=delivery_id, state="rejected").where(~_HAS_LATER)
    with ledger.transaction() as connection:
        if not connection.execute(again.values(state="pending", due=0)).rowcount:
            raise WrongState("only a rejected delivery of a case's latest version can be sent again")
        record(connection, row.project, actor, "retried", row.case_id, delivery=delivery_id)


class _Courier:
    def __init__(self, service: Service) -> None:
        self._service, self._ledger, self._config = service, service.ledger, service.config

    def route(self) -> None:
        """Gives each new version of a case a delivery for each of its project's destinations."""
        versions = (unrouted.c.case_id == reports.c.case_id) & (unrouted.c.version == reports.c.version)
        for row in self._ledger.rows(
            select(unrouted, reports.c.content).join(reports, versions).order_by(unrouted.c.version).limit(200)
        ):
            case = read_case(row.content)
            wanted = [
                to
                for to in self._config.destinations
                if to.project == row.project and (case.reviewer or to.preliminary)
            ]
            with self._ledger.transaction() as connection:
                if connection.execute(unrouted.delete().filter_by(case_id=case.id, version=case.version)).rowcount:
                    for to in wanted:
                        name = hashlib.sha256(f"{case.id}/{case.version}/{to.name}".encode()).hexdigest()[:20]
                        values = {
                            "id": name,
                            "project": row.project,
                            "case_id": case.id,
                            "version": case.version,
                            "destination": to.name,
                        }
                        connection.execute(
                            deliveries.insert(),
                            values | {"payload": self._payload(case, name, to), "created": time.time()},
                        )

    def _payload(self, case: Case, delivery_id: str, to: Destination) -> bytes:
        if to.kind == "hl7":
            return hl7.message(case, delivery_id, to).encode()
        return json.dumps(
            fhir.bundle(case, to.project, self._config.systems) if to.kind == "fhir" else as_json(case)
        ).encode()

    def deliver(self, to: Destination) -> None:
        waiting = (
            select(deliveries).filter_by(destination=to.name, project=to.project, state="pending").where(~_HAS_EARLIER)
        )
        for row in self._ledger.rows(
            waiting.where(deliveries.c.due <= time.time()).order_by(deliveries.c.due).limit(50)
        ):
            # The claim outlasts an attempt, and passes on if this collector dies.
            claim = deliveries.update().filter_by(id=row.id, attempts=row.attempts, state="pending")
            if self._service.stop.is_set():
                return
            if self._ledger.change(claim.values(attempts=row.attempts + 1, due=time.time() + 3 * to.timeout + 1)):
                self._attempt(to, row)

    def _attempt(self, to: Destination, row: Row) -> None:
        state, detail = "delivered", ""
        try:
            transports.send(self._config, to, row.id, row.payload)
        except (transports.Rejected, transports.NotDelivered) as error:
            state, detail = "rejected" if isinstance(error, transports.Rejected) else "pending", str(error)[:500]
            # What a receiver says may name the patient, so it goes to the ledger and not to the log.
            log.warning("delivery %s to %s: %s", row.id, to.name, "will try again" if state == "pending" else state)
        observability.DELIVERIES.labels(to.name, "retried" if state == "pending" else state).inc()
        values = {
            "state": state,
            "detail": detail.replace("\0", ""),
            "due": time.time() + min(2**row.attempts, LONGEST_WAIT),
        }
        with self._ledger.transaction() as connection:
            if (
                connection.execute(deliveries.update().filter_by(id=row.id, state="pending").values(values)).rowcount
                and state != "pending"
            ):
                record(
                    connection,
                    row.project,
                    "collector",
                    state,
                    row.case_id,
                    destination=to.name,
                    version=row.version,
                    delivery=row.id,
                )
            if state == "delivered":
                outdated = deliveries.update().filter_by(case_id=row.case_id, destination=to.name, state="rejected")
                connection.execute(outdated.where(deliveries.c.version < row.version).values(state="superseded"))

    def count(self) -> None:
        for state in ("pending", "rejected"):
            ((count, oldest),) = self._ledger.rows(
                select(func.count(), func.min(deliveries.c.created)).where(deliveries.c.state == state)
            )
            observability.UNDELIVERED.labels(state).set(count)
            observability.UNDELIVERED_AGE.labels(state).set(time.time() - oldest if count else 0)
