"""The gRPC caller for whom a direct call is being answered, so that no work starts for one who has gone."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import grpc

from phenostream_services.platform.faults import Abandoned

_CALLER: ContextVar[grpc.ServicerContext | None] = ContextVar("caller", default=None)


@contextmanager
def answering(caller: grpc.ServicerContext | None) -> Iterator[None]:
    token = _CALLER.set(caller)
    try:
        yield
    finally:
        _CALLER.reset(token)


def current_caller() -> grpc.ServicerContext | None:
    """None for work that goes on regardless: a run's fields, a REST call, or a clinical case in the gateway."""
    return _CALLER.get()


def check_waiting(caller: grpc.ServicerContext | None) -> None:
    if caller and not caller.is_active():
        raise Abandoned("the call was cancelled, or its deadline has passed")
