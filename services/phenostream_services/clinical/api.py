"""The clinical calls, with no transport. Each takes the caller and a request."""

import hashlib
import json
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Row, select, tuple_

from phenostream.assays.identify.pictures import draw_votes, legend
from phenostream.running.client.messages import as_json
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import INCONCLUSIVE
from phenostream.v1 import clinical_pb2 as api
from phenostream_services.clinical import codes, fhir
from phenostream_services.clinical.approvals import Approvals, check_line
from phenostream_services.clinical.deliveries import retry
from phenostream_services.clinical.reading import Picture, Reader
from phenostream_services.clinical.records import LATEST, add_version, read_case, record
from phenostream_services.clinical.stored_votes import read_votes, store_votes
from phenostream_services.platform import keys, observability
from phenostream_services.platform.access import Caller
from phenostream_services.platform.config import MOST_CALL_BYTES
from phenostream_services.platform.faults import Conflict, Invalid, NotFound, Superseded
from phenostream_services.platform.models import stored_manifest
from phenostream_services.platform.peers import Stages
from phenostream_services.platform.pieces import first_and_data, split_files
from phenostream_services.platform.schema import accessions, approvals, audit, cases, deliveries
from phenostream_services.platform.service import Service
from phenostream_services.platform.stage_methods import MOST_PICTURES
from phenostream_services.platform.store import put

PAGE = 100
_DELIVERY = deliveries.c[tuple(field.name for field in api.Delivery.DESCRIPTOR.fields)]


