"""Calling another service's gRPC API."""

from collections.abc import Callable, Iterator
from typing import Any

import grpc

from phenostream.data.errors import InputError
from phenostream.running.client.channel import open_channel
from phenostream_services.platform.access import service_token
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import Code, NotFound, Unavailable

_PASSING = (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED, Code.CANCELLED, Code.UNAUTHENTICATED)
_ERRORS = {Code.NOT_FOUND: NotFound, Code.INVALID_ARGUMENT: InputError} | dict.fromkeys(_PASSING, Unavailable)


class Peer:
    def __init__(self, config: Config, name: str, stub: Callable[[grpc.Channel], Any]) -> None:
        self._name, self._stub = name, stub(open_channel(getattr(config, f"{name}_address"), config.ca_file))
        self._metadata = [("authorization", f"Bearer {service_token(config)}")]

    def call(self, method: str, requests: Iterator[Any], seconds: float = 900) -> bytes:
        """The responses' data, joined."""
        try:
            responses = getattr(self._stub, method)(requests, metadata=self._metadata, timeout=seconds)
            return b"".join(response.data for response in responses)
        except grpc.RpcError as error:
            kind = _ERRORS.get(error.code(), RuntimeError)
            raise kind(
                error.details() if kind is InputError else f"the {self._name} service: {error.details()}"
            ) from error
