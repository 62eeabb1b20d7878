"""Adding, removing and listing a run's fields."""

import hashlib
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, bindparam, func, select

from phenostream.assays import find_assay
from phenostream.running.client.messages import read_source
from phenostream.v1 import gateway_pb2 as api
from phenostream.v1.fields_pb2 import FieldSource, Outcome
from phenostream_services.gateway import admission
from phenostream_services.platform import keys
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import Busy, Conflict, Invalid, TooLarge, WrongState
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.pieces import at_most, check_size
from phenostream_services.platform.runs import ACTIVE, THIS_FIELD, sheet_of
from phenostream_services.platform.schema import dead_letters, fields, plates, runs
from phenostream_services.platform.store import Store

MOST_FIELDS = 1_000_000
PAGE = 1000
_FIELD = select(fields).where(THIS_FIELD)
_BACKLOG = select(func.coalesce(func.sum(runs.c.accepted - runs.c.ended), 0)).where(
    runs.c.project == bindparam("project"), runs.c.state.in_(ACTIVE)
)
_COUNT = (
    runs.update()
    .where(runs.c.id == bindparam("run"), runs.c.state == "open")
    .values({name: runs.c[name] + bindparam(f"more_{name}") for name in ("accepted", "ended", "failed")})
)


def field_message(row: Row) -> api.Field:
    outcome = Outcome.FromString(row.outcome or b"")
    return api.Field(
        field=row.name,
        plate=row.plate,
        well=row.well,
        status=row.status,
        reason=outcome.reason,
        objects=outcome.objects,
    )


def _counts(run: Row, status: str, sign: int) -> dict[str, str | int]:
    ended, failed = sign * (status != "pending"), sign * (status == "failed")
    return {"run": run.id, "more_accepted": sign, "more_ended": ended, "more_failed": failed}


def _digest(described: bytes) -> Any:
    """A field's key is this, updated with any uploaded data."""
    return hashlib.sha256(hashlib.sha256(described).digest())


def _row(run: Row, source: FieldSource, described: bytes, key: str, status: str) -> dict[str, Any]:
    return {
        "run_id": run.id,
        "name": source.field,
        "key": key,
        "source": described,
        "plate": source.plate,
        "well": source.well,
        "accepted": time.time(),
        "status": status,
        "outcome": Outcome(status=status, reason=source.problem).SerializeToString() if source.problem else None,
    }


