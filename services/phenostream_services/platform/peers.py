"""Calling the stages: by gRPC, or directly where they run in this process."""

import grpc

from phenostream.running.client.channel import open_channel
from phenostream_services.platform.callers import check_waiting, current_caller
from phenostream_services.platform.credentials import service_token
from phenostream_services.platform.faults import Code, Invalid, NotFound, TooLarge, Unavailable
from phenostream_services.platform.service import Service
from phenostream_services.platform.stage_methods import Request, Response, StageMethod
from phenostream_services.platform.topics import STAGES

_SECONDS = 900
_PASSING = (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED, Code.CANCELLED, Code.UNAUTHENTICATED)
_CALLERS_FAULTS = {fault.code: fault for fault in (Invalid, NotFound, TooLarge)}


class Stages:
    def __init__(self, service: Service) -> None:
        config = service.config
        self._service = service
        self._channels = {stage: open_channel(getattr(config, f"{stage}_address"), config.ca_file) for stage in STAGES}
        self._metadata = (("authorization", f"Bearer {service_token(config)}"),)

    def call(self, method: StageMethod[Request, Response], request: Request) -> Response:
        """A stage's refusal of the request is raised as it is, and any outage as `Unavailable`."""
        if method in self._service.stage_calls:
            return self._service.answer(method, request)
        send = self._channels[method.stage].unary_unary(
            f"/{method.service.full_name}/{method.name}", method.request.SerializeToString, method.response.FromString
        )
        pending = send.future(request, metadata=self._metadata, timeout=_SECONDS)
        # When the caller cancels or its deadline passes, the stage's call ends too.
        caller = current_caller()
        if caller and not caller.add_callback(pending.cancel):
            pending.cancel()
        try:
            response: Response = pending.result()
            return response
        except grpc.FutureCancelledError:
            check_waiting(caller)
            raise
        except grpc.RpcError as error:
            if error.code() in _CALLERS_FAULTS:
                raise _CALLERS_FAULTS[error.code()](error.details()) from error
            kind = Unavailable if error.code() in _PASSING else RuntimeError
            raise kind(f"the {method.stage} service: {error.details()}") from error
