"""A gRPC server with health, reflection, tokens and TLS, whose errors become status codes in one place."""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from phenostream.data.errors import InputError
from phenostream_services.platform import observability
from phenostream_services.platform.callers import answering
from phenostream_services.platform.config import MOST_CALL_BYTES, Config
from phenostream_services.platform.faults import Invalid, Refusal, Unavailable, for_caller
from phenostream_services.platform.stage_methods import StageMethod

log = logging.getLogger(__name__)
MOST_CALLS = 128
_MOST_MESSAGE_BYTES = MOST_CALL_BYTES + 2**20


def refuse(method: str, error: Exception) -> Refusal:
    refusal = for_caller(error)
    if type(refusal) in (Refusal, Unavailable):
        log.warning("%s failed: %s", method, error, exc_info=None if isinstance(error, Unavailable) else error)
    observability.REQUESTS.labels(method, refusal.code.name).inc()
    return refusal


class Server:
    def __init__(self, config: Config, port: int) -> None:
        self._server = grpc.server(
            ThreadPoolExecutor(MOST_CALLS, "grpc"),
            maximum_concurrent_rpcs=MOST_CALLS,
            options=[
                ("grpc.max_receive_message_length", _MOST_MESSAGE_BYTES),
                ("grpc.so_reuseport", 0),
                # A connection sticks to one replica. Ending it now and then lets new replicas take their share.
                ("grpc.max_connection_age_ms", 300_000),
                ("grpc.keepalive_time_ms", 60_000),
            ],
        )
        self._health = health.HealthServicer()
        self._names = ["", health.SERVICE_NAME, reflection.SERVICE_NAME]
        address = f"[{config.host}]:{port}" if ":" in config.host else f"{config.host}:{port}"
        try:
            if config.tls_cert and config.tls_key:
                pair = config.tls_key.read_bytes(), config.tls_cert.read_bytes()
                self.port = self._server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
            else:
                self.port = self._server.add_insecure_port(address)
        except (RuntimeError, OSError) as error:
            raise InputError(
                f"cannot listen on {address}; see PHENOSTREAM_GRPC_PORT and the TLS files ({error})"
            ) from error

    def add(
        self,
        service: ServiceDescriptor,
        methods: dict[str, Callable],
        authorise: Callable[[str], Any],
        direct: bool = False,
    ) -> None:
        """Each method takes what `authorise` returns, and the request. A `direct` call ends when its caller goes."""
        handlers = {
            method.name: _handler(method, methods[method.name], authorise, direct) for method in service.methods
        }
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
        self._names.append(service.full_name)

    def add_stage_methods(self, handlers: Mapping[StageMethod, Callable], authorise: Callable[[str], str]) -> None:
        """As `add`, for all the methods of one or more stages."""
        for service in dict.fromkeys(method.service for method in handlers):
            methods = {method.name: handler for method, handler in handlers.items() if method.service is service}
            self.add(service, methods, authorise, direct=True)

    def start(self) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection(self._names[1:], self._server)
        self.set_ready(False)
        self._server.start()

    def set_ready(self, ready: bool) -> None:
        status = health_pb2.HealthCheckResponse
        for name in self._names:
            self._health.set(name, status.SERVING if ready else status.NOT_SERVING)

    def stop(self, grace_seconds: float) -> None:
        self._server.stop(grace_seconds).wait()


def _handler(
    method: MethodDescriptor, call: Callable, authorise: Callable[[str], Any], direct: bool
) -> grpc.RpcMethodHandler:
    @contextmanager
    def guarded(context: grpc.ServicerContext) -> Iterator[str]:
        try:
            yield authorise(str(dict(context.invocation_metadata()).get("authorization", "")))
        except grpc.RpcError:  # The caller went away in the middle of its request.
            raise
        except Exception as error:
            refusal = refuse(method.name, error)
            if refusal.retry_seconds:
                context.set_trailing_metadata((("retry-after", str(refusal.retry_seconds)),))
            context.abort(refusal.code, str(refusal)[:1000])
        observability.REQUESTS.labels(method.name, "OK").inc()

    def read(requests: Iterator[Message]) -> Message | Iterator[Message]:
        request = requests if method.client_streaming else next(requests, None)
        if request is None:
            raise Invalid("the request is empty")
        return request

    def unary(requests: Iterator[Message], context: grpc.ServicerContext) -> Message:
        with guarded(context) as project, answering(context if direct else None):
            return call(project, read(requests))

    def stream(requests: Iterator[Message], context: grpc.ServicerContext) -> Iterator[Message]:
        with guarded(context) as project:
            for response in call(project, read(requests)):
                if not context.is_active():
                    return
                if response is not None:  # A method that waits yields None, to learn whether its caller has gone.
                    yield response

    # Even a single request is taken as a stream, so that none of it is received before its token has been checked.
    kind = grpc.stream_stream_rpc_method_handler if method.server_streaming else grpc.stream_unary_rpc_method_handler
    return kind(
        stream if method.server_streaming else unary,
        request_deserializer=message_factory.GetMessageClass(method.input_type).FromString,
        response_serializer=lambda response: response.SerializeToString(),
    )
