"""Calls to the gateway that ride out restarts."""

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import grpc

from phenostream.data.errors import InputError
from phenostream.running.client.channel import open_channel
from phenostream.v1.gateway_pb2_grpc import GatewayServiceStub

Result = TypeVar("Result")
Code = grpc.StatusCode

FIRST_CONTACT_SECONDS = 15
OUTAGE_SECONDS = 900
CALL_SECONDS = 900
_PASSING = (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.CANCELLED, Code.RESOURCE_EXHAUSTED)


class Refused(InputError):
    def __init__(self, message: str, code: grpc.StatusCode) -> None:
        super().__init__(message)
        self.code = code


class Connection:
    """`connection.GetRun(request)` is one call with the token. `retrying` repeats a function that makes calls."""

    def __init__(self, address: str) -> None:
        token, ca_file = os.environ.get("PHENOSTREAM_TOKEN", "").strip(), os.environ.get("PHENOSTREAM_CA_FILE")
        if not token or not token.isascii() or not token.isprintable():
            raise InputError("--server needs a token; set PHENOSTREAM_TOKEN")
        self._address, self._metadata = address, [("authorization", f"Bearer {token}")]
        self._channel = open_channel(address, Path(ca_file) if ca_file else None)
        self._stub = GatewayServiceStub(self._channel)
        self._patience = FIRST_CONTACT_SECONDS
        self._closed = threading.Event()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(getattr(self._stub, method), metadata=self._metadata, timeout=CALL_SECONDS)

    def call(self, method: str, request: Any) -> Any:
        return self.retrying(lambda: getattr(self, method)(request))

    def retrying(self, calls: Callable[[], Result]) -> Result:
        since = None
        while True:
            try:
                result = calls()
            except grpc.RpcError as error:
                if error.code() not in _PASSING:
                    raise Refused(f"the server refused: {error.details()}", error.code()) from error
                hint = dict(error.trailing_metadata() or ()).get("retry-after")
                if hint:  # The gateway itself answered.
                    self._patience = OUTAGE_SECONDS
                # A full backlog is no outage: it is worth waiting for, however long.
                since = time.monotonic() if since is None or error.code() == Code.RESOURCE_EXHAUSTED else since
                if time.monotonic() - since > self._patience or self._closed.wait(float(hint or 0.5)):
                    raise InputError(f"cannot reach the server at {self._address}: {error.details()}") from error
            else:
                self._patience = OUTAGE_SECONDS
                return result

    def close(self) -> None:
        self._closed.set()
        self._channel.close()
