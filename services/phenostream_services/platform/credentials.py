"""Bearer tokens as they arrive, and the one that the services share. Nothing here needs the ledger."""

import hashlib
import hmac
import os
import secrets
from pathlib import Path

from filelock import FileLock

from phenostream_services.platform.config import Config, reveal
from phenostream_services.platform.faults import Unauthenticated


def new_token() -> str:
    return f"phs_{secrets.token_urlsafe(32)}"


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("a token is needed: send `Authorization: Bearer TOKEN`, or set PHENOSTREAM_TOKEN")
    return token.strip()


def secret_file(path: Path) -> str:
    """What the file holds. It is made on first use, for its owner alone."""
    with FileLock(f"{path}.lock"):
        if not path.exists() or not path.stat().st_size:
            with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(f"{new_token()}\n")
        return path.read_text().strip()


def service_token(config: Config) -> str:
    return reveal(config.service_token) or secret_file(config.home / "service-token")


def check_service_token(expected: str, authorization: str) -> str:
    if not hmac.compare_digest(digest_of(bearer_token(authorization)), digest_of(expected)):
        raise Unauthenticated("this API needs the service token")
    return ""
