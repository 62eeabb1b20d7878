"""Sending a result to a destination."""

import base64
import hmac
import json
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import urllib3

from phenostream_services.clinical import fhir, hl7
from phenostream_services.platform.config import Config, Destination, reveal

_MOST_REPLY_BYTES = 2**20
_TRY_AGAIN = (408, 409, 425, 429)


class Rejected(Exception):
    """The receiver refused it, and would again."""


class NotDelivered(Exception):
    """It may or may not have arrived."""


def send(config: Config, to: Destination, delivery_id: str, payload: bytes) -> None:
    try:
        (_by_mllp if to.kind == "hl7" else _by_http)(config, to, delivery_id, payload)
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise NotDelivered(f"{type(error).__name__}: {error}") from error


def frames(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """MLLP frames, however the bytes were cut."""
    waiting, size = b"", 0
    for piece in pieces:
        if (size := size + len(piece)) > _MOST_REPLY_BYTES:
            raise NotDelivered("the reply is too long")
        *whole, waiting = (waiting + piece).split(b"\x1c\r")
        yield from (each.rpartition(b"\x0b")[2] for each in whole)


def _by_mllp(config: Config, to: Destination, control_id: str, payload: bytes) -> None:
    url, deadline = urlsplit(to.url), time.monotonic() + to.timeout
    with ExitStack() as held:
        line = held.enter_context(socket.create_connection((url.hostname or "", url.port or 0), to.timeout))
        if url.scheme == "mllps":
            context = ssl.create_default_context(cafile=config.ca_file)
            line = held.enter_context(context.wrap_socket(line, server_hostname=url.hostname))
        line.sendall(b"\x0b" + payload + b"\x1c\r")

        def receive() -> bytes:
            line.settimeout(max(deadline - time.monotonic(), 1e-3))
            return line.recv(65_536)

        for code, answered, said in map(hl7.acknowledgement, frames(iter(receive, b""))):
            if answered == control_id and code == "AA":
                return
            # A receiver that cannot parse a message cannot name its control id either.
            if answered in (control_id, "") and code in ("AE", "AR", "CE", "CR"):
                raise Rejected(f"{code} {said}")
    raise NotDelivered("the connection ended without an acknowledgement of this message")


def signature(secret: str, delivery_id: str, timestamp: str, payload: bytes) -> str:
    """As the Standard Webhooks specification has it."""
    key = base64.b64decode(secret.removeprefix("whsec_")) if secret.startswith("whsec_") else secret.encode()
    return (
        "v1," + base64.b64encode(hmac.digest(key, f"{delivery_id}.{timestamp}.".encode() + payload, "sha256")).decode()
    )


def _by_http(config: Config, to: Destination, delivery_id: str, payload: bytes) -> None:
    headers = {"Content-Type": fhir.MEDIA_TYPE, "Accept": fhir.MEDIA_TYPE}
    if to.kind == "webhook":
        now = str(int(time.time()))
        headers = {"Content-Type": "application/json", "webhook-id": delivery_id, "webhook-timestamp": now}
        headers["webhook-signature"] = signature(reveal(to.secret) or "", delivery_id, now, payload)
    if to.authorization:
        headers["Authorization"] = to.authorization.get_secret_value()
    authorities, deadline, body = str(config.ca_file) if config.ca_file else None, time.monotonic() + to.timeout, b""
    with (
        urllib3.PoolManager(retries=False, timeout=to.timeout, ca_certs=authorities) as pool,
        pool.request("POST", to.url, body=payload, headers=headers, redirect=False, preload_content=False) as response,
    ):
        while len(body) < _MOST_REPLY_BYTES and time.monotonic() < deadline and (piece := response.read1(65_536)):
            body += piece
    said = f"HTTP {response.status} {body[:400].decode(errors='replace')}"
    if response.status >= 500 or response.status in _TRY_AGAIN:
        raise NotDelivered(said)
    if response.status >= 300:
        raise Rejected(said)
    if to.kind == "fhir":
        _check_transaction(body, said)


def _check_transaction(body: bytes, said: str) -> None:
    """A sign-in page can answer 200 too."""
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        reply = json.loads(body)
        if reply["type"] == "transaction-response" and all(
            each["response"]["status"].startswith("2") for each in reply.get("entry", ())
        ):
            return
    raise Rejected(f"the answer is not that of a transaction that succeeded: {said}")