@dataclass(frozen=True)
class Fields:
    config: Config
    ledger: Ledger
    store: Store

    def add(self, run: Row, source: FieldSource, data: Iterable[bytes]) -> api.Field:
        """Accepted means durable: the data is in the store before the row is in the ledger."""
        self._admit(run, source)
        known = self.ledger.row(_FIELD, run=run.id, field=source.field)
        if not known:
            self._check_room(run)
        by_reference = bool(source.parts[0].object)
        if by_reference:
            for part in source.parts:
                part.size = self.store.size(part.object)
        check_size(size := sum(part.size for part in source.parts), self.config.max_field_bytes)

        described = source.SerializeToString(deterministic=True)
        digest = _digest(described)
        with tempfile.SpooledTemporaryFile(2**23) as spool:
            for piece in at_most(self.config.max_field_bytes, data):
                digest.update(piece)
                spool.write(piece)
            if spool.tell() != (0 if by_reference else size):
                raise Invalid(f"{spool.tell()} bytes were sent, which is not the sum of the uploaded files' sizes")
            key = digest.hexdigest()[:32]
            stored = keys.images(run.project, run.id, key)
            if not (known or by_reference or source.problem):
                spool.seek(0)
                self.store.write(stored, spool, size)

        status = "failed" if source.problem else "pending"
        if not known and self._accept(run, source, described, key, status):
            return api.Field(
                field=source.field, plate=source.plate, well=source.well, status=status, reason=source.problem
            )
        known = known or self.ledger.row(_FIELD, run=run.id, field=source.field)
        if known and known.key == key:
            return field_message(known)
        self.store.delete([stored])
        if known:
            raise Conflict(f"the run already has another field called {source.field}; remove that one first")
        raise WrongState("the run is no longer open")

    def add_many(self, run: Row, sources: Sequence[FieldSource]) -> None:
        """Fields by reference, in one transaction."""
        if not 0 < len(sources) <= PAGE:
            raise Invalid(f"give from 1 to {PAGE:,} fields")
        rows: dict[str, dict[str, Any]] = {}
        for source in sources:
            self._admit(run, source)
            if source.problem or not source.parts[0].object:
                raise Invalid("these fields' parts must be objects in the bucket")
            for part in source.parts:
                part.size = part.size or self.store.size(part.object)
            check_size(sum(part.size for part in source.parts), self.config.max_field_bytes)
            described = source.SerializeToString(deterministic=True)
            row = _row(run, source, described, _digest(described).hexdigest()[:32], "pending")
            if rows.setdefault(source.field, row)["key"] != row["key"]:
                raise Conflict(f"two fields are called {source.field}")
        known = select(fields.c.name, fields.c.key).where(fields.c.run_id == run.id, fields.c.name.in_(rows))
        if len(self.ledger.rows(known)) < len(rows):
            self._check_room(run)
        with self.ledger.transaction() as connection:
            is_open = connection.execute(_COUNT, _counts(run, "pending", 0)).rowcount
            for field in connection.execute(known).all():
                if rows.pop(field.name)["key"] != field.key:
                    raise Conflict(f"the run already has another field called {field.name}; remove that one first")
            if rows and not is_open:
                raise WrongState("the run is no longer open")
            if rows:
                connection.execute(fields.insert(), list(rows.values()))
                connection.execute(_COUNT, _counts(run, "pending", len(rows)))

    def _admit(self, run: Row, source: FieldSource) -> None:
        admission.complete(source, run.project)
        source.plate = find_assay(run.assay).place(read_source(source), sheet_of(self.ledger, run.id, run.assay))

    def _check_room(self, run: Row) -> None:
        if run.state != "open":
            raise WrongState(f"the run is {run.state}, and takes no more fields")
        if run.accepted >= MOST_FIELDS:
            raise TooLarge(f"a run has at most {MOST_FIELDS:,} fields")
        if self.ledger.rows(_BACKLOG, project=run.project)[0][0] >= self.config.max_backlog:
            raise Busy(f"the project has {self.config.max_backlog:,} fields waiting, which is the limit; try again")

    def _accept(self, run: Row, source: FieldSource, described: bytes, key: str, status: str) -> bool:
        row = _row(run, source, described, key, status)
        insert = self.ledger.insert(fields).on_conflict_do_nothing().returning(fields.c.name)
        with self.ledger.transaction() as connection:
            if connection.execute(_COUNT, _counts(run, status, 1)).rowcount and connection.execute(insert, row).first():
                return True
            connection.rollback()
        return False

    def remove(self, run: Row, name: str) -> None:
        with self.ledger.transaction() as connection:
            if not connection.execute(_COUNT, _counts(run, "pending", 0)).rowcount:
                raise WrongState("the run is no longer open")
            gone = connection.execute(
                fields.delete().where(THIS_FIELD).returning(fields), {"run": run.id, "field": name}
            )
            if (field := gone.first()) is None:
                return
            connection.execute(_COUNT, _counts(run, field.status, -1))
            connection.execute(
                dead_letters.delete().where(dead_letters.c.run_id == run.id, dead_letters.c.field == name)
            )
            # The plate's provisional reference may have been fitted on this field.
            connection.execute(plates.delete().where(plates.c.run_id == run.id, plates.c.plate == field.plate))
        self.store.delete([keys.images(run.project, run.id, field.key)])

    def listed(self, run: Row, after: str) -> api.ListFieldsResponse:
        page = select(fields).where(fields.c.run_id == run.id, fields.c.name > after).order_by(fields.c.name)
        rows = self.ledger.rows(page.limit(PAGE))
        return api.ListFieldsResponse(
            fields=map(field_message, rows), next_page_token=rows[-1].name if len(rows) == PAGE else ""
        )
