"""The REST routes: each turns an HTTP request into one of the gateway's calls."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, File, Form, Header, Request, UploadFile
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer
from google.protobuf.json_format import ParseDict, ParseError

from phenostream.running.client.chunks import read_pieces, with_data
from phenostream.running.client.messages import as_json
from phenostream.v1 import gateway_pb2 as api
from phenostream.v1.fields_pb2 import FieldSource, Part
from phenostream_services.gateway.api import DEFAULT_ASSAY, MOST_SHEET_BYTES, Gateway
from phenostream_services.gateway.openapi import PROBLEMS, schema
from phenostream_services.platform.faults import Invalid, Refusal


def _project(request: Request) -> str:
    return str(request.state.caller.project)


Project = Annotated[str, Depends(_project)]
Text = Annotated[str, Form()]
_EVENTS, _BYTES = "text/event-stream", "application/octet-stream"
Source: Any = schema(FieldSource.DESCRIPTOR)


def parse(values: Any, message: Any) -> Any:
    try:
        return ParseDict(values, message)
    except (ParseError, ValueError) as error:
        raise Invalid(str(error)) from error


def _object(name: str, text: str) -> Any:
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{name} is not JSON") from error


def parts_of(files: list[UploadFile], channels: list[str]) -> list[Part]:
    if channels and len(channels) != len(files):
        raise Invalid("give one channel for each file, in the same order")
    named = zip(files, channels or [""] * len(files), strict=True)
    return [Part(file=file.filename, channel=channel, size=file.size) for file, channel in named]


def data_of(files: list[UploadFile]) -> Iterator[bytes]:
    return chain.from_iterable(read_pieces(file.file) for file in files)


def build_router(gateway: Gateway) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=[Depends(HTTPBearer(auto_error=False))], responses=PROBLEMS)
    run, field, model = (schema(message.DESCRIPTOR) for message in (api.Run, api.Field, api.Model))

    @router.post("/runs", response_model=run)
    def create_run(
        project: Project,
        sheet: Annotated[UploadFile | None, File(description="The plate map or sample sheet")] = None,
        assay: Text = DEFAULT_ASSAY,
        name: Text = "",
        settings: Annotated[str, Form(description='A JSON object of options, such as {"nuclei": "2"}')] = "",
        models: Annotated[str, Form(description='A JSON object, such as {"reference": "name@digest"}')] = "",
        idempotency_key: Annotated[str, Header()] = "",
    ) -> Any:
        request = api.CreateRunRequest(request_key=idempotency_key, assay=assay, name=name)
        parse({"settings": _object("settings", settings), "models": _object("models", models)}, request)
        if sheet:
            request.sheet, request.sheet_name = sheet.file.read(MOST_SHEET_BYTES + 1), sheet.filename or ""
        return as_json(gateway.create_run(project, request).run)

    @router.get("/runs", response_model=schema(api.ListRunsResponse.DESCRIPTOR))
    def list_runs(project: Project, page_token: str = "") -> Any:
        return as_json(gateway.list_runs(project, api.ListRunsRequest(page_token=page_token)))

    @router.get("/runs/{run_id}", response_model=run)
    def get_run(project: Project, run_id: str) -> Any:
        return as_json(gateway.get_run(project, api.GetRunRequest(run_id=run_id)).run)

    @router.get("/runs/{run_id}/events", response_class=StreamingResponse, responses={200: {"content": {_EVENTS: {}}}})
    def watch_run(project: Project, run_id: str) -> Any:
        """Server-sent events: the run at each change, until it has ended."""
        changes = gateway.watch_run(project, api.WatchRunRequest(run_id=run_id))
        first = next(changes)

        def events() -> Iterator[str]:
            try:
                yield from (
                    f"data: {json.dumps(as_json(each.run))}\n\n" if each else "" for each in chain([first], changes)
                )
            except Refusal:  # Too late for a status. The caller reconnects, and gets it then.
                return

        return StreamingResponse(events(), media_type=_EVENTS)

    @router.delete("/runs/{run_id}", status_code=204)
    def delete_run(project: Project, run_id: str) -> None:
        gateway.delete_run(project, api.DeleteRunRequest(run_id=run_id))

    @router.post("/runs/{run_id}/seal", response_model=run)
    def seal_run(project: Project, run_id: str) -> Any:
        return as_json(gateway.seal_run(project, api.SealRunRequest(run_id=run_id)).run)

    @router.post("/runs/{run_id}/cancel", response_model=run)
    def cancel_run(project: Project, run_id: str) -> Any:
        return as_json(gateway.cancel_run(project, api.CancelRunRequest(run_id=run_id)).run)

    @router.post("/runs/{run_id}/fields", response_model=field)
    def upload_field(
        project: Project,
        run_id: str,
        files: list[UploadFile],
        channels: Annotated[list[str] | None, Form()] = None,
        field: Text = "",
        plate: Text = "",
        well: Text = "",
        site: Text = "",
        time: Text = "",
        series: Annotated[int | None, Form()] = None,
        frame: Annotated[int | None, Form()] = None,
        pixel_size_um: Annotated[float | None, Form()] = None,
    ) -> Any:
        """One field's files. With a known instrument's file names, nothing else is needed."""
        source = FieldSource(
            field=field, plate=plate, well=well, site=site, time=time, parts=parts_of(files, channels or [])
        )
        numbers = {"series": series, "frame": frame, "pixel_size_um": pixel_size_um}
        request = api.AddFieldRequest(run_id=run_id, source=parse(numbers, source))
        return as_json(gateway.add_field(project, with_data(request, data_of(files))).field)

    @router.post("/runs/{run_id}/references", response_model=field)
    def add_field_by_reference(project: Project, run_id: str, source: Annotated[Source, Body()]) -> Any:
        """A field whose parts are objects in the bucket, under projects/<project>/incoming/."""
        request = api.AddFieldRequest(run_id=run_id, source=parse(source.model_dump(), FieldSource()))
        return as_json(gateway.add_field(project, iter([request])).field)

    @router.post("/runs/{run_id}/references/batch", response_model=schema(api.AddFieldsResponse.DESCRIPTOR))
    def add_fields_by_reference(project: Project, run_id: str, sources: Annotated[list[Source], Body()]) -> Any:
        """Up to 1,000 such fields, all or none."""
        request = parse({"sources": [each.model_dump() for each in sources]}, api.AddFieldsRequest(run_id=run_id))
        return as_json(gateway.add_fields(project, request))

    @router.get("/runs/{run_id}/fields", response_model=schema(api.ListFieldsResponse.DESCRIPTOR))
    def list_fields(project: Project, run_id: str, page_token: str = "") -> Any:
        return as_json(gateway.list_fields(project, api.ListFieldsRequest(run_id=run_id, page_token=page_token)))

    @router.delete("/runs/{run_id}/fields/{field:path}", status_code=204)
    def remove_field(project: Project, run_id: str, field: str) -> None:
        gateway.remove_field(project, api.RemoveFieldRequest(run_id=run_id, field=field))

    @router.get("/runs/{run_id}/plate", response_model=schema(api.Plate.DESCRIPTOR))
    def get_plate(project: Project, run_id: str, plate: str = "") -> Any:
        return as_json(gateway.get_plate(project, api.GetPlateRequest(run_id=run_id, plate=plate)).plate)

    @router.get(
        "/runs/{run_id}/results/{name:path}",
        response_class=StreamingResponse,
        responses={200: {"content": {_BYTES: {}}}},
    )
    def get_result(project: Project, run_id: str, name: str) -> Any:
        pieces = (each.data for each in gateway.get_result(project, api.GetResultRequest(run_id=run_id, name=name)))
        first, headers = next(pieces, b""), {"Content-Disposition": "attachment"}
        return StreamingResponse(chain([first], pieces), media_type=_BYTES, headers=headers)

    @router.post("/models", response_model=model)
    def upload_model(project: Project, name: Text, files: list[UploadFile]) -> Any:
        request = api.UploadModelRequest(name=name, files=parts_of(files, []))
        return as_json(gateway.upload_model(project, with_data(request, data_of(files))).model)

    @router.get("/models", response_model=schema(api.ListModelsResponse.DESCRIPTOR))
    def list_models(project: Project) -> Any:
        return as_json(gateway.list_models(project, api.ListModelsRequest()))

    @router.get("/dead-letters", response_model=schema(api.ListDeadLettersResponse.DESCRIPTOR))
    def list_dead_letters(project: Project) -> Any:
        return as_json(gateway.list_dead_letters(project, api.ListDeadLettersRequest()))

    @router.post("/dead-letters/{letter_id}/replay", status_code=204)
    def replay_dead_letter(project: Project, letter_id: str) -> None:
        gateway.replay_dead_letter(project, api.ReplayDeadLetterRequest(id=letter_id))

    return router