class Clinic:
    def __init__(self, service: Service, stages: Stages) -> None:
        self._config, self._ledger, self._store = service.config, service.ledger, service.store
        self._approvals, self._reader = Approvals(service.config, service.ledger), Reader(stages)
        self._pool = service.closing.enter_context(ThreadPoolExecutor(8, "clinic"))
        self._approved = threading.Event()
        observability.start_at_zero(observability.CALLS, ["clinical"], ("called", "inconclusive"))
        service.every(30, self._warm, self._approved)

    def _warm(self) -> None:
        standing = self._ledger.rows(select(approvals.c.project, approvals.c.digest).filter_by(withdrawn=False))
        self._reader.warm((row.project, row.digest) for row in standing)

    def _case(self, caller: Caller, case_id: str) -> api.Case:
        check_line(64, case=case_id)
        if not (row := self._ledger.row(LATEST.where(cases.c.id == case_id, cases.c.project == caller.project))):
            raise NotFound("no such case")
        return read_case(row.content)

    def _fhir(self, caller: Caller, case: api.Case, wanted: bool) -> str:
        return json.dumps(fhir.bundle(case, caller.project, self._config.systems)) if wanted else ""

    def identify(self, caller: Caller, requests: Iterator[api.IdentifyRequest]) -> api.IdentifyResponse:
        first, pieces = first_and_data(requests)
        case = api.Case(accession=first.accession.strip(), order=first.order.strip(), patient=first.patient.strip())
        check_line(64, accession=case.accession, order=case.order, patient=case.patient)
        if not 0 < len(first.files) <= MOST_PICTURES:
            raise Invalid(f"send from 1 to {MOST_PICTURES} pictures")
        case.model.CopyFrom(self._approvals.chosen(caller.project, first.model))
        limit = min(MOST_CALL_BYTES, self._config.max_field_bytes)
        files = split_files([part.size for part in first.files], pieces, limit)
        # A picture that is sent twice is no more evidence than once.
        pictures = {
            hashlib.sha256(data).hexdigest(): Picture(number, part.file, data)
            for number, (part, data) in enumerate(zip(first.files, files, strict=True), 1)
        }
        case.pictures[:] = pictures
        request = hashlib.sha256(
            json.dumps([case.accession, case.order, case.patient, case.model.digest, sorted(pictures)]).encode()
        )
        same = LATEST.where(cases.c.project == caller.project, cases.c.request_digest == request.hexdigest())
        if not (known := self._ledger.row(same)):
            self._check_patient(
                self._ledger.row(select(accessions).filter_by(project=caller.project, accession=case.accession)), case
            )
            self._open_case(caller, case, pictures, request.hexdigest())
            (known,) = self._ledger.rows(same)
        case = read_case(known.content)
        return api.IdentifyResponse(case=case, fhir=self._fhir(caller, case, first.with_fhir))

    @staticmethod
    def _check_patient(accession: Row | None, case: api.Case) -> None:
        if accession and accession.patient != case.patient:
            raise Conflict("this accession number is on record for another patient")

    def _open_case(self, caller: Caller, case: api.Case, pictures: dict[str, Picture], request: str) -> None:
        """The pictures are in the store before the case is in the ledger."""
        case.id, case.received, case.status, case.version = uuid.uuid4().hex, time.time(), "preliminary", 1
        folder, stored = keys.case(caller.project, case.id), []
        kept = [
            self._pool.submit(put, self._store, f"{folder}/{digest}", picture.data)
            for digest, picture in pictures.items()
        ]
        try:
            answer = self._reader.read(caller.project, case.model.digest, pictures.values())
            kept += [
                self._pool.submit(store_votes, self._store, folder, index, votes)
                for index, votes in enumerate(answer.pictures)
            ]
            for each in kept:
                each.result()
            stored = kept
        finally:
            if not stored and [each.exception() for each in kept]:
                self._store.delete(list(self._store.keys(folder)))
        call = answer.verdict
        case.finding.CopyFrom(api.Finding(**as_json(call)))
        case.call, case.code, case.issued = call.call, codes.code_of(call.call, case.model), time.time()
        case.use = (
            f"Validated by the laboratory: {case.model.validation}" if case.model.validation else codes.RESEARCH_USE
        )
        row = {"id": case.id, "project": caller.project, "request_digest": request, "created": case.received}
        accession = {"project": caller.project, "accession": case.accession}
        with self._ledger.transaction() as connection:
            connection.execute(
                self._ledger.insert(accessions).on_conflict_do_nothing(), accession | {"patient": case.patient}
            )
            self._check_patient(connection.execute(select(accessions).filter_by(**accession)).one(), case)
            new = self._ledger.insert(cases).on_conflict_do_nothing().returning(cases.c.id)
            if first := connection.execute(new, row | {"version": 1, "status": case.status}).first():
                add_version(connection, caller.project, case)
                facts = {"pictures": list(case.pictures), "model": case.model.digest, **as_json(case.finding)}
                record(connection, caller.project, caller.actor, "submitted", case.id, **facts)
        if first:
            observability.CALLS.labels("clinical", "inconclusive" if call.call == INCONCLUSIVE else "called").inc()
        else:
            self._store.delete(list(self._store.keys(folder)))

    def get_case(self, caller: Caller, request: api.GetCaseRequest) -> api.GetCaseResponse:
        case = self._case(caller, request.case_id)
        sent = self._ledger.rows(select(*_DELIVERY).filter_by(case_id=case.id).order_by(deliveries.c.version))
        bundle = self._fhir(caller, case, request.with_fhir)
        colours = [api.Colour(name=name, colour=code) for name, code in legend(list(case.model.classes)).items()]
        return api.GetCaseResponse(case=case, fhir=bundle, legend=colours, deliveries=[row._asdict() for row in sent])

    def list_cases(self, caller: Caller, request: api.ListCasesRequest) -> api.ListCasesResponse:
        check_line(20, False, status=request.status)
        query = LATEST.where(
            cases.c.project == caller.project, cases.c.status.startswith(request.status, autoescape=True)
        )
        if request.page_token:
            last = self._case(caller, request.page_token)
            query = query.where(tuple_(cases.c.created, cases.c.id) < (last.received, last.id))
        rows = self._ledger.rows(query.order_by(cases.c.created.desc(), cases.c.id.desc()).limit(PAGE))
        found = [read_case(row.content) for row in rows]
        return api.ListCasesResponse(cases=found, next_page_token=found[-1].id if len(found) == PAGE else "")

    def get_votes(self, caller: Caller, request: api.GetVotesRequest) -> api.GetVotesResponse:
        case = self._case(caller, request.case_id)
        if not 0 <= request.picture < len(case.pictures):
            raise NotFound("no such picture")
        spec = ClassifierSpec.of(stored_manifest(self._config, caller.project, case.model.digest))
        votes = read_votes(self._store, keys.case(caller.project, case.id), request.picture, spec)
        return api.GetVotesResponse(jpeg=draw_votes(votes))

    def review_case(self, caller: Caller, request: api.ReviewCaseRequest) -> api.ReviewCaseResponse:
        caller.must_be("reviewer")
        check_line(200, False, call=request.call)
        check_line(1000, False, note=request.note)
        case = self._case(caller, request.case_id)
        known = {codes.name_key(name): name for name in (*case.model.classes, INCONCLUSIVE)}
        call, before = known.get(codes.name_key(request.call), request.call.strip() or case.call), case.call
        if case.reviewer and call == case.call and request.note in ("", case.note):
            return api.ReviewCaseResponse(case=case)
        case.status = "corrected" if case.reviewer else "final"
        case.call, case.code, case.note, case.reviewer = (
            call,
            codes.code_of(call, case.model),
            request.note,
            caller.person,
        )
        unchanged = cases.update().filter_by(id=case.id, version=case.version)
        case.version, case.issued = case.version + 1, time.time()
        with self._ledger.transaction() as connection:
            if (
                request.version not in (0, case.version - 1)
                or not connection.execute(unchanged.values(version=case.version, status=case.status)).rowcount
            ):
                raise Superseded("someone else has reviewed this case meanwhile; look at it again")
            add_version(connection, caller.project, case)
            action = "confirmed" if call == before and case.status == "final" else "corrected"
            record(
                connection, caller.project, caller.actor, action, case.id, version=case.version, was=before, call=call
            )
        return api.ReviewCaseResponse(case=case)

    def approve_model(self, caller: Caller, request: api.ApproveModelRequest) -> api.ApproveModelResponse:
        approval = self._approvals.approve(caller, request.approval)
        self._approved.set()
        return api.ApproveModelResponse(approval=approval)

    def list_approvals(self, caller: Caller, request: api.ListApprovalsRequest) -> api.ListApprovalsResponse:
        return api.ListApprovalsResponse(approvals=self._approvals.listed(caller.project))

    def list_audit(self, caller: Caller, request: api.ListAuditRequest) -> api.ListAuditResponse:
        query = select(*audit.c["number", "time", "actor", "action", "case_id", "details"]).filter_by(
            project=caller.project
        )
        if request.case_id:
            query = query.filter_by(case_id=self._case(caller, request.case_id).id)
        rows = self._ledger.rows(query.where(audit.c.number > request.after).order_by(audit.c.number).limit(1000))
        return api.ListAuditResponse(entries=[row._asdict() | {"details": json.dumps(row.details)} for row in rows])

    def list_deliveries(self, caller: Caller, request: api.ListDeliveriesRequest) -> api.ListDeliveriesResponse:
        open_ones = (
            select(*_DELIVERY).filter_by(project=caller.project).where(deliveries.c.state.in_(("pending", "rejected")))
        )
        rows = self._ledger.rows(open_ones.order_by(deliveries.c.created).limit(1000))
        return api.ListDeliveriesResponse(deliveries=[row._asdict() for row in rows])

    def retry_delivery(self, caller: Caller, request: api.RetryDeliveryRequest) -> api.RetryDeliveryResponse:
        check_line(64, id=request.id)
        retry(self._ledger, request.id, caller.actor, caller.project)
        return api.RetryDeliveryResponse()
