"""Why a request is refused, in words that both gRPC and HTTP can carry."""

import grpc

from phenostream.data.errors import InputError
from phenostream.running.workers import Crash

Code = grpc.StatusCode


class Refusal(Exception):
    code, status = Code.INTERNAL, 500
    retry_seconds: int | None = None


class Invalid(Refusal):
    code, status = Code.INVALID_ARGUMENT, 400


class Unauthenticated(Refusal):
    code, status = Code.UNAUTHENTICATED, 401


class Forbidden(Refusal):
    code, status = Code.PERMISSION_DENIED, 403


class NotFound(Refusal):
    code, status = Code.NOT_FOUND, 404


class Conflict(Refusal):
    """The same key was used for something else."""

    code, status = Code.ALREADY_EXISTS, 409


class WrongState(Refusal):
    code, status = Code.FAILED_PRECONDITION, 409


class Superseded(Refusal):
    code, status = Code.ABORTED, 409


class TooLarge(Refusal):
    code, status = Code.OUT_OF_RANGE, 413


class Busy(Refusal):
    code, status, retry_seconds = Code.RESOURCE_EXHAUSTED, 429, 2


class Abandoned(Refusal):
    """The caller no longer waits for the answer."""

    code, status = Code.CANCELLED, 499


class Unavailable(Refusal):
    """Kafka, S3, the database or another service cannot be reached. Trying again later is right."""

    code, status, retry_seconds = Code.UNAVAILABLE, 503, 2


def for_caller(error: Exception) -> Refusal:
    """Addresses and stack traces are for the operator's log, not for callers."""
    if isinstance(error, Unavailable):
        return Unavailable("a part of the service is down for now; try again")
    if isinstance(error, InputError | Crash):
        return Invalid(str(error))
    return error if isinstance(error, Refusal) else Refusal("internal error; the service's log has the cause")
