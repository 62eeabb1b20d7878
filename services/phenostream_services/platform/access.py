"""Projects' tokens, which the ledger keeps as digests."""

import logging
import re
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from sqlalchemy import Row, insert, select

from phenostream.data.errors import InputError
from phenostream_services.platform.credentials import bearer_token, digest_of, new_token, secret_file
from phenostream_services.platform.faults import Forbidden, Unauthenticated
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.schema import tokens

log = logging.getLogger(__name__)
REVOKED_WITHIN_SECONDS = 5
ID_LENGTH = 12
ROLES = ("reviewer", "administrator")


@dataclass(frozen=True)
class Caller:
    project: str
    token_id: str
    person: str
    role: str

    @property
    def actor(self) -> str:
        return f"{self.person} (token {self.token_id})" if self.person else f"token {self.token_id}"

    def must_be(self, role: str) -> None:
        if self.role != role:
            raise Forbidden(f"this needs the personal token of a{'n' * (role[0] == 'a')} {role}")


class Tokens:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._recent = lru_cache(maxsize=1024)(self._look_up)

    def create(self, project: str, token: str | None = None, person: str = "", role: str = "") -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", project):
            raise InputError(f"the project name {project!r} is not up to 63 lower-case letters, digits, - and _")
        if (person or role) and not (role in ROLES and person.strip() and person.isprintable() and len(person) <= 100):
            raise InputError(f"a personal token needs both --person, a name, and --role: {' or '.join(ROLES)}")
        token = token or new_token()
        row = {"digest": digest_of(token), "project": project, "created": time.time(), "person": person, "role": role}
        self._ledger.change(insert(tokens).values(row))
        return token

    def create_first(self, home: Path) -> None:
        """Only for a ledger that never had a token: revoking them all does not bring this one back."""
        if not self._ledger.row(select(tokens).limit(1)):
            self.create("default", secret_file(home / "token"))
            log.info("made a token for the project `default`; it is in %s", home / "token")

    def listed(self) -> list[tuple[Caller, float]]:
        rows = self._ledger.rows(select(tokens).where(tokens.c.project != "").order_by(tokens.c.created))
        return [(_caller(row), row.created) for row in rows]

    def revoke(self, token_id: str) -> None:
        chosen = tokens.c.digest.startswith(token_id, autoescape=True)
        if len(token_id) != ID_LENGTH or not self._ledger.change(tokens.update().where(chosen).values(project="")):
            raise InputError(f"no token has the id {token_id}; `token list` shows them")

    def project(self, authorization: str) -> str:
        return self.caller(authorization).project

    def caller(self, authorization: str) -> Caller:
        return self._recent(digest_of(bearer_token(authorization)), time.monotonic() // REVOKED_WITHIN_SECONDS)

    def _look_up(self, digest: str, period: float) -> Caller:
        row = self._ledger.row(select(tokens).where(tokens.c.digest == digest))
        if not row or not row.project:
            raise Unauthenticated("the token is not known")
        return _caller(row)


def _caller(row: Row) -> Caller:
    return Caller(row.project, row.digest[:ID_LENGTH], row.person, row.role)
