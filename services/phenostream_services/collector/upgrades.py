"""Measuring an earlier release's fields again, so that a run's results come from one release."""

import logging

from sqlalchemy import Row, bindparam, exists, select

from phenostream.v1.fields_pb2 import FieldSource, Outcome
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import ACTIVE, THIS_FIELD
from phenostream_services.platform.schema import dead_letters, fields, plates, runs
from phenostream_services.platform.versions import VERSION, OtherRelease

log = logging.getLogger(__name__)
# A field with a dead letter stays failed until someone replays it.
_HAS_LETTER = exists().where(dead_letters.c.run_id == fields.c.run_id, dead_letters.c.field == fields.c.name)
_ENDED = select(fields.c.name, fields.c.status, fields.c.source, fields.c.outcome).where(
    fields.c.run_id == bindparam("run"), fields.c.status != "pending", ~_HAS_LETTER
)
_PENDING_AGAIN = (
    fields.update()
    .where(THIS_FIELD)
    .values(status="pending", sends=0, due=0, outcome=None, result="", reference="", score=None)
)


def upgrade_open_runs(ledger: Ledger) -> None:
    """Their live views need this release's measurements too. Sealed runs are seen to when they are summarised."""
    for run in ledger.rows(select(runs.c.id).where(runs.c.state == "open", runs.c.ended > 0)):
        measure_again(ledger, run.id)


def check_none_is_newer(ledger: Ledger, run_id: str) -> None:
    """Raises `OtherRelease` if the run is for a later release to summarise."""
    if any(_version(field) > VERSION for field in ledger.rows(_ENDED, run=run_id)):
        raise OtherRelease("a newer release has measured some of its fields")


def measure_again(ledger: Ledger, run_id: str) -> bool:
    """Put the fields that an earlier release measured back at the start of their route. True if there were any."""
    if not any(map(_is_outdated, ledger.rows(_ENDED, run=run_id))):
        return False
    this_run = runs.update().where(runs.c.id == run_id, runs.c.state.in_(ACTIVE))
    with ledger.transaction() as connection:
        if not connection.execute(this_run.values(lease="", lease_until=0, attempts=0)).rowcount:
            return True
        # Now that the run is locked, no other collector can count the same fields.
        outdated = list(filter(_is_outdated, connection.execute(_ENDED, {"run": run_id})))
        if outdated:
            connection.execute(_PENDING_AGAIN, [{"run": run_id, "field": field.name} for field in outdated])
        failed = sum(field.status == "failed" for field in outdated)
        connection.execute(this_run.values(ended=runs.c.ended - len(outdated), failed=runs.c.failed - failed))
        connection.execute(plates.delete().where(plates.c.run_id == run_id))
    log.info("%d fields of an earlier release are measured again", len(outdated), extra={"run": run_id})
    return True


def _version(field: Row) -> int:
    return Outcome.FromString(field.outcome).version


def _is_outdated(field: Row) -> bool:
    """A field that its sender could not read has no images to measure."""
    return _version(field) < VERSION and not FieldSource.FromString(field.source).problem
