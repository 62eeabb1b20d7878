"""The gateway's calls, with no transport. Each takes the caller's project and a request."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import asdict

from google.protobuf.json_format import MessageToDict
from sqlalchemy import Row, select, tuple_

from phenostream.assays import Recipe, find_assay
from phenostream.v1 import gateway_pb2 as api
from phenostream.v1.fields_pb2 import Outcome
from phenostream_services.gateway.admission import check_text
from phenostream_services.gateway.fields import Fields
from phenostream_services.gateway.models import Models
from phenostream_services.gateway.plates import plate_view
from phenostream_services.platform import keys
from phenostream_services.platform.faults import Conflict, NotFound, Superseded, Unavailable, WrongState
from phenostream_services.platform.models import stored_models
from phenostream_services.platform.pieces import check_size, first_and_data
from phenostream_services.platform.runs import ACTIVE, RUN, erase, replay
from phenostream_services.platform.schema import dead_letters, fields, runs, sheets
from phenostream_services.platform.service import Service
from phenostream_services.platform.settings import parse_settings

DEFAULT_ASSAY = "screen"
"""Of a request that names none."""
MOST_SHEET_BYTES = 16 * 2**20
PAGE = 100


def run_message(row: Row) -> api.Run:
    message = api.Run(**{field.name: getattr(row, field.name) for field in api.Run.DESCRIPTOR.fields})
    if row.state != "done":
        del message.results[:]
    return message


class Gateway:
    def __init__(self, service: Service, work_added: Callable[[], None]) -> None:
        self._service, self._ledger, self._work_added = service, service.ledger, work_added
        self._fields = Fields(service.config, service.ledger, service.store)
        self._models = Models(service.config, service.ledger, service.store)

    def _run(self, project: str, run_id: str) -> Row:
        """Another project's run is as absent as one that never was."""
        check_text(run=run_id)
        run = self._ledger.row(RUN, run=run_id)
        if not run or run.project != project or run.state == "deleting":
            raise NotFound(f"no run {run_id}")
        return run

    def create_run(self, project: str, request: api.CreateRunRequest) -> api.CreateRunResponse:
        check_text(key=request.request_key, name=request.name, sheet_name=request.sheet_name)
        check_size(len(request.sheet), MOST_SHEET_BYTES)
        assay = find_assay(request.assay or DEFAULT_ASSAY)
        models = {role: self._models.digest(project, wanted) for role, wanted in request.models.items()}
        settings = parse_settings(assay.name, json.dumps(MessageToDict(request.settings)))
        recipe = Recipe(
            assay.name, settings, stored_models(self._service.config, project, models, assay.analysis_models)
        )
        assay.check_run(recipe, assay.parse_sheet(request.sheet_name, request.sheet))
        row = {
            "id": uuid.uuid4().hex,
            "project": project,
            "request_key": request.request_key or uuid.uuid4().hex,
            "request_digest": hashlib.sha256(request.SerializeToString(deterministic=True)).hexdigest(),
            "name": request.name,
            "assay": assay.name,
            "settings": json.dumps(asdict(recipe.settings)),
            "models": models,
            "created": time.time(),
            "state": "open",
        }
        with self._ledger.transaction() as connection:
            if connection.execute(self._ledger.insert(runs).on_conflict_do_nothing().returning(runs.c.id), row).first():
                sheet = {"name": request.sheet_name, "content": request.sheet, "origin": dict(request.origin)}
                connection.execute(sheets.insert(), {"run_id": row["id"], **sheet})
            same_key = select(runs).where(runs.c.project == project, runs.c.request_key == row["request_key"])
            run = connection.execute(same_key).one()
        if run.request_digest != row["request_digest"] or run.state == "deleting":
            raise Conflict("this request key was used for another run")
        return api.CreateRunResponse(run=run_message(run))

    def add_field(self, project: str, requests: Iterator[api.AddFieldRequest]) -> api.AddFieldResponse:
        first, data = first_and_data(requests)
        field = self._fields.add(self._run(project, first.run_id), first.source, data)
        self._work_added()
        return api.AddFieldResponse(field=field)

    def add_fields(self, project: str, request: api.AddFieldsRequest) -> api.AddFieldsResponse:
        self._fields.add_many(self._run(project, request.run_id), request.sources)
        self._work_added()
        return api.AddFieldsResponse(fields=[source.field for source in request.sources])

    def remove_field(self, project: str, request: api.RemoveFieldRequest) -> api.RemoveFieldResponse:
        check_text(field=request.field)
        self._fields.remove(self._run(project, request.run_id), request.field)
        return api.RemoveFieldResponse()

    def list_fields(self, project: str, request: api.ListFieldsRequest) -> api.ListFieldsResponse:
        check_text(page_token=request.page_token)
        return self._fields.listed(self._run(project, request.run_id), request.page_token)

    def seal_run(self, project: str, request: api.SealRunRequest) -> api.SealRunResponse:
        run = self._run(project, request.run_id)
        with self._ledger.transaction() as connection:
            seal = runs.update().where(runs.c.id == run.id, runs.c.state == "open", runs.c.accepted > 0)
            if connection.execute(seal.values(state="sealed")).rowcount:
                connection.execute(sheets.update().where(sheets.c.run_id == run.id).values(unused=dict(request.unused)))
        run = self._run(project, run.id)
        if run.state in ("open", "cancelled"):
            raise WrongState("the run has no fields" if run.state == "open" else "the run was cancelled")
        return api.SealRunResponse(run=run_message(run))

    def cancel_run(self, project: str, request: api.CancelRunRequest) -> api.CancelRunResponse:
        run = self._run(project, request.run_id)
        with self._ledger.transaction() as connection:
            cancel = runs.update().where(runs.c.id == run.id, runs.c.state.in_(ACTIVE))
            counts = {"ended": runs.c.accepted, "failed": runs.c.failed + runs.c.accepted - runs.c.ended}
            if connection.execute(cancel.values(state="cancelled", needs_cleaning=True, **counts)).rowcount:
                outcome = Outcome(status="failed", reason="the run was cancelled").SerializeToString()
                pending = fields.update().where(fields.c.run_id == run.id, fields.c.status == "pending")
                connection.execute(pending.values(status="failed", outcome=outcome))
                connection.execute(dead_letters.delete().where(dead_letters.c.run_id == run.id))
        return api.CancelRunResponse(run=run_message(self._run(project, run.id)))

    def delete_run(self, project: str, request: api.DeleteRunRequest) -> api.DeleteRunResponse:
        run = self._run(project, request.run_id)
        self._ledger.change(runs.update().where(runs.c.id == run.id).values(state="deleting"))
        erase(self._ledger, self._service.store, run)
        return api.DeleteRunResponse()

    def get_run(self, project: str, request: api.GetRunRequest) -> api.GetRunResponse:
        return api.GetRunResponse(run=run_message(self._run(project, request.run_id)))

    def watch_run(self, project: str, request: api.WatchRunRequest) -> Iterator[api.WatchRunResponse | None]:
        """None at each look that finds no change."""
        last = None
        while True:
            run = run_message(self._run(project, request.run_id))
            yield None if run == last else api.WatchRunResponse(run=run)
            if run.state not in ACTIVE:
                return
            if self._service.stop.wait(0.1 if run.accepted - run.ended < 8 else 0.5):
                raise Unavailable("this gateway is stopping")
            last = run

    def list_runs(self, project: str, request: api.ListRunsRequest) -> api.ListRunsResponse:
        query = select(runs).where(runs.c.project == project, runs.c.state != "deleting")
        if request.page_token:
            last = self._run(project, request.page_token)
            query = query.where(tuple_(runs.c.created, runs.c.id) < (last.created, last.id))
        rows = self._ledger.rows(query.order_by(runs.c.created.desc(), runs.c.id.desc()).limit(PAGE))
        return api.ListRunsResponse(
            runs=map(run_message, rows), next_page_token=rows[-1].id if len(rows) == PAGE else ""
        )

    def get_plate(self, project: str, request: api.GetPlateRequest) -> api.GetPlateResponse:
        check_text(plate=request.plate)
        run = self._run(project, request.run_id)
        return api.GetPlateResponse(plate=plate_view(self._ledger, self._service.store, run, request.plate))

    def get_result(self, project: str, request: api.GetResultRequest) -> Iterator[api.GetResultResponse]:
        run = self._run(project, request.run_id)
        if request.revision and (run.state != "done" or request.revision != run.revision):
            raise Superseded("the results are being made again")
        if run.state != "done":
            raise WrongState(f"the run is {run.state}, and has no results")
        if request.name not in run.results:
            raise NotFound(f"the results are: {', '.join(run.results)}")
        pieces = self._service.store.read(f"{keys.results(project, run.id, run.revision)}/{request.name}")
        return (api.GetResultResponse(data=piece) for piece in pieces)

    def upload_model(self, project: str, requests: Iterator[api.UploadModelRequest]) -> api.UploadModelResponse:
        first, data = first_and_data(requests)
        return api.UploadModelResponse(model=self._models.upload(project, first.name, first.files, data))

    def list_models(self, project: str, request: api.ListModelsRequest) -> api.ListModelsResponse:
        return api.ListModelsResponse(models=self._models.listed(project))

    def list_dead_letters(self, project: str, request: api.ListDeadLettersRequest) -> api.ListDeadLettersResponse:
        names = [field.name for field in api.DeadLetter.DESCRIPTOR.fields]
        ours = select(*dead_letters.c[tuple(names)]).where(dead_letters.c.project == project)
        rows = self._ledger.rows(ours.order_by(dead_letters.c.created).limit(1000))
        return api.ListDeadLettersResponse(dead_letters=[api.DeadLetter(**row._asdict()) for row in rows])

    def replay_dead_letter(self, project: str, request: api.ReplayDeadLetterRequest) -> api.ReplayDeadLetterResponse:
        check_text(id=request.id)
        letter = self._ledger.row(select(dead_letters).filter_by(project=project, id=request.id))
        if not letter:
            raise NotFound(f"no dead letter {request.id}")
        replay(self._ledger, letter)
        self._work_added()
        return api.ReplayDeadLetterResponse()
