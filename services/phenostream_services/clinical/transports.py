"""Sending a result to a destination."""

import base64
import hmac
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from urllib.parse import urlsplit

import urllib3

from phenostream_services.clinical import fhir, hl7
from phenostream_services.clinical.outcomes import Outcome
from phenostream_services.platform.config import Config, Destination, reveal

_MOST_REPLY_BYTES = 2**20
_TRY_AGAIN = (408, 409, 425, 429)
_MAY_BE_LASTING = (409, 500)
"""FHIR lets a server refuse a transaction with these too. Its OperationOutcome then tells that from an outage."""
_REFUSALS = ("AE", "AR", "CE", "CR")
SECOND_ANSWER_SECONDS = 5
"""How long an acknowledgement that may not be the last word is given to be followed by another."""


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
        _await_acceptance(line, control_id, deadline)


def _await_acceptance(line: socket.socket, control_id: str, deadline: float) -> None:
    """Returns on `AA`, or on a `CA` that no refusal follows. Answers to other messages are passed over."""
    committed = False
    unaddressed = ""

    def receive() -> bytes:
        if time.monotonic() >= deadline:
            raise TimeoutError("no acknowledgement of this message came in time")
        line.settimeout(max(deadline - time.monotonic(), 1e-3))
        return line.recv(65_536)

    try:
        for code, answered, said in map(hl7.acknowledgement, frames(iter(receive, b""))):
            if answered == control_id and code == "AA":
                return
            if answered == control_id and code in _REFUSALS:
                raise Rejected(f"{code} {said}")
            if answered == control_id and code == "CA":
                # The receiver has stored it. In enhanced mode, its application's verdict may follow.
                committed = True
            elif not answered and code in _REFUSALS:
                # A receiver that cannot parse a message cannot name its control id. But this may be an old answer.
                unaddressed = f"{code} {said}"
            else:
                continue
            deadline = min(deadline, time.monotonic() + SECOND_ANSWER_SECONDS)
    except (OSError, NotDelivered):
        if not (committed or unaddressed):
            raise
    if committed:
        return
    if unaddressed:
        raise Rejected(unaddressed)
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
    _check_answer(response.status, body, Outcome.of(body) if to.kind == "fhir" else Outcome(succeeded=True))


def _check_answer(status: int, body: bytes, outcome: Outcome) -> None:
    said = f"HTTP {status} {outcome.reason or body[:400].decode(errors='replace')}"
    if status in _MAY_BE_LASTING and outcome.is_lasting:
        raise Rejected(said)
    if status >= 500 or status in _TRY_AGAIN:
        raise NotDelivered(said)
    if status >= 300:
        raise Rejected(said)
    if not outcome.succeeded:
        raise Rejected(f"the answer is not that of a transaction that succeeded: {said}")
