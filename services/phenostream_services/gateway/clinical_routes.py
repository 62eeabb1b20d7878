"""The clinical REST routes. No identifier of a patient is ever part of a URL."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Form, Header, Query, Request, Response, UploadFile
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from phenostream.running.client.chunks import with_data
from phenostream.running.client.messages import as_json
from phenostream.v1 import clinical_pb2 as api
from phenostream_services.clinical import fhir
from phenostream_services.clinical.api import Clinic
from phenostream_services.gateway.openapi import PROBLEMS, schema
from phenostream_services.gateway.routes import data_of, parse, parts_of
from phenostream_services.platform import access


def _caller(request: Request) -> access.Caller:
    caller: access.Caller = request.state.caller
    return caller


def _wants_fhir(
    accept: Annotated[str, Header()] = "", form: Annotated[Literal["json", "fhir"], Query(alias="format")] = "json"
) -> bool:
    return form == "fhir" or fhir.MEDIA_TYPE in accept


Caller = Annotated[access.Caller, Depends(_caller)]
AsFhir = Annotated[bool, Depends(_wants_fhir)]
Needed = Annotated[str, Form()]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Approval: Any = schema(api.Approval.DESCRIPTOR)


class Review(BaseModel):
    model_config = ConfigDict(extra="forbid")

    call: str = ""
    note: str = ""
    version: Count = 0


def build_router(clinic: Clinic) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=[Depends(HTTPBearer(auto_error=False))], responses=PROBLEMS)
    case = schema(api.Case.DESCRIPTOR)
    either: dict[int | str, Any] = {200: {"content": {fhir.MEDIA_TYPE: {}}}}

    @router.post("/identify", response_model=case, responses=either)
    def identify(
        caller: Caller,
        as_fhir: AsFhir,
        files: list[UploadFile],
        accession: Needed,
        order: Needed,
        patient: Needed,
        model: Annotated[str, Form()] = "",
    ) -> Any:
        """Pictures of one specimen. Answers with the preliminary result, as JSON or as a FHIR R4 bundle."""
        request = api.IdentifyRequest(
            accession=accession, order=order, patient=patient, model=model, files=parts_of(files, []), with_fhir=as_fhir
        )
        answer = clinic.identify(caller, with_data(request, data_of(files)))
        return Response(answer.fhir, media_type=fhir.MEDIA_TYPE) if as_fhir else as_json(answer.case)

    @router.get("/cases", response_model=schema(api.ListCasesResponse.DESCRIPTOR))
    def list_cases(caller: Caller, status: str = "", page_token: str = "") -> Any:
        return as_json(clinic.list_cases(caller, api.ListCasesRequest(status=status, page_token=page_token)))

    @router.get("/cases/{case_id}", response_model=schema(api.GetCaseResponse.DESCRIPTOR), responses=either)
    def get_case(caller: Caller, as_fhir: AsFhir, case_id: str) -> Any:
        answer = clinic.get_case(caller, api.GetCaseRequest(case_id=case_id, with_fhir=as_fhir))
        return Response(answer.fhir, media_type=fhir.MEDIA_TYPE) if as_fhir else as_json(answer)

    @router.get(
        "/cases/{case_id}/votes/{picture}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
    )
    def get_votes(caller: Caller, case_id: str, picture: Count) -> Any:
        return Response(
            clinic.get_votes(caller, api.GetVotesRequest(case_id=case_id, picture=picture)).jpeg,
            media_type="image/jpeg",
        )

    @router.post("/cases/{case_id}/review", response_model=case)
    def review_case(caller: Caller, case_id: str, review: Review) -> Any:
        """With `{}` it confirms the call."""
        return as_json(
            clinic.review_case(caller, parse(review.model_dump(), api.ReviewCaseRequest(case_id=case_id))).case
        )

    @router.post("/approvals", response_model=Approval)
    def approve_model(caller: Caller, approval: Annotated[Approval, Body()]) -> Any:
        return as_json(
            clinic.approve_model(caller, parse({"approval": approval.model_dump()}, api.ApproveModelRequest())).approval
        )

    @router.get("/approvals", response_model=schema(api.ListApprovalsResponse.DESCRIPTOR))
    def list_approvals(caller: Caller) -> Any:
        return as_json(clinic.list_approvals(caller, api.ListApprovalsRequest()))

    @router.get("/audit", response_model=schema(api.ListAuditResponse.DESCRIPTOR))
    def list_audit(caller: Caller, case_id: str = "", after: Count = 0) -> Any:
        return as_json(clinic.list_audit(caller, api.ListAuditRequest(case_id=case_id, after=after)))

    @router.get("/deliveries", response_model=schema(api.ListDeliveriesResponse.DESCRIPTOR))
    def list_deliveries(caller: Caller) -> Any:
        return as_json(clinic.list_deliveries(caller, api.ListDeliveriesRequest()))

    @router.post("/deliveries/{delivery_id}/retry", status_code=204)
    def retry_delivery(caller: Caller, delivery_id: str) -> None:
        clinic.retry_delivery(caller, api.RetryDeliveryRequest(id=delivery_id))

    return router
