"""Recording how fields end. The first word on a field counts, and a repeat changes nothing."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError
from sqlalchemy import Connection, Row, bindparam, func, select

from phenostream.v1.fields_pb2 import DeadMessage, FieldTask, Outcome
from phenostream_services.collector import science
from phenostream_services.platform import keys, observability
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.runs import ACTIVE, RUN, THIS_FIELD
from phenostream_services.platform.schema import dead_letters, fields, runs
from phenostream_services.platform.store import Store, delete_folder
from phenostream_services.platform.versions import VERSION, read_task

_SAME_DATA = fields.update().where(THIS_FIELD, fields.c.key == bindparam("field_key"))
_END = _SAME_DATA.where(fields.c.status == "pending")
_PENDING = select(fields.c.name, fields.c.key).where(
    fields.c.run_id == bindparam("run"),
    fields.c.name.in_(bindparam("names", expanding=True)),
    fields.c.status == "pending",
)
_COUNT = (
    runs.update()
    .where(runs.c.id == bindparam("run"))
    .values(ended=runs.c.ended + bindparam("more"), failed=runs.c.failed + bindparam("more_failed"))
    .returning(runs.c.state, runs.c.accepted, runs.c.ended)
)


@dataclass(frozen=True)
class Intake:
    ledger: Ledger
    store: Store
    field_ended: Callable[[FieldTask], None]
    run_ready: Callable[[], None]

    def on_field(self, payload: bytes) -> list[tuple[str, bytes]]:
        task = read_task(payload)
        if not task.run_id:
            raise ValueError("the message names no run")
        if task.HasField("outcome"):
            with self.ledger.transaction() as connection:
                run = self._end(connection, task)
            self._after(task, run)
        elif task.score.cells:
            scored = _SAME_DATA.where(fields.c.reference == task.reference)
            self.ledger.change(scored, **_naming(task), score=task.score.SerializeToString())
        return []

    def on_fields(self, payloads: list[bytes]) -> list[bool]:
        """One transaction for each run's fields. Repeats, stragglers and scores are left to `on_field`."""
        tasks = list(map(read_task, payloads))
        ended: set[tuple[str, str, str]] = set()
        for run_id in {task.run_id for task in tasks}:
            its = {
                task.source.field: task
                for task in reversed(tasks)
                if task.run_id == run_id and task.HasField("outcome")
            }
            if not its:
                continue
            with self.ledger.transaction() as connection:
                connection.execute(_COUNT, {"run": run_id, "more": 0, "more_failed": 0})  # For its lock.
                pending = connection.execute(_PENDING, {"run": run_id, "names": list(its)})
                new = [its[field.name] for field in pending if its[field.name].field_key == field.key]
                if new:
                    connection.execute(_END, [_naming(task) | _ending(task) for task in new])
                failed = sum(task.outcome.status == "failed" for task in new)
                run = connection.execute(_COUNT, {"run": run_id, "more": len(new), "more_failed": failed}).first()
            for task in new:
                self._after(task, run)
                ended.add((run_id, task.source.field, task.field_key))
        return [
            task.HasField("outcome") and (task.run_id, task.source.field, task.field_key) in ended for task in tasks
        ]

    def count_dead_letters(self) -> None:
        for kind, which in (("field", dead_letters.c.run_id.is_not(None)), ("other", dead_letters.c.run_id.is_(None))):
            observability.DEAD.labels(kind).set(self.ledger.rows(select(func.count()).where(which))[0][0])

    def on_dead_letter(self, payload: bytes) -> list[tuple[str, bytes]]:
        letter = DeadMessage.FromString(payload)
        try:
            task = read_task(letter.payload)
        except DecodeError:
            task = FieldTask()
        keep = self.ledger.insert(dead_letters).on_conflict_do_nothing()
        row: dict[str, Any] = {
            "id": hashlib.sha256(payload).hexdigest()[:16],
            "project": task.project if task.run_id else "",
            "run_id": task.run_id or None,
            "field": task.source.field if task.run_id else "",
            "topic": letter.topic,
            "payload": letter.payload,
            "reason": letter.reason.replace("\0", ""),
            "created": time.time(),
        }
        if not task.run_id:
            self.ledger.change(keep, **row)
        elif letter.topic.startswith("novelty"):  # Only its provisional score is lost.
            self.on_field(letter.payload)
        else:
            task.outcome.CopyFrom(Outcome(status="failed", reason=row["reason"], version=VERSION))
            with self.ledger.transaction() as connection:
                if run := self._end(connection, task):
                    connection.execute(keep, row)
            self._after(task, run)
        return []

    def _end(self, connection: Connection, task: FieldTask) -> Row | None:
        """The run's counts, if this is what ended the field."""
        failed = task.outcome.status == "failed"
        run = connection.execute(_COUNT, {"run": task.run_id, "more": 1, "more_failed": int(failed)}).first()
        if run and connection.execute(_END, _naming(task) | _ending(task)).rowcount:
            return run
        connection.rollback()
        return None

    def _after(self, task: FieldTask, run: Row | None) -> None:
        if run:
            science.observe_field(task)
            self.field_ended(task)
            if run.state == "sealed" and run.ended == run.accepted:
                self.run_ready()
        # A straggler may have written its output after the run was cleaned up or deleted.
        elif (late := self.ledger.row(RUN, run=task.run_id)) is None:
            delete_folder(self.store, keys.run(task.project, task.run_id))
        elif late.state not in ACTIVE:
            self.ledger.change(runs.update().where(runs.c.id == late.id).values(needs_cleaning=True))


def _naming(task: FieldTask) -> dict[str, str]:
    return {"run": task.run_id, "field": task.source.field, "field_key": task.field_key}


def _ending(task: FieldTask) -> dict[str, Any]:
    return {
        "status": task.outcome.status,
        "outcome": task.outcome.SerializeToString(),
        "result": "" if task.outcome.status == "failed" else task.input,
        "reference": task.reference,
        "score": task.score.SerializeToString(),
    }
